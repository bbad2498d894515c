import asyncio
import io
import json
import shlex
import zipfile
from pathlib import Path

import pytest

from cockpit_server.protocol import limits
from cockpit_server.protocol.operations.asks import Answer, AnswerAsk, CloseAsks, CreateAsk, GetAsk, ListAsks
from cockpit_server.protocol.operations.lifecycle import CompleteTask, RemoveTask, ResumeTask
from cockpit_server.protocol.operations.server import GetSnapshot
from cockpit_server.protocol.operations.turns import ApproveRequest
from tests.support.desk import APP, OWNER, as_task
from tests.support.samples import MP4, PNG

QUESTIONS = [
    {"id": "target", "summary": "Where?", "choices": ["staging", "prod"], "choiceDescriptions": {"prod": "Live"}},
    {"id": "checks", "summary": "Which?", "choices": ["lint", "tests"], "multiple": True},
]


@pytest.fixture
async def asker(resting):
    return (await resting("Release it"))[0]


@pytest.fixture
def raise_ask(desk, asker):
    async def raise_ask(**fields):
        fields = {"summary": "Deploy where?", "choices": ["staging", "prod"], **fields}
        return (await desk.call(CreateAsk(**fields), as_task(asker))).ask_id

    return raise_ask


def choosing(ask_id, *choices, **more):
    return AnswerAsk(ask_id=ask_id, answers=[Answer(choices=list(choices), **more)])


async def event_for(puppets, task):
    return json.loads((await puppets.prompted(task.id)).prompts[-1])


@pytest.mark.parametrize(("caller", "answered_by"), [(APP, "user"), (OWNER, "cli")])
async def test_an_answer_starts_a_turn_with_exactly_the_resolved_event(
    desk, asker, raise_ask, puppets, caller, answered_by
):
    ask_id = await raise_ask()
    waiting = await desk.get(asker)
    assert (waiting.has_pending_ask, waiting.status, waiting.attention) == (True, "waiting_confirmation", None)
    await desk.call(choosing(ask_id, "staging"), caller)

    assert (await puppets.prompted(asker.id)).prompts[-1] == (
        f'{{"event":"cockpit.ask.resolved","version":1,"ask_id":"{ask_id}","outcome":"answered",'
        f'"answered_by":"{answered_by}","answers":[{{"type":"choice","value":"staging"}}]}}'
    )
    finished = await desk.call(GetAsk(ask_id=ask_id))
    assert (finished.status, finished.delivery, (await desk.get(asker)).has_pending_ask) == (
        "answered",
        "received",
        False,
    )


async def test_every_way_to_give_questions_makes_the_same_ask(desk, asker, cli, machine):
    plain = [{key: value for key, value in question.items() if key != "id"} for question in QUESTIONS]
    (machine.workspace / "q.json").write_bytes(json.dumps(plain, indent=1).replace("\n", "\r\n").encode("utf-8-sig"))
    (machine.workspace / "s.md").write_text("Release")
    flags = "--question Where? --question-choice staging --question-choice prod --question-choice-description Live"
    ways = [
        (f"--summary Release {flags} --question Which? --question-multiple --question-choices 'lint, tests'", None),
        (f"--summary Release --questions {shlex.quote(json.dumps(plain))}", None),
        ("--stdin --questions-file q.json", "Release"),
        ("create --summary-file s.md --questions-stdin", json.dumps(plain)),
    ]
    for line, stdin in ways:
        scheduled = await cli("ask", *shlex.split(line), "--task-id", asker.id, stdin=stdin)
        [ask] = (await cli("ask", "--json", "list", "--task", asker.id))["asks"]
        assert scheduled == {"askId": ask["id"], "status": "scheduled"}
        assert (ask["summary"], ask["title"], ask["directory"]) == ("Release", asker.name, asker.directory)
        defaults = {"choiceDescriptions": {}, "multiple": False, "allowInput": True}
        assert ask["questions"] == [{**defaults, **question, "id": f"q{n}"} for n, question in enumerate(plain, 1)]
        assert await cli("ask", "close", "--all") == {"closed": [ask["id"]]}
    assert (await desk.get(asker)).latest_report_seq == 1


async def test_the_forms_of_an_answer(desk, asker, raise_ask, puppets, cli):
    forms = [
        ({}, "--choice-index 2", [{"type": "choice", "value": "prod"}]),
        ({}, "--input 'Use blue'", [{"type": "input", "value": "Use blue"}]),
        ({"multiple": True}, "--choice prod", [{"type": "choices", "values": ["prod"]}]),
        (
            {"choices": [], "questions": QUESTIONS},
            "--question checks --choice lint --choice-index 2 --input types --question target --choice staging",
            [
                {"question_id": "target", "type": "choice", "value": "staging"},
                {"question_id": "checks", "type": "choices", "values": ["lint", "tests"], "input": "types"},
            ],
        ),
    ]
    for fields, line, expected in forms:
        await cli("ask", "answer", await raise_ask(**fields), *shlex.split(line))
        assert (await event_for(puppets, asker))["answers"] == expected
        puppets.of(asker.id).finish()


