"""A store of real people who share a language and a set-up that the bundled model has not met."""

import csv
import json
import shutil
from collections import defaultdict
from dataclasses import replace

import numpy as np
import pytest

from sayso import accounts
from sayso.accounts import cohort, profiles
from sayso.scoring.unfamiliar import Unfamiliar
from sayso.service.monitoring import Metrics

PEOPLE = 12


@pytest.fixture(scope="module")
def said(speech):
    """Each person's landline takes of one phrase, and one more call."""
    folder, takes, calls = speech("ar-global"), defaultdict(list), {}
    for row in csv.DictReader((folder / "enrol.csv").read_text().splitlines()):
        takes[row["model"]].append(folder / row["path"])
    for row in csv.DictReader((folder / "trials-matched.csv").read_text().splitlines()):
        calls |= {row["model"]: folder / row["path"]} if row["label"] == "target" else {}
    return {name: (takes[name][:2], calls[name]) for name in [each for each in takes if "landline" in each][:PEOPLE]}


@pytest.fixture(scope="module")
def naive(bundled):
    """The bundled model with no allowance for unfamiliar speech, so that only the store can hold the rate."""
    voice = replace(bundled.voice_check, unfamiliar=Unfamiliar(remade=(0, 1, 0)))
    return replace(bundled, checks=bundled.checks | {"voice": voice})


@pytest.fixture(scope="module")
def folder(said, naive, tmp_path_factory):
    folder = tmp_path_factory.mktemp("cohort")
    with accounts.open_store(folder / "sayso.db", key_file=folder / "keys") as store:
        for name, (takes, _) in said.items():
            accounts.enrol(store, naive, name, takes)
    return folder


@pytest.fixture
def team(folder, tmp_path):
    shutil.copytree(folder, tmp_path / "copy")
    with accounts.open_store(tmp_path / "copy/sayso.db", key_file=tmp_path / "copy/keys") as store:
        yield store


def test_the_others_raise_thresholds_and_never_move_a_score(team, naive, said):
    (name, (takes, own)), *others = said.items()
    voiceprint, calls = naive.enrol(takes), [own, *(call for _, (_, call) in others)]
    alone = np.array([(each.score, each.threshold) for each in (naive.verify(voiceprint, call) for call in calls)])
    results = [accounts.check(team, naive, name, call) for call in calls]
    stored = np.array([(each.score, each.threshold) for each in results])
    assert stored[:, 0] == pytest.approx(alone[:, 0], abs=1e-3)
    assert (stored[:, 1] >= alone[:, 1] - 1e-3).all() and (stored[:, 1] - alone[:, 1]).mean() > 1
    assert [each.decision for each in results[1:]] == ["reject"] * len(others)
    assert sum(accounts.check(team, naive, who, call).decision == "accept" for who, (_, call) in said.items()) >= 8


def test_the_rate_between_profiles_is_measured_and_shown(team, naive, command, tmp_path, monkeypatch):
    rate = cohort.rates(team, naive, 0.02)["free"]
    assert rate.people == PEOPLE and rate.false_accepts <= 0.02 < rate.model_alone
    assert f'{{threshold="model",trials="free"}} {rate.model_alone}' in Metrics().render({"free": rate}).decode()
    naive.save(tmp_path / "naive.sayso")
    monkeypatch.setenv("SAYSO_KEY_FILE", str(team.keyring.path))
    shown = command(
        "store", "status", "--store", tmp_path / "copy/sayso.db", "--model", tmp_path / "naive.sayso", "--far", 0.02
    )
    assert json.loads(shown.stdout)["between_profiles"] == {"free": vars(rate)}


def test_an_erased_person_leaves_the_cohort_at_once_and_too_few_make_none(team, naive, said):
    for left, name in zip(range(PEOPLE - 1, 8, -1), said, strict=False):
        assert cohort.rates(team, naive, 0.005)["free"].people == left + 1
        profiles.delete(replace(team, cohort={}), name)  # As another worker would.
    assert cohort.rates(team, naive, 0.005) == {}
    assert len(team.cohort[naive][1]) == 9


def test_only_people_with_the_same_phrase_can_lower_a_threshold(said, bundled):
    panel = bundled.panels["phrase"]
    trusting = replace(panel, calibration=replace(panel.calibration, relief=1.0, store_margin=-99.0))
    model, texts = bundled.with_panels({"phrase": trusting}), ["a b c d", "e f g h", "e f g h"] * (PEOPLE // 3)
    voiceprints = [model.enrol(takes[:1], text) for (takes, _), text in zip(said.values(), texts, strict=True)]
    call = next(iter(said.values()))[1]
    alone, among = (each.identify(voiceprints[:2], call) for each in (model, model.among(voiceprints)))
    falls = [(a.threshold - b.threshold) / panel.calibration.coefficients[0] for a, b in zip(alone, among, strict=True)]
    assert falls == pytest.approx([1 / 3, 2 / 3], abs=1e-3)
