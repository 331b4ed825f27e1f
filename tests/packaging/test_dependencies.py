"""Every package that Sayso imports is one that it asks for, and not one that another happens to bring."""

import ast
import re
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

ROOT = Path(__file__).parents[2]


def imported_by(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield node.module.partition(".")[0]


def normalised(name):
    return name.lower().replace("_", "-")


def test_every_imported_package_is_declared():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    requirements = project["dependencies"] + [
        each for extra in project["optional-dependencies"].values() for each in extra
    ]
    # `dask[distributed]` brings the package that its extra is named after.
    declared = {normalised(name) for each in requirements for name in re.findall(r"(?:^|\[)([\w-]+)", each)}
    modules = {module for path in (ROOT / "src").rglob("*.py") for module in imported_by(path)}
    providers = packages_distributions()
    undeclared = [
        module
        for module in sorted(modules - sys.stdlib_module_names - {"sayso"})
        if declared.isdisjoint(map(normalised, providers.get(module, [module])))
    ]
    assert undeclared == []
