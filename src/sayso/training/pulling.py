"""`pull`: a network joins the bundled model, with a back end, fusion and decision rule from the calibration set."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from sayso.arrays import Bools, Floats
from sayso.decision.quality import SHARED_TEXT
from sayso.errors import ModelError, UnusableAudio
from sayso.evaluation import metrics
from sayso.models.speakers import speaker_sums
from sayso.models.whitening import train_whitening
from sayso.runtime.runner import Runner
from sayso.runtime.shards import chunks, spread
from sayso.scoring.fusion import Fusion
from sayso.scoring.normalisation import unnormalised
from sayso.systems.embedding import NETWORK, SCALE, BackEnd, NetworkSystem
from sayso.systems.fused import FusedSystem, Mode, Scorer
from sayso.systems.pretrained.extractor import EmbeddingExtractor, OptimisedExtractor
from sayso.systems.pretrained.filter_banks import regridded
from sayso.systems.pretrained.network import Network, read_network
from sayso.training.calibration.calibration_set import CalibrationSet, CalibrationTrials, read_calibration_set, unpack
from sayso.training.estimators.embeddings import PULLED
from sayso.training.optimising import fastest, is_quantised
from sayso.verifier import BUNDLED, Model, from_bytes, is_model, load

WORST_EER = 0.2
SAMPLE = 120  # Speakers on whom a faster form of the network is checked.
BESIDE = "gmm_nap", "cepstral_nap"  # The bundled systems that join a network. The others add cost and no accuracy.
OTHERS_SHARE = 0.2  # Before any data, each of those spreads impostors by this share of what the network does.
FLOOR = 4.0  # Of the whitening. It is high, since the calibration set's speakers are not the user's.
ANOTHER_VOICE = "raised", "slowed", "backwards"  # Conditions after which a clip is hardly its speaker's any more.


def model_from(path: Path, name: str, work: Runner, quantise: bool | None = None) -> Model:
    """Fit a model to a network's file, or read one that another machine fitted. Errors call the file by `name`."""
    if not is_model(path):
        return fit(read_network(path, name), work, quantise)
    if "network" not in (model := load(path)).origin:
        raise ModelError(f"{name} is a model that `pull` did not fit: give it to --model, or set SAYSO_MODEL")
    return model


def fit(network: Network, work: Runner, quantise: bool | None = None) -> Model:
    """Return the bundled model with the fastest accurate form of this network in each of its fused systems."""
    data, extractor = read_calibration_set(), EmbeddingExtractor(network)
    ordinary = np.flatnonzero(data.disturbed_by(""))
    sample = ordinary[np.isin(data.speakers[ordinary], spread(np.unique(data.speakers[ordinary]).tolist(), SAMPLE))]
    clips = [regridded(unpack(data.packed[n]), network.rate) for n in sample]
    if (faster := fastest(network, clips, data.speakers[sample], quantise)) is not network:
        extractor = OptimisedExtractor(faster, original=extractor.id)
    return fit_to(
        extractor, embed_clips(faster, data.packed, work), data, hashlib.sha256(network.onnx.data).hexdigest()
    )


def fit_to(extractor: EmbeddingExtractor, embeddings: Floats, data: CalibrationSet, sha256: str = "") -> Model:
    """Fit that model, given the embedding of each of the calibration set's clips and the hash of the network's file."""
    bundled, network = load(BUNDLED), extractor.network
    cosines, across_bands = _held_out_cosines(embeddings, data)
    trials = data.trials(np.column_stack([SCALE * cosines, *(data.scores[name] for name in BESIDE)]))
    held = trials.held
    eer = metrics.eer(cosines[trials.ordinary & held.is_target], cosines[trials.ordinary & ~held.is_target])
    if not eer <= WORST_EER:
        raise ModelError(
            f"{network.name} cannot tell the calibration set's speakers apart: its equal error rate is {eer:.0%}, "
            f"and a speaker network's is well under {WORST_EER:.0%}"
        )
    fusion = trials.fusion(np.array([1, *[OTHERS_SHARE] * len(BESIDE)]))
    system = NetworkSystem(_back_end(embeddings, data, np.ones(len(embeddings), bool)), across_bands)
    scorer = Scorer(extractor, unnormalised(system))
    fused_systems = _fused_systems(scorer, bundled, fusion, trials)
    pulled = {"file": network.name, "sha256": sha256, "reference_eer": eer, "quantised": is_quantised(network)}
    error_estimates = {"free": trials.error_estimate(fusion, fused_systems["free"].rule, bundled.default_far)}
    origin = bundled.origin | {"network": pulled, "outlook": error_estimates}
    background = bundled.background | {PULLED: scorer}
    model = replace(bundled.with_fused_systems(fused_systems), origin=origin, background=background)
    return from_bytes(model.to_bytes(), "the fitted model")


