"""Score the speech benchmark with a network and without, and print the errors beside the peers'.

    python benchmarks/accuracy.py BENCH [--network campplus.onnx | --model FILE] [--parts pulled trained ...]

The model is the pulled one, unless one is given or is to be fitted from a network. Sets that BENCH lacks are rendered
into it. Intervals are 95%, from a bootstrap over speakers. EERs are of the score less its threshold, and are taken
where the two error rates cross, as the peers' were. Ratios to the peers use their figures for seed 0.
"""

import argparse
import re
import time
from pathlib import Path

import decisions
import numpy as np
from accuracy_ablation import print_ablation
from accuracy_runs import LISTS, UNTOUCHED, VOICE_LISTS, Scores, SpeechSet, shown, table
from threadpoolctl import threadpool_limits

import sayso
from sayso import audio, lists, storage
from sayso.cli.progress import bars
from sayso.decision.tail import DEFAULT_FAR
from sayso.evaluation.bootstrap import Estimate, mean
from sayso.runtime.cache import code_version
from sayso.runtime.runner import Runner
from sayso.runtime.shards import spread
from sayso.systems.pretrained.filter_banks import filter_banks
from sayso.systems.pretrained.network import open_network
from sayso.training import pulling
from sayso.training.processes import open_processes
from sayso.training.recipe import Recipe, read_recipe

THIRTEEN = ("calls-global", "calls-free", "free", "free-wide", "fsdd-prompted", "en-global", "ar-global")
TEN = ("en-global", "en-prompted", "ar-global", "ar-speaker", "ar-prompted")
TIMED = ("calls-free", "free-wide", "calls-global", "fsdd-prompted")
PARTS = ("pulled", "alone", "trained", "time", "bundled", "decisions", "bundled-trained", "ablation")

Run = dict[SpeechSet, Scores]
Peers = dict[tuple[str, str], list[float | None]]


def read_peers(speech: Path) -> Peers:
    """Kaldi's and CAM++'s EERs for each set and list, from the table in the benchmark's README."""
    peers = {}
    table = (speech / "README.md").read_text().split("## Peers")[1].split("\n## ")[0]
    for name, *cells in re.findall(r"^\| `([\w-]+)` \|(.*?)\|(.*?)\|", table, re.MULTILINE):
        figures = [[float(figure) / 100 for figure in re.findall(r"[\d.]+", cell)] for cell in cells]
        for place, listed in enumerate(LISTS):
            peers[name, listed] = [each[place] if place < len(each) else None for each in figures]
    return peers


def voice_lists(run: Run, names: tuple[str, ...]) -> list[tuple[SpeechSet, str]]:
    return [
        (each, listed) for each in run if each.name in names for listed in VOICE_LISTS if each.in_list(listed).any()
    ]


def print_lists(title: str, run: Run, peers: Peers) -> None:
    rows = []
    for speech, scores in run.items():
        for listed in (each for each in LISTS if speech.in_list(each).any()):
            own = speech.in_list(listed)
            rejects, accepts = speech.decided(scores, listed)
            best = speech.draws(own).false_rejects_at(scores.lead[own], DEFAULT_FAR).value
            peer = peers.get((speech.name, listed), [None, None])[1]
            eers = speech.eer(scores.lead, listed), speech.eer(np.nan_to_num(scores.score, nan=-1e6), listed).value
            figures = *eers, peer, accepts, rejects, None if listed == "wrong-text" else best
            rows.append([f"`{speech.name}`", listed, *map(shown, figures)])
    print(f"{title}\n")
    table(
        ["Set", "List", "EER %", "Of the score", "CAM++'s", "False accepts %", "False rejects %", "At best threshold"],
        rows,
    )


def over_peer(run: Run, names: tuple[str, ...], peers: Peers) -> str:
    ratios = [s.eer(run[s].lead, listed) / peers[s.name, listed][1] for s, listed in voice_lists(run, names)]
    return f"{shown(mean(ratios), 1)}; {max(ratio.value for ratio in ratios):.2f}"


def rates(run: Run, names: tuple[str, ...]) -> tuple[Estimate, Estimate]:
    """The mean false rejects, and the worst list's false accepts."""
    rejects, accepts = zip(*(s.decided(run[s], listed) for s, listed in voice_lists(run, names)), strict=True)
    return mean(rejects), max(accepts, key=lambda each: each.value)


def print_without_training(run: Run, peers: Peers) -> None:
    rows = [
        ["EER over CAM++'s: mean of the 13 lists; the worst", over_peer(run, THIRTEEN, peers)],
        ["False accepts %, the worst of the 13", shown(rates(run, THIRTEEN)[1])],
        ["False accepts %, the worse `untouched` list", shown(rates(run, tuple(UNTOUCHED))[1])],
        ["False rejects %, mean of the four `calls-` lists", shown(rates(run, THIRTEEN[:2])[0])],
        ["False rejects %, `free-wide`", shown(rates(run, ("free-wide",))[0])],
        ["False rejects %, mean of `fsdd-prompted`'s two", shown(rates(run, ("fsdd-prompted",))[0])],
    ]
    table(["Figure", "Value"], rows)


