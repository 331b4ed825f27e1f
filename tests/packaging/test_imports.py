"""No module imports itself by way of others.

`lint-imports` checks the order of the layers, and that no folders form a circle. It passes over a circle that goes
through a package's `__init__.py`, so this test looks at single files.
"""

from graphlib import CycleError, TopologicalSorter

import grimp
import pytest


def require_no_circle(package):
    graph = grimp.build_graph(package, cache_dir=None)
    TopologicalSorter({name: graph.find_modules_directly_imported_by(name) for name in graph.modules}).prepare()


def test_no_files_import_each_other_in_a_circle():
    require_no_circle("sayso")


@pytest.mark.parametrize("around", ["def late():", "if TYPE_CHECKING:"])
def test_a_circle_is_found_even_if_python_would_run_it(around, tmp_path, monkeypatch):
    (tmp_path / "circular").mkdir()
    (tmp_path / "circular/__init__.py").write_text("from circular.part import thing\n")
    (tmp_path / "circular/part.py").write_text(f"{around}\n    from circular import thing\n")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(CycleError):
        require_no_circle("circular")
