"""Generated files, conditions and templates. No script is run."""

import copy
import json
import re
from contextlib import suppress
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from cockpit_server.features.fleets import library
from cockpit_server.features.fleets.language import contracts
from cockpit_server.features.fleets.language.document import DefinitionError, read_document
from cockpit_server.features.fleets.language.expressions import Condition, Template
from cockpit_server.protocol.errors import CockpitError

few = settings(derandomize=True, max_examples=40, deadline=None, database=None)

EXAMPLES = [path.read_text() for path in sorted(library.EXAMPLES.iterdir())]
KEYS = st.sampled_from(
    [
        *("type", "gate", "needs", "when", "enabled", "foreach", "prompt", "run", "until", "nodes", "on_exhausted"),
        *("output_contract", "success_output", "required", "properties", "$ref", "$defs", "$id", "default", "<<", "a"),
    ]
)
WORDS = ["loop", "gate", "human", "message", "#", "#/type", "#/required/0", "#/$defs/a", "{{item}}", "needs.a.b", "//["]
texts = st.sampled_from(WORDS) | KEYS | st.text(max_size=3)
values = st.recursive(
    st.none() | st.booleans() | st.integers(-9, 9) | texts,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=6,
)


def soup(*pieces):
    return st.lists(st.sampled_from(pieces) | st.text(max_size=1), max_size=10).map("".join)


def mappings_in(value):
    if isinstance(value, dict):
        yield value
        for inner in value.values():
            yield from mappings_in(inner)


@st.composite
def damaged_fleets(draw):
    text = draw(st.sampled_from(EXAMPLES))
    if draw(st.booleans()):
        start = draw(st.integers(0, len(text)))
        noise = draw(soup(*"\n\t :-?[]{},&*!|>'\"#%\\", "---", "&a ", "*a", "<<: ", '"\\ud800"'))
        return text[:start] + noise + text[start + draw(st.integers(0, 20)) :]
    fleet = copy.deepcopy(read_document(text).value)
    mappings = list(mappings_in(fleet))
    mapping = mappings[draw(st.integers(0, len(mappings) - 1))]
    mapping[draw(KEYS | st.sampled_from([*mapping, "a"]))] = draw(values)
    return json.dumps(fleet, indent=1, ensure_ascii=False)


@few
@given(damaged_fleets())
def test_a_damaged_file_gives_a_plan_or_a_line_and_a_cause(text):
    required = dict.fromkeys(re.findall(r'(\w+)"?:[\s{]+(?:.*\n)?.*required"?: true', text), "x")
    try:
        library.make_plan(Path("f"), text, required, {})
    except CockpitError as error:
        refusal = error
    else:
        return
    assert refusal.code in ("fleet_invalid", "fleet_argument_invalid")
    assert 1 <= refusal.details.get("line", 1) <= len(text.splitlines()) + 1
    assert refusal.message.encode()


@few
@given(st.dictionaries(KEYS, values, max_size=3), st.sampled_from(WORDS), values)
def test_a_contract_that_is_accepted_can_judge_any_output(schema, link, output):
    for contract in (schema, {"type": "object", "required": ["a"], "$ref": link}):
        with suppress(DefinitionError, CockpitError):
            contracts.check_schema(contract, ())
            contracts.required_field_schema(contract, ["a", "type"])
            assert contracts.parse_output(json.dumps(output), contract) == output


@few
@given(soup("x.a", " ", " and ", " or ", "not ", " in ", *"()!<>'\"1.-", "==", "{{", "}}", "null"), values)
def test_a_condition_is_refused_or_is_the_opposite_of_its_negation(text, value):
    try:
        condition = Condition(text)
    except ValueError:
        return
    assert condition.evaluate(lambda _: value) is not Condition(f"not ({text})").evaluate(lambda _: value)


@few
@given(soup("{{x}}", "{{ x }}", "{{", "}}", "\\", "x"), st.text())
def test_a_value_is_put_in_as_it_is(text, value):
    template = Template(text)
    assert template.render(lambda _: value + "{{x}}") == template.render(lambda _: "\ud800").replace(
        "\ud800", value + "{{x}}"
    )


# Each is whole, so what follows it is quoted as what precedes it.
SHELL_TEXT = ["a", "'\"'", '"\'"', "\\'", "$(a)", "$((1))", "$(( (1) ))", "{{y}}", "{{y}}#", "`a`", " # '\n", " "]
QUOTINGS = {"{{x}}": '"${X}"', '"{{x}}"': '"${X}"', "'{{x}}'": "''\"${X}\"''"}


@few
@given(st.sampled_from(["%s", '"$(%s)"', "(%s)"]), st.lists(st.sampled_from(SHELL_TEXT)), st.sampled_from([*QUOTINGS]))
def test_a_variable_is_quoted_whatever_comes_before_it(frame, before, word):
    script, variables = Template(frame % f"echo a{''.join(before)} {word}").as_script()
    assert script.replace(list(variables)[-1], "X").endswith(f" {QUOTINGS[word]}{frame.partition('%s')[2]}")
