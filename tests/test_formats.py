"""Files as earlier releases wrote them, from the demo's synthetic voices, and what the last of those releases scored.

`1` holds a tiny model from before the phrase check had a perceptron. `1-with-store` holds one with a network, and a
store and its backup, whose key file guards nothing else. Alice is enrolled there, and Carol gave to a collection.
"""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

import sayso
from sayso import accounts, tries
from sayso.accounts import access, audit, exports, identification, profiles, upkeep
from sayso.audio import load
from tests.samples import DEMO, OTHER, PHRASE, SAME, TAKES, write_team

FORMATS = Path(__file__).parent / "formats"
WITH_STORE, WRITTEN_AT = FORMATS / "1-with-store", 1_798_750_000.0

every_release = pytest.mark.parametrize("folder", sorted(FORMATS.iterdir()), ids=lambda folder: folder.name)


@every_release
def test_an_old_model_gives_its_voiceprints_and_new_ones_the_same_results(folder):
    model = sayso.load(folder / "model.sayso")
    for name, results in json.loads((folder / "results.json").read_text()).items():
        old = sayso.Voiceprint.from_bytes((folder / f"{name}.voiceprint").read_bytes())
        new = model.enrol(TAKES, " ".join(old.phrase))
        assert (len(old.takes), old.words) == (3, new.words) and old.speech_seconds > 6
        for voiceprint in (old, sayso.Voiceprint.from_bytes(old.to_bytes()), new):
            for test, then in results.items():
                now = model.verify(voiceprint, str(DEMO / test))
                assert (now.decision, now.reason) == (then["decision"], then["reason"])
                assert now.score == pytest.approx(then["score"], abs=0.02)
                if now.reason:  # Its threshold shows how far short it fell in its worst check.
                    assert now.score < now.threshold
                else:
                    assert now.threshold == pytest.approx(then["threshold"], abs=0.02)
                assert {each: now.systems[each] for each in then["systems"]} == pytest.approx(then["systems"], abs=0.02)


@every_release
def test_an_old_model_saved_again_keeps_its_id_and_its_results(folder, tmp_path):
    model = sayso.load(folder / "model.sayso")
    model.save(tmp_path / "again.sayso")
    voiceprint = sayso.Voiceprint.from_bytes((folder / "own.voiceprint").read_bytes())
    assert sayso.load(tmp_path / "again.sayso").verify(voiceprint, SAME) == model.verify(voiceprint, SAME)


def test_an_old_model_still_serves_as_a_background(tmp_path, few_sessions):
    model = sayso.train(write_team(tmp_path, text=PHRASE), "global", background=FORMATS / "1/model.sayso")
    assert list(model.panels["words"].scorers) == ["gmm_nap", "hmm_nap"]


@pytest.fixture(params=["store.db", "backup.db"])
def store(request, tmp_path):
    keys, location = shutil.copy(WITH_STORE / "keys", tmp_path), tmp_path / "sayso.db"
    Path(keys).chmod(0o600)
    if request.param == "store.db":
        shutil.copy(WITH_STORE / "store.db", location)
    else:
        upkeep.restore(WITH_STORE / "backup.db", location, keys)
    with accounts.open_store(location, key_file=keys) as opened:
        yield replace(opened, clock=lambda: WRITTEN_AT)


def test_an_old_store_opens_whole(store):
    alice = profiles.get(store, "alice")
    assert (alice.state, alice.takes, alice.heard, alice.details.consent.text) == ("enrolled", 1, 2, "I agree")
    assert identification.watchlists(store) == {"staff": 1} and [key.label for key in access.keys(store)] == ["app"]
    assert {"enrol", "login", "watch", "create_collection", "backup"} <= {event.action for event in audit.every(store)}
    assert load(dict(exports.profile_files(store, "alice"))["take-1.flac"], 8000).seconds > 3
    collected = dict(exports.collection_files(store, "team"))
    assert [each["name"] for each in json.loads(collected["consents.json"]).values()] == ["carol"]
    assert [load(data, 8000).seconds for name, data in collected.items() if name.endswith(".flac")] == [1]


def test_an_old_stores_people_log_in_as_they_did(store):
    model = sayso.load(WITH_STORE / "model.sayso")
    far = model.default_far * 2**tries.FIRST  # At which a first try meets the threshold of a lone trial.
    used, same, other = (
        accounts.login(store, model, "alice", load(each, 8000), far=far) for each in (TAKES[1], SAME, OTHER)
    )
    assert (used.reason, other.reason, same.decision) == ("replay", "different_voice", "accept")
    assert (other.score, same.score) == pytest.approx((-5.623, 0.596), abs=0.02)
    rebuilds = [event for event in audit.every(store) if event.action == "rebuild"]
    assert len(rebuilds) == 2  # The release's own, and one for format 2.


def test_an_old_stores_people_log_in_with_the_bundled_model(store, bundled):
    same, other = (accounts.login(store, bundled, "alice", each, far=0.05) for each in (SAME, OTHER))
    assert (same.decision, other.decision) == ("accept", "reject")
