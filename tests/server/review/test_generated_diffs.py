"""What git says of generated files."""

import os
import subprocess
import tempfile

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from cockpit_server.workspaces import diffs
from cockpit_server.workspaces.git import printable
from tests.support.repositories import needs_git

NAME_PIECES = [b"a", b" ", b" b", b'"', b"\\", b"\n", b"\t", b"\x7f", b"\xe9", "é".encode(), b":", b"diff --git "]
LINES = [b"", b"a", b"++ b/a", b"-- a/a", b"@@ -1 +1 @@", b"diff --git a/a b/a", b"Binary files a", b"\\ No", b"\xff\r"]
names = st.lists(st.sampled_from(NAME_PIECES), min_size=1, max_size=3).map(b"".join)
trees = st.dictionaries(names, st.tuples(st.sampled_from([644, 755]), st.lists(st.sampled_from(LINES), max_size=4)))


def commit(tree):
    """For `git fast-import`, which takes names that a file system might not."""
    stream = b"commit refs/heads/main\ncommitter A <a@example.com> 0 +0000\ndata 0\ndeleteall\n"
    for name, (mode, lines) in tree.items():
        quoted, content = b"".join(b"\\%03o" % byte for byte in name), b"".join(line + b"\n" for line in lines)
        stream += b'M %d inline "%s"\ndata %d\n%s\n' % (mode, quoted, len(content), content)
    return stream


@needs_git
@settings(derandomize=True, max_examples=15, deadline=None, database=None, suppress_health_check=list(HealthCheck))
@given(old=trees, new=trees, lost=st.integers(1, 200))
def test_each_changed_file_is_listed_with_its_own_lines(old, new, lost):
    with tempfile.TemporaryDirectory() as folder:

        def git(*arguments, **options):
            return subprocess.check_output(["git", *arguments], cwd=folder, **options)

        git("init", "-q", "--template=")
        git("fast-import", "--quiet", input=commit(old) + commit(new))
        output = git(*diffs._DIFF, "main~", "main")
    files = diffs.parse(output, is_cut=False)

    before, after = ({printable(os.fsdecode(name)): it for name, it in tree.items()} for tree in (old, new))
    changed = {name for name in before | after if before.get(name) != after.get(name)}
    assert {name for file in files for name in (file.path, file.old_path) if name} == changed
    for file in files:
        (_, had), (_, has) = before.get(file.old_path or file.path, (0, [])), after.get(file.path, (0, []))
        assert (file.omitted, file.added - file.removed) == (None, len(has) - len(had))
    if (cut := output[:-lost]).count(b"\0") == output.count(b"\0"):
        for whole, part in zip(files, diffs.parse(cut, is_cut=True), strict=True):
            assert part == whole or (part.path, part.omitted) == (whole.path, "too_large")
