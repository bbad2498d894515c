"""Check, before anything runs, that every reference in a plan will have a value."""

from cockpit_server.features.fleets.language import contracts
from cockpit_server.features.fleets.language.contracts import Schema
from cockpit_server.features.fleets.language.document import DefinitionError, KeyPath, as_text
from cockpit_server.features.fleets.language.expressions import Reference
from cockpit_server.features.fleets.language.grammar import PromptedNode, suggestion
from cockpit_server.features.fleets.language.plan import UNTIL, Plan, Step
from cockpit_server.protocol.fleets import NodeKind

RESULT_FIELDS = ("report", "files", "branch", "directory", "task_id", "status")
_GATE_FIELDS = {
    NodeKind.COMMAND: ("passed", "exitCode", "logPath", "failedFiles"),
    NodeKind.HUMAN: ("approved",),
}


def output_fields(path: Reference) -> Reference | None:
    """`output.a`, `outputs.a` and plain `a` all mean the same. None for a fact such as `report`."""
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
