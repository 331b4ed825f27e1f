from collections import Counter
from functools import partial

import pytest

from sayso import accounts
from sayso.accounts import audit
from sayso.accounts.attempts import identification, prompts
from sayso.accounts.enrolment import enrolment
from sayso.accounts.errors import TooSoon
from sayso.accounts.people import profiles
from sayso.errors import AudioError
from tests.accounts.fake import PHRASE, SILENCE, say
from tests.accounts.fixtures import at_once, refusal


def tally(outcomes):
    return Counter(getattr(outcome, "code", None) or outcome.reason or outcome.decision for outcome in outcomes)


@pytest.fixture
def login(store, model, alice):
    return partial(accounts.login, store, model, "alice")


@pytest.fixture
def prompted(store, model):
    for name in ("bob", "carol"):
        profile = enrolment.create(store, model, name, None, "prompted")
        while not profile.complete:
            profile = enrolment.add_take(store, model, name, say(2, profile.next_text))
    return partial(accounts.login, store, model, "bob")


def test_decisions_and_replays(store, login, alice):
    fresh, stranger = say(1), say(2)
    attempts = [fresh, fresh, alice[0], say(1), stranger, stranger, say(1, "other words"), SILENCE, SILENCE]
    reasons = [None, "replay", "replay", None, "different_voice", "replay", "wrong_words", "silence", "silence"]
    assert [login(audio).reason for audio in attempts] == reasons
    assert [event.outcome for event in audit.every(store) if event.action == "login"] == [
        r or "accept" for r in reasons
    ]


def test_an_old_login_is_still_a_replay_after_enrolling_again(store, model, login, alice):
    login(old := say(1))
    profiles.reset(store, "alice")
    for take in alice:
        enrolment.add_take(store, model, "alice", take)
    assert login(old).reason == "replay"


def test_one_recording_sent_many_times_at_once_passes_once(reopen, model, alice):
    workers, audio = [reopen(), reopen()], say(1)
    outcomes = at_once([partial(accounts.login, workers[n % 2], model, "alice", audio) for n in range(6)])
    assert tally(outcomes) == {"accept": 1, "replay": 5}


def test_five_failures_bring_a_wait_and_fifty_a_lock_across_restarts(reopen, store, model, login, clock):
    for _ in range(5):
        login(stranger := say(2))
    with pytest.raises(TooSoon, match="try again in 30 s"):
        accounts.login(reopen(), model, "alice", say(1))
    for _ in range(45):
        clock.now += 29
        assert refusal(login, stranger) == "too_many_failures"
        clock.now += 1
        assert login(stranger).decision == "reject"
    clock.now += 86400
    assert refusal(accounts.login, reopen(), model, "alice", say(1)) == "locked"
    assert refusal(accounts.enrol, store, model, "alice", [say(2)], existing="replace") == "locked"
    assert profiles.unlock(store, "alice").failures == 0
    assert login(say(1)).decision == "accept"


def test_only_an_accept_clears_the_count_and_only_a_reject_raises_it(store, login):
    login(say(2))
    login(SILENCE)
    with pytest.raises(AudioError):
        login(b"not audio")
    assert profiles.get(store, "alice").failures == 1
    login(say(1))
    assert profiles.get(store, "alice").failures == 0


def test_parallel_guesses_on_two_workers_get_five_answers_and_then_one(reopen, model, alice, clock):
    workers = [reopen(), reopen()]
    for allowed in (5, 1):
        outcomes = at_once([partial(accounts.login, workers[n % 2], model, "alice", say(2)) for n in range(12)])
        assert tally(outcomes) == {"different_voice": allowed, "too_many_failures": 12 - allowed}
        clock.now += 30


def test_a_check_uses_nothing_up_but_knows_replays_and_locks(store, model, login, alice):
    check, fresh = partial(accounts.check, store, model, "alice"), say(1)
    assert {check(say(2)).reason for _ in range(7)} == {"different_voice"}
    assert check(fresh) == check(fresh) == login(fresh)
    assert check(fresh).reason == check(alice[0]).reason == "replay"
    profiles.lock(store, "alice")
    assert refusal(check, say(1)) == "locked"


def test_a_prompt_is_for_one_profile_one_use_and_a_short_time(store, model, prompted, clock, alice):
    issue = partial(prompts.issue, store, model)
    assert refusal(issue, "alice") == "not_prompted"
    assert refusal(prompted, say(2)) == "prompt_required"
    first, late, carols = issue("bob"), issue("bob"), issue("carol")
    assert refusal(prompted, say(2, carols.text), prompt=carols.id) == "invalid_prompt"
    assert prompted(say(2, first.text), prompt=first.id).decision == "accept"
    assert refusal(prompted, say(2, first.text), prompt=first.id) == "invalid_prompt"
    clock.now += 120
    assert refusal(prompted, say(2, late.text), prompt=late.id) == "invalid_prompt"
    assert prompted(say(2, "not the prompt"), "not the prompt", prompt=issue("bob").id).score < 0


def test_unused_prompts_are_limited(store, model, prompted, clock):
    assert len({prompts.issue(store, model, "bob").text for _ in range(10)}) > 5
    assert refusal(prompts.issue, store, model, "bob") == "too_many_prompts"
    clock.now += 120
    assert prompts.issue(store, model, "bob").expires_at == clock.now + 120


def test_of_twenty_parallel_uses_of_a_prompt_one_is_judged(reopen, store, model, prompted):
    workers, prompt = [store, reopen()], prompts.issue(store, model, "bob")
    attempts = [(workers[n % 2], model, "bob", say(2, prompt.text)) for n in range(20)]
    outcomes = at_once([partial(accounts.login, *attempt, prompt=prompt.id) for attempt in attempts])
    assert tally(outcomes) == {"accept": 1, "invalid_prompt": 19}


def test_identification_and_watchlists(store, model, alice):
    identify = partial(accounts.identify, store, model)
    alone = identify(say(1))
    accounts.enrol(store, model, "mallory", [say(2)], PHRASE)
    enrolment.create(store, model, "unfinished", None)
    profiles.lock(store, "mallory")
    found = identify(say(2, "anything"))
    assert [(match.name, match.state) for match in found.matches] == [("mallory", "locked")]
    assert found.searched == 2 and found.threshold > alone.threshold
    assert (identify(say(3)).reason, identify(SILENCE).decision) == ("nobody", "retry")
    for _ in range(2):
        identification.watch(store, "fraud", "mallory")
    assert identification.watchlists(store) == {"fraud": 1}
    assert [identify(say(n), watchlist="fraud").decision for n in (1, 2)] == ["reject", "accept"]
    identification.unwatch(store, "fraud", "mallory")
    assert identification.watchlists(store) == {"fraud": 0} and identify(say(2), watchlist="fraud").reason == "nobody"
    identification.delete_watchlist(store, "fraud")
    assert refusal(identify, say(2), watchlist="fraud") == "watchlist_not_found"