def print_trained(run: Run, peers: Peers) -> None:
    rejects, accepts = rates(run, TEN)
    rows = [
        ["EER over CAM++'s: mean of the ten lists; the worst", over_peer(run, TEN, peers)],
        ["False accepts %, the worst of the ten", shown(accepts)],
        ["False rejects %, mean of the ten", shown(rejects)],
    ]
    table(["Figure", "Value"], rows)
    rows = [
        [f"`{speech.name}`", *("{:.2f} ({:.2f}–{:.2f})".format(*100 * each) for each in scores.foretold)]
        for speech, scores in run.items()
    ]
    table(["Foretold by `train`", "False accepts %", "False rejects %"], rows)


def print_time(model: sayso.Model, sets: list[SpeechSet]) -> None:
    """Genuine trials on one thread, from the file to the decision, against the network alone on ready filter banks."""
    network, rows = model.panels["free"].scorers["network"].aligner.network, []
    for speech in sets:
        enrolments, spent = lists.read_enrolment(speech.folder / "enrol.csv"), []
        for row in spread([row for row, genuine in zip(speech.rows, speech.is_target, strict=True) if genuine], 24):
            takes, path = enrolments[row["model"]], speech.folder / row["path"]
            try:
                voiceprint = model.enrol([take.clip for take in takes], [take.text or "" for take in takes])
            except sayso.UnusableAudio:
                continue
            if model.verify(voiceprint, path, row["text"] or None).decision == "retry":
                continue  # It would never reach the network.
            sound = audio.load(path, network.rate)
            banks = filter_banks(sound.samples, network.toolkit, network.rate)
            for _ in range(2):
                start = time.process_time()
                model.verify(voiceprint, path, row["text"] or None)
                middle = time.process_time()
                network.embed_banks([banks])
                spent.append((middle - start, time.process_time() - middle, sound.seconds))
        whole, bare, seconds = np.reshape(spent, (-1, 2, 3)).min(axis=1).mean(axis=0)
        rows.append(
            [f"`{speech.name}`", f"{seconds:.1f}", f"{1e3 * whole:.0f}", f"{1e3 * bare:.0f}", f"{whole / bare:.2f}"]
        )
    table(["Set", "Seconds of audio", "Verification, ms", "Bare embedding, ms", "Ratio"], rows)


def model_with_network(arguments: argparse.Namespace, out: Path, work: Runner) -> sayso.Model:
    if arguments.network:
        network = open_network(str(arguments.network))
        arguments.model = out / f"pulled-{storage.digest((code_version(), network))[:12]}.sayso"
        if not arguments.model.exists():
            pulling.fit(network, work).save(arguments.model)
    if "network" not in (model := sayso.load(arguments.model)).origin:
        raise SystemExit("run `sayso pull` first, or give --network")
    return model


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("bench", type=Path, help="where the benchmark is, or is to be rendered")
    parser.add_argument("--speech", type=Path, default=Path(__file__).parents[2] / "shared" / "speech")
    parser.add_argument("--seed", type=int, default=0, help="the seed to render missing sets with")
    parser.add_argument("--network", type=Path, help="an ONNX network to fit, such as export_campplus.py writes")
    parser.add_argument("--model", type=Path, help="a model that `sayso pull` fitted")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS[:6], help="default: the first six")
    parser.add_argument("--only", nargs="+", metavar="SET", help="print these sets' lists, and no summary")
    arguments = parser.parse_args()
    (out := arguments.bench / "accuracy").mkdir(parents=True, exist_ok=True)
    untrained = (*THIRTEEN, *UNTOUCHED)
    sets = {name: SpeechSet(name, arguments.bench, out, arguments.speech, arguments.seed) for name in untrained + TEN}
    peers, parts, bundled = read_peers(arguments.speech), arguments.parts, sayso.load("bundled")
    with bars() as progress, open_processes(progress) as work:

        def run(title: str, model: sayso.Model, recipe: Recipe | None = None, as_store: bool = True) -> None:
            names = [name for name in (TEN if recipe else untrained) if name in (arguments.only or sets)]
            scored = {sets[name]: sets[name].scores(work, model, recipe, as_store) for name in names}
            print_lists(title, scored, peers)
            if not arguments.only:
                (print_trained if recipe else print_without_training)(scored, peers)

        if set(parts) & {*PARTS[:4], "decisions"}:
            pulled = model_with_network(arguments, out, work)
        if "pulled" in parts:
            run("After `pull`, with no development list", pulled)
        if "alone" in parts:
            run("The same with no store", pulled, as_store=False)
        if "trained" in parts:
            run("After `pull`, trained on `dev-small`", pulled, read_recipe())
        if "time" in parts:
            with threadpool_limits(1):
                print_time(pulled, [sets[name] for name in TIMED])
        if "bundled" in parts:
            run("The bundled model", bundled)
        if "bundled-trained" in parts:
            run("No network, trained on `dev-small`", bundled, read_recipe().without_pulled())
        if "ablation" in parts:
            print_ablation(sets, work)
    if "decisions" in parts:
        decisions.report(arguments.bench, {"Bundled": "bundled", "After `pull`": arguments.model})


if __name__ == "__main__":
    main()
