"""Flattens a tool's JSON schema to what the GPT-OSS chat template survives.

The template renders unions and references as `any`, loses what is nested, and fails on an array without `items`, a
schema that is `true`, most patterns and an integer enum with a default. So each property gets one plain type, and
the rest is said in words. The server still validates against its own schema.
"""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from ossbridge.text import one_line

TYPES = ("string", "integer", "number", "boolean", "array", "object")
IMPLIED_TYPES = {"properties": "object", "additionalProperties": "object", "items": "array", "prefixItems": "array"}
VALUE_TYPES = {str: "string", bool: "boolean", int: "integer", float: "number", list: "array", dict: "object"}
STRING_KEYS = {"enum", "format", "pattern", "minLength", "maxLength"}
STATED = ("format", "minimum", "maximum", "default")
DEEPEST_SHAPE = 4
MOST_STEPS = 5_000
"""References can form a cycle, or a tree of any size."""

Schema = dict[str, Any]


def flatten(schema: Mapping[str, Any]) -> Schema:
    reader = _Reader(schema)
    forms = reader.forms(schema)
    properties = _properties(forms)
    required = [name for name in properties if all(name in field_of(form, "required", list) for form in forms)]
    flat = {name: reader.flat(value) for name, value in properties.items()}
    return {"type": "object", "properties": flat, "required": required}


def unquoted(arguments: Mapping[str, Any], schema: Mapping[str, Any]) -> Schema:
    """Decodes an object or array that came as a string because `flatten` had no better type to declare."""
    reader = _Reader(schema)
    properties = _properties(reader.forms(schema))
    return {
        name: reader.unquoted(value, properties[name]) if name in properties else value
        for name, value in arguments.items()
    }


def _properties(forms: list[Schema]) -> Schema:
    """A property that several alternatives have may take any of their forms."""
    found: dict[str, list[Any]] = {}
    for form in forms:
        for name, value in field_of(form, "properties", dict).items():
            if value not in found.setdefault(name, []):
                found[name].append(value)
    return {name: values[0] if len(values) == 1 else {"anyOf": values} for name, values in found.items()}


