"""Train and score every set of the speech benchmark, and print the errors beside the peers'.

    python benchmarks/accuracy.py BENCH [--seed N] [--network campplus.onnx] [--quick] [--ablation]

Sets that BENCH lacks are rendered into it. Intervals are 95%, from a bootstrap over speakers. EERs are taken where the
two error rates cross, as the peers' were. Ratios to the peers use their figures for seed 0.
"""

import argparse
import re
from pathlib import Path

import numpy as np
from accuracy_runs import LISTS, UNTOUCHED, Scores, SpeechSet

from sayso.cli.progress import bars
from sayso.evaluation import metrics
from sayso.evaluation.bootstrap import Estimate, mean
from sayso.runtime.runner import Runner
from sayso.scoring.thresholds import DEFAULT_FAR
from sayso.training.processes import open_processes
from sayso.training.recipe import Recipe, read_recipe

MAIN = ("en-global", "en-prompted", "ar-global", "ar-speaker", "ar-prompted")
OTHERS = ("fsdd-prompted", "acted", "free", "free-wide", *UNTOUCHED)
UNLEARNT = ("acted", "free", "free-wide")
ABLATED = ("en-global", "ar-global")
VOICE_LISTS = LISTS[:2]

Run = dict[str, Scores]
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


def shown(estimate: Estimate | float | None, scale: float = 100) -> str:
    if not isinstance(estimate, Estimate):
        return "" if estimate is None else f"{scale * estimate:.2f}"
    interval = f" ({scale * estimate.interval[0]:.2f}–{scale * estimate.interval[1]:.2f})" if estimate.interval else ""
    return f"{scale * estimate.value:.2f}{interval}"


def table(header: list[str], rows: list[list[str]]) -> None:
    for row in (header, ["---"] * len(header), *rows):
        print(f"| {' | '.join(row)} |")
    print(flush=True)


def eer(speech: SpeechSet, scores: np.ndarray, listed: str) -> Estimate:
    rows = speech.in_list(listed)
    return speech.draws(rows).step_eer(scores[rows])


def decided(speech: SpeechSet, scores: Scores, rows: np.ndarray) -> tuple[Estimate, Estimate]:
    """False rejects and false accepts of the decisions made."""
    return speech.draws(rows).error_rates(scores.accepted[rows].astype(float), 0.5)


def worst_group(speech: SpeechSet, scores: Scores, listed: str) -> float:
    impostors = speech.in_list(listed) & ~speech.is_target
    return max(scores.accepted[impostors & group].mean() for group in speech.gender_groups if any(impostors & group))


def best_rejects(speech: SpeechSet, scores: Scores, listed: str) -> Estimate:
    rows = speech.in_list(listed)
    return speech.draws(rows).false_rejects_at(scores.score[rows], DEFAULT_FAR)


def calibration_loss(speech: SpeechSet, scores: Scores) -> float:
    rows = speech.in_list("matched") | speech.in_list("mismatched")
    sides = scores.score[rows & speech.is_target], scores.score[rows & ~speech.is_target]
    return metrics.cllr(*sides) - metrics.min_cllr(*sides)


def print_lists(sets: dict[str, SpeechSet], run: Run, peers: Peers) -> None:
    rows = []
    for name, speech in sets.items():
        scores = run[name]
        for listed in (each for each in LISTS if speech.in_list(each).any()):
            rejects, accepts = decided(speech, scores, speech.in_list(listed))
            voices = listed != "wrong-text"
            figures = [
                eer(speech, scores.score, listed),
                *peers.get((name, listed), [None, None]),
                accepts,
                worst_group(speech, scores, listed) if voices else None,
                rejects,
                best_rejects(speech, scores, listed).value if voices else None,
            ]
            loss = f"{calibration_loss(speech, scores):.3f}" if listed == "matched" else ""
            rows.append([f"`{name}`", listed, *map(shown, figures), loss])
    errors = ["False accepts %", "Worst gender", "False rejects %", "At best threshold"]
    table(["Set", "List", "EER %", "Kaldi", "CAM++", *errors, "Cllr loss"], rows)


