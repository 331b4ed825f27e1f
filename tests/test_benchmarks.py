"""The benchmarks' entry point copies a published table into the manual, and changes nothing around it."""

import sys

from benchmarks import run

SCRIPT = """
from benchmarks.measuring import print_header, publish
print_header("A grid that is only shown")
publish("mine", ("Speech", "EER"), [("Calls", "1.5%")])
raise SystemExit(1)
"""


def test_a_table_is_written_between_its_markers_even_if_the_script_fails_later(tmp_path, monkeypatch):
    other = "<!-- table mine-too -->\n| Other |\n<!-- end -->\n"
    (page := tmp_path / "page.md").write_text(f"{other}<!-- table mine, measured at a -->\n| Old |\n<!-- end -->\nEnd")
    monkeypatch.setattr(run, "PAGES", (page,))
    assert not run.run([sys.executable, "-c", SCRIPT], "b")
    table = "| Speech | EER |\n|---|---|\n| Calls | 1.5% |"
    assert page.read_text() == f"{other}<!-- table mine, measured at b -->\n\n{table}\n\n<!-- end -->\nEnd"


def test_every_benchmark_has_its_script_and_leaves_out_options_that_were_not_given():
    values = {"bench": "B", "docs": "D", "model": None, "network": "n.onnx", "kaldi": None}
    assert all((run.ROOT / "benchmarks" / line.split()[0]).exists() for line in run.BENCHMARKS.values())
    assert run.command_for("accuracy", values)[3:] == ["B", "--network=n.onnx", "--publish=D"]
