"""Compares Python's types with a JSON schema, field by field."""

from types import NoneType, UnionType
from typing import Any, Literal, TypeVar, Union, get_args, get_origin, get_type_hints, is_typeddict

JSON_TYPES = {str: "string", int: "integer", float: "number", bool: "boolean", NoneType: "null"}
JSON_TYPES |= {list: "array", dict: "object"}


class MismatchError(AssertionError):
    pass


class Comparison:
    """An optional field may be in only one variant of a union, so `unknown_fields` is asked after all checks."""

    def __init__(self, resolve):
        self._resolve = resolve
        self._confirmed = set()  # (TypedDict, field)

    def check_read(self, declared, schema):
        """Every value that the schema allows must fit the declared type."""
        self._confirmed |= self._compare(declared, schema, is_sent=False)

    def check_sent(self, declared, schema):
        """Every value of the declared type must fit the schema."""
        self._confirmed |= self._compare(declared, schema, is_sent=True)

    def unknown_fields(self):
        """The fields of the compared types that the schema has nowhere."""
        fields = {(declared, name) for declared in self.compared_types() for name in get_type_hints(declared)}
        return sorted(f"{declared.__name__}.{name}" for declared, name in fields - self._confirmed)

    def compared_types(self):
        return {declared for declared, _ in self._confirmed}

    def _compare(self, declared, schema, is_sent):
        types, schemas = alternatives(declared), self._alternatives(schema)
        if declared in (Any, object) or {} in schemas:
            return set()
        if is_sent:
            groups = [[(one, other) for other in schemas] for one in types]
        else:
            groups = [[(one, other) for one in types] for other in schemas]
        return {field for pairs in groups for field in self._first_fit(pairs, is_sent)}

    def _first_fit(self, pairs, is_sent):
        errors = []
        for declared, schema in pairs:
            try:
                return self._compare_one(declared, schema, is_sent)
            except MismatchError as error:
                errors.append(str(error))
        raise MismatchError("\n".join(dict.fromkeys(errors)))

    def _compare_one(self, declared, schema, is_sent):
        origin, arguments = get_origin(declared) or declared, get_args(declared)
        kind = "object" if is_typeddict(origin) else JSON_TYPES[type(arguments[0]) if origin is Literal else origin]
        fits = kind == schema["type"]
        if origin is Literal:
            fits &= schema["enum"] == list(arguments) if "enum" in schema else is_sent
        elif "enum" in schema:
            fits &= not is_sent
        if not fits:
            raise MismatchError(f"{declared} does not fit {schema.get('enum') or schema['type']}")
        if origin is list:
            return self._compare(arguments[0], schema.get("items", True), is_sent)
        if origin is dict:
            return self._compare(arguments[1], schema.get("additionalProperties") or True, is_sent)
        return self._compare_fields(origin, arguments, schema, is_sent) if is_typeddict(origin) else set()

    def _compare_fields(self, declared, arguments, schema, is_sent):
        fields, offered, required = get_type_hints(declared), schema.get("properties", {}), set(schema["required"])
        if is_sent:
            missing = (required - declared.__required_keys__) | (fields.keys() - offered.keys())
        else:
            missing = declared.__required_keys__ - required
        if missing:
            raise MismatchError(f"{declared.__name__} and the schema disagree about {sorted(missing)}")
        bound = dict(zip(getattr(declared, "__parameters__", ()), arguments, strict=True))
        confirmed = set()
        for name in fields.keys() & offered.keys():
            try:
                confirmed |= self._compare(substitute(fields[name], bound), offered[name], is_sent)
            except MismatchError as error:
                raise MismatchError(f"{declared.__name__}.{name}: {error}") from None
            confirmed.add((declared, name))
        return confirmed

    def _alternatives(self, schema):
        """Schemas without choices: each has one type, and at most one value in `enum`. An empty one allows anything."""
        schema = self._resolve(schema)
        if schema is True:
            return [{}]
        if choices := schema.get("oneOf") or schema.get("anyOf") or schema.get("allOf"):
            found = [one for choice in choices for one in self._alternatives(choice)]
            return [merged(schema, one) for one in found] if "properties" in schema else found
        kinds = schema.get("type", [])
        found = [{"required": [], **schema, "type": kind} for kind in ([kinds] if isinstance(kinds, str) else kinds)]
        if "enum" in schema:
            return [found[0] | {"enum": [value]} for value in schema["enum"]]
        return found or [{}]


def alternatives(declared):
    if get_origin(declared) in (Union, UnionType):
        return [one for member in get_args(declared) for one in alternatives(member)]
    return [Literal[value] for value in get_args(declared)] if get_origin(declared) is Literal else [declared]


def merged(common, variant):
    properties = common["properties"] | variant.get("properties", {})
    return {"type": "object", "properties": properties, "required": [*common.get("required", ()), *variant["required"]]}


def substitute(declared, bound):
    if isinstance(declared, TypeVar):
        return bound[declared]
    return list[substitute(get_args(declared)[0], bound)] if get_origin(declared) is list else declared
