"""`pull`: a network joins the bundled model, with a back end, fusion and thresholds fitted from the reference."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from sayso.arrays import Floats
from sayso.checks.voice import VOICE
from sayso.errors import ModelError, UnusableAudio
from sayso.evaluation import metrics
from sayso.frontend.cepstra import FRAMES_PER_SECOND
from sayso.models.supervectors import length_normalise
from sayso.models.whitening import train_whitening
from sayso.runtime.runner import Runner
from sayso.runtime.shards import chunks, spread
from sayso.scoring.calibration import Calibration, conditions
from sayso.scoring.normalisation import unnormalised
from sayso.scoring.unfamiliar import Unfamiliar
from sayso.systems.filter_banks import RATE, centres, regridded
from sayso.systems.network import Network, read_network
from sayso.systems.panel import Mode, Panel, Scorer
from sayso.systems.whitened import NETWORK, TELEPHONE_BANKS, CosineSystem, Slowness, WhitenedAligner
from sayso.training.calibrating import Caution, calibrate
from sayso.training.estimators.pulled import PULLED, SCALE
from sayso.training.held_out import HeldOut
from sayso.training.reference import Reference, read_reference, unpack
from sayso.training.trainer import SAME_WORDS_RISE
from sayso.verifier import BUNDLED, Model, from_bytes, is_model, load

WORST_EER = 0.2
# Each of the other systems spreads impostors by at least this share of what the network does. The reference may raise
# that, but not lower it: its speakers never repeat a text, which is where those systems do best.
OTHERS_SHARE = 0.2
# The rest are in impostors' deviations. A longer test or enrolment shows an impostor's likeness more clearly. Real
# callers are more alike than a corpus that is held out, by the margin. The other systems take a shared language or
# microphone for a likeness, and their scores can then soar, so they have a ceiling.
CAUTION = Caution(seconds_slope=0.35, margin=0.35, ceiling=24.0, takes_slope=0.3, floored=True)
TEXT_MARGIN = 0.85  # In place of that margin, where strangers say the same words.
# A store's own people may take back the margin and a little more. Someone unlike them all gets the whole of this
# against strangers who are like that person, so it is no larger.
RELIEF = 1.25
USUAL_SCATTER, STORE_MARGIN, STORE_SLOPE = 0.75, 0.4, 0.35
UNFAMILIAR = Unfamiliar(remade=(1.4, 3.8, 6.0))
SLOWED, SLOWED_CLIPS = 8000 / 11025, 160  # The mildest wrong rate that is common. The speech detector hears worse ones.
SHORT_CLIPS = "these are lone trials on clips of two seconds: more speech, in a store of ten people, does far better"


def model_from(path: Path, name: str, work: Runner) -> Model:
    """Fitted from a network's file, or as it was fitted on another machine. Errors call the file by this `name`."""
    if not is_model(path):
        return fit(read_network(path, name), work)
    if "network" not in (model := load(path)).origin:
        raise ModelError(f"{name} is a model that `pull` did not fit: give it to --model, or set SAYSO_MODEL")
    return model


def fit(network: Network, work: Runner) -> Model:
    """The bundled model with this network in each of its panels."""
    reference, bundled = read_reference(), load(BUNDLED)
    vectors = _embeddings(network, reference.packed, work, "Fitting")
    held, across_bands = _trials(reference, _held_out_scores(vectors, reference))
    alone = held.scores[:, 0]
    eer = metrics.eer(alone[held.is_target], alone[~held.is_target])
    if not eer <= WORST_EER:
        raise ModelError(
            f"{network.name} cannot tell the reference's speakers apart: its equal error rate is {eer:.0%}, "
            f"and a speaker network's is well under {WORST_EER:.0%}"
        )
    shares = np.array([1, *[OTHERS_SHARE] * len(reference.scores)]) / held.scores[~held.is_target].std(axis=0)
    calibration, forecast = calibrate(held, "free", shares, "regression", None, bundled.default_far, CAUTION)
    calibration = replace(
        calibration, relief=RELIEF, usual_scatter=USUAL_SCATTER, store_margin=STORE_MARGIN, store_slope=STORE_SLOPE
    )
    aligner = WhitenedAligner(network, train_whitening(vectors, reference.speakers))
    system = CosineSystem(across_bands, scale=SCALE, slowness=_slowness(aligner, vectors, reference, work))
    scorer = Scorer(aligner, unnormalised(system))
    free = bundled.panels["free"]
    scorers = {NETWORK: scorer, **{name: free.scorers[name] for name in reference.scores}}
    panels = _panels(replace(free, scorers=scorers, calibration=calibration), bundled.panels["words"], held)
    pulled = {"file": network.name, "sha256": hashlib.sha256(network.onnx.data).hexdigest(), "reference_eer": eer}
    pulled["limit"] = float(np.quantile(alone[~held.is_target & held.same_line], 1 - bundled.default_far))
    origin = bundled.origin | {"network": pulled, "outlook": {"free": forecast | {"notes": [SHORT_CLIPS]}}}
    checks = bundled.checks | {VOICE: replace(bundled.voice_check, panels=panels, unfamiliar=UNFAMILIAR)}
    model = replace(bundled, checks=checks, origin=origin, background=bundled.background | {PULLED: scorer})
    return from_bytes(model.with_renewed_phrase_check().to_bytes(), "the fitted model")


