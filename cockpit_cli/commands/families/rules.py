"""`rules`: allow, deny or ask, for the requests of every agent."""

from typing import Annotated

from typer import Argument, Option

from cockpit_cli.commands import options
from cockpit_cli.commands.invocation import invocation
from cockpit_cli.commands.parsing import Family, with_default_verb
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.operations import rules
from cockpit_server.protocol.rules import GRANT_PREFIX, Effect, Terms

app = Family("Allow, deny or ask about what agents do.", cls=with_default_verb("list"))
Tool = Annotated[str | None, Option(metavar="NAME", help="Run, Edit, Read, or another name from a conversation.")]


@app.verb("list")
def list_rules() -> rules.ListRules:
    """List the rules, and what tasks are allowed "always"."""
    return rules.ListRules()


@app.verb("add")
def add(
    effect: Annotated[Effect, Argument(case_sensitive=False, help="Deny wins, then ask.")],
    command: Annotated[str | None, Option(metavar="WORDS", help="The first words of a command.")] = None,
    exact: Annotated[bool, Option("--exact", help="Allow these very words, and no more after them.")] = False,
    tool: Tool = None,
    folder: Annotated[str | None, Option(metavar="PATH", help="Only in this folder and its worktrees.")] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Only show what it would cover.")] = False,
) -> rules.AddRules | rules.PreviewRules:
    """Add a rule. It also decides the waiting requests that it covers."""
    if folder and folder.startswith("~"):
        raise CockpitError(Code.RULE_INVALID, "The shell did not expand the ~. Leave it outside quotes, after a space.")
    terms = [Terms(effect=effect, tool=tool, command=command, exact=exact, folder=options.optional_path(folder))]
    return rules.PreviewRules(rules=terms) if dry_run else rules.AddRules(rules=terms)


@app.verb("remove")
def remove(
    rule_id: Annotated[str, Argument(metavar="RULE", help='The id of a rule, or of an "always".')],
) -> rules.RemoveRule | rules.WithdrawGrant:
    """Remove a rule, or withdraw an "always"."""
    is_grant = rule_id.startswith(GRANT_PREFIX)
    return rules.WithdrawGrant(grant_id=rule_id) if is_grant else rules.RemoveRule(rule_id=rule_id)


@app.verb("accept")
def accept(
    rule_id: Annotated[str, Argument(metavar="RULE", help="A rule's id.")],
    agent_type: Annotated[str, Argument(metavar="AGENT", help="An agent that cannot be held to it.")],
    revoke: Annotated[bool, Option("--revoke", help="Take that back.")] = False,
) -> rules.AcceptGap:
    """Let an agent run although it cannot be held to a rule."""
    return rules.AcceptGap(rule_id=rule_id, agent_type=agent_type, revoke=revoke)


@app.verb("check")
def check(
    command: Annotated[str | None, Option(metavar="LINE", help="A whole command line.")] = None,
    tool: Tool = None,
    path: Annotated[
        list[str] | None, Option("--path", metavar="PATH", help="What the tool acts on. Can be repeated.")
    ] = None,
    directory: Annotated[str | None, Option(metavar="PATH", help="Where it would run. Default: here.")] = None,
    task: Annotated[str | None, Option(metavar="TASK", help="For this task, with its mode and folder.")] = None,
    request_id: Annotated[str | None, Option(metavar="ID", help="A waiting request, instead.")] = None,
) -> rules.CheckRules | rules.CheckRequest:
    """Explain what the rules would decide, part by part. Nothing is run."""
    if request_id is None:
        where = invocation().path(directory or ".") if directory or not task else None
        return rules.CheckRules(command=command, tool=tool, paths=options.paths(path), directory=where, task_id=task)
    if command or tool or path or directory or task:
        raise CockpitError(Code.OPTION_CONFLICT, "--request-id takes no other option.")
    return rules.CheckRequest(request_id=request_id)