@dataclass
class _Reader:
    root: Mapping[str, Any]
    steps: int = 0

    def flat(self, schema: Any) -> Schema:
        forms = self.forms(schema)
        form = forms[0]
        flat = self._plain(form)
        notes = [one_line(field_of(form, "description", str), 400)]
        if len(forms) > 1 or ("enum" in form and "enum" not in flat) or _is_nested(flat):
            notes.append(f"(shape: {one_line(self._shape(schema, 0), 800)})")
        elif _is_untyped(form):
            notes.append("(any type; write an object or array as JSON)")
        notes += [f"({key}: {one_line(_json(form[key]))})" for key in STATED if _worth_stating(form.get(key))]
        if len(forms) > 1 and "enum" in flat:
            del flat["enum"]
        return flat | ({"description": text} if (text := " ".join(filter(None, notes))) else {})

    def unquoted(self, value: Any, schema: Any, depth: int = 0) -> Any:
        forms = self.forms(schema)
        if isinstance(value, list) and _type(forms[0]) == "array" and depth < DEEPEST_SHAPE:
            return [self.unquoted(item, forms[0].get("items"), depth + 1) for item in value]
        if isinstance(value, str) and value.lstrip().startswith(("{", "[")):
            with suppress(ValueError, RecursionError):
                decoded = json.loads(value)
                if any(_is_untyped(form) or _type(form) == VALUE_TYPES[type(decoded)] for form in forms):
                    return decoded
        return value

    def forms(self, schema: Any, depth: int = 0) -> list[Schema]:
        """The alternatives that `schema` allows, but null, each without references or combinators. Never empty."""
        self.steps += 1
        if not isinstance(schema, dict) or depth > 16:
            return [{}]
        own = {key: value for key, value in schema.items() if key not in ("$ref", "allOf", "anyOf", "oneOf")}
        if "const" in own:
            own["enum"] = [own.pop("const")]
        if self.steps > MOST_STEPS:
            return [own]
        alternatives = [*field_of(schema, "anyOf", list), *field_of(schema, "oneOf", list)]
        if isinstance(own.get("type"), list):
            alternatives = alternatives or [{"type": name} for name in own["type"]]
            del own["type"]
        parts = field_of(schema, "allOf", list)
        if "$ref" in schema:
            target = self._target(str(schema["$ref"]))
            parts, alternatives = ([target, *parts], alternatives) if alternatives else (parts, [target])
        for part in parts:
            own = _merged(self.forms(part, depth + 1)[0], own)
        found = (form for other in alternatives for form in self.forms(other, depth + 1))
        return [_merged(form, own) for form in found if form.get("type") != "null"] or [own]

    def _target(self, reference: str) -> Any:
        node: Any = self.root if reference.startswith("#") else None
        for key in reference.split("/")[1:]:
            key = key.replace("~1", "/").replace("~0", "~")
            children = {str(index): item for index, item in enumerate(node)} if isinstance(node, list) else node
            node = children.get(key) if isinstance(children, Mapping) else None
        return node

    def _plain(self, form: Schema, depth: int = 0) -> Schema:
        if _type(form) == "array":
            items = self.forms(form.get("items"))[0] if depth < DEEPEST_SHAPE else {}
            return {"type": "array", "items": self._plain(items, depth + 1)}
        choices = [choice for choice in field_of(form, "enum", list) if choice is not None]
        are_words = choices and _type(form) == "string" and all(isinstance(choice, str) for choice in choices)
        return {"type": _type(form)} | ({"enum": choices} if are_words else {})

    def _shape(self, schema: Any, depth: int) -> str:
        """In the TypeScript-like notation in which the model reads all its tools."""
        return " | ".join(dict.fromkeys(self._form_shape(form, depth) for form in self.forms(schema)))

    def _form_shape(self, form: Schema, depth: int) -> str:
        if choices := field_of(form, "enum", list):
            return " | ".join(map(_json, choices))
        if depth >= DEEPEST_SHAPE or self.steps > MOST_STEPS:
            return _type(form)
        if _type(form) == "array":
            return f"Array<{self._shape(form.get('items'), depth + 1)}>"
        fields = []
        for name, value in field_of(form, "properties", dict).items():
            note = one_line(field_of(value, "description", str), 150) if isinstance(value, dict) else ""
            mark = "" if name in field_of(form, "required", list) else "?"
            fields.append(f"{name}{mark}: {self._shape(value, depth + 1)}{note and f' ({note})'}")
        return f"{{{', '.join(fields)}}}" if fields else _type(form) if form else "any"


def field_of(schema: Mapping[str, Any], key: str, kind: type) -> Any:
    """The value if it is of that kind, else an empty one: servers send all sorts."""
    return value if isinstance(value := schema.get(key), kind) else kind()


def _merged(base: Schema, over: Schema) -> Schema:
    merged = base | over
    if "properties" in merged:
        merged["properties"] = field_of(base, "properties", dict) | field_of(over, "properties", dict)
        merged["required"] = field_of(base, "required", list) + field_of(over, "required", list)
    return merged


def _type(form: Schema) -> str:
    if form.get("type") in TYPES:
        return str(form["type"])
    implied = [kind for key, kind in IMPLIED_TYPES.items() if key in form]
    implied += [VALUE_TYPES[type(value)] for value in field_of(form, "enum", list) if value is not None]
    return implied[0] if implied else "string"


def _is_untyped(form: Schema) -> bool:
    return _type(form) == "string" and form.get("type") != "string" and not form.keys() & STRING_KEYS


def _is_nested(flat: Schema) -> bool:
    return flat["type"] == "object" or flat.get("items", {}).get("type") in ("object", "array")


def _worth_stating(value: Any) -> bool:
    """Zod bounds every integer by the largest safe one."""
    return value not in (None, "", [], {}) and not (isinstance(value, int) and abs(value) >= 2**53 - 1)


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