def print_goals(sets: dict[str, SpeechSet], runs: dict[str, Run], peers: Peers) -> None:
    run, ten = runs["default"], [(name, listed) for name in MAIN for listed in VOICE_LISTS]

    def eers(which: str, lists: list[tuple[str, str]]) -> list[Estimate]:
        return [eer(sets[name], runs[which][name].score, listed) for name, listed in lists]

    def over_peer(which: str) -> str:
        ratios = [ours / peers[key][1] for ours, key in zip(eers(which, ten), ten, strict=True)]
        return f"{shown(mean(ratios), 1)}, below 1 on {sum(ratio.value < 1 for ratio in ratios)}"

    def over_run(which: str, lists: list[tuple[str, str]]) -> str:
        return shown(mean(a / b for a, b in zip(eers("default", lists), eers(which, lists), strict=True)), 1)

    every = [(name, listed) for name in sets for listed in VOICE_LISTS if sets[name].in_list(listed).any()]
    accepts = [decided(sets[name], run[name], sets[name].in_list(listed))[1] for name, listed in every]
    rejects = [decided(sets[name], run[name], sets[name].in_list(listed))[0] for name, listed in ten]
    best = [best_rejects(sets[name], run[name], listed) for name, listed in ten]
    wrong, digits = (eers("default", [(name, "wrong-text") for name in MAIN]), "fsdd-prompted")
    rows = [["EER over CAM++'s, mean of the ten lists", over_peer("default")]]
    if "paper" in runs:
        rows.append(["EER over `aronowitz-small`'s, mean of the ten", over_run("paper", ten)])
        rows.append(["EER with `dev-small` over `dev-full`, mean of the `ar-` lists", over_run("full", ten[4:])])
    rows += [
        ["Wrong-text EER %, the worst of the five sets", shown(max(wrong, key=lambda each: each.value))],
        [f"`{digits}` EER %, matched", shown(*eers("default", [(digits, "matched")]))],
        [f"`{digits}` EER %, wrong text", shown(*eers("default", [(digits, "wrong-text")]))],
        ["False accepts %, the worst list", shown(max(accepts, key=lambda each: each.value))],
        ["False accepts %, the worst gender group", shown(max(worst_group(sets[n], run[n], e) for n, e in every))],
        [
            "False rejects over the best threshold's, mean of the ten",
            shown(mean(map(Estimate.__truediv__, rejects, best)), 1),
        ],
        [
            "Cllr minus its minimum, the worst set",
            f"{max(calibration_loss(sets[name], run[name]) for name in sets):.3f}",
        ],
    ]
    if "network" in runs:
        rows.append(["With the network: EER over CAM++'s, mean of the ten", over_peer("network")])
    table(["Figure", "Value"], rows)
    if others := [which for which in ("paper", "full", "network") if which in runs]:
        cells = [[shown(*eers(w, [key])) if key[0] in runs[w] else "" for w in others] for key in ten]
        titles = {"paper": "`aronowitz-small`", "full": "Default, `dev-full`", "network": "Default with the network"}
        table(["EER %", *map(titles.get, others)], [[" ".join(key), *row] for key, row in zip(ten, cells, strict=True)])


def without_each_part(recipe: Recipe) -> dict[str, Recipe]:
    def changed(systems: dict | None = None, simulation: dict | None = None, **settings: object) -> Recipe:
        plain = recipe.model_dump() | settings
        plain["simulation"] |= simulation or {}
        plain["systems"] = {name: plain["systems"][name] | (systems or {}) for name in ("gmm_nap", "hmm_nap")}
        return Recipe.model_validate(plain)

    systems = recipe.model_dump()["systems"]
    everywhere = systems | {"ivector": systems["ivector"] | {"conditions": ["global", "prompted"], "weight": 0.5}}
    cepstral = {name: {"kind": name, "nuisance": [{"method": "sessions"}]} for name in ("gmm_nap", "hmm_nap")}
    return {
        "Timbre features (MFCCs and plain NAP instead)": Recipe.model_validate(
            recipe.model_dump() | {"systems": cepstral}
        ),
        "Remade voices": changed(simulation={"voices": False}),
        "Simulated sessions in training": changed(simulation={"sessions": False}),
        "Simulated sessions at enrolment": changed(simulation={"enrolment_copies": 0}),
        "Turning down common directions": changed({"common_rank": 0, "background_rank": 0}),
        "Score normalisation": changed(normalisation="none"),
        "(Adding) adapted PLDA on i-vectors": Recipe.model_validate(recipe.model_dump() | {"systems": everywhere}),
    }


