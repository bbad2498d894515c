"""Keep several logins of an agent."""

from cockpit_server.protocol.accounts import Account
from cockpit_server.protocol.model import Model
from cockpit_server.protocol.operation import Change, Environment, Name, Query
from cockpit_server.protocol.rights import ForTask, Rights


class Accounts(Model):
    accounts: list[Account]


class ListAccounts(Query[Accounts]):
    """Starts each installed agent briefly, once for each account, to ask whether it is signed in."""

    op = "account.list"
    rights = Rights(task=ForTask.ALLOWED, device=True)
    agent_type: str | None = None
    environment: Environment | None = None


class CreateAccount(Change[Account]):
    op = "account.create"
    rights = Rights(device=True)
    agent_type: str
    name: Name


class RenameAccount(Change[Account]):
    op = "account.rename"
    rights = Rights(device=True)
    agent_type: str | None = None  # needed only for a name that several agents have
    account: Name
    name: Name


class RemovedAccount(Model):
    warnings: list[str] = []  # about a login that could not be signed out


class RemoveAccount(Change[RemovedAccount]):
    """Deletes the login. The conversations of completed tasks move to the default account first."""

    op = "account.remove"
    rights = Rights(device=True)
    agent_type: str | None = None
    account: Name
    confirm: bool = False


class SignIn(Model):
    """The agent's own command for signing in, to be run at the owner's terminal."""

    argv: list[str]
    environment: dict[str, str]


class GetSignIn(Query[SignIn]):
    op = "account.sign-in"
    agent_type: str | None = None
    account: Name
    environment: Environment | None = None
