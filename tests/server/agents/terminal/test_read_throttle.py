from cockpit_server.host.agents.terminal.pty import BATCH_SECONDS, ReadThrottle


def test_only_slow_output_that_nobody_waits_for_is_read_in_batches():
    throttle, other = ReadThrottle(now=0), ReadThrottle(now=0)
    assert throttle.next_read_at(0.5, 80) is None  # it has just started

    moment = throttle.next_read_at(2.0, 80)
    assert 2.0 < moment <= 2.0 + 1.5 * BATCH_SECONDS
    assert other.next_read_at(2.01, 80) == moment
    assert throttle.next_read_at(moment, 0) is None  # silence costs no wake-ups

    throttle.suspend(3.0)
    assert throttle.next_read_at(3.5, 80) is None


def test_a_flood_of_small_writes_is_not_held_up():
    throttle = ReadThrottle(now=0)
    delays = [throttle.next_read_at(5 + number / 10_000, 8) for number in range(50_000)]
    assert not any(delays[200:])
