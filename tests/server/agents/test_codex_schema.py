"""The adapter against the schema that the pinned Codex prints of its own protocol."""

import json
import re
import subprocess
import time
from pathlib import Path
from typing import Literal, NotRequired, TypedDict, get_args, get_type_hints, is_typeddict

import pytest
from jsonschema import Draft7Validator

from cockpit_server.host.agents import codex
from cockpit_server.host.agents.codex import client, conversation, messages, requests, settings, threads, tools
from cockpit_server.host.agents.runtime import Prompt, Selection
from cockpit_server.host.agents.wire.questions import FormReply
from cockpit_server.host.agents.wire.turns import Allowed, Answered, Denied
from cockpit_server.protocol.agents import ApprovalMode
from tests.server.agents.harness import Run
from tests.server.agents.schema_types import Comparison, MismatchError
from tests.support.waiting import until

SOURCE = "".join(path.read_text() for path in Path(codex.__file__).parent.glob("*.py"))
METHODS_IN_SOURCE = set(re.findall(r'"(\w+(?:/\w+)+)"', SOURCE))
METHODS_IN_SOURCE -= {"tools/list", "tools/call"}  # MCP's, for the hook
METHODS_IN_SOURCE -= {"bin/git"}  # a path
# They follow from what Cockpit never offers: tools or tokens of its own, attestation, and the first protocol.
NEVER_SENT = {"item/tool/call", "account/chatgptAuthTokens/refresh", "attestation/generate"}
NEVER_SENT |= {"applyPatchApproval", "execCommandApproval"}
ITEMS_AS_TEXT = {"userMessage", "agentMessage", "plan", "reasoning", "contextCompaction"}
ITEMS_LEFT_OUT = {"hookPrompt", "functionCallOutput", "enteredReviewMode", "exitedReviewMode"}
RESPONSES = {
    "item/commandExecution/requestApproval": messages.ApprovalResponse,
    "item/fileChange/requestApproval": messages.ApprovalResponse,
    "item/permissions/requestApproval": messages.PermissionsResponse,
    "item/tool/requestUserInput": messages.QuestionsResponse,
    "mcpServer/elicitation/request": FormReply,
}
# These are only bases or envelopes of the types that are compared.
NOT_COMPARED = {messages.Message, messages.HookKind, messages.ModeSettings, messages.ModelSettings, messages.NoParams}


class Schema:
    def __init__(self, document):
        self.definitions = document["definitions"]

    def resolve(self, schema):
        while isinstance(schema, dict) and "$ref" in schema:
            schema = self[schema["$ref"].rpartition("/")[2]]
        return schema

    def __getitem__(self, name):
        return self.definitions["v2"].get(name) or self.definitions[name]

    def params(self, union):
        """By method."""
        variants = (variant["properties"] for variant in self[union]["oneOf"])
        return {variant["method"]["enum"][0]: variant.get("params", {}) for variant in variants}

    def response(self, params):
        name = params.get("anyOf", [params])[0]["$ref"].rpartition("/")[2]
        return self[name.replace("Params", "Response")]

    def check(self, value, schema):
        Draft7Validator({"allOf": [schema], "definitions": self.definitions}).validate(value)

    def examples(self, schema, is_full, depth=0):
        """Values with all fields or with only the required ones. Each choice, taken alone, occurs in one."""
        schema = self.resolve(schema)
        if schema is True:
            return [{}]
        choices = schema.get("oneOf") or schema.get("anyOf") or schema.get("allOf") or ()
        chosen = [value for choice in choices for value in self.examples(choice, is_full, depth)]
        if "properties" in schema:
            fields = {
                name: self.examples(field, is_full, depth + 1)
                for name, field in schema["properties"].items()
                if (is_full and depth < 3) or name in schema.get("required", ())
            }
            first = {name: values[0] for name, values in fields.items()}
            varied = [first, *(first | {name: value} for name, values in fields.items() for value in values[1:])]
            return [value | (chosen or [{}])[0] for value in varied] + [first | value for value in chosen[1:]]
        if "items" in schema:
            return [[value] for value in self.examples(schema["items"], is_full, depth + 1)] if depth < 5 else [[]]
        plain = {"string": "x", "integer": 1, "number": 1, "boolean": True, "null": None, "object": {}}
        kinds = schema.get("type", "object")
        return chosen or schema.get("enum") or [plain[kind] for kind in ([kinds] if isinstance(kinds, str) else kinds)]

    def all_examples(self, schema):
        return self.examples(schema, is_full=False) + self.examples(schema, is_full=True)


