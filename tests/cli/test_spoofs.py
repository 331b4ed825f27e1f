"""Spoofs are measured apart from the ordinary trials, in Sayso's own lists and in ASVspoof's."""

import json

import numpy as np
import pytest
from llreval.quick_eval import tarnon_2_eer

from sayso.evaluation import metrics
from sayso.lists import SPOOF, read_enrolled_trials
from sayso.lists.recordings import read_evaluation
from tests.cli.test_evaluate import Page, figures, run, save

SPOOF_KEYS = "spoofs", "spoof_accepts", "spoof_eer", "spoof_threshold", "detector_eer", "min_a_dcf", "attacks"
MEANS = {"target": 4, "nontarget": -4, "A07": 3, "A08": -1}


def defined_a_dcf(targets, nontargets, spoofs):
    """ASVspoof 5's definition, at every threshold in turn."""
    spoof_prior = 0.05
    target_prior, nontarget_prior = 0.99 * (1 - spoof_prior), 0.01 * (1 - spoof_prior)
    costs = [
        1 * target_prior * np.mean(~(targets >= threshold))
        + 10 * nontarget_prior * np.mean(nontargets >= threshold)
        + 10 * spoof_prior * np.mean(spoofs >= threshold)
        for threshold in np.r_[targets, nontargets, spoofs, np.inf]
    ]
    default = min(1 * target_prior, 10 * nontarget_prior + 10 * spoof_prior)
    return min(*costs, default) / default


@pytest.mark.parametrize("seed", range(20))
def test_the_a_dcf_is_that_of_its_definition_with_ties_and_unscored_trials(seed):
    random = np.random.default_rng(seed)
    sides = [random.normal(mean, 2, random.integers(1, 40)).round() for mean in (random.uniform(-2, 5), -2, 1)]
    for side in sides:
        side[random.random(len(side)) < 0.1] = np.nan
    assert metrics.min_a_dcf(*sides) == pytest.approx(defined_a_dcf(*sides))


@pytest.fixture
def rows():
    """Six speakers, each with ten trials of each kind. The detector misses the attack A07 more often."""
    random, made = np.random.default_rng(0), []
    for speaker, kind, take in ((s, k, t) for s in range(6) for k in MEANS for t in range(10)):
        is_spoof = kind.startswith("A")
        score, synthetic = random.normal([MEANS[kind], {"A07": 1, "A08": 3}.get(kind, -3)], 2).round(4)
        reason = "synthetic" if synthetic > 0 else "different_voice" if score < 1 else ""
        made.append(
            {
                "model": f"LA_{speaker:04}",
                "path": f"LA_E_{speaker}{kind}{take}",
                "label": "spoof" if is_spoof else kind,
                "attack": kind if is_spoof else "",
                "gender": "FM"[speaker % 2],
                "score": score,
                "decision": "reject" if reason else "accept",
                "reason": reason,
                "synthetic": synthetic,
            }
        )
    return made


def column(rows, name, *kinds):
    return np.array([row[name] for row in rows if row["label"] in kinds or row["attack"] in kinds])


def test_spoofs_change_no_ordinary_figure(rows, tmp_path):
    with_spoofs = figures(save(tmp_path / "all.csv", rows))
    without = figures(save(tmp_path / "real.csv", [row for row in rows if row["label"] != "spoof"]))
    assert (without["spoofs"], without["spoof_accepts"], without["attacks"]) == (0, None, {})

    def ordinary(found):
        return {k: ordinary(v) if isinstance(v, dict) else v for k, v in found.items() if k not in SPOOF_KEYS}

    assert ordinary(with_spoofs) == ordinary(without)


def test_each_attack_has_its_accepts_its_detector_eer_and_its_a_dcf(rows, tmp_path):
    found = figures(save(tmp_path / "scores.csv", rows))
    cascade = [row | {"score": np.nan} if row["reason"] == "synthetic" else row for row in rows]
    for kind, given in {"spoof": found, **found["attacks"]}.items():
        assert given["spoof_accepts"] == np.mean(column(rows, "decision", kind) == "accept")
        real, fake = column(rows, "synthetic", "target", "nontarget"), column(rows, "synthetic", kind)
        assert given["detector_eer"] == pytest.approx(tarnon_2_eer(fake, real))
        sides = [column(cascade, "score", each) for each in ("target", "nontarget", kind)]
        assert given["min_a_dcf"] == pytest.approx(defined_a_dcf(*sides))
    assert list(found["attacks"]) == ["A07", "A08"]
    low, high = found["intervals"]["spoof_accepts"]
    assert low < found["spoof_accepts"] < high
    women = [row for row in rows if row["gender"] == "F"]
    assert found["by"]["gender"]["f"]["spoof_accepts"] == np.mean(column(women, "decision", "spoof") == "accept")


