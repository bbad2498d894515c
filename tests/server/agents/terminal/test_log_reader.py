from cockpit_server.host.agents.terminal.interface import LogReader


def test_a_log_gives_each_whole_line_once(tmp_path):
    reader = LogReader(tmp_path / "log")
    assert list(reader.new_records()) == []
    reader.path.write_text('{"n": 1}\n\nnot JSON\n{"n"')
    assert list(reader.new_records()) == [{"n": 1}]
    with reader.path.open("a") as file:
        file.write(": 2}\n")
    assert list(reader.new_records()) == [{"n": 2}]
    assert list(LogReader(reader.path, skip_history=True).new_records()) == []
