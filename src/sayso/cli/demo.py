"""A first run, on synthetic samples that ship with the package."""

import json
from importlib.resources import files

import numpy as np

from sayso.results import Result
from sayso.verifier import load


def run() -> tuple[str, list[tuple[str, Result]]]:
    """Enrol the sample voice, and return its phrase and a description and result for each of four attempts."""
    folder, model = files("sayso") / "data" / "demo", load()
    phrase = json.loads((folder / "samples.json").read_text("utf-8"))["enrol-1.opus"]["text"]
    voiceprint = model.enrol([(folder / f"enrol-{take}.opus").read_bytes() for take in (1, 2, 3)], phrase)
    attempts = {
        "the same voice": (folder / "same-voice.opus").read_bytes(),
        "another voice": (folder / "other-voice.opus").read_bytes(),
        "the same voice, other words": (folder / "other-words.opus").read_bytes(),
    }
    results = [(what, model.verify(voiceprint, audio)) for what, audio in attempts.items()]
    return phrase, [*results, ("silence", model.verify(voiceprint, (np.zeros(24000), 8000)))]
