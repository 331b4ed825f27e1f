"""A search of more people than are judged in full: it finds what a full one finds, and follows every change."""

import csv
from collections import defaultdict
from dataclasses import replace

import numpy as np
import pytest
from sqlalchemy import func, select

from sayso import Recording, accounts
from sayso.accounts import upkeep
from sayso.accounts.attempts import identification
from sayso.accounts.enrolment import enrolment
from sayso.accounts.people import galleries, profiles, voiceprints
from sayso.accounts.policy import DAY
from sayso.accounts.storage import schema
from sayso.systems.embedding import NETWORK
from sayso.verifier.gallery import Gallery, sketch

PEOPLE = 14


@pytest.fixture(scope="module")
def models(bundled):
    """In the second, one small system stands in for a network."""
    free = bundled.fused_systems["free"]
    scorers = {NETWORK if name == "ivector" else name: scorer for name, scorer in free.scorers.items()}
    quick = replace(bundled, checks={"voice": replace(bundled.voice_check, copies=0, lexicon=None)})
    return {
        "plain": quick.with_fused_systems({"free": free}),
        "network": quick.with_fused_systems({"free": replace(free, scorers=scorers)}),
    }


@pytest.fixture(scope="module")
def said(speech):
    """Two takes by each person: one to enrol, and one to search with."""
    folder, takes = speech("en-global"), defaultdict(list)
    for row in csv.DictReader((folder / "enrol.csv").read_text().splitlines()):
        takes[row["model"]].append(Recording.of(folder / row["path"]))
    chosen = (each[:2] for name, each in takes.items() if "landline" in name)
    usable = (each for each in chosen if not any(take.quality.problem for take in each))
    return {f"p{n}": each for n, each in zip(range(PEOPLE), usable, strict=False)}


@pytest.fixture(scope="module")
def enrolled(models, said):
    return {kind: {name: model.enrol(takes[:1]) for name, takes in said.items()} for kind, model in models.items()}


@pytest.fixture
def filled(store, models, enrolled, monkeypatch):
    """A function that enrols everyone with one of the models, and returns it."""
    monkeypatch.setattr(identification, "FEW", 3)

    def fill(kind):
        for name in enrolled[kind]:
            add(store, name, enrolled[kind][name])
        return models[kind]

    return fill


def add(store, name, voiceprint):
    with store.database.writing() as connection:
        profile = profiles.insert(store, connection, profiles.Details(name, "free", (), None))
        enrolment.write_takes(store, connection, profile, [], voiceprint)


def sketches(store):
    with store.database.reading() as connection:
        return connection.scalar(select(func.count()).select_from(schema.sketches))


@pytest.mark.parametrize("kind", ["plain", "network"])
def test_a_gallery_ranks_as_the_model_does_whatever_has_come_and_gone(models, enrolled, said, kind):
    model, people, random = models[kind], enrolled[kind], np.random.default_rng(0)
    gallery, present, test = Gallery(model), set(), said["p0"][1]
    results = dict(zip(people, model.identify(people.values(), test), strict=True))
    fused_system = model.fused_systems[model.voice_check.mode_for(model.by_voice(people["p0"]))]
    weights = (
        {NETWORK: 1} if kind == "network" else dict(zip(fused_system.scorers, fused_system.fusion.weights, strict=True))
    )
    scores = {name: sum(weights[s] * each.systems[s] for s in weights) for name, each in results.items()}
    for name in map(str, random.choice(list(people), 80)):
        if random.random() < 0.6:
            gallery.put(name, sketch(people[name]) or people[name])
            present.add(name)
        else:
            gallery.remove(name)
            present.discard(name)
        best = sorted((scores[each] for each in present), reverse=True)[:3]
        assert [scores[each] for each in gallery.nearest(test, 3).keys] == pytest.approx(best, abs=0.05)
        assert len(gallery) == len(present)


def test_a_shortlist_gives_the_answer_of_a_full_search(store, filled, said, monkeypatch):
    model, opened, get = filled("plain"), [], voiceprints.get
    monkeypatch.setattr(identification, "SPARE", 1)
    short = [identification.identify(store, model, said[name][1], limit=1) for name in ("p0", "p1", "p2")]
    monkeypatch.setattr(voiceprints, "get", lambda *given: opened.append(given) or get(*given))
    identification.identify(store, model, said["p0"][1], limit=1)
    assert len(opened) == 2
    monkeypatch.setattr(identification, "FEW", PEOPLE)
    for name, found in zip(("p0", "p1", "p2"), short, strict=True):
        full = identification.identify(store, model, said[name][1], limit=1)
        assert (found.decision, found.searched, found.candidates[0].name) == (full.decision, PEOPLE, name)
        assert found.threshold == pytest.approx(full.threshold, abs=1e-3)
        assert found.candidates[0].score == pytest.approx(full.candidates[0].score, abs=1e-3)
        assert found.candidates[0].chance == pytest.approx(full.candidates[0].chance, abs=0.02)
    assert identification.identify(store, model, (np.zeros(16000), 8000)).decision == "retry"


def test_another_workers_changes_count_at_once(store, reopen, filled, enrolled, said, clock):
    model, other = filled("network"), reopen()

    def nearest(name, watchlist=None):  # Unlike `identify`, this keeps nobody from expiring.
        found, _ = identification._search(other, model, said[name][0], watchlist, None, 1)
        return found.searched, found.candidates[0].name == name

    assert nearest("p0") == (PEOPLE, True)
    profiles.delete(store, "p0")
    profiles.reset(store, "p1")
    assert nearest("p0") == nearest("p1") == (PEOPLE - 2, False) and sketches(store) == PEOPLE - 2
    clock.now += DAY
    add(store, "p0", enrolled["network"]["p0"])
    assert nearest("p0") == (PEOPLE - 1, True)

    for name in ("p2", "p3", "p4", "p5", "p6"):
        identification.watch(store, "fraud", name)
    assert (nearest("p2", watchlist="fraud"), nearest("p7", watchlist="fraud")) == ((5, True), (5, False))
    identification.unwatch(store, "fraud", "p2")
    assert nearest("p2", watchlist="fraud") == (4, False)

    assert accounts.identify(store, model, said["p3"][0], limit=1).decision == "accept"
    clock.now += (store.policy.idle_days - 0.5) * DAY
    assert (nearest("p3"), nearest("p4")) == ((2, True), (2, False))


def test_a_sweep_drops_the_erased_from_a_worker_that_makes_no_search(store, reopen, filled):
    model, other = filled("network"), reopen()
    held = galleries.current(other, model, None)
    profiles.delete(store, "p0")
    upkeep.sweep(other)
    assert len(held.gallery) == PEOPLE - 1


def test_the_first_search_of_an_older_store_sketches_everyone(store, filled, said):
    model = filled("network")
    with store.database.writing() as connection:
        connection.execute(schema.sketches.delete())
        connection.execute(schema.changes.delete())
    assert identification.identify(store, model, said["p5"][0]).matches[0].name == "p5"
    assert sketches(store) == PEOPLE
