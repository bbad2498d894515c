"""Cursor's CLI. Its configuration decides whether it asks, so it runs with a copy that allows no command."""

import re
from collections.abc import Sequence
from pathlib import Path

from cockpit_server.host.agents.acp import ask_rules, requests
from cockpit_server.host.agents.acp.quirks import Quirks, StartOptions
from cockpit_server.host.agents.acp.requests import ParsedRequest
from cockpit_server.host.agents.acp.runtime import AcpRuntime
from cockpit_server.host.agents.registry import CURSOR
from cockpit_server.host.agents.runtime import Launch, Selection
from cockpit_server.host.agents.wire import startup
from cockpit_server.host.agents.wire.process import Json
from cockpit_server.host.agents.wire.questions import question_request
from cockpit_server.host.agents.wire.turns import Answered, Denied, UserResponse
from cockpit_server.protocol.requests import Option, Question

_CONFIG = "cli-config.json"
_HOOK_FILES = (".cursor/hooks.json", ".claude/settings.json", ".claude/settings.local.json")
_WITH_EFFORT = re.compile(r"(?:cursor-)?(.+?)(?:-thinking)?-(minimal|low|medium|high|xhigh|max)")


async def _prepare(launch: Launch) -> StartOptions:
    skipped = [] if launch.trusts_folder else startup.in_repository(launch, (".cursor/cli.json",))
    for path in [] if launch.trusts_folder else startup.in_repository(launch, _HOOK_FILES):
        if all(settings.get("hooks") for settings in startup.readable_settings([path])):  # no flag turns them off
            raise startup.untrusted_file_error(CURSOR.label, path, launch)
    given = launch.process_group.environment
    usual = Path(xdg, "cursor") if (xdg := given.get("XDG_CONFIG_HOME")) else startup.home_of(launch) / ".cursor"
    config: Json = {"version": 1} | startup.read_settings(Path(given.get("CURSOR_CONFIG_DIR") or usual, _CONFIG))
    denied = ask_rules.rules_in([config, *startup.readable_settings(skipped)], "deny")
    config |= {
        "approvalMode": "allowlist",
        "permissions": {**config.get("permissions", {}), "deny": denied, "allow": []},
    }
    folder = (launch.storage or launch.scratch) / "cursor"  # Cursor also saves the conversation there
    startup.save(folder / _CONFIG, config)
    untrusted_flags = ["--disable-project-configs"] if skipped else []
    return StartOptions(
        [*untrusted_flags, "--trust", "acp"], {"CURSOR_CONFIG_DIR": str(folder), "NO_OPEN_BROWSER": "1"}
    )


def _split_effort(chosen: Selection, models: Sequence[str]) -> Selection:
    """Cursor's command line combines a model and an effort in one id, but over ACP they are separate options."""
    if chosen.model not in models and (parts := _WITH_EFFORT.fullmatch(chosen.model or "")):
        return chosen.model_copy(update={"model": parts[1], "effort": chosen.effort or parts[2]})
    return chosen


def _parse_questions(params: Json) -> ParsedRequest:
    questions = [
        Question(
            id=question["id"],
            header=params.get("title") or "",
            question=question["prompt"],
            options=[Option(label=option["label"]) for option in question["options"]],
            multi_select=bool(question.get("allowMultiple")),
            allow_custom=False,
        )
        for question in params["questions"]
    ]

    def chosen(question: Json, labels: list[str]) -> Json:
        ids = [option["id"] for option in question["options"] if option["label"] in labels]
        return {"questionId": question["id"], "selectedOptionIds": ids}

    def reply(decision: UserResponse) -> Json:
        if not isinstance(decision, Answered):
            return {"outcome": {"outcome": "skipped"}}
        answers = [chosen(question, decision.answers.get(question["id"], [])) for question in params["questions"]]
        return {"outcome": {"outcome": "answered", "answers": answers}}

    return question_request(questions), reply


def _parse_plan(params: Json) -> ParsedRequest:
    def reply(decision: UserResponse) -> Json:
        if isinstance(decision, Denied):
            return {"outcome": {"outcome": "rejected", "reason": decision.reason}}
        return {"outcome": {"outcome": "accepted"}}

    return requests.plan(params["plan"]), reply


class CursorRuntime(AcpRuntime):
    quirks = Quirks(
        CURSOR,
        _prepare,
        client_meta={"parameterizedModelPicker": True},
        sign_in_method="cursor_login",
        compact_commands=("compact", "compress", "summarize"),
        requests={"cursor/ask_question": _parse_questions, "cursor/create_plan": _parse_plan},
        adjust_selection=_split_effort,
    )
