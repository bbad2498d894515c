import io
import zipfile

from hypothesis import example, given, settings
from hypothesis import strategies as st

from cockpit_server.core import attachments
from cockpit_server.protocol.errors import CockpitError
from tests.support.samples import MP4, PNG


def zipped():
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        archive.writestr(zipfile.ZipInfo("[Content_Types].xml"), "<é/>")
        archive.writestr(zipfile.ZipInfo("é"), "")
    return content.getvalue()


DOCX = zipped()


@settings(max_examples=60)
@given(
    sample=st.sampled_from([(".png", PNG), (".mp4", MP4), (".docx", DOCX), (".pdf", b"%PDF-1.4"), (".txt", b"words")]),
    flips=st.dictionaries(st.integers(0, len(DOCX)), st.integers(0, 255), max_size=6),
    cut=st.none() | st.integers(0, 20),
)
@example(sample=(".docx", DOCX), flips={DOCX.rindex("é".encode()): 0}, cut=None)  # a name that is not UTF-8
def test_a_damaged_file_is_described_or_refused(machine, sample, flips, cut):
    suffix, sound = sample
    content = bytes(flips.get(offset, byte) for offset, byte in enumerate(sound))[:cut]
    (path := machine.root / f"sample{suffix}").write_bytes(content)
    try:
        [found] = attachments.examine([str(path)], attachments.FOR_ANSWER)
    except CockpitError:
        assert content != sound
    else:
        assert found.size == len(content)
