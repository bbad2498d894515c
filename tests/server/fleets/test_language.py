import subprocess
import sys
from pathlib import Path

import pytest

from cockpit_server.features.fleets import library
from cockpit_server.features.fleets.language.contracts import extract_json, parse_output
from cockpit_server.features.fleets.language.expressions import Condition, Template
from cockpit_server.protocol.errors import CockpitError
from tests.support.fleets import fleet_text

CONTRACT = "output_contract: {required: [ok], properties: {ok: {type: boolean}, note: {}}}"
LOOP = "type: loop, max_iterations: 2, until: {run: x}"
# The first node is on line 5.
FAULTS = [
    ("a: {promt: x}", 5, "`promt` is not a key here. Did you mean `prompt`?"),
    ("a: {title: x}", 5, "`prompt` is required"),
    ("a:\n  prompt: x\n  needs:\n    - bb\nb: {prompt: x}", 8, "There is no node `bb`"),
    ("a: {prompt: x, needs: b}\nb: {prompt: x, needs: a}", 5, "a → b → a"),
    ("a: {prompt: x}\na: {prompt: y}", 6, "given twice; see line 5"),
    ("a b: {prompt: x}", 5, "letters, digits"),
    ("a:\n  prompt: {{args.x}}", 6, "quotes"),
    ("a:\n  prompt: x\n\tb: 1", 7, "not valid YAML"),
    ("a: !!python/object/apply:os.getcwd []", 5, "tags are not supported"),
    ("a: &a {prompt: x, needs: *a}", 5, "names no anchor"),
    ("a: {type: gate, gate: robot}", 5, "command, human"),
    ("a: {type: gate, gate: command, run: x, retries: 4}", 5, "`retries` should be less than or equal to 3"),
    ("a: {type: gate, gate: command, run: 'echo $(( $((1)) + {{args.n}} ))'}", 5, "arithmetic"),
    ("a: {prompt: '{{args.m}}'}", 5, "not under `args`"),
    ("a: {prompt: '{{item}}'}", 5, "means nothing here"),
    ("a: {prompt: x}\nb: {prompt: '{{needs.a.report}}'}", 6, "Add it to `needs`"),
    ("a: {prompt: x}\nb: {needs: a, prompt: '{{needs.a.output}}'}", 6, "no `output_contract`"),
    (f"a: {{prompt: x, {CONTRACT}}}\nb: {{needs: a, prompt: x, when: needs.a.note}}", 6, "not a required field"),
    (f"a: {{prompt: x, {CONTRACT}, success_output: note}}", 5, "required boolean"),
    ("a:\n  prompt: x\n  output_contract:\n    type: objet", 8, "JSON Schema"),
    ("a: {prompt: x, output_contract: {$ref: 'other.json'}}", 5, "nothing is fetched"),
    ("a: {prompt: x, output_contract: {type: object, $ref: '#/type'}}", 5, "no schema"),
    ("a: {prompt: x, output_contract: {$id: a, items: {$id: b}}}", 5, "only its top"),
    ("a: {prompt: x, when: '__import__(\"os\")'}", 5, "`(` is not expected"),
    ("a: {prompt: x}\nb: {needs: a, prompt: x, enabled: needs.a.report}", 6, "Use `when`"),
    ("a: {prompt: x}\nb: {type: message, needs: a, prompt: x, task: '{{needs.a.report}}'}", 6, "no agent chooses"),
    ("a: {prompt: x, session: continue}", 5, "Only a node in a loop"),
    (f"a: {{{LOOP}, nodes: {{b: {{{LOOP}, nodes: {{c: {{prompt: x}}}}}}}}}}", 5, "another loop"),
    ("a: " + "[" * 50 + "]" * 50, 5, "nest at most"),
]


def plan(nodes, head="args: {n: {default: 1.10}}", **overrides):
    return library.make_plan(Path("/demo.yaml"), fleet_text(nodes, head), {}, overrides)


def test_a_fault_is_named_with_its_file_and_line():
    for nodes, line, cause in FAULTS:
        with pytest.raises(CockpitError) as refused:
            plan(nodes)
        assert refused.value.code == "fleet_invalid"
        assert refused.value.message.startswith(f"/demo.yaml:{line}: "), refused.value.message
        assert cause in refused.value.details["cause"], nodes


