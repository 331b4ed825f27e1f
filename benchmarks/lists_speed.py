"""Scoring and evaluating ten million trials, against the time that polars takes only to read the list.

    python benchmarks/lists_speed.py DIR [--trials N] [--rows NAME...]

The vectors are simulated, with 192 numbers each. One list tries every test against 1,000 models. Another has random
pairs of 100,000 recordings, so that no table of scores can serve it. Both sides may use every core, and only Sayso's
time includes starting Python. The lists stay in DIR for the next run.
"""

import argparse
import subprocess
import sys
from pathlib import Path

from measuring import SAYSO, machine, measure, publish

SPEAKERS, RECORDINGS, SIZE, TAKES = 1000, 100_000, 192, 3
SCORE = "score --vectors test.npz --model model -o scored.csv --trials"
ROWS = {  # Each has its title, its command, and the lists that polars reads in its place.
    "grid": ("`score --vectors`, 1,000 models against every test", f"{SCORE} grid.csv --enrol test.csv", "grid.csv"),
    "pairs": ("`score --vectors`, random pairs of 100,000 recordings", f"{SCORE} pairs.csv", "pairs.csv"),
    "eval": ("`eval`, a CSV file", "eval scores.csv --json", "scores.csv"),
    "key": ("`eval`, Kaldi's scores and key", "eval scores --key key --json", "scores key"),
}
READ = """
import sys, time, polars
def read():
    wall, cpu = time.perf_counter(), time.process_time()
    for name in sys.argv[1:]:
        polars.read_csv(name, separator="," if "." in name else " ", has_header="." in name)
    return time.perf_counter() - wall, time.process_time() - cpu
print(*map(min, zip(read(), read(), read())))
"""


def simulate(folder: Path, trials: int) -> None:
    import numpy as np
    import polars as pl

    random = np.random.default_rng(0)
    for name, count in (("dev", 6 * SPEAKERS), ("test", RECORDINGS)):
        owners = np.arange(count) % SPEAKERS
        vectors = random.normal(size=(SPEAKERS, SIZE))[owners] + random.normal(0, 1.7, (count, SIZE))
        paths = pl.Series([f"audio/{name}-{n:06}.wav" for n in range(count)])
        speakers = pl.Series([f"{name}-speaker-{n:04}" for n in owners])
        np.savez(folder / f"{name}.npz", names=paths.to_list(), vectors=vectors.astype(np.float32))
        listed = pl.DataFrame({"path": paths, "speaker": speakers})
        (listed if name == "dev" else listed.tail(TAKES * SPEAKERS)).write_csv(folder / f"{name}.csv")
    shapes = {
        "pairs": (paths, *random.integers(RECORDINGS, size=(2, trials))),
        "grid": (speakers, *np.divmod(np.arange(trials), trials // SPEAKERS)),
    }
    for name, (names, models, tests) in shapes.items():
        is_target = (owners[models] == owners[tests]).astype(np.int32)
        labels = pl.Series(["nontarget", "target"]).gather(is_target)
        listed = pl.DataFrame({"model": names.gather(models), "path": paths.gather(tests), "label": labels})
        listed.write_csv(folder / f"{name}.csv")
    scores = random.normal(8 * is_target - 4, 2).astype(np.float32)
    decisions = pl.Series(["reject", "accept"]).gather((scores > 0).astype(np.int32))
    scored = listed.with_columns(score=scores, decision=decisions)
    scored.write_csv(folder / "scores.csv")
    for name, last in ("scores", "score"), ("key", "label"):
        scored.select("model", "path", last).write_csv(folder / name, separator=" ", include_header=False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--trials", type=int, default=10_000_000)
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=ROWS)
    parser.add_argument("--simulate", action="store_true", help=argparse.SUPPRESS)
    given = parser.parse_args()
    folder = given.folder / str(given.trials)
    folder.mkdir(parents=True, exist_ok=True)
    if given.simulate:  # In a process of its own, or its memory would be charged to every command.
        simulate(folder, given.trials)
        return
    if not (folder / "model").exists():
        subprocess.run([sys.executable, *sys.argv, "--simulate"], check=True)
        measure(SAYSO, "train", "dev.csv", "--vectors", "dev.npz", "-o", "model", folder=folder)

    print(machine())
    rows = []
    for title, command, lists in map(ROWS.get, given.rows):
        wall, cpu = map(float, measure(sys.executable, "-c", READ, *lists.split(), folder=folder).output.split())
        cost = measure(SAYSO, *command.split(), folder=folder)
        print(f"{title}: {cost.cpu:.1f} s of CPU time, which is {cost.cpu / cpu:.1f} times polars' {cpu:.2f} s.")
        rows.append((title, f"{cost.wall:.1f} s", f"{cost.megabytes:,.0f} MB", f"{cost.wall / wall:.0f} times"))
        (folder / "scored.csv").unlink(missing_ok=True)
    publish("lists-speed", [f"{given.trials:,} trials", "Time", "Peak memory", "Against polars' read"], rows)


if __name__ == "__main__":
    main()
