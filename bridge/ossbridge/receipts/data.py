"""The answer as a value that fits the caller's JSON Schema. The validator is imported on demand."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from ossbridge.errors import BadInput, BridgeError
from ossbridge.text import one_line

MAX_SCHEMA_CHARACTERS = 20_000
FAULTS_SHOWN = 5
_FENCED = re.compile(r"^```[\w-]*[ \t]*\r?\n(.*?)\s*```[ \t\r]*$", re.DOTALL | re.MULTILINE)
_PLAIN_DATA = ("const", "enum", "default", "examples")
_SCHEMAS_BY_NAME = ("properties", "patternProperties", "dependentSchemas", "dependencies", "$defs", "definitions")
"""The keys under these are the caller's names, and never keywords."""


class Misfit(BridgeError):
    """The answer is no value that fits."""


def check_schema(schema: Mapping[str, Any]) -> None:
    """Raises `BadInput` for a schema that could not judge an answer."""
    from jsonschema import SchemaError
    from jsonschema.validators import Draft202012Validator, validator_for
    from referencing import Registry
    from referencing.exceptions import Unresolvable
    from referencing.jsonschema import DRAFT202012

    try:
        if len(json.dumps(schema, allow_nan=False)) > MAX_SCHEMA_CHARACTERS:
            raise BadInput(f"`schema` is over {MAX_SCHEMA_CHARACTERS:,} characters. Give a smaller one.")
        validator_for(schema, Draft202012Validator).check_schema(dict(schema))
        resolver = Registry[Any]().resolver_with_root(DRAFT202012.create_resource(schema))
        for reference in _references(schema):
            resolver.lookup(reference)
    except SchemaError as error:
        raise BadInput(
            f"`schema` is not a JSON Schema: at {error.json_path}, {one_line(error.message, 300)}."
        ) from None
    except Unresolvable as error:
        raise BadInput(f"`schema` refers to {one_line(error.ref)!r}, which is not in it. Nothing is fetched.") from None
    except (TypeError, ValueError, RecursionError) as error:
        raise BadInput(f"`schema` is not plain JSON: {error}.") from None


def request_for(schema: Mapping[str, Any]) -> str:
    """What the agent is told."""
    shown = json.dumps(schema, ensure_ascii=False, separators=(",", ":"))
    return f"Use tools as you need. Your final message must be only a JSON value that fits this schema:\n{shown}"


def value_of(answer: str, schema: Mapping[str, Any]) -> Any:
    """The value, bare or in the answer's one code fence. Raises `Misfit`."""
    from jsonschema.validators import Draft202012Validator, validator_for
    from referencing import Registry

    fenced = _FENCED.findall(answer)
    # With an empty registry no `$ref` is fetched.
    validator = validator_for(schema, Draft202012Validator)(schema, registry=Registry())
    try:
        value = json.loads(fenced[0] if len(fenced) == 1 else answer)
        # Python also reads NaN and Infinity, which are not JSON.
        json.dumps(value, allow_nan=False)
        faults = [f"at {fault.json_path}, {one_line(fault.message, 200)}" for fault in validator.iter_errors(value)]
    except (ValueError, RecursionError) as error:
        raise Misfit(f"The answer is not one JSON value: {error}.") from None
    if faults:
        raise Misfit(f"The answer does not fit the schema: {'; '.join(faults[:FAULTS_SHOWN])}.")
    return value


def _references(part: object) -> Iterator[str]:
    if isinstance(part, Mapping):
        if isinstance(reference := part.get("$ref"), str):
            yield reference
        part = [
            [*value.values()] if key in _SCHEMAS_BY_NAME and isinstance(value, Mapping) else value
            for key, value in part.items()
            if key not in _PLAIN_DATA
        ]
    if isinstance(part, list):
        for inner in part:
            yield from _references(inner)
