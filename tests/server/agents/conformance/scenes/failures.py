from datetime import UTC, datetime, timedelta

from cockpit_server.host.agents import events
from tests.server.agents.conformance.scenes import permit, scene


async def failure_from(run, error):
    await run.send(f"[[reset]][[error: {error}]]")
    ended = await run.ended()
    assert ended.outcome == "failed"
    assert ended.failure.message
    assert not run.texts(ended.turn)
    assert await run.ask("[[reset]][[say: fine]]") == "fine"
    return ended.failure


@scene(essential=True)
async def a_refused_request_fails_its_turn_and_the_next_one_works(run):
    assert (await failure_from(run, "400")).reason == "provider_error"


@scene()
async def a_server_error_or_a_rate_limit_is_the_providers(run):
    for status in ("500", "429"):
        assert (await failure_from(run, status)).reason == "provider_error"


@scene()
async def a_refused_key_means_signed_out(run):
    assert (await failure_from(run, "401")).reason == "signed_out"


@scene()
async def a_full_context_is_named(run):
    assert (await failure_from(run, "context")).reason == "context_full"


@scene()
async def a_usage_limit_is_named_with_its_reset_time_if_known(run):
    failure = await failure_from(run, "usage-limit")
    assert failure.reason == "usage_limit"
    assert not failure.resets_at or timedelta(minutes=50) < failure.resets_at - datetime.now(UTC) <= timedelta(hours=1)


@scene(essential=True)
async def talk_of_a_usage_limit_is_no_limit(run):
    words = "You have hit your usage limit: usage_limit_reached usageLimitExceeded 429"
    await run.send(f"[[shell: touch limit; echo {words}; exit 1]][[say: {words}]]")
    await permit(run)
    assert await run.ended() == events.TurnEnded(run.turn, "completed")
