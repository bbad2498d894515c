"""The claims of docs/dev/architecture.md that no import contract can hold."""

import ast
import re
import tomllib
from graphlib import TopologicalSorter
from pathlib import Path

import grimp
import pytest

from cockpit_server.host.agents.registry import AGENTS
from cockpit_server.protocol.operation import Call
from cockpit_server.tasks.record import TaskRecord

ROOT = Path(__file__).parents[1]
SERVER = ROOT / "cockpit_server"
PACKAGES = ["cockpit_cli", "cockpit_server", "cockpit_tui"]
PAGES = [ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs/dev").glob("*.md"))]


@pytest.fixture(scope="module")
def imports():
    """Those inside functions and those for type checking count too."""
    return grimp.build_graph(*PACKAGES, include_external_packages=True, cache_dir=None)


def modules_matching(pattern, *folders):
    found = (path for folder in folders for path in folder.rglob("*.py") if re.search(pattern, path.read_text()))
    return {str(path.relative_to(ROOT)).removeprefix("cockpit_server/") for path in found}


def test_no_module_is_part_of_an_import_cycle(imports):
    graph = {module: imports.find_modules_directly_imported_by(module) for module in imports.modules}
    assert len(list(TopologicalSorter(graph).static_order())) == len(graph)


def test_the_table_of_layers_is_the_import_contract():
    contracts = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["importlinter"]["contracts"]
    [layers] = [contract["layers"] for contract in contracts if contract.get("containers") == ["cockpit_server"]]
    section = (ROOT / "docs/dev/architecture.md").read_text().split("## The server's layers")[1].split("\n## ")[0]
    rows = re.findall(r"^\| (`.*?`) \|", section, re.MULTILINE)
    assert [" | ".join(re.findall(r"`(\w+)", row)) for row in rows] == layers


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_each_path_in_the_pages_for_developers_exists(page):
    paths = re.findall(r"`(\w[\w/]*/[\w.]*|\w+\.py)`", page.read_text())
    missing = [path for path in paths if not any((base / path).exists() for base in (ROOT, SERVER))]
    assert [path for path in missing if "NAME" not in path and path != "__init__.py"] == []


def test_each_package_has_a_map_of_its_modules():
    unmapped = []
    for init in (path for package in PACKAGES for path in (ROOT / package).rglob("__init__.py")):
        named = set(re.findall(r"`(\w+)", ast.get_docstring(ast.parse(init.read_text())) or ""))
        modules = [*init.parent.glob("[a-z]*.py"), *(inner.parent for inner in init.parent.glob("*/__init__.py"))]
        unmapped += [str(module.relative_to(ROOT)) for module in modules if module.stem not in {*named, "wiring"}]
    # In these packages, each module is simply named after its subject.
    assert [module for module in unmapped if not re.search("/(protocol|pretty|families)/", module)] == []


def test_each_operation_is_declared_in_the_protocol_and_has_a_handler(server):
    def descendants(base):
        for each in base.__subclasses__():
            yield each
            yield from descendants(each)

    declared = [
        call for call in set(descendants(Call)) if "op" in vars(call) and call.__module__.startswith("cockpit_")
    ]
    assert sorted(call.op for call in declared) == sorted(server.dispatcher.calls)
    assert all(call.__module__.startswith("cockpit_server.protocol.operations.") for call in declared)


def test_a_transport_knows_no_task_and_no_feature(imports):
    for layer in ("tasks", "features"):
        assert not imports.chain_exists("cockpit_server.transports", f"cockpit_server.{layer}", as_packages=True)


def test_a_record_stores_no_status():
    assert not {"status", "phase", "state", "waiting_reason"} & TaskRecord.model_fields.keys()


def test_only_the_host_imports_an_adapter(imports):
    adapters = {interface.runtime.split(".")[3] for spec in AGENTS.values() for interface in spec.interfaces.values()}
    assert len(adapters) > 5
    for adapter in adapters:
        runtime = f"cockpit_server.host.agents.{adapter}.runtime"
        assert all(".host.agents." in module for module in imports.find_modules_that_directly_import(runtime))


def test_only_the_spawner_starts_the_processes_of_a_task():
    assert modules_matching(r"subprocess_exec\(|subprocess\.(run|Popen)\(|PtyProcess\.spawn", SERVER) == {
        "host/processes/spawner.py",
        "host/agents/builtin/program/coding_tools.py",  # inside the agent's own process, which has the marker
        # These belong to no task.
        "core/checkouts.py",
        "features/backups.py",
        "integrations/remote/link.py",
    }


def test_the_private_parts_of_typer_are_imported_in_one_place():
    assert modules_matching(r"typer\._", *(ROOT / package for package in PACKAGES)) == {
        "cockpit_cli/commands/typer_private.py"
    }
