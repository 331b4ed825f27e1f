"""Self-hosted speaker verification.

model = sayso.load()
voiceprint = model.enrol(["a1.wav", "a2.wav", "a3.wav"], text="up down left right")
result = model.verify(voiceprint, "call.wav")
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from sayso.errors import (
    AudioError,
    CheckError,
    ListError,
    ModelError,
    SaysoError,
    TextError,
    TrainingError,
    UnusableAudio,
)

if TYPE_CHECKING:
    from sayso.audio import Clip
    from sayso.jobs.detector import load_with_detector as load
    from sayso.recording import Recording
    from sayso.results import Comparison, Result, chances
    from sayso.training.pipeline import train
    from sayso.verifier import Model
    from sayso.voiceprint import Voiceprint

__all__ = [
    "AudioError",
    "CheckError",
    "Clip",
    "Comparison",
    "ListError",
    "Model",
    "ModelError",
    "Recording",
    "Result",
    "SaysoError",
    "TextError",
    "TrainingError",
    "UnusableAudio",
    "Voiceprint",
    "chances",
    "load",
    "train",
]


def __getattr__(name: str) -> Any:
    """Import on first use, so that the command line starts without numpy."""
    if name not in __all__:
        raise AttributeError(f"module 'sayso' has no attribute {name!r}")
    if name == "load":
        return import_module("sayso.jobs.detector").load_with_detector
    homes = {
        "Clip": "audio",
        "Model": "verifier",
        "Recording": "recording",
        "Voiceprint": "voiceprint",
        "train": "training.pipeline",
    }
    return getattr(import_module(f"sayso.{homes.get(name, 'results')}"), name)
