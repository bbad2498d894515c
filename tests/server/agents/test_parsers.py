"""What adapters make of all that their protocols permit."""

from pathlib import Path

from hypothesis import example, given, settings
from hypothesis import strategies as st

from cockpit_server.host.agents import events
from cockpit_server.host.agents.acp import failures, requests
from cockpit_server.host.agents.acp.conversation import Call, Conversation
from cockpit_server.host.agents.antigravity.settings import AUTO, catalogue
from cockpit_server.host.agents.pi import tools

few = settings(max_examples=40, derandomize=True, deadline=None, database=None)

# Fields that the protocol leaves open, under the names to which some agent gives a meaning.
INPUTS = ("command", "cwd", "description", "files", "movePath", "plan", "toolName")
OUTPUTS = ("output", "exitCode", "metadata", "usage", "inputTokens", "outputTokens", "totalTokens", "details")
NAMES = st.sampled_from(INPUTS + OUTPUTS)
WORDS = st.text(max_size=4)
ANYTHING = st.recursive(
    st.none() | st.booleans() | st.integers() | WORDS,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(NAMES, inner, max_size=3),
    max_leaves=4,
)


def shaped(required=None, /, **optional):
    """`null` is as good as leaving a field out."""
    return st.fixed_dictionaries(required or {}, optional={name: st.none() | value for name, value in optional.items()})


META = st.dictionaries(NAMES, ANYTHING, max_size=2)
BLOCK = st.one_of(
    shaped({"type": st.just("text"), "text": WORDS}),
    shaped({"type": st.just("image"), "data": WORDS}, uri=WORDS),
    shaped({"type": st.just("resource"), "resource": shaped({"uri": WORDS}, text=WORDS)}),
)
PART = st.one_of(
    shaped({"type": st.just("content"), "content": BLOCK}),
    shaped({"type": st.just("diff"), "path": WORDS, "newText": WORDS}, oldText=WORDS),
    shaped({"type": st.just("terminal"), "terminalId": WORDS}),
)
CALL = shaped(
    {"sessionUpdate": st.sampled_from(["tool_call", "tool_call_update"]), "toolCallId": st.sampled_from("ab")},
    title=WORDS,
    name=WORDS,
    kind=st.sampled_from(["execute", "read", "edit", "delete", "move", "switch_mode", "other", "_new"]),
    status=st.sampled_from(["pending", "in_progress", "completed", "failed"]),
    content=st.lists(PART, max_size=2),
    locations=st.lists(shaped({"path": WORDS}), max_size=2),
    rawInput=ANYTHING,
    rawOutput=ANYTHING,
    _meta=META,
)
TEXT = shaped(
    {"sessionUpdate": st.sampled_from(["agent_message_chunk", "agent_thought_chunk"]), "content": BLOCK},
    messageId=st.sampled_from("ab"),
    _meta=META,
)


@few
@given(st.lists(CALL | TEXT | shaped({"sessionUpdate": st.just("_unknown")}), max_size=5), CALL, ANYTHING)
def test_acp_loses_no_text_and_can_ask_about_any_call(updates, asked, data):
    heard = []
    conversation = Conversation(heard.append, Path("/nowhere"), Call.as_tool_call, is_new=True)
    for update in updates:
        conversation.on_update("turn", update, is_main_session=True)
    call = conversation.on_call("turn", asked | {"status": "pending"}, is_asked_about=True)
    conversation.finish()

    def said(kind):
        return "".join(event.text for event in heard if isinstance(event, kind))

    assert said(events.TextStreamed) == said(events.TextFinished)
    chunks = [update["content"] for update in updates if update["sessionUpdate"].endswith("_chunk")]
    assert all(chunk.get("text", "") in said(events.TextFinished) for chunk in chunks)
    started = [event.item for event in heard if isinstance(event, events.ToolStarted)]
    assert asked["toolCallId"] in started
    assert all(event.item in started for event in heard if isinstance(event, events.ToolFinished))
    assert requests.approval(call, requests.tool_of_kind(call), [], [Path("/nowhere")]).model_dump_json(
        warnings="error"
    )
    assert failures.failure({"code": -32603, "message": "Internal error", "data": data}).message


@few
@given(st.lists(st.tuples(WORDS, WORDS, st.booleans()), min_size=1, max_size=4), st.randoms(use_true_random=False))
def test_the_edit_that_is_shown_for_pi_is_the_one_that_it_will_make(pieces, random):
    marked = [(f"<<<<<{n}{old}>>>>>", new, is_edited) for n, (old, new, is_edited) in enumerate(pieces)]
    edits = [{"oldText": old, "newText": new} for old, new, is_edited in marked if is_edited]
    random.shuffle(edits)
    before = "".join(old for old, _, _ in marked)
    assert tools._edited(before, edits) == (
        before,
        "".join(new if is_edited else old for old, new, is_edited in marked),
    )


@few
@given(st.lists(st.sampled_from(["a", "-low", "-high", AUTO, "\t", " ", "\n", "\r\n"]) | WORDS).map("".join))
@example(AUTO)
def test_antigravitys_models_are_distinct_words_whatever_it_prints(listing):
    ids = [model.id for model in catalogue(listing)]
    assert len(ids) == len(set(ids))
    assert all(name.split() == [name] for name in ids)
