import pytest

from tests.support.discord_crew import Scene
from tests.support.fake_discord import fake_discord


@pytest.fixture
async def discord():
    async with fake_discord() as discord:
        yield discord


@pytest.fixture
async def unconnected(discord, puppets, desk):
    return await Scene(desk, discord, puppets).create()


@pytest.fixture
async def ada(unconnected):
    return await unconnected.connect()