async def test_a_faulty_ask_gets_a_code_and_changes_nothing(desk, asker, cli):
    faults = [
        ("--choice a", "option_required"),
        ("--summary ' '", "text_required"),
        ("--summary S --stdin", "input_source_conflict"),
        ("--stdin --questions-stdin", "input_source_conflict"),
        ("--summary S --questions [] --question Q", "input_source_conflict"),
        ("--summary S --choice a --choices 'b,a'", "ask_duplicate_choice"),
        ("--summary S --choice ''", "ask_invalid"),
        ("--summary S --multiple", "ask_invalid"),
        ("--summary S --choice-description D", "option_required"),
        ("--summary S --question-choice a", "option_required"),
        ("--summary S --choice a --question Q", "option_conflict"),
        ("--summary S --questions '[{'", "ask_questions_invalid"),
        ("--summary S --questions '{}'", "ask_questions_invalid"),
        ("""--summary S --questions '[{"summary":"Q","choises":[]}]'""", "ask_questions_invalid"),
        ("""--summary S --questions '[{"id":"q2","summary":"Q"},{"summary":"R"}]'""", "ask_invalid"),
        ("--summary S --media missing.png", "media_invalid"),
    ]
    for line, code in faults:
        assert await cli.refusal("ask", *shlex.split(line), "--task-id", asker.id) == (1, code), line
    assert await cli.refusal("ask", "--summary", "S") == (1, "task_context_required")
    assert (await desk.call(ListAsks())).asks == []


async def test_a_faulty_answer_leaves_the_ask_open(desk, raise_ask, cli):
    ask_id = await raise_ask(choices=[], questions=QUESTIONS)
    rest = "--question checks --choice lint"
    faults = [
        (f"--question target --choice Staging {rest}", "ask_choice_invalid"),
        (f"--question target --choice-index 0 {rest}", "ask_choice_invalid"),
        (f"--question target --choice staging --choice prod {rest}", "ask_answer_invalid"),
        (f"--question target --choice staging --input too {rest}", "ask_answer_invalid"),
        (f"{rest} {rest}", "ask_answer_invalid"),
        (rest, "ask_answer_required"),
        ("--choice staging", "ask_question_not_found"),
    ]
    for line, code in faults:
        assert await cli.refusal("ask", "answer", ask_id, *line.split()) == (1, code), line
    assert (await desk.call(GetAsk(ask_id=ask_id))).status == "pending"


async def test_who_may_ask_and_who_may_answer(desk, asker, raise_ask, working, puppets):
    ask_id = await raise_ask()
    peer, _ = await working()
    shell = await desk.create("", agent_type="terminal")
    second = await desk.refusal(CreateAsk(summary="Another?"), as_task(asker))
    assert (second.code, second.details) == ("ask_limit_reached", {"askIds": [ask_id]})
    assert (await desk.refusal(CreateAsk(summary="S"), as_task(shell))).code == "ask_unsupported_task"
    assert (await desk.refusal(CreateAsk(summary="S", task_id=asker.id), as_task(peer))).code == "forbidden"
    assert (await desk.refusal(choosing(ask_id, "prod"), as_task(asker))).code == "forbidden"

    await desk.call(choosing(ask_id, "prod"), as_task(peer))
    assert (await event_for(puppets, asker))["answered_by"] == peer.id


async def test_answering_a_stronger_task_waits_for_the_owner(desk, resting, working):
    stronger, _ = await resting(approval_mode="full-access")
    weaker, _ = await working()
    ask_id = (await desk.call(CreateAsk(summary="What next?"), as_task(stronger))).ask_id
    held = asyncio.create_task(desk.call(choosing(ask_id, input="Delete it all"), as_task(weaker)))
    assert "Delete it all" in (await desk.until(weaker, phase="approval")).turn_requests[0].detail
    await desk.call(ApproveRequest(task_id=weaker.id))
    assert (await held).status == "answered"


async def test_of_two_racing_answers_one_wins(desk, asker, raise_ask):
    ask_id = await raise_ask()
    won, lost = await asyncio.gather(desk.call(choosing(ask_id, "staging")), desk.refusal(choosing(ask_id, "prod")))
    assert (won.answers[0]["value"], lost.code) == ("staging", "ask_not_found")
    assert lost.message.startswith("Ask not found")
    assert len(await desk.receipts(asker)) == 2


async def test_an_ask_outlasts_a_crash_that_expires_an_approval_and_its_answer_arrives_once(
    desk, asker, raise_ask, puppets
):
    await desk.send(asker, "Go on")
    ask_id = await raise_ask(create_key="k")
    (await puppets.prompted(asker.id)).ask_to_run("make deploy")
    await desk.get(asker)
    await desk.crash()
    assert [ask.id for ask in (await desk.call(GetSnapshot())).asks] == [await raise_ask(create_key="k")] == [ask_id]
    assert ("system", "Expired unanswered: make deploy") in await desk.said(asker)

    ready = asyncio.Event()
    puppets.before_start = lambda _: ready.wait()
    await desk.call(choosing(ask_id, "prod"))
    await desk.crash()
    ready.set()
    (await puppets.prompted(asker.id)).finish()
    await desk.until(asker, ready_for_next_prompt=True)
    await desk.crash()
    assert sum(ask_id in text for text in puppets.prompts(asker.id)) == 1
    assert (await desk.get(asker)).queued_messages == 0


