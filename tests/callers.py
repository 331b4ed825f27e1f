"""Real people saying digits, as callers whom any model tells apart. Different takes share no sound."""

import csv
from collections import defaultdict
from functools import cache

import numpy as np
import pytest
import soundfile
import soxr

RATE = 8000

ENROLLED = range(22, 25)  # The takes that enrol. There are 25.


@pytest.fixture(scope="session")
def talk(shared):
    """A function from a person and some takes to samples, with ten digits for each take."""
    clips = shared / "speech/clips"

    @cache
    def words(speaker):
        samples, said = soundfile.read(clips / f"fsdd/{speaker}.opus", dtype="float32")[0], defaultdict(list)
        with (clips / "fsdd.csv").open() as file:
            for row in csv.DictReader(file):
                if row["speaker"] == speaker:
                    said[row["text"]].append(np.pad(samples[int(row["start"]) : int(row["end"])], 800))
        return list(said.values())

    def say(who, takes):
        spoken = [word[take] for take in takes for word in words(who)]
        samples = soxr.resample(np.concatenate(spoken), 16000, RATE)
        return samples * (0.5 / np.abs(samples).max())

    return say
