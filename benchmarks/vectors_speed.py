"""Scoring ten million trials from vectors, against the time that polars takes to read the list.

    python benchmarks/vectors_speed.py DIR [--trials N]

The vectors are simulated, with 192 numbers each. One list tries every test against 1,000 models. The other has random
pairs of 100,000 recordings, so that no table of scores can serve it.
"""

import argparse
import subprocess
import sys
from pathlib import Path

from measuring import SAYSO, machine, measure, print_header, print_row

SPEAKERS, RECORDINGS, SIZE, TAKES = 1000, 100_000, 192, 3
READ = """
import sys, timeit, polars
print(min(timeit.repeat(lambda: polars.read_csv(sys.argv[1]), number=1, repeat=3)))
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
        "grid": (speakers, *np.divmod(np.arange(trials), trials // SPEAKERS)),
        "pairs": (paths, *random.integers(RECORDINGS, size=(2, trials))),
    }
    for name, (names, models, tests) in shapes.items():
        labels = pl.Series(["nontarget", "target"]).gather((owners[models] == owners[tests]).astype(np.int32))
        columns = {"model": names.gather(models), "path": paths.gather(tests), "label": labels}
        pl.DataFrame(columns).write_csv(folder / f"{name}-{trials}.csv")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--trials", type=int, default=10_000_000)
    parser.add_argument("--simulate", action="store_true", help=argparse.SUPPRESS)
    given = parser.parse_args()
    folder, trials = given.folder, given.trials
    folder.mkdir(parents=True, exist_ok=True)
    if given.simulate:
        simulate(folder, trials)
        return
    if not (folder / f"pairs-{trials}.csv").exists():
        subprocess.run([sys.executable, *sys.argv, "--simulate"], check=True)
    measure(SAYSO, "train", "dev.csv", "--vectors", "dev.npz", "-o", "model", folder=folder)

    print(machine())
    print_header(f"{trials:,} trials", "polars reads them", "`score --vectors`", "Ratio", "CPU time", "Peak memory")
    for name, title, options in (("grid", "1,000 models", ["--enrol", "test.csv"]), ("pairs", "Random pairs", [])):
        listed = f"{name}-{trials}.csv"
        read = float(measure(sys.executable, "-c", READ, listed, folder=folder).output)
        options += ["--trials", listed, "--vectors", "test.npz", "--model", "model", "-o", "scores.csv"]
        cost = measure(SAYSO, "score", *options, folder=folder)
        times = f"{read:.2f} s", f"{cost.wall:.1f} s", f"{cost.wall / read:.0f}", f"{cost.cpu:.1f} s"
        print_row(title, *times, f"{cost.megabytes:,.0f} MB")
    (folder / "scores.csv").unlink()


if __name__ == "__main__":
    main()
