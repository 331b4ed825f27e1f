"""A training job that is quick but runs every kind of pass, and ways to kill it at a chosen point."""

import csv
import os
import signal
import sys
from contextlib import suppress
from pathlib import Path

import sayso
from sayso import lists
from sayso.runtime.runner import Runner
from sayso.runtime.shards import spread

RECIPE = """
[background]
gaussians = 8
factors = 6
passes = 3

[words]
mixtures = 1
frames_per_state = 12.0

[systems.ivector]
kind = "ivector"

[systems.hmm_nap]
kind = "hmm_nap"
nuisance = [{ method = "sessions", rank = 4 }]
"""


def prepare(speech, folder):
    """Write the recipe and a list of 40 recordings, which is two shards."""
    (folder / "recipe.toml").write_text(RECIPE)
    recordings = lists.read_development(speech("ar-global") / "dev-full.csv")
    with (folder / "dev.csv").open("w", newline="") as file:
        rows = [(each.clip.source, each.speaker, each.session, each.text) for each in spread(recordings, 40)]
        csv.writer(file).writerows([("path", "speaker", "session", "text"), *rows])


def train(folder, work):
    return sayso.train(folder / "dev.csv", "global", background=None, recipe=folder / "recipe.toml", work=work)


def die_once(shard, marker, step, *shared):
    """A step that kills the first process to run it, after the work and before the result is handed back."""
    result = step(shard, *shared)
    with suppress(FileExistsError):
        marker.touch(exist_ok=False)
        os.kill(os.getpid(), signal.SIGKILL)
    return result


def identity(shard, parcel):
    return shard, os.getpid(), id(parcel)


if __name__ == "__main__":
    folder, fatal = sys.argv[1:]

    def die_within(results, title, total):
        for result in results:
            if title == fatal:
                os.kill(os.getpid(), signal.SIGKILL)
            yield result

    train(Path(folder), Runner(progress=die_within))
