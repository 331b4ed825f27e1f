"""What a collection keeps: takes of its phrase, each in the voice of the colleague who is named."""

import pytest

from sayso.accounts import exports
from sayso.accounts.enrolment import collecting
from sayso.accounts.names import checked_new_phrase
from sayso.lists import read_development
from tests import samples
from tests.accounts.fake import PHRASE, say
from tests.accounts.fixtures import refusal


def inviting(store, phrase):
    """Return a new collection, and a function that begins a session in it under a name."""
    collection = collecting.create(store, "team", phrase)
    invitation, _ = collecting.invite(store, collection)
    return collection, lambda name: collecting.join(store, invitation, name)[0]


def test_another_voice_is_refused_under_a_known_name_and_the_same_one_is_not(store, bundled):
    collection, join = inviting(store, samples.PHRASE)
    first = join("Ann")
    for take in samples.TAKES:
        collecting.contribute(store, bundled, first, take)
    assert refusal(collecting.contribute, store, bundled, join("ann"), samples.OTHER) in (
        "different_voice",
        "wrong_words",
    )
    collecting.contribute(store, bundled, join("ann"), samples.SAME)
    assert [(each.takes, each.sessions) for each in collecting.speakers(store, collection)] == [(4, 2)]


def test_a_first_take_of_other_words_than_the_colleagues_say_is_refused(store, bundled, speech, other_words):
    """The model has never heard these Arabic words."""
    firsts = read_development(speech("ar-global") / "dev-small.csv")[::3]
    _, join = inviting(store, firsts[0].text)
    for each in firsts[:6]:
        collecting.contribute(store, bundled, join(each.speaker), each.clip)
    late = firsts[6]
    wrong = other_words[late.speaker][0]
    assert refusal(collecting.contribute, store, bundled, join(late.speaker), wrong.clip) == "wrong_words"
    collecting.contribute(store, bundled, join(late.speaker), late.clip)
    assert sum(name.endswith(".flac") for name, _ in exports.collection_files(store, "team")) == 7


def test_one_session_can_be_erased_and_its_browser_cannot_give_it_again(api, store, model):
    collection = collecting.create(store, "team", PHRASE)
    invitation, _ = collecting.invite(store, collection)
    sessions = [collecting.join(store, invitation, name) for name in ("Ann", "Ann", "Ann", "Bo")]
    for session, _ in sessions:
        collecting.contribute(store, model, session, say(1))
    (first, _), (second, secret), (third, _), _ = sessions
    path = "/v1/collections/team/speakers"
    assert api.delete(f"{path}/Bo/sessions/{second.id}").json()["code"] == "session_not_found"
    assert [api.delete(f"{path}/ann/sessions/{second.id}").status_code for _ in range(2)] == [204, 404]
    ann = api.get(path).json()[0]
    assert (ann["takes"], [each["id"] for each in ann["session_list"]]) == (2, [first.id, third.id])
    assert api.get("/v1/session", headers={"Authorization": f"Bearer {secret}"}).status_code == 401
    assert collecting.contribute(store, model, third, say(1)) == 1


@pytest.mark.parametrize("phrase", ["open sesame", "abracadabra", "42", "芝麻开门", "안녕하세요", "word " * 40])
def test_a_phrase_that_can_be_said_is_taken(phrase):
    assert checked_new_phrase(phrase) == phrase.strip()


@pytest.mark.parametrize(
    ("phrase", "code"), [("seven", "phrase_too_short"), ("7!", "phrase_too_short"), ("seven " * 74, "phrase_too_long")]
)
def test_a_phrase_that_cannot_be_enrolled_is_refused_when_it_is_chosen(api, phrase, code):
    answer = api.post("/v1/collections", json={"name": "team", "phrase": phrase})
    assert (answer.status_code, answer.json()["code"]) == (422, code)
    answer = api.post("/v1/profiles", json={"name": "ann", "phrase": phrase, "consent": {"text": "Yes"}})
    assert (answer.status_code, answer.json()["code"]) == (422, code)


def test_a_colleague_who_leaves_out_an_accent_is_asked_and_is_withdrawn_whole(store):
    collection = collecting.create(store, "team", PHRASE)
    invitation, _ = collecting.invite(store, collection)
    first, _ = collecting.join(store, invitation, "Renée", returning=False)
    assert refusal(collecting.join, store, invitation, "Renee", returning=False) == "name_taken"
    assert collecting.join(store, invitation, "Renee", returning=True)[0].profile_id == first.profile_id
    assert [each.name for each in collecting.withdraw(store, collection, "RENEE")] == ["Renée"]


def test_a_collection_tells_whether_its_link_works(api, clock):
    def expiry():
        return api.get("/v1/collections").json()[0]["link_expires_at"]

    api.post("/v1/collections", json={"name": "team", "phrase": PHRASE})
    assert expiry() is None
    assert api.post("/v1/collections/team/link?days=1").json()["expires_at"] == expiry()
    clock.now += 86401
    assert expiry() is None