def test_a_recording_counts_once_in_the_detectors_eer(rows, tmp_path):
    worst = max((row for row in rows if row["label"] == "nontarget"), key=lambda row: row["synthetic"])
    repeated = rows + [worst | {"model": f"other{n}"} for n in range(50)]
    once, often = (figures(save(tmp_path / "scores.csv", each)) for each in (rows, repeated))
    assert once["detector_eer"] == often["detector_eer"]


@pytest.mark.parametrize("kept", [("spoof",), ("spoof", "target"), ("spoof", "target", "nontarget")])
def test_the_text_and_the_report_show_each_attack_whatever_else_the_list_has(rows, kept, tmp_path):
    rows = [row | {"attack": row["attack"].replace("A08", "<b>")} for row in rows if row["label"] in kept]
    printed = run(save(tmp_path / "scores.csv", rows), "--report", tmp_path / "report.html")
    share = f"{np.mean(column(rows, 'decision', 'A07') == 'accept'):.2%}"
    assert next(line for line in printed.splitlines() if line.startswith("A07")).split()[1:3] == ["60", share]
    page = Page(tmp_path / "report.html")
    assert ["A07", "60", share] in [row[:3] for row in page.rows]
    assert "b" not in page.tags


def written(path, form, rows, header=""):
    def cells(row):
        bona_fide = {"source": row["attack"] or "bonafide", "cm": "spoof" if row["attack"] else "bonafide"}
        return row | bona_fide | {"dashed": row["attack"] or "-", "cm_score": -row["synthetic"]}

    path.write_text(header + "".join(form.format(**cells(row)) + "\n" for row in rows))
    return path


VERIFIER_KEYS = [
    "{model} {path} {source} {label}",
    "{model} {path} aab {source} {label}",
    "{model} {path} {gender} {source} {label}",
    "{model} {path} alaw ita_tx {source} {label} notrim eval",
    "{model} {path} R3 M3 d4 r1 m1 {dashed} c4 {label} notrim eval",
]
DETECTOR_KEYS = [
    "{model} {path} - {dashed} {cm}",
    "{model} {path} alaw ita_tx {source} {cm} notrim eval",
    "{model} {path} low_m4a vcc2020 {dashed} {cm} notrim eval unknown - - - -",
    "{model} {path} {gender} - - - AC1 {source} {cm} -",
]


def assert_verifier_figures(found, rows):
    sides = [column(rows, "score", kind) for kind in ("target", "nontarget", "spoof")]
    assert (found["targets"], found["nontargets"], found["spoofs"]) == (60, 60, 120)
    assert found["min_a_dcf"] == pytest.approx(defined_a_dcf(*sides))
    threshold = found["spoof_threshold"]
    assert max(np.mean(sides[0] < threshold), np.mean(sides[1] >= threshold)) == found["step_eer"]
    assert found["spoof_accepts"] == np.mean(sides[2] >= threshold)


@pytest.mark.parametrize("key", VERIFIER_KEYS)
def test_asvspoofs_keys_for_verifiers(rows, key, tmp_path):
    scores = written(tmp_path / "scores.txt", "{model} {path} {score}", rows[::-1])
    found = figures(scores, "--key", written(tmp_path / "key.txt", key, rows))
    assert_verifier_figures(found, rows)
    assert list(found["attacks"]) == ["A07", "A08"]


@pytest.mark.parametrize(
    "form",
    ["{source} {label} {score}", "{model} {path} {score} {label}", "{model} {path} {source} {label} {score}"],
)
def test_asvspoofs_labelled_scores_for_verifiers(rows, form, tmp_path):
    assert_verifier_figures(figures(written(tmp_path / "scores.txt", form, rows)), rows)


