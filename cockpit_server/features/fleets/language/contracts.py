"""Output contracts: JSON Schemas that a node's result must meet."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any, NoReturn

from cockpit_server.features.fleets.language.document import DefinitionError, KeyPath
from cockpit_server.protocol import limits
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.text import one_line

Schema = dict[str, Any]
_FENCE = re.compile(r"^ {0,3}```[^\n`]*$", re.MULTILINE)


def check_schema(schema: Schema, key_path: KeyPath) -> None:
    from jsonschema import Draft202012Validator, SchemaError
    from referencing import Registry
    from referencing.exceptions import Unresolvable
    from referencing.jsonschema import DRAFT202012

    try:
        Draft202012Validator.check_schema(schema)
    except SchemaError as error:
        problem = f"This is not valid in a JSON Schema: {one_line(error.message, 200)}."
        raise DefinitionError((*key_path, *error.path), problem) from None
    resolver = Registry[Any]().resolver_with_root(DRAFT202012.create_resource(schema))
    for where, _ in _find_strings(("$id",), schema, key_path):
        if where[:-1] != key_path:
            raise DefinitionError(where, "A contract is one schema, so only its top takes an `$id`.")
    for where, target in _find_strings(("$ref", "$dynamicRef"), schema, key_path):
        try:
            Draft202012Validator.check_schema(resolver.lookup(target).contents)
        except (Unresolvable, SchemaError, ValueError, TypeError):
            raise DefinitionError(where, f"`{target}` is no schema in this contract, and nothing is fetched.") from None


def required_field_schema(schema: Schema, fields: Sequence[str]) -> Schema | None:
    """The schema of a field that every valid output has."""
    root = schema
    for name in fields:
        if name not in _resolve_ref(schema, root).get("required", ()):
            return None
        inner = _resolve_ref(schema, root).get("properties", {}).get(name)
        schema = inner if isinstance(inner, dict) else {}
    return _resolve_ref(schema, root)


def object_schema(fields: dict[str, Schema]) -> Schema:
    return {"required": list(fields), "properties": fields}


def parse_output(text: str, schema: Schema | None) -> Any:
    from jsonschema import Draft202012Validator
    from jsonschema.exceptions import best_match
    from referencing import Registry

    if len(text.encode()) > limits.FLEET_OUTPUT_BYTES:
        raise _invalid(f"is over the limit of {limits.FLEET_OUTPUT_BYTES:,} bytes")
    try:
        output = json.loads(text, parse_constant=_refuse_constant)
        # Refuse now what could not be stored and read back, such as half of a surrogate pair.
        json.dumps(output, ensure_ascii=False, allow_nan=False).encode()
        _check_depth(output)
        # With a registry of its own, the validator fetches nothing.
        violation = best_match(Draft202012Validator(schema or {}, registry=Registry()).iter_errors(output))
    except (ValueError, RecursionError) as error:
        raise _invalid(f"is not usable JSON: {one_line(str(error), 200)}") from None
    if violation:
        raise _invalid(f"breaks the contract at {violation.json_path}: {one_line(violation.message, 300)}")
    return output


def extract_json(reply: str) -> str:
    """The last fenced block of a reply, or else all of it."""
    return (_FENCE.split(reply)[1:-1] or [reply])[-1]


def _check_depth(value: object, left: int = 50) -> None:
    if left == 0:
        raise ValueError("it nests more than 50 deep")
    for inner in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        _check_depth(inner, left - 1)


def _resolve_ref(schema: Schema, root: Schema) -> Schema:
    definition = root.get("$defs", {}).get(str(schema.get("$ref")).removeprefix("#/$defs/"))
    return definition | schema if isinstance(definition, dict) else schema


def _find_strings(keys: Sequence[str], value: object, key_path: KeyPath) -> Iterator[tuple[KeyPath, str]]:
    entries = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for key, inner in entries:
        if key in keys and isinstance(inner, str):
            yield (*key_path, key), inner
        yield from _find_strings(keys, inner, (*key_path, key))


def _refuse_constant(word: str) -> NoReturn:
    raise ValueError(f"{word} is not a number")


def _invalid(problem: str) -> CockpitError:
    return CockpitError(Code.FLEET_OUTPUT_INVALID, f"The output {problem}.")
