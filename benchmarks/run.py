"""Run the benchmarks, and write their tables into the manual.

    python benchmarks/run.py BENCH [NAME...] [--model FILE] [--network campplus.onnx] [--kaldi BIN_DIR] [-- OPTION...]

BENCH is the folder of rendered speech sets. With no NAME, it runs the benchmarks that have a table in the manual, and
`all` runs the others too. Options after `--` go to each script, whose own `--help` lists them.

A script hands over a table by calling `measuring.publish`. The table replaces whatever stands between the markers of
the same name in README.md or docs/figures.md. Everything else that a script prints is only shown.
"""

import argparse
import os
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
PAGES = ROOT / "README.md", ROOT / "docs/figures.md"
TABLE = re.compile(r"^<!-- table ([\w-]+)[^\n]*-->\n(.*?)^<!-- end -->$", re.MULTILINE | re.DOTALL)

# Each benchmark's command line. An option is left out if its {value} was not given.
IN_THE_MANUAL = {
    "accuracy": "rates.py {bench} --model={model} --network={network} --publish={docs}",
    "bundled": "rates.py {bench} --model=bundled --publish={docs} --only calls-global calls-free en-global",
    "robustness": "robustness.py {bench} --model={model} --manual",
    "two-voices": "two_voices.py {bench} --model={model} --network={network}",
    "calls": "calls.py {bench} --model={model} --only calls",
    "capacity": "service.py {bench} --model={model} --profiles=2000 --searched=0 --rounds=3",
    "live-calls": "calls.py {bench} --model={model} --only live",
    "speed": "speed.py {bench} --model={model} --campplus={network} --kaldi={kaldi}",
    "kaldi-speed": "kaldi_speed.py {bench} --kaldi={kaldi}",
    "lists-speed": "lists_speed.py {bench}/long-lists",
}
OTHERS = {
    "trained": "rates.py {bench} --model={model} --trained",
    "disturbances": "robustness.py {bench} --model={model}",
    "phrase-check": "phrase_check.py {bench} --model={model}",
    "decisions": "decisions.py {bench} --model={model}",
    "logins": "logins.py {bench} --model={model}",
    "replay": "replay.py {clips}",
    "other-network": "other_network.py {bench} --out={bench}/resemblyzer-vectors",
    "detector": "detector.py {bench}",
    "more-calls": "calls.py {bench} --model={model} --only tests minutes",
    "service": "service.py {bench} --model={model}",
    "scale": "scale.py {bench} background trials",
    "vectors": "vectors.py {bench} --network={network} --kaldi={kaldi} --out={bench}/plain-vectors",
}
BENCHMARKS = IN_THE_MANUAL | OTHERS


def command_for(name: str, values: dict[str, object]) -> list[str]:
    script, *words = BENCHMARKS[name].split()
    given = [word for word in words if all(values[key] for key in re.findall(r"{(\w+)}", word))]
    return [sys.executable, "-u", str(ROOT / "benchmarks" / script), *(word.format(**values) for word in given)]


def write_table(name: str, table: str, commit: str) -> None:
    """Put the table between its markers, and note in the first of them which commit it was measured at."""
    for page in PAGES:
        text = page.read_text("utf-8")
        if old := next((each for each in TABLE.finditer(text) if each[1] == name), None):
            new = f"<!-- table {name}, measured at {commit} -->\n\n{table.strip()}\n\n<!-- end -->"
            page.write_text(text[: old.start()] + new + text[old.end() :], "utf-8")
            print(f"Wrote the table {name} into {page.name}.")
            return
    print(f"No page has markers for the table {name}.", file=sys.stderr)


def run(command: list[str], commit: str) -> bool:
    """Show what a script prints, and write each of its tables as soon as it ends. Return whether the script passed."""
    paths = os.pathsep.join(filter(None, [os.getenv("PYTHONPATH"), str(ROOT)]))  # One script uses the tests' helpers.
    environment = os.environ | {"PYTHONPATH": paths}
    with subprocess.Popen(command, stdout=subprocess.PIPE, encoding="utf-8", env=environment) as script:
        printed = ""
        for line in script.stdout:
            print(line, end="", flush=True)
            printed += line
            if table := TABLE.search(printed):
                write_table(table[1], table[2], commit)
                printed = ""
    return script.returncode == 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("bench", type=Path)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"Any of {', '.join(BENCHMARKS)}, or all.")
    parser.add_argument("--model", type=Path, help="A model that `sayso pull` fitted. Default: the one in use.")
    parser.add_argument("--network", type=Path, help="CAM++, as export_campplus.py writes it, to compare with.")
    parser.add_argument("--kaldi", type=Path, help="The folder of Kaldi's programs, to compare with.")
    parser.add_argument("--clips", type=Path, help="For `replay`: the recordings that BENCH was rendered from.")
    end = sys.argv.index("--") if "--" in sys.argv else len(sys.argv)
    arguments = parser.parse_intermixed_args(sys.argv[1:end])
    names = list(BENCHMARKS) if arguments.names == ["all"] else arguments.names or list(IN_THE_MANUAL)
    if unknown := [name for name in names if name not in BENCHMARKS]:
        parser.error(f"there is no benchmark called {unknown[0]}")
    commit = subprocess.check_output(["git", "rev-parse", "--short", "HEAD"], cwd=ROOT, text=True).strip()
    values, failed = vars(arguments) | {"docs": ROOT / "docs"}, []
    for name in names:
        print(f"\n# {name}", flush=True)
        if not run(command_for(name, values) + sys.argv[end + 1 :], commit):
            failed.append(name)
    if failed:
        sys.exit(f"These failed, so their tables may be old: {', '.join(failed)}")


if __name__ == "__main__":
    main()