@pytest.fixture
def agent():
    return "codex"


@pytest.fixture
def schema(machine):
    command = [machine.bin / "codex", "app-server", "generate-json-schema", "--experimental", "--out", "schema"]
    subprocess.run(command, cwd=machine.root, env=machine.environment, check=True, capture_output=True)
    return Schema(json.loads((machine.root / "schema/codex_app_server_protocol.schemas.json").read_text()))


def params_by_method(union):
    pairs = map(get_args, get_args(union))
    return {method: params for methods, params in pairs for method in get_args(methods)}


def test_each_declared_type_agrees_with_the_schema_field_by_field(schema):
    comparison, offered = Comparison(schema.resolve), schema.params("ClientRequest")
    methods = [(getattr(messages, name).name, *get_args(hint)) for name, hint in get_type_hints(messages).items()]
    for method, params, result in methods:
        comparison.check_sent(params, offered[method])
        if result is not object:
            comparison.check_read(result, schema.response(offered[method]))
    comparison.check_sent(messages.HistoryItem, schema["ResponseItem"])  # `thread/inject_items` leaves its items open

    notifications, asked = params_by_method(messages.Notification), params_by_method(messages.Request)
    said = schema.params("ServerNotification") | schema.params("ServerRequest")
    for method, params in (notifications | asked).items():
        comparison.check_read(params, said[method])
        comparison.check_read(messages.Scope, said[method])
    for method in asked:
        comparison.check_sent(RESPONSES[method], schema.response(said[method]))

    assert not comparison.unknown_fields()
    declared = set(filter(is_typeddict, vars(messages).values()))
    assert declared - comparison.compared_types() == NOT_COMPARED
    typed = {*notifications, *asked, *(method for method, _, _ in methods)}
    assert METHODS_IN_SOURCE - typed == set(client._UNWANTED_NOTIFICATIONS)


@pytest.mark.parametrize(
    ("check", "fields"),
    [
        (Comparison.check_read, {"kind": int}),
        (Comparison.check_read, {"kind": Literal["a"]}),
        (Comparison.check_read, {"note": str | None}),
        (Comparison.check_read, {"note": NotRequired[str]}),
        (Comparison.check_read, {"sort": str}),
        (Comparison.check_sent, {"kind": str}),
        (Comparison.check_sent, {"kind": Literal["c"]}),
        (Comparison.check_sent, {"note": str}),
        (Comparison.check_sent, {"kind": Literal["a"], "sort": str}),
    ],
)
def test_the_comparison_notices_a_wrong_type_value_or_field(check, fields):
    properties = {"kind": {"type": "string", "enum": ["a", "b"]}, "note": {"type": ["string", "null"]}}
    schema = {"type": "object", "properties": properties, "required": ["kind"]}
    comparison = Comparison(lambda schema: schema)
    check(comparison, TypedDict("Right", {"kind": Literal["a", "b"], "note": NotRequired[str | None]}), schema)
    with pytest.raises(MismatchError):
        check(comparison, TypedDict("Wrong", fields), schema)


async def test_each_call_is_in_the_schema_with_its_fields_and_none_is_deprecated(start, schema, monkeypatch):
    sent = []
    monkeypatch.setattr(client, "_TURNS_IN_A_PAGE", 1)

    def record(run):
        write = run.runtime.process.write
        run.runtime.process.write = lambda message: (sent.append(message), write(message))

    run = await start(prepare=record, system_prompt="ZEBRA")
    await run.ask("One", selection=Selection(effort="low", service_tier="fast"))
    await run.ask("Two")
    await run.runtime.read_login()
    await run.runtime.find_conversations()

    async def is_read_in_order():
        said = [entry.text for entry in await run.runtime.read_conversation(run.session_id)]
        return said == ["One", "ECHO: One", "Two", "ECHO: Two"]

    await until(is_read_in_order)
    await run.send("[[shell: touch asked]]")
    await run.allow_next()
    await run.ended()
    await run.runtime.compact(run.begin())
    await run.ended()
    await run.set_mode(ApprovalMode.AUTO)
    await run.runtime.start_goal(run.begin(), "[[sleep: 60]]", Selection())
    await run.runtime.steer(run.turn, Prompt("[[sleep: 60]]"))
    await run.runtime.cancel(run.turn)
    await run.stop()
    for forks, storage in ((False, run.launch.storage), (True, None)):
        await start(prepare=record, system_prompt="ZEBRA", session_id=run.session_id, forks=forks, storage=storage)

    calls, offered = [message for message in sent if "id" in message], schema.params("ClientRequest")
    assert [call["method"] for call in calls].count("thread/inject_items") == 1  # only the copy lacks its instructions
    assert {call["method"] for call in calls} >= METHODS_IN_SOURCE & offered.keys()
    for call in calls:
        params = offered[call["method"]]
        schema.check(call["params"], params)
        fields = schema.resolve(params.get("anyOf", [params])[0])["properties"]
        assert not [name for name in call["params"] if "deprecated" in json.dumps(fields[name]).lower()[:60]]


