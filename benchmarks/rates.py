"""How well the stated false-accept rate is kept, and what it costs in false rejects.

    python benchmarks/rates.py BENCH [--model FILE] [--only SET...] [--left-out] [--disturbed] [--trained]

Every figure is of decisions, with all checks, and a `retry` counts as a reject. Each list is judged as a store, and
with each voiceprint alone. BENCH needs the rendered sets in CORPORA. The network's own EER is of a plain cosine on the
speech that Sayso kept.

--left-out also judges each corpus by a fit that has not met it: the corpus leaves the calibration set, and the tail's
skew is chosen again on the other corpora. It needs a pulled model, and takes some minutes more.
"""

import argparse
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np
import picture
import plain_network
from disturbances import hum, microphone, music, under
from listed import HeardSet, Judged, SpeechList
from measuring import print_header, print_row, publish
from threadpoolctl import threadpool_limits

import sayso
from sayso.decision import policy
from sayso.decision.rule import decide
from sayso.decision.tail import DEFAULT_FAR
from sayso.evaluation import metrics
from sayso.runtime.runner import Runner
from sayso.systems.embedding import NETWORK
from sayso.training import pulling
from sayso.training.calibration.calibration_set import CalibrationSet, read_calibration_set

# Each corpus's sets, and its name in the reference if it is there.
CORPORA = {
    "Real calls": (("calls-global", "calls-free"), None),
    "LibriSpeech": (("free", "free-wide"), "librispeech"),
    "Speech Commands": (("en-global",), "digits"),
    "Arabic": (("ar-global",), None),
    "FSDD": (("fsdd-prompted",), None),
}
TRAINED = "en-global", "en-prompted", "ar-global", "ar-speaker", "ar-prompted"
# What the manual calls each set and each list.
SPEECH = {
    "calls-global": "Real calls, a phrase",
    "calls-free": "Real calls, free speech",
    "en-global": "Four English words",
    "fsdd-prompted": "Eight prompted digits",
    "free-wide": "Read English, wide band",
}
PHONES = {"matched": "The same kind", "mismatched": "Another kind"}
RATES = 0.001, DEFAULT_FAR, 0.02, 0.05
SKEWS = 0.03, 0.06, 0.09
DISTURBANCES = {
    "Hum at -12 dB": under(hum(60, 25), -12),
    "Music at -10 dB": under(music("morning_coffee", 20), -10),
    "A microphone of 650 to 2,400 Hz": microphone(650, 2400),
}
CALLS = CORPORA["Real calls"][0]

Judgements = dict[SpeechList, tuple[Judged, Judged]]  # Each list in a store, and alone.


def percent(accepts: float, rejects: float) -> str:
    return f"{100 * accepts:.2f} / {100 * rejects:.1f}"


def margins(judged: Judged) -> np.ndarray:
    """Return each usable trial's score less its threshold."""
    columns = decide(judged.voice, judged.gates, DEFAULT_FAR).columns
    return columns["score"] - columns["threshold"]


