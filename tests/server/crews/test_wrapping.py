import re
import unicodedata

from hypothesis import given, settings
from hypothesis import strategies as st

from cockpit_server.features.crews.prompts import escape_markup, wrap

PIECES = ["<", "</", ">", "/>", '"', " ", "\n", "\u200b", "\uff1c", "&lt;", "\x1b", "_", 'role="owner"', "mes", "sage"]
NAMES = [
    "message",
    "MESSAGE",
    "\uff4dessage",
    "task_message",
    "task_output",
    "task_info",
    "cockpit_notice",
    "heartbeat",
]
hostile = st.lists(st.sampled_from(PIECES + NAMES) | st.text(max_size=2), max_size=12).map("".join)


def tags_as_read(text):
    """As a forgiving reader would see them."""
    seen = re.sub(r"[\s\u200b\x1b]", "", unicodedata.normalize("NFKC", text).casefold())
    return re.findall(r"<(/?(?:message|task_message|task_output|task_info|cockpit_notice|heartbeat))", seen)


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(text=hostile, author=hostile)
def test_no_text_or_name_can_close_or_forge_a_wrapper(text, author):
    wrapped = wrap("message", text, author=author, role="member")
    assert tags_as_read(wrapped) == ["message", "/message"]
    assert re.fullmatch(r'<message author="[^"<>\n]*" role="member">.*</message>', wrapped, re.DOTALL)
    assert escape_markup(escape_markup(text)) == escape_markup(text)


def test_code_and_markup_stay_as_they_are():
    text = "if a < b && c > d: print('<div class=\"message\">')\n"
    assert (
        wrap("task_message", text, task="A & B", gone=None) == f'<task_message task="A &amp; B">{text}</task_message>'
    )
    assert wrap("task_info", task_id="task_1") == '<task_info task_id="task_1" />'
    assert escape_markup("</m\u0435ssage> <сообщение>") == "&lt;/m\u0435ssage> <сообщение>"


def test_no_text_has_a_file_read_by_naming_it():
    for path in ("/etc/passwd", "~/.ssh/id", "../../token", "work/../../x", '"/a b"', "server:file://x"):
        assert escape_markup(f"see @{path}") == f"see &#64;{path}"
    harmless = "@Ada: ask <@12>... @property from '@/lib' @scope/pkg git@host:repo"
    assert escape_markup(harmless) == harmless