def print_ablation(sets: dict[str, SpeechSet], default: Run, work: Runner) -> None:
    """Parts that bear on the voice are measured with no phrase check, against the same."""
    voice = read_recipe().model_copy(update={"phrase_check": False})
    base = {name: sets[name].scores(work, voice) for name in ABLATED}
    variants = {
        "(Adding) the phrase check": {name: default[name].score for name in ABLATED},
        "`hmm_nap`": {name: base[name].systems["gmm_nap"] for name in ABLATED},
        "`gmm_nap`": {name: base[name].systems["hmm_nap"] for name in ABLATED},
    }
    for part, recipe in without_each_part(voice).items():
        variants[part] = {name: sets[name].scores(work, recipe).score for name in ABLATED}

    def average(scores: dict[str, np.ndarray], names: tuple[str, ...]) -> Estimate:
        return mean(eer(sets[name], scores[name], listed) for name in names for listed in VOICE_LISTS)

    whole = {name: base[name].score for name in ABLATED}
    rows = [
        [
            part,
            *(shown(average(scores, (name,)).value) for name in ABLATED),
            shown(average(scores, ABLATED) / average(whole, ABLATED), 1) if scores is not whole else "1",
        ]
        for part, scores in {"Nothing": whole, **variants}.items()
    ]
    table(["Left out", *(f"`{name}` EER %" for name in ABLATED), "Mean EER over the whole recipe's"], rows)


def print_general_systems(sets: dict[str, SpeechSet], run: Run) -> None:
    """Each system alone on the sets whose words the model has not learnt."""
    rows = []
    for system in ("score", *(name for name in run["free"].systems if name != "threshold")):
        cells = []
        for name in UNLEARNT:
            scores = run[name].score if system == "score" else run[name].systems.get(system)
            lists = (listed for listed in VOICE_LISTS if sets[name].in_list(listed).any())
            cells.append("" if scores is None else shown(mean(eer(sets[name], scores, e) for e in lists).value))
        rows.append(["Fused" if system == "score" else f"`{system}`", *cells])
    table(["EER %", *(f"`{name}`" for name in UNLEARNT)], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("bench", type=Path, help="where the benchmark is, or is to be rendered")
    parser.add_argument("--speech", type=Path, default=Path(__file__).parents[2] / "shared" / "speech")
    parser.add_argument("--seed", type=int, default=0, help="the seed to render missing sets with")
    parser.add_argument("--network", type=Path, help="an ONNX network to add, such as export_campplus.py writes")
    parser.add_argument("--quick", action="store_true", help="only the default recipe, on the sets that the goals name")
    parser.add_argument("--ablation", action="store_true", help="also leave out each part of the recipe in turn")
    arguments = parser.parse_args()
    (out := arguments.bench / "accuracy").mkdir(parents=True, exist_ok=True)
    names = MAIN + (OTHERS[:1] if arguments.quick else OTHERS)
    sets = {name: SpeechSet(name, arguments.bench, out, arguments.speech, arguments.seed) for name in names}
    peers, recipe = read_peers(arguments.speech), read_recipe()
    with bars() as progress, open_processes(progress) as work:
        runs = {"default": {name: speech.scores(work, recipe) for name, speech in sets.items()}}
        print_lists(sets, runs["default"], peers)
        if not arguments.quick:
            runs["paper"] = {name: sets[name].scores(work, read_recipe("aronowitz-small")) for name in MAIN}
            runs["full"] = {name: sets[name].scores(work, recipe, "dev-full.csv") for name in MAIN[2:]}
        if arguments.network:
            runs["network"] = {name: sets[name].scores(work, recipe, network=arguments.network) for name in MAIN}
        print_goals(sets, runs, peers)
        if arguments.ablation:
            print_ablation(sets, runs["default"], work)
        if not arguments.quick:
            print_general_systems(sets, runs["default"])


if __name__ == "__main__":
    main()
