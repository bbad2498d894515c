"""Cockpit's types for the messages of ACP and of Muse Code, compared with the types that their makers publish."""

import re
from importlib import import_module
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin, get_type_hints, is_typeddict

import pytest
from pydantic import RootModel

from cockpit_server.host.agents.acp import schema as acp
from cockpit_server.host.agents.muse import schema as muse

PUBLISHED = {acp: "acp.schema", muse: "muse_code_msp"}  # imported late, since ACP's takes over a second
# The names of the types that Cockpit sends. It reads all the others.
SENT = {
    acp: r"(?!RequestPermission).*Request|RequestPermissionResponse|\w+Outcome|Implementation|ClientCapabilities"
    r"|EnvVariable|McpServerStdio|(?!Resource)\w+ContentBlock|TextResourceContents",
    muse: r"Session(Resume|Set\w+)Params|Turn(Start|Interrupt)Params|TurnInputPart|ModelSelection"
    r"|ApprovalDecideParams|UserInput(Answer|AnswerParams|CancelParams)",
}
BASE_CLASSES = {"ChoiceFields", "ToolCallFields"}  # checked as part of their subclasses
# ACP has dropped its list of models, but Gemini CLI still uses it.
DROPPED = {"ModelInfo", "SessionModelState", "SetSessionModelRequest", "NewSessionResponse.models", "session/set_model"}
# One type of ours stands for these too.
ALSO = {
    "AgentMessageChunk": ["AgentThoughtChunk"],
    "ToolCallProgress": ["ToolCallStart"],
    "LoadSessionRequest": ["ResumeSessionRequest"],
    "ItemCompletedParams": ["ItemStartedParams"],
    "SessionStartResult": ["SessionResumeResult"],
}
# The runtime adds these to every command.
IMPLIED = {acp: set(), muse: {"commandId", "sessionId"}}
# Efforts are plain strings in Cockpit, and one is sent only if the model lists it. Methods have their own test.
CHECKED_ELSEWHERE = {"UnframedViewNotification.method", "TurnStartParams.reasoningEffort", "ModelCatalogEntry.variants"}


def fields_of(declared):
    """Maps each field's name on the wire to its type, and to whether it is required."""
    if is_typeddict(declared):
        return {name: (hint, name in declared.__required_keys__) for name, hint in get_type_hints(declared).items()}
    # A tag has a default in the model, although it is always on the wire.
    return {
        field.alias or name: (field.annotation, field.is_required() or get_origin(field.annotation) is Literal)
        for name, field in declared.model_fields.items()
    }


def alternatives(hint):
    """What a value may be, as a set that can be compared across the two ways of declaring types."""
    origin, arguments = get_origin(hint), get_args(hint)
    if origin is Annotated:
        return alternatives(arguments[0])
    if origin in (Union, UnionType):
        return set().union(*map(alternatives, arguments))
    if origin is Literal:
        return {repr(value) for value in arguments}
    if origin is list:
        return {f"list of {item}" for item in alternatives(arguments[0])}
    if hint in (Any, object):
        return {"anything"}
    if origin is None and issubclass(hint, RootModel):
        return alternatives(hint.model_fields["root"].annotation)
    return {(origin or hint).__name__}


def known_values(published, hint_name):
    """Muse Code declares an open set as `str`, with a separate list of its known values."""
    return getattr(published, re.sub(r"(?<=.)(?=[A-Z])", "_", hint_name).upper() + "_KNOWN_VALUES", ())


def differences(module, name):
    published = import_module(PUBLISHED[module])
    counterparts = [getattr(published, each) for each in (name, *ALSO.get(name, ()))]
    ours, is_sent = fields_of(getattr(module, name)), re.fullmatch(SENT[module], name)
    for field, (hint, is_required) in ours.items():
        if f"{name}.{field}" in DROPPED:
            continue
        theirs = [fields_of(counterpart).get(field) for counterpart in counterparts]
        if None in theirs:
            yield f"{field} does not exist"
            continue
        allowed = set().union(*(alternatives(their_hint) for their_hint, _ in theirs))
        if module is muse:
            allowed |= set(map(repr, known_values(published, counterparts[0].__annotations__[field].__forward_arg__)))
        if (unknown := alternatives(hint) - allowed - {"anything"}) and f"{name}.{field}" not in CHECKED_ELSEWHERE:
            yield f"{field} cannot be {sorted(unknown)}"
        if not is_sent and is_required and not all(required for _, required in theirs):
            yield f"{field} may be missing"
        if not is_sent and NoneType.__name__ in allowed and not alternatives(hint) & {NoneType.__name__, "anything"}:
            yield f"{field} may be null"
    for counterpart in counterparts if is_sent else ():
        needed = {field for field, (_, required) in fields_of(counterpart).items() if required} - IMPLIED[module]
        yield from (f"{field} must be sent" for field in needed if not ours.get(field, (None, False))[1])


@pytest.mark.parametrize("module", PUBLISHED, ids=["acp", "muse"])
def test_every_declared_field_agrees_with_the_published_schema(module):
    names = {name for name, declared in vars(module).items() if is_typeddict(declared)} - BASE_CLASSES - DROPPED
    assert len(names) > 30
    assert [f"{name}: {difference}" for name in sorted(names) for difference in differences(module, name)] == []


def test_acps_version_and_methods_are_the_published_ones():
    published = import_module("acp.meta")
    assert acp.PROTOCOL_VERSION == published.PROTOCOL_VERSION
    assert set(get_args(acp.AgentMethod)) - DROPPED <= set(published.AGENT_METHODS.values())


def test_muses_version_and_methods_are_the_published_ones():
    published = import_module(PUBLISHED[muse])
    assert muse.PROTOCOL_VERSION == published.SCHEMA_VERSION
    assert set(get_args(muse.CommandMethod)) <= published.METHODS.keys()
    assert set(get_args(muse.NotificationMethod)) <= published.NOTIFICATIONS.keys()