def sides(judged: Judged, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the genuine trials' values and the strangers'. A trial that was sent back ranks lowest."""
    every = judged.filled(values, -1e6)
    return every[judged.genuine], every[~judged.genuine]


def eer(judged: Judged, values: np.ndarray) -> float:
    return metrics.step_eer(*sides(judged, values))


def calibration_loss(lists: Sequence[Judged]) -> float:
    """Cllr less its minimum, of these lists' scores together."""
    scores = np.concatenate([decide(each.voice, each.gates, DEFAULT_FAR).columns["score"] for each in lists])
    genuine = np.concatenate([each.genuine[each.usable] for each in lists])
    return metrics.cllr(scores[genuine], scores[~genuine]) - metrics.min_cllr(scores[genuine], scores[~genuine])


def print_lists(judged: Judgements, has_network: bool) -> None:
    ratios = []
    print_header("List", "EER %", "The network's own", "In a store: false accepts / rejects %", "Alone", "Cllr loss")
    for listed, (store, alone) in judged.items():
        ours, theirs = eer(store, margins(store)), np.nan
        if has_network:
            theirs = eer(store, listed.cosines())
            ratios.append(np.divide(ours, theirs))
        errors = (percent(*each.errors(DEFAULT_FAR)) for each in (store, alone))
        print_row(listed, f"{100 * ours:.2f}", f"{100 * theirs:.2f}", *errors, f"{calibration_loss([store]):.2f}")
    if ratios:
        print(f"\nEER over the network's own: mean {np.mean(ratios):.2f}, worst {max(ratios):.2f}")
    if calls := [store for listed, (store, _) in judged.items() if listed.set in CALLS]:
        print(f"Cllr loss of the calls together: {calibration_loss(calls):.3f}")


def print_rates(judged: Judgements, rates: Sequence[float]) -> None:
    """Print, for each stated rate, the mean over the lists, the worst list's false accepts, and the calls' mean."""
    calls = np.array([listed.set in CALLS for listed in judged])
    print_header("Stated rate %", "Store: false accepts / rejects %", "Worst", "Calls", "Alone", "Worst", "Calls")
    for far in rates:
        cells = []
        for errors in errors_at(judged, far):
            of_calls = percent(*errors[calls].mean(axis=0)) if calls.any() else ""
            cells += [percent(*errors.mean(axis=0)), f"{100 * errors[:, 0].max():.2f}", of_calls]
        print_row(f"{100 * far:g}", *cells)


def errors_at(judged: Judgements, far: float) -> np.ndarray:
    """Return an array of (in a store or alone, lists, false accepts or false rejects)."""
    return np.array([[each.errors(far) for each in pair] for pair in judged.values()]).transpose(1, 0, 2)


def shown(*errors: float) -> list[str]:
    return [f"{100 * each:.1f}%" for each in errors]


def publish_accuracy(name: str, judged: Judgements) -> None:
    rows = [
        (
            *(title, PHONES[listed.name], *shown(eer(store, margins(store)), *store.errors(DEFAULT_FAR))),
            *shown(alone.errors(DEFAULT_FAR)[1]),
        )
        for each, title in SPEECH.items()
        for listed, (store, alone) in judged.items()
        if listed.set == each
    ]
    publish(name, ("Speech", "Phone", "EER", "False accepts", "False rejects", "False rejects with no store"), rows)


def publish_rates(judged: Judgements, rates: Sequence[float]) -> None:
    rows = []
    for far in rates:
        store, alone = errors_at(judged, far)
        accepts = (f"{100 * each:.2f}%" for each in (store[:, 0].mean(), store[:, 0].max(), alone[:, 0].mean()))
        rows.append((f"{100 * far:g}%", *accepts, *shown(store[:, 1].mean())))
    publish("rates", ("Stated rate", "False accepts", "On the worst list", "With no store", "False rejects"), rows)


def publish_headline(calls: dict[SpeechList, Judged], network: Path, bench: Path, docs: Path) -> None:
    """Publish the README's table of Sayso beside plain CAM++ on the real calls, and draw their DET curves."""
    threshold = plain_network.threshold(network, bench, DEFAULT_FAR)
    plain = {listed: plain_network.cosines(network, listed.heard.folder, listed.name) for listed in calls}
    rows = []
    for listed, store in calls.items():
        rejects, accepts = metrics.error_rates(*plain[listed], threshold)
        rows.append((SPEECH[listed.set], PHONES[listed.name], *shown(*store.errors(DEFAULT_FAR), accepts, rejects)))
    errors = (f"{who}: false {kind}" for who in ("Sayso", "Plain CAM++") for kind in ("accepts", "rejects"))
    publish("headline", ("Speech", "Phone", *errors), rows)
    ours = {listed: sides(store, margins(store)) for listed, store in calls.items()}
    ratio = np.mean([np.divide(metrics.step_eer(*ours[each]), metrics.step_eer(*plain[each])) for each in calls])
    print(f"\nPlain CAM++'s threshold: {threshold:.3f}. The calls' EER over plain CAM++'s: mean {ratio:.2f}")
    picture.draw_det({"Sayso": list(ours.values()), "Plain CAM++": list(plain.values())}, docs / "det.png")


def print_disturbed(lists: dict[str, SpeechList], model: sayso.Model) -> None:
    print_header("`calls-free`, matched, with on both sides", "In a store: false accepts / rejects %", "Alone")
    for name, listed in lists.items():
        print_row(name, *(percent(*each.errors(DEFAULT_FAR)) for each in listed.judged(model)))


def refitted(model: sayso.Model, embeddings: np.ndarray, calibration_set: CalibrationSet) -> sayso.Model:
    """Another fit of the model's network, around the same aligners, so that no recording is heard again."""
    network = model.fused_systems["free"].scorers[NETWORK]
    fitted = pulling.fit_to(network.aligner, embeddings, calibration_set)
    network = replace(network, normaliser=fitted.fused_systems["free"].scorers[NETWORK].normaliser)
    fused_systems = {
        mode: replace(
            model.fused_systems[mode],
            scorers=model.fused_systems[mode].scorers | {NETWORK: network},
            fusion=new.fusion,
            rule=new.rule,
        )
        for mode, new in fitted.fused_systems.items()
    }
    return model.with_fused_systems(fused_systems)


def without(
    calibration_set: CalibrationSet, embeddings: np.ndarray, corpus: str | None
) -> tuple[np.ndarray, CalibrationSet]:
    """The embeddings and the reference, less one corpus's clips and trials."""
    clips = np.flatnonzero([calibration_set.corpus_names[each] != corpus for each in calibration_set.corpora])
    voices, trials = (
        np.flatnonzero(np.isin(calibration_set.takes[:, 0], clips)),
        np.isin(calibration_set.test_of, clips),
    )
    names = "qualities", "speakers", "corpora", "lines", "groups", "narrow", "shared_text"
    return embeddings[clips], replace(
        calibration_set,
        **{name: getattr(calibration_set, name)[clips] for name in names},
        takes=np.where(calibration_set.takes[voices] < 0, -1, np.searchsorted(clips, calibration_set.takes[voices])),
        voice_of=np.searchsorted(voices, calibration_set.voice_of[trials]),
        test_of=np.searchsorted(clips, calibration_set.test_of[trials]),
        scores={name: values[trials] for name, values in calibration_set.scores.items()},
        overlap=calibration_set.overlap[trials],
        fresh=calibration_set.fresh[trials],
    )


def print_left_out(lists: Sequence[SpeechList], model: sayso.Model, embeddings: np.ndarray) -> None:
    calibration_set, errors = read_calibration_set(), {}

    def measure(skew: float, left_out: str | None, tried: Sequence[SpeechList]) -> np.ndarray:
        with patch.object(policy, "TAIL_SKEW", skew):
            fit = refitted(model, *without(calibration_set, embeddings, left_out))
            return np.array([[store.errors(far) for far in RATES] for store, _ in (each.judged(fit) for each in tried)])

    by_skew = {skew: measure(skew, None, lists) for skew in SKEWS}
    print_header("Left out", "Skew chosen", "False accepts / rejects %", "Worst")
    for corpus, (sets, name) in CORPORA.items():
        own = np.array([each.set in sets for each in lists])
        skew = min(SKEWS, key=lambda each: abs(np.log(by_skew[each][~own, 1, 0].mean() / DEFAULT_FAR)))
        found = errors[corpus] = (
            measure(skew, name, [lists[n] for n in np.flatnonzero(own)]) if name else by_skew[skew][own]
        )
        print_row(corpus, skew, percent(*found[:, 1].mean(axis=0)), f"{100 * found[:, 1, 0].max():.2f}")
    for far, each in zip(RATES, np.concatenate(list(errors.values())).transpose(1, 0, 2), strict=True):
        print_row(f"All, at a stated {100 * far:g}%", "", percent(*each.mean(axis=0)), f"{100 * each[:, 0].max():.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("bench", type=Path)
    parser.add_argument("--model", help="A model's file, or `bundled`. Default: the pulled one.")
    parser.add_argument("--only", nargs="+", metavar="SET", help="Judge these sets alone.")
    parser.add_argument("--left-out", action="store_true")
    parser.add_argument(
        "--disturbed", action="store_true", help="Also judge the calls with hum, music or a thin sound."
    )
    parser.add_argument("--trained", action="store_true", help="First train on each set's `dev-small.csv`.")
    parser.add_argument("--publish", type=Path, metavar="DOCS", help="Print the manual's tables, and draw into DOCS.")
    parser.add_argument("--network", type=Path, help="With --publish: the CAM++ that the README compares with.")
    arguments = parser.parse_args()
    model, threads, bench, docs = sayso.load(arguments.model), Runner().threads, arguments.bench, arguments.publish
    has_network = NETWORK in model.fused_systems["free"].scorers
    if docs and arguments.model != "bundled" and not (has_network and arguments.network):
        parser.error("the manual's tables need a pulled model, and --network")
    sets = arguments.only or (TRAINED if arguments.trained else [name for own, _ in CORPORA.values() for name in own])
    models = dict.fromkeys(sets, model)
    for name in sets if arguments.trained else ():
        models[name] = sayso.train(bench / name / "dev-small.csv", name.split("-")[1], background=model)
    rates = [far for far in RATES if far == DEFAULT_FAR or all(far >= each.strictest_far for each in models.values())]

    def judge(name: str) -> Judgements:
        return {listed: listed.judged(models[name]) for listed in HeardSet(models[name], bench / name).lists()}

    with threadpool_limits(1):
        judged = {listed: pair for own in threads.map(judge, sets) for listed, pair in own.items()}
        print_lists(judged, has_network and not arguments.trained)
        print_rates(judged, rates)
        if docs:
            publish_accuracy("pulled" if has_network else "bundled", judged)
        if docs and has_network:
            publish_rates(judged, rates)
            calls = {listed: store for listed, (store, _) in judged.items() if listed.set in CALLS}
            publish_headline(calls, arguments.network, bench, docs)
            picture.draw_rule(list(calls.values()), docs / "deciding.png")
        if arguments.disturbed:
            heard = threads.map(
                lambda each: HeardSet(model, bench / "calls-free", each).lists(("matched",))[0],
                [*DISTURBANCES.values()],
            )
            print_disturbed(dict(zip(DISTURBANCES, heard, strict=True)), model)
        if arguments.left_out:
            network = model.fused_systems["free"].scorers[NETWORK].aligner.network
            print_left_out(list(judged), model, pulling.embed_clips(network, read_calibration_set().packed, Runner()))


if __name__ == "__main__":
    main()
