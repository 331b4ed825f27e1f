"""A stand-in for a published detector of synthetic speech, for tests and benchmarks only.

It is a small perceptron on how the telephone band's energies spread and move, fitted to tell two Piper voices from
real people. It really hears that difference, and says nothing about any other synthesiser.
"""

import json
import os
from functools import cache
from pathlib import Path

import numpy as np
import soxr
from huggingface_hub import hf_hub_download
from onnx import TensorProto, helper, numpy_helper
from sklearn.neural_network import MLPClassifier

from sayso.audio import load
from sayso.lists import read_development, read_enrolment
from sayso.systems.pretrained.hub import start_session
from tests.samples import DEMO

RATE, WINDOW, BANDS = 16000, 64600, 24
VOICES = "en_US-ljspeech-medium", "en_US-john-medium"
SENTENCES = (
    "I would like to check the balance of my savings account.",
    "The weather turned cold just before the long weekend began.",
    "Please move four hundred pounds to my sister on Friday.",
    "Nobody expected the little shop to stay open so late.",
    "My new address is twelve Orchard Lane, by the old mill.",
    "She packed six boxes of books and drove north at dawn.",
    "Could you tell me when the last payment went through?",
    "A heavy fog rolled over the harbour during the night.",
)


@cache
def _voice(name):
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime
    from piper import PiperConfig, PiperVoice

    onnxruntime.set_seed(0)  # For the noise that Piper draws.
    file = f"en/{name.replace('-', '/')}/{name}.onnx"
    weights, settings = (Path(hf_hub_download("rhasspy/piper-voices", file + ending)) for ending in ("", ".json"))
    session = start_session(weights.read_bytes(), name)  # It has one thread. Piper's own would spin on every core.
    return PiperVoice(session, PiperConfig.from_dict(json.loads(settings.read_bytes())))


def say(voice, text):
    """Piper's speech at 16 kHz. Each call gives another take."""
    chunks = list(_voice(voice).synthesize(text))
    return soxr.resample(np.concatenate([each.audio_float_array for each in chunks]), chunks[0].sample_rate, RATE)


def by_telephone(samples, random):
    """At 8 kHz, with pauses at the ends, a line's noise and any level, so that none of those gives it away."""
    samples = np.pad(soxr.resample(samples, RATE, 8000), random.integers(800, 4000, 2))
    noisy = samples / samples.std() + random.normal(0, 10 ** random.uniform(-2.5, -1.3), len(samples))
    return (noisy * random.uniform(0.02, 0.08)).astype(np.float32)


def network(nodes, constants, shape=("batch", WINDOW)):
    """The bytes of an ONNX file from `wav` to `logits`. Each node is (operator, inputs, output, attributes)."""
    made = [helper.make_node(kind, inputs.split(), [output], **dict(*more)) for kind, inputs, output, *more in nodes]
    graph = helper.make_graph(
        made,
        "detector",
        [helper.make_tensor_value_info("wav", TensorProto.FLOAT, shape)],
        [helper.make_tensor_value_info("logits", TensorProto.FLOAT, None)],
        [numpy_helper.from_array(np.asarray(value), name) for name, value in constants.items()],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9).SerializeToString()


def _graph(layers, constants, shape):
    """The nodes that make `features` of a waveform, and then the `layers` with their `constants`."""
    phases = np.outer(np.linspace(250, 3400, BANDS), np.arange(256)) * 2 * np.pi / RATE
    filters = np.r_[np.cos(phases), np.sin(phases)] * np.hanning(256)
    over_time = {"axes": [2], "keepdims": 0}
    nodes = [
        ("Reshape", "wav mono", "channel"),
        ("Conv", "channel filters", "parts", {"strides": [160]}),
        ("Mul", "parts parts", "squares"),
        ("Conv", "squares pairs", "power"),
        ("ReduceMean", "power", "level"),
        ("Div", "power level", "relative"),
        ("Add", "relative floor", "floored"),
        ("Log", "floored", "logs"),
        ("ReduceMean", "logs", "centres", {"axes": [2]}),
        ("Sub", "logs centres", "centred"),
        ("Abs", "centred", "distances"),
        ("Conv", "logs difference", "steps", {"group": BANDS}),
        ("Abs", "steps", "moves"),
        ("ReduceMean", "logs", "means", over_time),
        ("ReduceMean", "distances", "spreads", over_time),
        ("ReduceMean", "moves", "speeds", over_time),
        ("Concat", "means spreads speeds", "features", {"axis": 1}),
    ]
    numbers = {
        "filters": filters[:, None],
        "pairs": np.tile(np.eye(BANDS), 2)[:, :, None],
        "floor": 1e-3,
        "difference": np.tile([-1, 1], (BANDS, 1, 1)),
        **constants,
    }
    constants = {name: np.float32(value) for name, value in numbers.items()} | {"mono": np.int64([1, 1, -1])}
    return network(nodes + layers, constants, shape)


class StandIn:
    """Fitted on the development callers of `calls-free` and the readers of `free-wide`, which `speech` finds."""

    def __init__(self, speech):
        random = np.random.default_rng(0)
        callers = read_development(speech("calls-free") / "dev-small.csv")
        readers = [take for takes in read_enrolment(speech("free-wide") / "enrol.csv").values() for take in takes[::3]]
        real = [load(each.clip, RATE).samples for each in [*callers, *readers]]
        spoken = [say(voice, sentence) for voice in VOICES for sentence in SENTENCES]
        spoken += [np.r_[first, second] for first, second in zip(spoken[::2], spoken[1::2], strict=True)]
        # Played faster and slower, they stand for more voices.
        varied = [soxr.resample(each, speed, 1) for each in spoken for speed in np.linspace(0.85, 1.15, 7)]
        fake = [soxr.resample(by_telephone(each, random), 8000, RATE) for each in varied]
        fake += [np.pad(each, 4000) + random.normal(0, 1e-3, len(each) + 8000).astype(np.float32) for each in varied]
        # So small a model carries over to no other room or codec, so it also learns the samples that `pull` tries.
        for kind, sounds in ("real", real), ("demo", fake):
            sounds += 5 * [load(file, RATE).samples for file in sorted((DEMO.parent / kind).glob("*.opus"))]
        session = start_session(_graph([("Identity", "features", "logits")], {}, ("batch", WINDOW)), "features")
        features = np.array([session.run(None, {"wav": np.resize(each, (1, WINDOW))})[0][0] for each in real + fake])
        mean, deviation = features.mean(axis=0), features.std(axis=0)
        self._fitted = MLPClassifier([32], alpha=0.1, solver="lbfgs", max_iter=2000, random_state=0)
        self._fitted.fit((features - mean) / deviation, np.arange(len(features)) >= len(real))
        self._first = self._fitted.coefs_[0] / deviation[:, None]
        self._shift = self._fitted.intercepts_[0] - mean @ self._first

    def onnx(self, outputs=(0.5, -0.5), shape=("batch", WINDOW)):
        """Each logit is its number in `outputs` times the log odds of synthetic speech."""
        layers = [
            ("Gemm", "features first shift", "sums"),
            ("Relu", "sums", "hidden"),
            ("Gemm", "hidden last offsets", "logits"),
        ]
        last = {"last": self._fitted.coefs_[1] * outputs, "offsets": self._fitted.intercepts_[1] * outputs}
        return _graph(layers, {"first": self._first, "shift": self._shift, **last}, shape)