@pytest.mark.parametrize("detector", ["{cm_score}", "-"])
def test_the_files_of_asvspoof_5s_evaluation_package(rows, detector, tmp_path):
    form, header = f"{{model}}\t{{path}}\t{detector}\t0\t{{score}}", "spk\tfilename\tcm-score\tasv-score\tsasv-score\n"
    scores = written(tmp_path / "scores.tsv", form, rows[::-1], header)
    key = written(tmp_path / "key.tsv", "{model}\t{path}\t{cm}\t{label}", rows, "spk\tfilename\tcm-label\tasv-label\n")
    found = figures(scores, "--key", key)
    assert_verifier_figures(found, rows)
    expected = tarnon_2_eer(column(rows, "synthetic", "spoof"), column(rows, "synthetic", "target", "nontarget"))
    assert found["detector_eer"] == (None if detector == "-" else pytest.approx(expected))


@pytest.mark.parametrize(
    ("form", "key", "headers"),
    [
        *(("{path} {cm_score}", key, ("", "")) for key in DETECTOR_KEYS),
        ("{path}\t{cm_score}", "{path}\t{cm}", ("filename\tcm-score\n", "filename\tcm-label\n")),
        ("{path} {dashed} {cm} {cm_score}", None, ("", "")),
    ],
)
def test_asvspoofs_files_for_detectors(rows, form, key, headers, tmp_path):
    scores = written(tmp_path / "scores.txt", form, rows[::-1], headers[0])
    found = figures(scores, *(["--key", written(tmp_path / "key.txt", key, rows, headers[1])] if key else []))
    expected = tarnon_2_eer(column(rows, "synthetic", "spoof"), column(rows, "synthetic", "target", "nontarget"))
    assert (found["detector_eer"], found["eer"], found["spoof_accepts"]) == (pytest.approx(expected), None, None)


def test_a_detectors_scores_are_not_taken_for_a_verifiers(command, tmp_path):
    (tmp_path / "scores").write_text("a 1.5\nb 0.5\n")
    (tmp_path / "key").write_text("x a target\ny a nontarget\nx b spoof\n")
    assert "no column for model" in command("eval", tmp_path / "scores", "--key", tmp_path / "key").stderr


@pytest.mark.parametrize("key", VERIFIER_KEYS)
def test_asvspoofs_protocols_are_lists_to_score(rows, key, tmp_path):
    (audio := tmp_path / "flac").mkdir()
    for name in [row["path"] for row in rows[:40]] + ["E_A1", "E_A2", "E_A3"]:
        (audio / f"{name}.flac").touch()
    (tmp_path / "enroll.tsv").write_text("LA_0001 E_A3\nLA_0000 E_A1,E_A2\n")
    protocol = written(tmp_path / "trial.tsv", key, rows[:40])
    takes, trials = read_enrolled_trials(tmp_path / "enroll.tsv", protocol, audio)
    assert [take.clip.source.name for take in takes["LA_0000"]] == ["E_A1.flac", "E_A2.flac"]
    assert trials.labels.tolist() == [1] * 10 + [0] * 10 + [SPOOF] * 20
    assert len(read_evaluation(protocol, audio)) == 20


def test_calibration_leaves_spoofs_out(command, rows, tmp_path):
    weights = []
    for some in rows, [row for row in rows if row["label"] != "spoof"]:
        assert not command("calibrate", save(tmp_path / "s.csv", some), "-o", tmp_path / "w.json").returncode
        fitted = json.loads((tmp_path / "w.json").read_text())
        weights.append((fitted["offset"], fitted["systems"][0]["weight"]))
    assert weights[0] == weights[1]


def test_distances_are_noticed_and_can_be_turned(command, shared):
    distances = shared / "faults/distance-scores/distances.txt"
    assert "seem reversed" in run(distances)
    assert "--distances" in command("eval", distances, "--json").stderr
    turned = figures(distances, "--distances")
    scores, labels = np.loadtxt(distances, str, usecols=(2, 3), unpack=True)
    expected = tarnon_2_eer(*(-scores[labels == kind].astype(float) for kind in ("target", "nontarget")))
    assert (turned["eer"], turned["seems_reversed"]) == (pytest.approx(expected), False)


def test_scores_that_tell_nothing_are_not_called_reversed(rows, tmp_path):
    noise = np.random.default_rng(1).normal(size=len(rows))
    useless = [{"label": row["label"], "score": score} for row, score in zip(rows, noise, strict=True)]
    assert not figures(save(tmp_path / "scores.csv", useless))["seems_reversed"]
