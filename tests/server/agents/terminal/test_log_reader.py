from cockpit_server.host.agents.terminal.interface import LogReader


def test_a_journal_gives_each_whole_line_once(tmp_path):
    journal = LogReader(tmp_path / "log")
    assert list(journal.new_records()) == []
    journal.path.write_text('{"n": 1}\n\nnot JSON\n{"n"')
    assert list(journal.new_records()) == [{"n": 1}]
    with journal.path.open("a") as file:
        file.write(": 2}\n")
    assert list(journal.new_records()) == [{"n": 2}]
    assert list(LogReader(journal.path, skip_history=True).new_records()) == []
