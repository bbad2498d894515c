from cockpit_server.host.agents.terminal.pace import HELPING_SECONDS, Pace


def test_only_a_trickle_that_nobody_waits_for_is_read_in_helpings():
    pace, other = Pace(now=0), Pace(now=0)
    assert pace.next_helping(0.5, 80) is None  # it has just started

    moment = pace.next_helping(2.0, 80)
    assert 2.0 < moment <= 2.0 + 1.5 * HELPING_SECONDS
    assert other.next_helping(2.01, 80) == moment
    assert pace.next_helping(moment, 0) is None  # silence costs no wake-ups

    pace.hurry(3.0)
    assert pace.next_helping(3.5, 80) is None


def test_a_flood_of_small_writes_is_not_held_up():
    pace = Pace(now=0)
    helpings = [pace.next_helping(5 + number / 10_000, 8) for number in range(50_000)]
    assert not any(helpings[200:])
