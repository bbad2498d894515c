"""Generated searches, paths, pages and Studio manifests."""

import json
import sqlite3
from contextlib import closing, suppress
from html import escape
from pathlib import Path

from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from cockpit_server.features import search
from cockpit_server.features.pages import Outline
from cockpit_server.features.studio import manifests
from cockpit_server.features.suggestions import Paths
from cockpit_server.protocol.errors import CockpitError
from cockpit_server.protocol.text import plain

few = settings(
    derandomize=True,
    max_examples=50,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)


def soup(*pieces):
    """Of old scripts only, since SQLite does not know all the letters that Python does."""
    return st.lists(st.sampled_from(pieces) | st.characters(max_codepoint=0x52F), max_size=8).map("".join)


@few
@given(soup(*' "*^:()-_/.', "NOT", "NEAR", "getUser", "a", "É", "İ", "ß", "東", "ｶ", "e\u0301", "हिं", "\uff02"))
@example("№")
def test_a_search_is_never_syntax_and_finds_its_own_text(text):
    if not (query := search.fts_query(text)):
        return
    with closing(sqlite3.connect(":memory:")) as index:
        index.execute("CREATE VIRTUAL TABLE said USING fts5 (words, tokenize = 'unicode61 remove_diacritics 2')")
        index.execute("INSERT INTO said VALUES (?)", [search.indexed_words(text)])
        assert index.execute("SELECT rowid FROM said(?)", [query]).fetchall() == [(1,)]
    line, marks = search.excerpt_of(text, text)
    assert line == " ".join(plain(text).split())
    assert all(0 <= start < end <= len(line) for start, end in marks)


@few
@given(st.lists(soup(*"/.aA[]^\\-İ"), max_size=4), soup(*"/.a[]^\\-\n"))
def test_suggested_paths_exist_and_each_is_found_by_its_name(files, typed):
    paths = Paths(files := [f"a{file}" for file in files])
    assert all(any(file.startswith(path) for file in files) for path in paths.like(typed, 99))
    assert all(file in paths.like(file, 99) for file in files if file.isprintable())


@few
@given(
    soup(*"<>/&#;\"'=![]?- ", "<title>", "<h1>", "<script>", "<!--", "<![", "&#x", "d800", "<a data-cockpit-action=")
)
def test_any_page_has_an_outline_and_an_action_keeps_its_name(html):
    outline = Outline(html)
    assert "\n" not in outline.title
    assert all(action.model_dump_json() for action in outline.actions())
    [action] = Outline(f'<a data-cockpit-action="[{escape(html)}]">').actions()
    assert action.action == f"[{html}]"


file_names = st.builds(str.__add__, soup("/", "..", "a", "out", "loop", "odd"), st.sampled_from([".png", ""]))
entries = st.fixed_dictionaries(
    {"name": st.just("a") | st.text(), "version": st.integers(0, 2), "files": st.lists(file_names, max_size=2)}
)


@few
@given(st.lists(entries, max_size=2), st.none() | st.integers(0, 80))
def test_a_manifest_is_refused_or_names_only_files_in_its_workspace(tmp_path, artifacts, length):
    for name, target in {"out": "..", "loop": "loop", "odd": "\udce9"}.items():
        with suppress(FileExistsError):
            (tmp_path / name).symlink_to(target)
    (tmp_path / "artifacts.json").write_text(json.dumps({"artifacts": artifacts})[:length])
    with suppress(CockpitError):
        for artifact in manifests.artifacts(tmp_path, manifests.read(tmp_path)):
            assert artifact.model_dump_json()
            for path in (Path(file.path) for file in artifact.files):
                assert not path.exists() or path.resolve().is_relative_to(tmp_path)