async def test_an_answer_takes_its_place_in_the_queue_across_a_crash(desk, asker, raise_ask, puppets):
    ask_id = await raise_ask()
    await desk.send(asker, "busy")
    await puppets.prompted(asker.id)
    await desk.send(asker, "before")
    await desk.call(choosing(ask_id, "prod"))
    await desk.send(asker, "after")
    await desk.crash()
    await desk.call(ResumeTask(task_id=asker.id))
    for _ in range(3):
        (await puppets.prompted(asker.id)).finish()
    assert [text[:9] for text in puppets.prompts(asker.id)[2:]] == ["before", '{"event":', "after"]


async def test_an_answer_revives_a_completed_task_but_a_removed_one_takes_its_ask_along(
    desk, asker, raise_ask, puppets
):
    ask_id = await raise_ask()
    await desk.call(CompleteTask(task_id=asker.id))
    await desk.call(choosing(ask_id, "prod"))
    assert (await event_for(puppets, asker))["ask_id"] == ask_id

    ask_id = await raise_ask()
    await desk.call(RemoveTask(task_id=asker.id))
    assert (await desk.call(ListAsks())).asks == []
    assert (await desk.refusal(GetAsk(ask_id=ask_id))).code == "ask_not_found"


def zipped(member):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr(member, "x")
    return content.getvalue()


async def test_media_is_copied_for_as_long_as_its_ask_is_open(desk, raise_ask, machine):
    files = {machine.home / "shot.PNG": PNG, machine.home / "demo.mp4": MP4}
    for path, content in files.items():
        path.write_bytes(content)
    ask = await desk.call(GetAsk(ask_id=await raise_ask(media=list(map(str, files)))))

    assert [(item.name, item.kind, item.mime) for item in ask.media] == [
        ("shot.PNG", "image", "image/png"),
        ("demo.mp4", "video", "video/mp4"),
    ]
    assert [Path(item.path).read_bytes() for item in ask.media] == [PNG, MP4]
    await desk.call(CloseAsks(ask_id=ask.id))
    assert not any(Path(item.path).exists() for item in ask.media)
    assert all(path.exists() for path in files)


@pytest.mark.parametrize(
    ("sizes", "content", "code"),
    [
        ([limits.ATTACHMENT_BYTES + 1], MP4, "media_too_large"),
        ([limits.ATTACHMENT_BYTES] * 3, MP4, "media_too_large"),
        ([100] * 9, MP4, "media_too_large"),
        ([100], b"\x7fELF\x02\x01\x01", "media_type_unsupported"),
    ],
)
async def test_oversized_or_disguised_media_is_refused_before_any_copy(desk, asker, machine, sizes, content, code):
    paths = [machine.home / f"{number}.mp4" for number in range(len(sizes))]
    for path, size in zip(paths, sizes, strict=True):
        with path.open("wb") as sparse:
            sparse.write(content)
            sparse.truncate(size)
    assert (await desk.refusal(CreateAsk(summary="S", media=list(map(str, paths))), as_task(asker))).code == code
    assert not (desk.home.path / "media").exists()


@pytest.mark.parametrize(
    ("name", "content", "kind"),
    [
        ("report.pdf", b"%PDF-1.4\n", "pdf"),
        ("data.csv", "a,b\r\n".encode("utf-16"), "text"),
        ("Makefile", b"all:\n", "text"),
        ("plan.docx", zipped("[Content_Types].xml"), "document"),
        ("plan.docx", zipped("payload.exe"), None),
        ("a." + "x" * 250, b"text", "text"),
        ("run.bat", b"del *", None),
        ("code.zip", zipped("main.py"), None),
        ("notes.txt", zipped("main.py"), None),
        ("notes.txt", b"\x7fELF\x02\x01\x01\0", None),
        ("report.pdf", b"Just text", None),
    ],
    ids=lambda value: value[:12] if isinstance(value, str) else "",
)
async def test_an_answers_attachment_is_judged_by_its_content(
    desk, asker, raise_ask, puppets, machine, name, content, kind
):
    (path := machine.home / name).write_bytes(content)
    answer = choosing(await raise_ask(), input="See this", attachments=[str(path)])
    if kind is None:
        assert (await desk.refusal(answer)).code == "media_type_unsupported"
        return
    await desk.call(answer)
    [given] = (await event_for(puppets, asker))["answers"]
    [metadata] = given["attachment_metadata"]
    assert list(metadata) == ["id", "path", "name", "mime", "size", "kind"]
    assert (given["attachments"], metadata["name"], metadata["kind"]) == ([metadata["path"]], name, kind)
    assert Path(metadata["path"]).read_bytes() == content
