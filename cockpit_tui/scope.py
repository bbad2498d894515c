"""The scopes in which keys apply, such as the composer or one pane."""

from enum import Enum


class Scope(Enum):
    """Each value is the heading of its keys in the help."""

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
    def takes_text(self) -> bool:
        """Whether its keys are in force while a person types."""
        return self in (Scope.ANYWHERE, Scope.MENU, Scope.COMPOSER, Scope.FILTER, Scope.TERMINAL)

    def meets(self, other: "Scope") -> bool:
        """Whether the keys of both can be in force at once."""
        return any(self in scope.chain and other in scope.chain for scope in Scope)
