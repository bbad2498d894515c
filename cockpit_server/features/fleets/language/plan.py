"""The graph of a Fleet, with its arguments and overrides applied, and the check of its references.

The steps are one flat list, in which a loop's body follows the loop.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter
from typing import Any

from cockpit_server.features.fleets.language import contracts, grammar
from cockpit_server.features.fleets.language.contracts import Schema
from cockpit_server.features.fleets.language.document import DefinitionError, Document, KeyPath, as_text
from cockpit_server.features.fleets.language.expressions import Condition, Reference, Template
from cockpit_server.features.fleets.language.grammar import (
    AgentNode,
    Defaults,
    Fleet,
    Loop,
    Node,
    PromptedNode,
    read_node,
    suggestion,
)
from cockpit_server.protocol import limits
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.fleets import NodeKind

UNTIL, ON_EXHAUSTED, EVERY_NODE = "until", "on_exhausted", "*"
_TEMPLATES = ("prompt", "followup_prompt", "task", "run", "ask", "directory", "foreach")
_STRUCTURAL_KEYS = ("type", "gate", "needs", "nodes", "foreach", "output_contract", UNTIL, ON_EXHAUSTED)
RESULT_FIELDS = ("report", "files", "branch", "directory", "task_id", "status")
_GATE_FIELDS = {
    NodeKind.COMMAND: ("passed", "exitCode", "logPath", "failedFiles"),
    NodeKind.HUMAN: ("approved",),
}


@dataclass(eq=False)
class Step:
    id: str  # `loop.node` in a loop's body
    node: Node
    key_path: KeyPath
    loop: "Step | None" = None
    needs: list[str] = field(default_factory=list)  # step ids, as written
    waits_for: list[str] = field(default_factory=list)  # an excluded need is replaced by what it would wait for
    is_excluded: bool = False
    inherited: dict[str, str] = field(default_factory=dict)  # from `defaults` or `*`, so dropped if unsupported
    templates: dict[str, Template] = field(default_factory=dict)  # by key
    conditions: dict[str, Condition] = field(default_factory=dict)
    body: dict[str, "Step"] = field(default_factory=dict)  # by name
    after_body: dict[str, "Step"] = field(default_factory=dict)  # `until` and `on_exhausted`, where they are nodes
    lists_files: bool = False  # a template reads the files that this step changed

    @property
    def name(self) -> str:
        return self.id.rpartition(".")[2]

    @property
    def kind(self) -> NodeKind:
        return NodeKind.FOREACH if getattr(self.node, "foreach", None) is not None else self.node.kind

    @property
    def inner(self) -> dict[str, "Step"]:
        return self.body | self.after_body

    @property
    def is_isolated(self) -> bool:
        return isinstance(self.node, AgentNode) and self.choice("workspace") == "isolated"

    def choice(self, key: str) -> str | None:
        return self.inherited.get(key) or getattr(self.node, key)


class Plan:
    """Raises DefinitionError for an error in the file, and CockpitError for one in the arguments or overrides."""

    def __init__(self, document: Document, args: Mapping[str, str], overrides: Mapping[str, str]) -> None:
        self.document = document
        self.fleet = grammar.read_section(Fleet, document.value, ())
        self.args = _bind_args(self.fleet, args)
        self.steps: dict[str, Step] = {}  # in dependency order
        self._overrides = _by_node(overrides)
        self._overrides_for_all = self._overrides.pop(EVERY_NODE)
        if len(self.fleet.nodes) > limits.FLEET_NODES:
            raise _too_many(("nodes",))
        self._add_level(self.fleet.nodes, ("nodes",), None)
        for step_id in self._overrides:
            raise bad_argument(f"There is no node `{step_id}` to set.{suggestion(step_id, list(self.steps))}")

    def find_step(self, step: Step, name: str) -> Step | None:
        """The node that `needs.NAME` means. In a loop, the body comes first."""
        return (step.loop.inner.get(name) if step.loop else None) or self.steps.get(name)

    def _add_level(self, nodes: Mapping[str, dict[str, Any]], key_path: KeyPath, loop: Step | None) -> None:
        level = {name: self._read(name, fields, (*key_path, name), loop) for name, fields in nodes.items()}
        for step in level.values():
            for index, name in enumerate(step.node.needs):
                if name not in level:
                    problem = f"There is no node `{name}`{' in this loop' if loop else ''}."
                    raise DefinitionError((*step.key_path, "needs", index), problem + suggestion(name, list(level)))
            step.needs = [level[name].id for name in dict.fromkeys(step.node.needs)]
        try:
            order = list(TopologicalSorter({name: step.node.needs for name, step in level.items()}).static_order())
        except CycleError as error:
            cycle = error.args[1][::-1]
            raise DefinitionError(
                (*key_path, cycle[0], "needs"), f"These need each other: {' → '.join(cycle)}."
            ) from None
        written = {name: index for index, name in enumerate(level)}
        depths: dict[str, int] = {}
        for name in order:
            depths[name] = 1 + max((depths[need] for need in level[name].node.needs), default=0)
        for name in sorted(level, key=lambda name: (depths[name], written[name])):
            if loop:
                loop.body[name] = level[name]
            self._add(level[name])

    def _add(self, step: Step) -> None:
        self.steps[step.id] = step
        if len(self.steps) > limits.FLEET_NODES:
            raise _too_many(step.key_path)
        needed = (self.steps[need] for need in step.needs)
        step.waits_for = _unique(
            each for need in needed for each in (need.waits_for if need.is_excluded else [need.id])
        )
        if enabled := step.conditions.get("enabled"):
            step.is_excluded = not enabled.evaluate(lambda reference: self.args.get(reference[-1]))
        step.is_excluded |= step.loop is not None and step.loop.is_excluded
        if isinstance(step.node, Loop):
            self._add_loop(step, step.node)

    def _add_loop(self, step: Step, loop: Loop) -> None:
        if step.loop:
            raise DefinitionError(step.key_path, "A loop cannot hold another loop.")
        for name in loop.nodes.keys() & {UNTIL, ON_EXHAUSTED}:
            raise DefinitionError((*step.key_path, "nodes", name), f"In a loop, the id `{name}` is taken.")
        self._add_level(loop.nodes, (*step.key_path, "nodes"), step)
        key_path, closing = (*step.key_path, UNTIL), {}
        if set(loop.until) == {"when"}:
            step.conditions[UNTIL] = _condition(str(grammar.read_section(Node, loop.until, key_path).when), key_path)
        elif "run" in loop.until:
            closing[UNTIL] = {**loop.until, "type": "gate", "gate": "command"}
        else:
            raise DefinitionError(key_path, "`until` takes a command as `run`, or a condition as `when`.")
        if loop.on_exhausted is not None:
            closing[ON_EXHAUSTED] = loop.on_exhausted
        awaited = {need for inner in step.body.values() for need in inner.needs}
        needs = [inner.id for inner in step.body.values() if inner.id not in awaited]
        for name, fields in closing.items():
            inner = step.after_body[name] = self._read(name, fields, (*step.key_path, name), step)
            for key in inner.node.model_fields_set & {"needs", "when", "enabled", "foreach"}:
                raise DefinitionError((*inner.key_path, key), f"`{name}` takes no `{key}`.")
            inner.needs, needs = needs, [inner.id]
            self._add(inner)

    def _read(self, name: str, fields: dict[str, Any], key_path: KeyPath, loop: Step | None) -> Step:
        step_id = f"{loop.id}.{name}" if loop else name
        own = self._overrides.pop(step_id, {})
        try:
            step = Step(step_id, read_node(fields | own, key_path), key_path, loop)
        except DefinitionError as error:
            if error.key_path[-1] in own:
                raise bad_argument(f"--set {step_id}.{error.key_path[-1]}: {error.problem}") from None
            raise
        node = step.node
        if isinstance(node, AgentNode):
            defaults = self.fleet.defaults.model_dump(exclude_none=True)
            step.inherited = {key: value for key, value in defaults.items() if getattr(node, key) is None}
            step.inherited |= {key: value for key, value in self._overrides_for_all.items() if key not in own}
            if node.session == "continue" and not loop:
                raise DefinitionError((*key_path, "session"), "Only a node in a loop has a session to continue.")
            if node.followup_prompt and not loop:
                raise DefinitionError((*key_path, "followup_prompt"), "Only a node in a loop is prompted again.")
        step.templates = {key: Template(text) for key in _TEMPLATES if isinstance(text := getattr(node, key, 0), str)}
        for key in ("when", "enabled"):
            if text := getattr(node, key):
                step.conditions[key] = _condition(text, (*key_path, key))
        return step


def bad_argument(problem: str) -> CockpitError:
    return CockpitError(Code.FLEET_ARGUMENT_INVALID, problem)


def _bind_args(fleet: Fleet, given: Mapping[str, str]) -> dict[str, str]:
    for name in given.keys() - fleet.args.keys():
        raise bad_argument(f"{fleet.name} has no argument `{name}`. It takes: {', '.join(fleet.args) or 'none'}.")
    args = {}
    for name, argument in fleet.args.items():
        value = given.get(name, argument.default if argument else None)
        if value is None and argument and argument.required:
            raise bad_argument(f"{fleet.name} needs --arg {name}=VALUE. {argument.description or ''}".strip())
        args[name] = value or ""
    return args


def _by_node(overrides: Mapping[str, str]) -> dict[str, dict[str, str]]:
    by_node: dict[str, dict[str, str]] = {}
    for path, value in overrides.items():
        step_id, _, key = path.rpartition(".")
        if not step_id or key in _STRUCTURAL_KEYS:
            raise bad_argument(f"`{path}` cannot be set. Write NODE.FIELD, for a field that keeps the graph as it is.")
        by_node.setdefault(step_id, {})[key] = value
    try:
        by_node[EVERY_NODE] = grammar.read_section(Defaults, by_node.get(EVERY_NODE, {}), ()).model_dump(
            exclude_none=True
        )
    except DefinitionError as error:
        raise bad_argument(f"--set {EVERY_NODE}: {error.problem}") from None
    return by_node


def _condition(text: str, key_path: KeyPath) -> Condition:
    try:
        return Condition(text)
    except ValueError as error:
        raise DefinitionError(key_path, str(error)) from None


def _unique(ids: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(ids))


def _too_many(key_path: KeyPath) -> DefinitionError:
    return DefinitionError(key_path, f"A Fleet has at most {limits.FLEET_NODES:,} nodes.")


# Checking, before anything runs, that every reference will have a value


def output_fields(path: Reference) -> Reference | None:
    """`output.a`, `outputs.a` and plain `a` all mean the same. None for one of `RESULT_FIELDS`."""
    if len(path) == 1 and path[0] in RESULT_FIELDS:
        return None
    return path[1:] if path[0] in ("output", "outputs") else path


def check_plan(plan: Plan) -> None:
    checked: set[str] = set()  # many nodes share a contract, and the check is slow
    for step in plan.steps.values():
        if isinstance(node := step.node, PromptedNode):
            if node.output_contract is not None and (text := as_text(node.output_contract)) not in checked:
                contracts.check_schema(node.output_contract, (*step.key_path, "output_contract"))
                checked.add(text)
            _check_success_output(node, step.key_path)
    checker = _ReferenceChecker(plan)
    for step in plan.steps.values():
        for key, written in (step.templates | step.conditions).items():
            try:
                for reference in written.references:
                    checker.check(step, key, reference)
                if key == "run":
                    step.templates[key].as_script()
            except ValueError as error:
                raise DefinitionError((*step.key_path, key), str(error)) from None


def _check_success_output(node: PromptedNode, key_path: KeyPath) -> None:
    if node.success_output:
        schema = contracts.required_field_schema(node.output_contract or {}, node.success_output.split("."))
        if schema is None or schema.get("type") != "boolean":
            problem = f"`{node.success_output}` must be a required boolean of the node's `output_contract`."
            raise DefinitionError((*key_path, "success_output"), problem)


class _ReferenceChecker:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._bits = {step_id: 1 << index for index, step_id in enumerate(plan.steps)}
        self._ancestors: dict[str, int] = {}  # as sets of those bits
        for step in plan.steps.values():
            self._ancestors[step.id] = self._ancestors[step.loop.id] if step.loop else 0
            for need in step.needs:
                self._ancestors[step.id] |= self._bits[need] | self._ancestors[need]

    def check(self, step: Step, key: str, reference: Reference) -> None:
        name = ".".join(reference)
        loop = step if key == UNTIL else step.loop
        if key == "enabled" and reference[0] != "args":
            raise ValueError(f"`enabled` is judged before anything runs, and cannot read `{name}`. Use `when`.")
        if key == "task" and not (reference[0] == "args" or reference[::2] == ("needs", "task_id")):
            raise ValueError("`task` can read only an argument or a node's `task_id`: no agent chooses it.")
        match reference:
            case ("args", argument):
                if argument not in self._plan.args:
                    raise ValueError(f"`{name}` is not under `args`.{suggestion(argument, list(self._plan.args))}")
            case ("item", *_) if step.kind is NodeKind.FOREACH and key not in ("foreach", "when"):
                pass
            case ("loop", "iteration") if loop:
                pass
            case ("loop", "previous", other, _, *_) if loop and other in loop.inner:
                _check_field(loop.inner[other], reference[3:])
            case ("needs", other, _, *_):
                _check_field(self._ancestor(step, key, other), reference[2:])
            case _:
                raise ValueError(f"`{name}` means nothing here. For these very words, write `\\{{{{{name}}}}}`.")

    def _ancestor(self, step: Step, key: str, name: str) -> Step:
        if key == UNTIL and name in step.body:
            return step.body[name]
        other = self._plan.find_step(step, name)
        if other is None:
            raise ValueError(f"There is no node `{name}`.{suggestion(name, list(self._plan.steps))}")
        if not self._ancestors[step.id] & self._bits[other.id]:
            raise ValueError(f"`{name}` may not have finished by then. Add it to `needs`.")
        return other


def _check_field(step: Step, path: Reference) -> None:
    if (fields := output_fields(path)) is None:
        for each in (step, *step.body.values()):
            each.lists_files |= path == ("files",)
    elif (schema := _schema(step)) is None:
        raise ValueError(f"`{step.name}` has no `output_contract`, so it has only: {', '.join(RESULT_FIELDS)}.")
    elif contracts.required_field_schema(schema, fields) is None:
        whole = ", which is a list with one output for each item" if step.kind is NodeKind.FOREACH else ""
        raise ValueError(f"`{'.'.join(fields)}` is not a required field of the output of `{step.name}`{whole}.")


def _schema(step: Step) -> Schema | None:
    if step.kind is NodeKind.LOOP:
        body = {name: _schema(inner) or {} for name, inner in step.inner.items()}
        return contracts.object_schema({**body, "iterations": {}, "exhausted": {}})
    if step.kind is NodeKind.FOREACH:
        return {}
    if isinstance(step.node, PromptedNode):
        return step.node.output_contract
    return contracts.object_schema({name: {} for name in _GATE_FIELDS[step.kind]})
