"""A model that cannot serve a profile's condition has not rebuilt it."""

from dataclasses import replace

import pytest

from sayso import accounts
from sayso.accounts.people import profiles, takes, voiceprints
from tests.accounts.fixtures import refusal


@pytest.fixture
def location(new_location):
    return new_location("sqlite")


@pytest.fixture
def one_phrase(bundled, voices):
    return replace(bundled, condition="global", phrase=tuple(voices[0].split()))


@pytest.fixture
def people(store, bundled, voices, digits):
    phrase, owner, _ = voices
    accounts.enrol(store, bundled, "phrase", owner[:2], phrase)
    accounts.enrol(store, bundled, "free", [digits("two three four six seven nine", 6)])


@pytest.mark.parametrize("built_before", [False, True])
def test_pruning_keeps_free_speech_from_a_global_model(
    store, location, bundled, one_phrase, people, voices, command, tmp_path, built_before
):
    free, owner = profiles.get(store, "free"), voices[1]
    if built_before:
        with store.database.writing() as connection:
            voiceprints.put(connection, free, voiceprints.build(one_phrase, list(takes.kept(store, free))))
    one_phrase.save(tmp_path / "global.sayso")
    done = command("store", "rebuild", "--prune", "--model", tmp_path / "global.sayso", "--store", location)
    assert done.returncode == 2 and "'free'" in done.stderr and "Dropped 1 " in done.stdout
    assert voiceprints.models_of(store, free) == [bundled.id]
    assert voiceprints.models_of(store, profiles.get(store, "phrase")) == [one_phrase.id]
    assert refusal(accounts.login, store, one_phrase, "free", owner[3]) == "other_model"
    assert accounts.login(store, one_phrase, "phrase", owner[3]).decision == "accept"


def test_a_model_that_needs_a_text_or_cannot_prompt_serves_only_the_others(store, bundled, people, digits):
    texts = ["one two three four", "five six seven eight"]
    accounts.enrol(store, bundled, "prompted", [digits(text, 7) for text in texts], texts)
    for changes, refused in [
        ({"condition": "prompted"}, "free"),
        ({"checks": {"voice": bundled.voice_check}}, "prompted"),
    ]:
        work = voiceprints.rebuild_all(store, replace(bundled, **changes))
        assert {profile.name: error.code for profile, error in work if error} == {refused: "other_model"}
