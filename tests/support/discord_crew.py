"""A Crew on a puppet, in a fake Discord server with its owner alice, its member bob, and a stranger."""

import re

from cockpit_server.core.dispatch import Caller
from cockpit_server.protocol.operation import Role
from cockpit_server.protocol.operations import chats, crews
from cockpit_server.protocol.operations.messages import ListQueue
from tests.support.waiting import until


class Scene:
    def __init__(self, desk, discord, puppets):
        self.desk, self.discord, self.puppets = desk, discord, puppets
        self.alice, self.bob, self.stranger = map(discord.person, ("alice", "bob", "mallory"))
        self.server = discord.server("Acme", self.alice, self.bob, self.stranger)
        self.general = self.server.general

    async def create(self, name="Ada", agent_type="claude", **fields):
        self.bot = self.discord.application(name)
        self.crew = (await self.desk.call(crews.CreateCrew(name=name, agent_type=agent_type, **fields))).crew
        self.session = Caller(Role.TASK, self.crew.task_id)
        return self

    async def connect(self):
        self.discord.invite(self.bot, self.server)
        await self.call(chats.ConnectChat, token=self.bot.token)
        await self.until(state="connected")
        await self.call(chats.MarkOwner, user_id=self.alice.id)
        await self.call(chats.AddPerson, id=self.bob.id)
        return self

    async def call(self, operation, **fields):
        return await self.desk.call(operation(crew=self.crew.id, **fields))

    async def refused(self, operation, **fields):
        return (await self.desk.refusal(operation(crew=self.crew.id, **fields))).code

    async def do(self, operation):
        """As the Crew's own session."""
        return await self.desk.call(operation, self.session)

    async def settings(self):
        return (await self.call(crews.GetCrew)).crew.connections[0]

    async def until(self, **expected):
        """The connection's status, once it has these values."""
        seen = {}

        async def matches():
            seen.update((await self.call(crews.GetCrewStatus)).connections[0])
            return all(seen[name] == value for name, value in expected.items())

        await until(matches, lambda: f"{expected} in {seen}")
        return seen

    def mention(self, author, text, channel=None, **details):
        return self.discord.say(author, channel or self.general, f"{self.bot.mention} {text}", **details)

    def dm(self, author, text, **details):
        return self.discord.say(author, self.discord.dm(author, self.bot), text, **details)

    async def turn(self):
        return await self.puppets.prompted(self.crew.task_id)

    async def mail(self):
        """All that has entered the queue from the chat."""
        queue = await self.desk.call(ListQueue(task_id=self.crew.task_id, all=True))
        return [message for message in queue.messages if message.origin.kind == "chat"]

    async def heard(self, last):
        """The texts of the chat messages in the queue, once the last of them is `last`."""
        words = []

        async def has_come():
            words[:] = [
                re.sub(f"@{self.bot.name} |</?message[^>]*>", "", message.text) for message in await self.mail()
            ]
            return words[-1:] == [last]

        await until(has_come, lambda: f"{last!r} after {words}")
        return words


def id_of(message):
    return f"discord:{message['channel_id']}:{message['id']}"


def attributes(text):
    return dict(re.findall(r' (\w+)="([^"]*)"', text.partition(">")[0]))
