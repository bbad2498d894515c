"""The scopes in which keys apply, such as the composer or one pane, and the jobs by which the help groups them."""

from enum import Enum


class Job(Enum):
    """What a person is trying to get done. Each value is a heading in the help."""

    WRITE = "Talk to an agent"
    ANSWER = "Answer what needs you"
    READ = "Read and copy"
    REVIEW = "Review, undo and land changes"
    MANAGE = "Start, stop and organise tasks"
    RECOVER = "Get a task going again"
    MOVE = "Move around"
    TEAM = "Work with several agents"
    APP = "Set up and leave the app"


class Scope(Enum):
    """Each value says where its keys work, in the help and in the reference."""

    ANYWHERE = "Anywhere"
    COMPOSER = "In the composer"
    MENU = "In the composer, after / or @"
    PANES = "Outside the composer"
    TASKS = "Tasks"
    FILTER = "While filtering tasks"
    CONVERSATION = "Conversation"
    DIFF = "A task's diff"
    FLEET = "The graph of a Fleet's Run"
    READER = "A page or a file"
    QUEUE = "Queued messages"
    REQUESTS = "Requests"
    ASKS = "Asks"
    TALK = "Talk"
    ROOM = "Talk, and an open room"
    TERMINAL = "In a terminal, where every other key goes to the program"

    @property
    def chain(self) -> tuple["Scope", ...]:
        """The scopes whose keys work here, the nearest first."""
        if self is Scope.TERMINAL:
            return (self,)
        if self in (Scope.MENU, Scope.COMPOSER):
            return Scope.MENU, Scope.COMPOSER, Scope.ANYWHERE
        if self in (Scope.FILTER, Scope.PANES):
            return self, Scope.ANYWHERE
        if self is Scope.TALK:
            return self, *Scope.ROOM.chain
        return self, Scope.PANES, Scope.ANYWHERE

    @property
    def job(self) -> Job:
        """The job of its actions, unless they name another."""
        return _JOBS[self]

    @property
    def takes_text(self) -> bool:
        """Whether its keys are in force while a person types."""
        return self in (Scope.ANYWHERE, Scope.MENU, Scope.COMPOSER, Scope.FILTER, Scope.TERMINAL)

    def meets(self, other: "Scope") -> bool:
        """Whether the keys of both can be in force at once."""
        return any(self in scope.chain and other in scope.chain for scope in Scope)


_JOBS = {
    **dict.fromkeys((Scope.COMPOSER, Scope.MENU, Scope.QUEUE), Job.WRITE),
    **dict.fromkeys((Scope.REQUESTS, Scope.ASKS), Job.ANSWER),
    **dict.fromkeys((Scope.CONVERSATION, Scope.READER), Job.READ),
    Scope.DIFF: Job.REVIEW,
    **dict.fromkeys((Scope.ANYWHERE, Scope.TASKS, Scope.FILTER), Job.MANAGE),
    **dict.fromkeys((Scope.PANES, Scope.TERMINAL), Job.MOVE),
    **dict.fromkeys((Scope.FLEET, Scope.TALK, Scope.ROOM), Job.TEAM),
}
