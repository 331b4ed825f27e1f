"""One vector for each recording, such that a higher cosine means a likelier shared speaker."""

from collections.abc import Sequence

import numpy as np

from sayso.arrays import Floats
from sayso.audio import Clip
from sayso.errors import ModelError
from sayso.frontend.cepstra import BandName
from sayso.models.statistics import Statistics
from sayso.models.supervectors import flatten, length_normalise
from sayso.recording import Recording
from sayso.runtime.cache import Cache
from sayso.runtime.recordings import map_clips
from sayso.runtime.runner import Runner
from sayso.systems.embedding import NetworkSystem
from sayso.systems.fused import Scorer
from sayso.systems.gendered import GenderedSystem
from sayso.systems.ivector import IvectorSystem
from sayso.systems.jfa import JfaSystem
from sayso.systems.protocol import System
from sayso.verifier import Model

PREFERRED = ("network", "ivector")


def embedders(model: Model) -> dict[str, Scorer]:
    """Return the model's systems that need no text, the default first. Those for free speech are preferred."""
    found: dict[str, Scorer] = {}
    for mode in sorted(model.fused_systems, key=lambda mode: mode != "free"):
        for name, scorer in model.fused_systems[mode].scorers.items():
            if not scorer.aligner.follows_text:
                found.setdefault(name, scorer)
    return {name: found[name] for name in (*PREFERRED, *found) if name in found}


def embed(
    model: Model, clips: Sequence[Clip], system: str | None = None, work: Runner | None = None
) -> list[Floats | str]:
    """Return each clip's unit vector, or the reason why it is unusable. One error names all that do not decode."""
    choices = embedders(model)
    if not choices:
        raise ModelError("every system of this model needs a text, so it has no vectors to give")
    if system is not None and system not in choices:
        raise ModelError(f"this model gives vectors from {', '.join(choices)}, and not from {system!r}")
    scorer = choices[system or next(iter(choices))]
    return map_clips(work or Runner(), "Embedding", _embed, clips, model.band, scorer)


def vector_of(scorer: Scorer, recording: Recording) -> Floats:
    return length_normalise(_vectors(scorer.system, scorer.aligner.statistics(recording, ())))[0]


def _embed(clip: Clip, cache: Cache, band: BandName, scorer: Scorer) -> Floats | str:
    recording = Recording.of(clip, band)
    problem = recording.quality.problem
    return problem.reason if problem else vector_of(scorer, recording)


def _vectors(system: System, statistics: Statistics) -> Floats:
    """Return embeddings. A system whose enrolment and test vectors differ gives the vector that both come from."""
    if isinstance(system, IvectorSystem):
        return system.compensate(system.extractor.ivectors(statistics))
    if isinstance(system, JfaSystem):
        return flatten(system.model.speaker_offsets(statistics))
    if isinstance(system, GenderedSystem):
        return np.hstack([_vectors(each, system.aligner.part(statistics, n)) for n, each in enumerate(system.systems)])
    if isinstance(system, NetworkSystem):
        return system.test_vectors(statistics)[:, :-1]
    return system.test_vectors(statistics)