def embed_clips(network: Network, packed: Sequence[NDArray[np.uint8]], work: Runner) -> Floats:
    """Return the embedding of each of the calibration set's clips."""

    def embed(clips: Sequence[NDArray[np.uint8]]) -> Floats:
        return np.array([network.embed_banks([regridded(unpack(clip), network.rate)]) for clip in clips])

    shards = chunks(packed)
    try:
        return np.concatenate(list(work.progress(work.threads.map(embed, shards), "Fitting", len(shards))))
    except UnusableAudio as error:
        raise ModelError(f"{network.name} gives no finite, non-zero vector for some of the calibration set") from error


def _back_end(embeddings: Floats, data: CalibrationSet, clips: Bools) -> BackEnd:
    """Learn from these `clips` which directions to turn down: those of sessions, and of hum, noise and the like."""
    speakers, plain = data.speakers.astype(np.int64), clips & data.disturbed_by("")
    counts = np.bincount(speakers, plain)
    voices = speaker_sums(embeddings * plain[:, None], speakers) / np.maximum(counts, 1)[:, None]
    moved = clips & ~data.disturbed_by("", "backwards") & (counts > 0)[speakers]
    groups = [moved & (data.groups == group) for group in np.unique(data.groups[moved])]
    shifts = np.array([np.mean(embeddings[rows] - voices[speakers[rows]], axis=0) for rows in groups])
    rows = clips & ~data.disturbed_by(*ANOTHER_VOICE)
    whitening = train_whitening(embeddings[rows], speakers[rows], floor=FLOOR, nuisance=shifts)
    # In unfamiliar speech everybody lies to one side of these clips' mean, and taking it off would make them alike.
    # So it is taken off only as far as it is the network's own, which its squared length shows.
    return BackEnd(replace(whitening, mean=whitening.mean * (whitening.mean @ whitening.mean)))


def _held_out_cosines(embeddings: Floats, data: CalibrationSet) -> tuple[Floats, float]:
    """Score each trial by a back end that never met its corpus, as the finished one has never met the user's.

    Also return how much lower the nearest impostors score across bands, which those trials have been given back.
    """
    seconds = np.where(data.takes < 0, 0, data.qualities.seconds[data.takes].astype(np.float32))
    voices = np.einsum("vt,vtd->vd", seconds / seconds.sum(axis=1, keepdims=True), embeddings[data.takes])
    first, test, cosines = data.enrolled_of, data.test_of, np.empty(len(data.test_of))
    for corpus in np.unique(data.corpora):
        back_end = _back_end(embeddings, data, data.corpora != corpus)
        rows = data.corpora[test] == corpus
        table = back_end.compare(back_end.enrolment_vectors(voices), back_end.test_vectors(embeddings))
        cosines[rows] = table[data.voice_of[rows], test[rows]]
    strangers = (data.speakers[first] != data.speakers[test]) & data.disturbed_by("")[test]
    across = data.narrow[first] != data.narrow[test]
    within, between = (
        np.quantile(cosines[strangers & ~data.shared_text[test] & side], 0.99) for side in (~across, across)
    )
    return cosines + (within - between) * across, float(within - between)


def _fused_systems(
    network: Scorer, bundled: Model, fusion: Fusion, trials: CalibrationTrials
) -> dict[Mode, FusedSystem]:
    """Put the network beside the bundled model's systems, for each kind of trial.

    The calibration set cannot score the systems that follow words, since they learnt from its digits. They get the mean
    and the deviation that the other systems have among strangers who say the same words.
    """
    free, words = bundled.fused_systems["free"], bundled.fused_systems["words"]
    scorers = {NETWORK: network, **{name: free.scorers[name] for name in BESIDE}}
    phrase = FusedSystem(scorers, fusion, trials.rule(fusion, text_is_known=True), free.overlap_scorer)
    same_words = trials.impostors & trials.undisturbed & (trials.held.measures[SHARED_TEXT] == 1)
    others = trials.held.scores[same_words, 1:] @ fusion.weights[1:]
    mean, deviation = float(others.mean()), float(others.std())
    for_words = Fusion(
        np.append(fusion.weights[0], deviation * words.fusion.weights),
        fusion.centre - mean + deviation * words.fusion.centre,
    )
    return {
        "words": replace(phrase, scorers={NETWORK: network, **words.scorers}, fusion=for_words),
        "phrase": phrase,
        "free": replace(phrase, rule=trials.rule(fusion, text_is_known=False)),
    }