def test_whatever_the_schema_lets_codex_say_is_understood(schema, machine):
    notifications, asked = schema.params("ServerNotification"), schema.params("ServerRequest")
    assert {*notifications, *asked, *schema.params("ClientRequest")} >= METHODS_IN_SOURCE
    assert asked.keys() - METHODS_IN_SOURCE == NEVER_SENT

    for method in sorted(METHODS_IN_SOURCE & notifications.keys()):
        run = Run("codex", machine, session_id="x")
        for params in schema.all_examples(notifications[method]):
            run.runtime.receive({"method": "turn/started", "params": {"threadId": "x", "turn": {"id": "x"}}})
            run.runtime.receive({"method": method, "params": params})

    for method in sorted(asked.keys() - NEVER_SENT):
        response = schema.response(asked[method])
        for params in schema.all_examples(asked[method]):
            if params.get("mode") != "openai/userVerification":  # which needs a device's key, and gets an error
                content, result_of = requests.parse_request({"method": method, "params": params}, [])
                for decision in (Denied(""), Answered({}) if content.questions else Allowed()):
                    schema.check(result_of(decision), response)

    items = schema.all_examples(schema["ThreadItem"])
    assert {item["type"] for item in items if not tools.tool_call(item)} == ITEMS_AS_TEXT | ITEMS_LEFT_OUT
    assert list(threads.entries([{"items": items}]))
    for model in schema.all_examples(schema["Model"]):
        assert settings.Settings(run.launch, {"config": {}}, [model]).models()
    for error in schema.all_examples(schema["TurnError"]):
        assert conversation.turn_failure(error, {}).message.startswith("x")


@pytest.mark.parametrize(
    ("policy", "reviewer", "sandbox", "mode"),
    [
        ("untrusted", "user", "dangerFullAccess", "supervised"),
        ("untrusted", "auto_review", "workspaceWrite", "auto"),
        ("on-request", "user", "externalSandbox", "full-access"),
        ("never", "user", "readOnly", "accept-edits"),
    ],
)
def test_a_forced_configuration_is_not_taken_for_a_stricter_mode(policy, reviewer, sandbox, mode):
    opened = {"approvalPolicy": policy, "approvalsReviewer": reviewer, "sandbox": {"type": sandbox}}
    assert settings.mode_of(opened, ApprovalMode.ACCEPT_EDITS) == mode


def test_an_update_without_windows_keeps_those_of_its_own_limit_that_still_hold():
    spent = {"usedPercent": 100, "windowDurationMins": 300, "resetsAt": int(time.time()) + 3600}
    limits = conversation.RateLimits()
    limits.update({"limitId": "codex", "primary": spent, "secondary": spent | {"resetsAt": 1}})
    limits.update({"limitId": "other", "primary": None})
    assert not conversation.usage_windows(limits.latest)
    limits.update({"limitId": "codex", "primary": None, "secondary": None})
    assert [window.resets_at.timestamp() for window in conversation.usage_windows(limits.latest)] == [spent["resetsAt"]]


def test_a_hook_that_blocks_says_why():
    entries = [{"kind": "context", "text": "For the model"}, {"kind": "feedback", "text": "Not on Fridays"}]
    run = {
        "status": "blocked",
        "eventName": "userPromptSubmit",
        "source": "user",
        "handlerType": "command",
        "entries": entries,
    }
    said = conversation.notice({"method": "hook/completed", "params": {"run": run}}, is_from_sub_agent=False)
    assert said == "Codex's userPromptSubmit hook blocked. Not on Fridays"
