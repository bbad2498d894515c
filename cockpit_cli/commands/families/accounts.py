"""`agents` and `accounts`: the installed agents and their logins."""

from typing import Annotated

from typer import Argument, Option

from cockpit_cli.commands.invocation import invocation
from cockpit_cli.commands.options import AgentType
from cockpit_cli.commands.parsing import Family, with_default_verb
from cockpit_server.protocol.operations.accounts import CreateAccount, ListAccounts, RemoveAccount, RenameAccount
from cockpit_server.protocol.operations.server import ListAgents, ListModels

agents = Family("See which agents are installed, signed in and supported.", cls=with_default_verb("list"))
app = Family("Keep several logins of an agent.", cls=with_default_verb("list"))
AccountName = Annotated[str, Argument(metavar="ACCOUNT", help="Its name or id.")]


@agents.verb("list")
def list_agents(
    probe: Annotated[bool, Option(help="Start each installed one for a moment, to ask if it is signed in.")] = True,
) -> ListAgents:
    """List the agents."""
    return ListAgents(environment=invocation().environment(), check_sign_in=probe)


@agents.verb("models")
def list_models(agent_type: Annotated[str, Argument(metavar="AGENT", help="Such as claude.")]) -> ListModels:
    """List an agent's models."""
    return ListModels(agent_type=agent_type, environment=invocation().environment())


@app.verb("list")
def list_accounts(agent_type: AgentType = None) -> ListAccounts:
    """List the accounts, with how much of each plan is used."""
    return ListAccounts(agent_type=agent_type, environment=invocation().environment())


@app.verb("create")
def create(
    name: Annotated[str, Argument(metavar="NAME", help="Such as work.")],
    agent_type: Annotated[str, Option(metavar="AGENT", help="Whose account it is.")],
) -> CreateAccount:
    """Add an account. `cockpit accounts login` then signs it in."""
    return CreateAccount(agent_type=agent_type, name=name)


@app.verb("rename")
def rename(
    account: AccountName,
    name: Annotated[str, Argument(metavar="NAME", help="The new one.")],
    agent_type: AgentType = None,
) -> RenameAccount:
    """Rename an account."""
    return RenameAccount(agent_type=agent_type, account=account, name=name)


@app.verb("remove")
def remove(
    account: AccountName,
    agent_type: AgentType = None,
    confirm: Annotated[bool, Option("--confirm", help="Required.")] = False,
) -> RemoveAccount:
    """Delete an account's login."""
    return RemoveAccount(agent_type=agent_type, account=account, confirm=confirm)
