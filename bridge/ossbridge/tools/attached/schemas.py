"""Flattens a tool's JSON schema to what the GPT-OSS chat template survives.

The template renders unions and references as `any`, loses what is nested, and fails on an array without `items`, a
schema that is `true`, most patterns and an integer enum with a default. So each property gets one plain type, and
the rest is said in words. The server still validates against its own schema.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ossbridge.text import one_line

TYPES = ("string", "integer", "number", "boolean", "array", "object")
IMPLIED_TYPES = {"properties": "object", "additionalProperties": "object", "items": "array", "prefixItems": "array"}
VALUE_TYPES = {str: "string", bool: "boolean", int: "integer", float: "number", list: "array", dict: "object"}
STATED = ("format", "minimum", "maximum", "default")
DEEPEST_SHAPE = 4
MOST_STEPS = 5_000
"""References can form a cycle, or a tree of any size."""

Schema = dict[str, Any]


def flatten(schema: Mapping[str, Any]) -> Schema:
    reader = _Reader(schema)
    forms = reader.forms(schema)
    properties = {name: value for form in forms for name, value in _get(form, "properties", dict).items()}
    required = [name for name in properties if all(name in _get(form, "required", list) for form in forms)]
    flat = {name: reader.flat(value) for name, value in properties.items()}
    return {"type": "object", "properties": flat, "required": required}


@dataclass
class _Reader:
    root: Mapping[str, Any]
    steps: int = 0

    def flat(self, schema: Any) -> Schema:
        forms = self.forms(schema)
        form = forms[0]
        flat = self._plain(form)
        notes = [one_line(_get(form, "description", str), 400)]
        if len(forms) > 1 or ("enum" in form and "enum" not in flat) or _is_nested(flat):
            notes.append(f"(shape: {one_line(self._shape(schema, 0), 800)})")
        notes += [f"({key}: {one_line(_json(form[key]))})" for key in STATED if _worth_stating(form.get(key))]
        if len(forms) > 1 and "enum" in flat:
            del flat["enum"]
        return flat | ({"description": text} if (text := " ".join(filter(None, notes))) else {})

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
        alternatives = [*_get(schema, "anyOf", list), *_get(schema, "oneOf", list)]
        if isinstance(own.get("type"), list):
            alternatives = alternatives or [{"type": name} for name in own["type"]]
            del own["type"]
        parts = _get(schema, "allOf", list)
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
        choices = [choice for choice in _get(form, "enum", list) if choice is not None]
        are_words = choices and _type(form) == "string" and all(isinstance(choice, str) for choice in choices)
        return {"type": _type(form)} | ({"enum": choices} if are_words else {})

    def _shape(self, schema: Any, depth: int) -> str:
        """In the TypeScript-like notation in which the model reads all its tools."""
        return " | ".join(dict.fromkeys(self._form_shape(form, depth) for form in self.forms(schema)))

    def _form_shape(self, form: Schema, depth: int) -> str:
        if choices := _get(form, "enum", list):
            return " | ".join(map(_json, choices))
        if depth >= DEEPEST_SHAPE or self.steps > MOST_STEPS:
            return _type(form)
        if _type(form) == "array":
            return f"Array<{self._shape(form.get('items'), depth + 1)}>"
        fields = []
        for name, value in _get(form, "properties", dict).items():
            note = one_line(_get(value, "description", str), 150) if isinstance(value, dict) else ""
            mark = "" if name in _get(form, "required", list) else "?"
            fields.append(f"{name}{mark}: {self._shape(value, depth + 1)}{note and f' ({note})'}")
        return f"{{{', '.join(fields)}}}" if fields else _type(form) if form else "any"


def _get(schema: Mapping[str, Any], key: str, kind: type) -> Any:
    """The value if it is of that kind, else an empty one: servers send all sorts."""
    return value if isinstance(value := schema.get(key), kind) else kind()


def _merged(base: Schema, over: Schema) -> Schema:
    merged = base | over
    if "properties" in merged:
        merged["properties"] = _get(base, "properties", dict) | _get(over, "properties", dict)
        merged["required"] = _get(base, "required", list) + _get(over, "required", list)
    return merged


def _type(form: Schema) -> str:
    if form.get("type") in TYPES:
        return str(form["type"])
    implied = [kind for key, kind in IMPLIED_TYPES.items() if key in form]
    implied += [VALUE_TYPES[type(value)] for value in _get(form, "enum", list) if value is not None]
    return implied[0] if implied else "string"


def _is_nested(flat: Schema) -> bool:
    return flat["type"] == "object" or flat.get("items", {}).get("type") in ("object", "array")


def _worth_stating(value: Any) -> bool:
    """Zod bounds every integer by the largest safe one."""
    return value not in (None, "", [], {}) and not (isinstance(value, int) and abs(value) >= 2**53 - 1)


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