def _embeddings(
    network: Network, packed: Sequence[NDArray[np.uint8]], work: Runner, title: str, speed: float = 1.0
) -> Floats:
    def embed(clips: Sequence[NDArray[np.uint8]]) -> Floats:
        banks = (unpack(clip) if speed == 1 else _slowed(unpack(clip), speed) for clip in clips)
        return np.array([network.embed_banks([regridded(each, network.rate)]) for each in banks])

    shards = chunks(packed)
    try:
        return np.concatenate(list(work.progress(work.threads.map(embed, shards), title, len(shards))))
    except UnusableAudio as error:
        raise ModelError(f"{network.name} gives no finite, non-zero vector for some of the reference") from error


def _slowed(banks: Floats, speed: float) -> Floats:
    """Wide-band banks as they would be of the same sound, played at a lower speed over a telephone."""
    times = np.arange(len(banks))
    stretched = np.column_stack([np.interp(np.arange(0, times[-1], speed), times, each) for each in banks.T])
    lowered = np.array([np.interp(centres(RATE) / speed, centres(RATE), frame) for frame in stretched], np.float32)
    lowered[:, TELEPHONE_BANKS:] = 0
    return lowered - lowered.mean(axis=0)


def _slowness(aligner: WhitenedAligner, vectors: Floats, reference: Reference, work: Runner) -> Slowness:
    clips = spread([reference.packed[n] for n in np.flatnonzero(~reference.narrow)], SLOWED_CLIPS)
    slowed = _embeddings(aligner.network, clips, work, "Fitting slowed speech", SLOWED)
    plain, slowed = (length_normalise(aligner.whitening.apply(each)) for each in (vectors, slowed))
    (direction,) = length_normalise(slowed.mean(axis=0, keepdims=True) - plain[reference.narrow].mean(axis=0))
    return Slowness(direction, float(np.quantile(plain @ direction, 0.99)))


def _held_out_scores(vectors: Floats, reference: Reference) -> Floats:
    """Each trial's cosine, by a back end that never met its corpus, as the finished one has never met the user's."""
    weights = np.where(reference.takes < 0, 0, reference.speech_frames[reference.takes])
    scores = np.empty(len(reference.test_of))
    for corpus in np.unique(reference.corpora):
        others, rows = reference.corpora != corpus, reference.corpora[reference.test_of] == corpus
        whitened = train_whitening(vectors[others], reference.speakers[others]).apply(vectors)
        voices = length_normalise(np.einsum("vt,vtd->vd", weights, whitened[reference.takes]))
        scores[rows] = (voices @ length_normalise(whitened).T)[reference.voice_of[rows], reference.test_of[rows]]
    return scores


def _trials(reference: Reference, cosines: Floats) -> tuple[HeldOut, float]:
    """And how much lower the nearest impostors score across bands, which those trials have been given back."""
    first, test = reference.takes[reference.voice_of, 0], reference.test_of
    takes = (reference.takes >= 0).sum(axis=1)[reference.voice_of]
    strangers = reference.speakers[first] != reference.speakers[test]
    across = reference.narrow[first] != reference.narrow[test]
    drop = float(np.quantile(cosines[strangers & ~across], 0.99) - np.quantile(cosines[strangers & across], 0.99))
    held = HeldOut(
        scores=np.minimum(
            np.column_stack([SCALE * (cosines + drop * across), *reference.scores.values()]), CAUTION.ceiling or np.inf
        ),
        overlap=reference.overlap.astype(np.float64),
        conditions=conditions(
            reference.speech_frames[test] / FRAMES_PER_SECOND, reference.snr_db[test].astype(np.float64), takes
        ),
        enrolled=reference.speakers[first].astype(np.int64),
        tested=reference.speakers[test].astype(np.int64),
        other_day=reference.fresh,
        as_recorded=np.ones(len(test), bool),
        same_line=reference.lines[first] == reference.lines[test],
    )
    return held, drop


def _panels(free: Panel, words: Panel, held: HeldOut) -> dict[Mode, Panel]:
    """The reference has no shared texts. For those, the other systems keep the share that they have here."""
    fused: Calibration = replace(free.calibration, margin=TEXT_MARGIN)
    others = held.scores[~held.is_target & held.same_line, 1:] @ fused.weights[1:]
    part, digits = float(others.std()), words.calibration
    for_words = replace(
        fused,
        weights=np.append(fused.weights[0], part * digits.weights),
        centre=fused.centre - float(others.mean()) + part * digits.centre,
    )
    return {
        "words": replace(words, scorers={NETWORK: free.scorers[NETWORK], **words.scorers}, calibration=for_words),
        "phrase": replace(free, calibration=replace(fused, centre=fused.centre + part * SAME_WORDS_RISE)),
        "free": free,
    }
