"""A store of real people who share a language and a set-up that the bundled model has not met."""

import csv
import json
import shutil
from collections import defaultdict
from dataclasses import replace

import numpy as np
import pytest

from sayso import accounts
from sayso.accounts.attempts import cohort
from sayso.accounts.people import profiles
from sayso.decision.quality import Linear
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


def expecting(model, rise):
    """The model, but wrong by `rise` about what strangers score, so that only the store can hold the rate."""
    free = model.fused_systems["free"]
    nontargets = replace(free.rule.nontargets, mean=free.rule.nontargets.mean.plus(Linear(rise, {})))
    return model.with_fused_systems({"free": replace(free, rule=replace(free.rule, nontargets=nontargets))})


@pytest.fixture(scope="module")
def naive(bundled):
    return expecting(bundled, -3.0)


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
    assert rate.people == PEOPLE and rate.interval[0] <= 0.02 < rate.interval[1] < rate.model_alone
    assert f'{{threshold="model",trials="free"}} {rate.model_alone}' in Metrics().render({"free": rate}).decode()
    naive.save(tmp_path / "naive.sayso")
    monkeypatch.setenv("SAYSO_KEY_FILE", str(team.keyring.path))
    shown = command(
        "store", "status", "--store", tmp_path / "copy/sayso.db", "--model", tmp_path / "naive.sayso", "--far", 0.02
    )
    assert json.loads(shown.stdout)["between_profiles"] == {"free": vars(rate) | {"interval": list(rate.interval)}}


def test_the_share_of_attempts_that_failed_by_voice_is_shown(team, naive, said):
    (name, (_, own)), (_, (_, other)), *_ = said.items()
    assert cohort.report(team, naive, 0.02)["failed_by_voice"] == {"attempts": 0, "rejected": 0, "share": None}
    assert [accounts.login(team, naive, name, call, far=0.05).decision for call in (other, own)] == ["reject", "accept"]
    assert cohort.report(team, naive, 0.02)["failed_by_voice"] == {"attempts": 2, "rejected": 1, "share": 0.5}


def test_an_erased_person_leaves_the_cohort_at_once_and_too_few_make_none(team, naive, said):
    for left, name in zip(range(PEOPLE - 1, 8, -1), said, strict=False):
        assert cohort.rates(team, naive, 0.005)["free"].people == left + 1
        profiles.delete(replace(team, cohort={}), name)  # As another worker would.
    assert cohort.rates(team, naive, 0.005) == {}
    assert not team.cohort[naive].voiceprints


def test_a_store_corrects_a_model_that_is_too_strict_just_as_one_that_is_too_loose(said, bundled):
    thresholds, call = [], next(iter(said.values()))[1]
    for model in (expecting(bundled, -3.0), expecting(bundled, 3.0)):
        voiceprints = [model.enrol(takes[:1]) for takes, _ in said.values()]
        thresholds.append([each.verify(voiceprints[0], call).threshold for each in (model, model.among(voiceprints))])
    (loose, raised), (strict, lowered) = thresholds
    assert loose < raised == pytest.approx(lowered, abs=1e-3) and lowered < strict