def test_a_file_means_the_same_however_it_is_saved(tmp_path):
    text = fleet_text("a: &a {prompt: no, model: 4.10}\nb:\n  <<: *a\n  needs: a\n  title: |\n    x\n    y")
    for saved in (text.encode(), ("\ufeff---\n" + text + "\n\n").replace("\n", "\r\n").encode()):
        (path := tmp_path / "demo.yaml").write_bytes(saved)
        node = library.make_plan(path, library.read_text(path), {}, {}).steps["b"].node
        assert (node.prompt, node.model, node.needs, node.title) == ("no", "4.10", ["a"], "x\ny\n")
    path.write_bytes(text.encode("utf-16"))
    with pytest.raises(CockpitError, match="Save it as UTF-8"):
        library.read_text(path)


def test_what_would_not_fit_is_refused_under_a_memory_cap():
    script = """
import resource
from pathlib import Path
from cockpit_server.features.fleets import library
from cockpit_server.protocol.errors import CockpitError
resource.setrlimit(resource.RLIMIT_DATA, (200 * 2**20,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
bomb = "a0: &a0 [x, x]\\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}, *a{n}]\\n" for n in range(30))
many = "version: 1\\nname: many\\nnodes:\\n" + "".join(f"  n{n}: {{prompt: x}}\\n" for n in range(10_000))
for text in (bomb, many, "[" * 500_000):
    try:
        library.make_plan(Path("f"), text, {}, {})
    except CockpitError as error:
        print(error)
"""
    bomb, many, deep = subprocess.check_output([sys.executable, "-c", script], text=True).splitlines()
    assert ("100,000 values" in bomb, "1,000 nodes" in many, "nest" in deep) == (True, True, True)


def test_conditions_only_read_and_compare():
    known = {"yes": True, "off": "false", "n": "10", "list": ["a", 2], "word": "high", "none": None}
    holding = [
        *("x.yes", "not x.off", "!x.none", "{{ x.yes }}", "x.n > 9 && x.n == 10.0", "x.word == 'high'"),
        *("2 in x.list and 'ig' in x.word", "x.off or (x.yes and x.none == null)", "x.yes == true", "x.word != 3"),
    ]
    failing = ["x.off", "x.word > 3", "x.yes and not x.yes", "'b' in x.list", "false"]
    for text in holding + failing:
        assert Condition(text).evaluate(lambda reference: known[reference[1]]) is (text in holding), text
    for text in ("", "x.a ==", "(x.a", "x.a x.b", "x.a[0]", "'open", "1 + 1", "(" * 300):
        with pytest.raises(ValueError, match="condition"):
            Condition(text)


def test_a_value_is_one_word_to_the_shell_wherever_it_stands(tmp_path):
    value = "a  b'\"; touch pwned $(touch pwned) `touch pwned` * {{x.y}}\\"
    scripts = [
        *("printf %s {{x}}", 'printf %s "{{x}}"', "printf %s '{{x}}'", 'printf %s "$(printf %s {{x}})"'),
        *("# it's\nprintf %s {{x}}", ": \\' \"'\" '\\'; printf %s {{x}}", ': {{x}}#1; printf %s "{{x}}"'),
    ]
    for text in scripts:
        script, variables = Template(text).as_script()
        said = subprocess.check_output(["/bin/sh", "-c", script], env=dict.fromkeys(variables, value), cwd=tmp_path)
        assert said.decode() == value, text
    assert Template("\\{{x}} {{ a: 1 }} {{x}}").render(lambda _: value) == "{{x}} {{ a: 1 }} " + value


def test_an_output_is_found_in_a_reply_and_held_to_its_contract():
    contract = {"required": ["n"], "properties": {"n": {"$ref": "#/$defs/n"}}, "$defs": {"n": {"type": "integer"}}}
    assert parse_output(extract_json('```sh\nls\n```\nSo:\n```json\n{"n": 1}\n```\nBye'), contract) == {"n": 1}
    for text in ('{"n": "1"}', "{}", "Done.", '{"n": NaN}', '{"n": 1, "s": "\\ud800"}', "[" * 9_000, "1" * 100_001):
        with pytest.raises(CockpitError) as refused:
            parse_output(text, contract)
        assert refused.value.code == "fleet_output_invalid"
