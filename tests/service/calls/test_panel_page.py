"""What an agent sees in <sayso-call>, and the fraud team in the console, as real voices are heard."""

import numpy as np
import pytest
from playwright.sync_api import expect

from sayso.accounts.calls import records
from sayso.accounts.calls.listening import Listener, Sound
from sayso.accounts.people import profiles
from sayso.audio.frames import Coding
from tests.callers import RATE
from tests.service.browsing import NAME, embed
from tests.service.calls.calling import hold_george_as_a_fraudster

CONSENT = "May we keep your voice, to recognise you when you call?"


class Call:
    """One that is opened through the API and heard on the test's own thread, so that no step needs a wait."""

    def __init__(self, live, store, model, talk, **opening):
        self.live, self.store, self.model, self.talk = live, store, model, talk
        self.opened, self.sound = live.api.post("/v1/calls", json=opening).raise_for_status().json(), Sound(model.band)

    def connect(self):
        self.listener = Listener(self.store, self.model, records.answer(self.store, self.opened["secret"]))
        return self

    def say(self, who, takes):
        data = self.talk(who, takes).astype(np.float32).tobytes()
        for piece in [*self.sound.add(Coding("f32le", RATE), data), *self.sound.pieces(last=True)]:
            self.listener.hear([piece], self.sound.seconds)
        return self

    def say_until_decided(self, who):
        assert any(not self.say(who, [take]).listener.call.outcome.is_listening for take in range(20))
        return self

    def hang_up(self):
        self.listener.end("hung_up", self.sound.seconds)

    def token(self, *allow):
        grant = {"agent": "Sam", "allow": allow, "consent": CONSENT}
        return (
            self.live.api.post(f"/v1/calls/{self.opened['id']}/tokens", json=grant).raise_for_status().json()["secret"]
        )


@pytest.fixture
def call(live, store, model, talk):
    return lambda **opening: Call(live, store, model, talk, **opening)


@pytest.fixture
def show(visitor, live):
    """Return a function that puts a call's panel in a page of another site."""
    visitor.go(live.site)
    visitor.evaluate("document.documentElement.style.cssText = 'color-scheme: light dark; font-family: sans-serif'")
    return lambda token: embed(visitor, live, token, "sayso-call")


def test_a_caller_is_followed_through_a_hold_and_a_change_of_voice(visitor, call, show):
    show((theirs := call(profile="theo")).token())
    visitor.sees("Waiting for the call's audio")
    theirs.connect()
    visitor.sees("Keep them talking", "panel-listening")
    theirs.say("theo", [0])
    visitor.sees("The voice matches", "panel-verified")
    theirs.listener.hold(theirs.sound.seconds)
    visitor.sees("On hold", "panel-hold")
    theirs.listener.resume(theirs.sound.seconds)
    theirs.say("theo", [1, 2])
    visitor.sees("The voice matches")
    theirs.say("george", range(4))
    visitor.sees("Somebody else may be speaking", "panel-changed")
    expect(visitor.page.get_by_role("button")).to_have_count(0)  # The token allows nothing.
    told = [each for each in visitor.standings if each != "listening"]
    assert told == ["waiting", "verified", "hold", "verified", "voiceChanged"]


def test_no_accept_is_shown_without_a_recent_answer_or_after_a_lock(visitor, call, show, store, clock):
    show(call(profile="theo").connect().say("theo", [0]).token())
    visitor.sees("The voice matches")
    unanswered = []
    visitor.page.route("**/v1/session/call", lambda route: unanswered.append(route), times=1)
    visitor.sees("cannot be reached", "panel-unknown")
    visitor.sees_no("The voice matches")
    unanswered[0].abort()
    visitor.sees("The voice matches")
    profiles.lock(store, "theo")
    visitor.sees("Voice checks are locked", "panel-locked")
    clock.now += 2 * 3600
    visitor.sees("This panel has expired")


def test_the_agent_lets_a_caller_try_again_and_then_vouches(visitor, call, show, live, anyone_adapts):
    show((theirs := call(profile="theo").connect().say_until_decided("george")).token("retry", "vouch"))
    visitor.sees("Confirm who they are another way", "panel-rejected")
    visitor.press("Try again")
    visitor.sees("Keep them talking")
    theirs.say_until_decided("lucas")
    visitor.press("Vouch for this caller")
    visitor.press("Vouch")  # The box is not ticked.
    visitor.sees("lets the impostor in", "panel-vouch")
    assert live.api.get("/v1/events", params={"action": "vouch"}).json()["items"] == []
    visitor.page.get_by_role("checkbox").check()
    visitor.press("Vouch")
    visitor.sees("You vouched for this caller", "panel-vouched")
    assert [each["agent"] for each in live.api.get("/v1/events", params={"action": "vouch"}).json()["items"]] == ["Sam"]


def test_the_agent_enrols_a_newcomer_with_their_consent(visitor, call, show, store, model, talk):
    hold_george_as_a_fraudster(store, model, talk)
    show((theirs := call(profile=NAME, watchlists=["fraud"]).connect()).token("enrol"))
    visitor.sees(f"Caller says they are {NAME}")
    visitor.press("Enrol this caller")
    visitor.sees(CONSENT, "panel-consent")
    assert profiles.find(store, NAME) is None
    visitor.page.get_by_role("checkbox").check()
    visitor.press("Start enrolling")
    visitor.sees("Keep the caller talking")
    theirs.say("yweweler", range(8))
    visitor.sees("Their next call can be verified", "panel-enrolled")
    assert profiles.get(store, NAME).details.consent.text == CONSENT


def test_a_token_in_the_wrong_element_is_explained(visitor, call, show, live):
    show(live.token("theo")["secret"])
    visitor.sees("Its token is for the other element")
    embed(visitor, live, call(profile="theo").token())
    visitor.sees("Its token is for the other element")
    assert [each.split(":")[0] for each in visitor.errors if "other element" in each] == [
        "<sayso-call>",
        "<sayso-voice>",
    ]


def test_a_watchlist_match_is_shown_to_the_agent_and_reviewed_in_the_console(
    visitor, call, show, live, console, store, model, talk
):
    hold_george_as_a_fraudster(store, model, talk)
    call(profile="theo", reference="call-1", watchlists=["fraud"]).connect().say("theo", [0]).hang_up()
    fraud = call(profile="theo", reference=NAME, watchlists=["fraud"]).connect()
    show(fraud.token("retry", "enrol", "vouch"))
    fraud.say("george", range(3))
    visitor.sees("Sounds like george, on the list “fraud”", "panel-watchlist")
    expect(visitor.page.get_by_role("button")).to_have_count(0)
    fraud.hang_up()

    page = console("calls")
    visitor.sees("george (fraud)", "console-calls")
    page.get_by_label("Reference").fill("call-1")
    visitor.press("Find")
    expect(page.get_by_role("link", name=NAME)).to_have_count(1)  # In the queue alone.
    expect(page.get_by_role("row", name="call-1")).to_contain_text("Accepted")
    page.get_by_role("link", name=NAME).click()
    visitor.sees("Sounds like george (fraud)", "console-call")
    expect(page.get_by_role("definition").filter(has_text="Sam")).to_be_visible()
    visitor.press("It was fraud")
    expect(page.get_by_role("row", name="Review")).to_contain_text("Fraud")
    page.get_by_role("link", name="Calls", exact=True).click()
    visitor.sees("No match is waiting")
    assert live.api.get(f"/v1/calls/{fraud.opened['id']}").json()["review"] == "fraud"
