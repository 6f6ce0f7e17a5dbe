"""The source tree's rules: data flows one way."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1] / "services/resight"
STAGES = {"ingest", "detector", "embedder", "matcher"}
CARRIERS = {"bus", "cluster", "embedded", "rpc", "cli", "console"}


def imports_of(folder):
    """Every module that the code names, lazily or not, as its first two parts."""
    names = set()
    for node in (node for path in folder.rglob("*.py") for node in ast.walk(ast.parse(path.read_text()))):
        if isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            names |= {f"{node.module}.{alias.name}" for alias in node.names}
    return {tuple(name.split(".")[:2]) for name in names}


@pytest.mark.parametrize("stage", sorted(STAGES))
def test_a_stage_knows_neither_another_stage_nor_what_carries_its_messages(stage):
    used = {name[-1] for name in imports_of(PACKAGE / stage) if name[0] == "resight"}
    assert used & (STAGES | CARRIERS) <= {stage}
    assert "v1" in used


@pytest.mark.parametrize("stage", sorted(STAGES))
def test_nor_does_it_load_one_through_a_shared_module(stage):
    modules = ", ".join(f"resight.{stage}.{path.stem}" for path in (PACKAGE / stage).glob("[a-z]*.py"))
    script = f"import sys, {modules}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert {name.removeprefix("resight.") for name in loaded if "." in name} & (STAGES | CARRIERS) == {stage}


def test_the_services_import_neither_the_trainer_nor_pytorch():
    assert not {name[0] for name in imports_of(PACKAGE)} & {"trainer", "torch"}
