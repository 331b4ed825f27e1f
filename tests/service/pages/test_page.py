"""The element, in the service's own page and in another's, with the stand-in model."""

import re
import threading

import pytest
from playwright.sync_api import expect

from sayso import accounts
from sayso.accounts.attempts import logins
from sayso.accounts.enrolment import collecting
from sayso.accounts.people import profiles
from sayso.service.app import STATIC
from tests.accounts.fake import PHRASE, SILENCE, say
from tests.service.browsing import NAME

CONSENT = {"text": "I agree."}


def brief(speaker, text=PHRASE):
    return say(speaker, text, seconds=1)


@pytest.fixture
def follow(visitor, live):
    """Open the page of a new token, which may upload unless told otherwise."""

    def follow(profile, action="verify", **more):
        token = live.token(profile, action, **{"upload": True} | more)
        visitor.page.goto(live.url + token["page"])
        return token

    return follow


@pytest.fixture
def prompted(store, model):
    texts = model.enrolment_prompts()
    accounts.enrol(store, model, "pat", [say(1, text) for text in texts], texts)


@pytest.fixture
def bob(live):
    live.api.post("/v1/profiles", json={"name": "bob", "consent": CONSENT, "phrase": PHRASE})


def lose_next_reply(page, pattern):
    def lose(route):
        route.fetch()
        route.abort()

    page.route(pattern, lose, times=1)


def test_a_login_offers_only_the_microphone_unless_asked(visitor, follow, alice, bob):
    follow("alice", upload=None)
    visitor.sees("say your phrase", "login")
    visitor.sees_no("Upload a file")
    visitor.sees_no(PHRASE)
    visitor.speak(brief(1), "recording")
    visitor.sees("Your voice matches", "accept")
    assert visitor.outcomes == ["accept"]
    follow("bob", "enrol", upload=None)
    visitor.sees("Upload a file", "enrol")


def test_a_prompt_changes_only_in_plain_sight(visitor, follow, prompted, clock, store):
    follow("pat")
    first = visitor.words
    visitor.sees(first, "prompt")
    clock.now += 120
    visitor.press("Record")
    visitor.sees("The words ran out of time. Here are new words.", "new-words")
    second = visitor.words
    visitor.upload(b"not audio")
    visitor.sees("not a recording")
    assert visitor.words == second != first

    clock.now += 120
    visitor.upload(brief(1, second))
    visitor.sees("The words ran out of time. Here are new words.")
    assert profiles.get(store, "pat").failures == 0
    visitor.upload(brief(2, visitor.words))
    visitor.sees("Not accepted. That did not sound enough like the enrolled voice. Here are new words.", "reject")

    last = visitor.words
    clock.now += 50
    visitor.speak(brief(1, last))
    visitor.sees("Your voice matches")


def test_reloading_draws_no_other_prompt(visitor, follow, prompted):
    follow("pat")
    first = visitor.words
    for _ in range(11):
        visitor.page.reload()
        assert visitor.words == first
    visitor.upload(brief(1, first))
    visitor.sees("Your voice matches")


def test_a_take_can_be_heard_and_redone_and_an_enrolment_started_again(visitor, follow, bob, live):
    token = follow("bob", "enrol")
    visitor.speak(brief(1))
    visitor.sees("Listen to your take", "review")
    visitor.page.locator("audio").evaluate("(audio) => audio.play()")
    expect(visitor.page.locator("audio")).to_have_js_property("ended", True)
    visitor.speak(brief(2), button="Record again")
    visitor.press("Use this take")
    visitor.sees("Take 2 of 3", "progress")
    visitor.upload(brief(2))
    visitor.sees("Take 3 of 3")
    visitor.upload(brief(1))
    visitor.sees("did not match your earlier takes", "odd")
    for answer, then in [("Keep them", "Take 3 of 3"), ("Erase them", "Your takes are erased")]:
        visitor.press("Start again")
        visitor.sees("Erase the takes", "start-again")
        visitor.press(answer)
        visitor.sees(then)
    for number in (1, 2, 3):
        visitor.sees(f"Take {number} of 3")
        visitor.upload(brief(1))
    visitor.sees("You are enrolled", "enrolled")
    assert visitor.outcomes == ["enrolled"] == [live.api.get(f"/v1/tokens/{token['id']}").json()["outcome"]]


def test_a_wait_counts_down_and_a_lock_shows_before_any_recording(visitor, follow, alice, live, clock):
    for _ in range(4):
        live.api.post("/v1/profiles/alice/verify", content=say(2))
    follow("alice")
    visitor.upload(brief(2))
    visitor.sees(re.compile(r"try again in 2\d s"), "waiting")
    expect(visitor.button("Record")).to_be_hidden()
    clock.now += 28
    visitor.page.reload()
    visitor.sees(re.compile("try again in [12] s"))
    clock.now += 2
    visitor.sees("say your phrase")
    visitor.sees_no("Too many tries")

    live.api.post("/v1/profiles/alice/lock")
    visitor.page.reload()
    visitor.sees("Voice login is locked", "locked")
    assert visitor.page.evaluate("outcomes") == [{"outcome": "blocked", "reason": "locked"}]
    live.api.post("/v1/profiles/alice/unlock")
    visitor.press("Try again")
    visitor.sees("say your phrase")


def test_an_idle_page_says_when_its_token_expires(visitor, live, alice, clock):
    token = live.token("alice", return_to=f"{live.site}/back")
    clock.now += 599.9
    visitor.page.goto(live.url + token["page"])
    visitor.sees("say your phrase")
    clock.now += 1
    visitor.sees("run out of time", "expired")
    visitor.sees("Go back to 127.0.0.1")
    assert visitor.outcomes == ["expired"]


def test_the_page_catches_up_after_a_lost_reply(visitor, follow, live, model):
    live.api.post("/v1/profiles", json={"name": "pat", "consent": CONSENT, "condition": "prompted"})
    follow("pat", "enrol")
    for text in model.enrolment_prompts():
        visitor.sees(text)
        lose_next_reply(visitor.page, "**/takes")
        visitor.upload(brief(1, text))
    visitor.sees("You are enrolled")

    follow("pat")
    for speaker, then in [(2, "Not accepted"), (1, "Your voice matches")]:
        lose_next_reply(visitor.page, "**/verify?*")
        visitor.upload(brief(speaker, visitor.words))
        visitor.sees(then)
    assert visitor.outcomes == ["enrolled", "accept"]
    visitor.page.reload()
    visitor.sees("Your voice matches")


def test_a_take_survives_a_lost_connection(visitor, follow, bob):
    follow("bob", "enrol")
    visitor.speak(brief(1))
    visitor.page.context.set_offline(True)
    visitor.press("Use this take")
    visitor.sees("Try again", "offline")
    visitor.page.context.set_offline(False)
    visitor.press("Use this take")
    visitor.sees("Take 2 of 3")


def test_a_slow_answer_is_dropped_once_the_page_has_moved_on(visitor, follow, alice, prompted, live, monkeypatch):
    login, release = logins.login, threading.Event()
    monkeypatch.setattr(logins, "login", lambda *given, **more: release.wait(30) and login(*given, **more))
    token = follow("alice")
    with visitor.page.expect_response("**/verify"):
        visitor.upload(brief(1))
        visitor.sees("Checking", "checking")
        follow("pat")
        visitor.sees("say this")
        release.set()
    assert live.api.get(f"/v1/tokens/{token['id']}").json()["outcome"] == "accept"
    visitor.upload(SILENCE)
    visitor.sees("Nothing was heard", "retry")
    assert visitor.outcomes == []


def test_the_microphone_is_closed_and_nothing_sent_on_cancel_or_removal(visitor, follow, alice, live):
    visitor.page.add_init_script("""
        const open = navigator.mediaDevices.getUserMedia.bind(navigator.mediaDevices);
        navigator.mediaDevices.getUserMedia = async (wanted) => (window.stream = await open(wanted));""")
    token = follow("alice")
    remove = "document.querySelector('sayso-voice').remove()"
    for end in (lambda: visitor.press("Cancel"), lambda: visitor.page.evaluate(remove)):
        visitor.press("Record")
        visitor.sees("Speak now")
        end()
        while visitor.page.evaluate("stream.active"):
            visitor.page.wait_for_timeout(20)
    assert live.api.get(f"/v1/tokens/{token['id']}").json()["outcome"] is None


def test_trying_it_with_a_key(visitor, live):
    page, form = visitor.page, visitor.page.locator("#enrol")
    page.goto(live.url)
    visitor.sees("Try the service", "start")
    page.get_by_label("API key").fill(live.key)
    page.on("dialog", lambda dialog: dialog.accept())
    for phrase, then in [("?!", "Type a phrase"), ("a mistyped phrase", "a mistyped phrase"), (PHRASE, PHRASE)]:
        form.get_by_label("Name").fill(NAME)
        form.get_by_label("Phrase", exact=True).fill(phrase)
        form.get_by_role("checkbox").check()
        visitor.press("Enrol")
        if phrase == "?!":
            expect(form).to_contain_text(then)
            visitor.look("start-problem")
            continue
        visitor.sees(then)
        visitor.sees(NAME)
        visitor.upload(brief(1, phrase))
        visitor.sees("Take 2 of 3")
        page.get_by_role("link", name="Back to the start").press("Enter")
        expect(form.get_by_role("checkbox")).not_to_be_checked()
    page.locator("#login").get_by_label("Name").fill(NAME)
    visitor.press("Log in")
    expect(page.locator("#login")).to_contain_text("has not finished enrolling")


def test_a_collection_survives_a_reload_a_pause_and_namesakes(visitor, live, store, clock):
    collection, page = collecting.create(store, "Support team", PHRASE), visitor.page

    def give(name):
        visitor.reach(page.get_by_label("Your name"))
        page.keyboard.press("Control+A")
        page.keyboard.type(name)
        page.get_by_role("checkbox").check()
        visitor.press("Agree and start")

    page.goto(f"{live.url}/#{collecting.invite(store, collection)[1]}")
    visitor.sees("I agree that recordings of my voice are kept", "consent")
    give("sam")
    for number in (1, 2):
        visitor.sees(f"Take {number} of 3")
        visitor.upload(brief(1))
    visitor.sees("Take 3 of 3", "collect")
    clock.now += 3600
    page.reload()
    visitor.sees("Take 3 of 3")

    visitor.press("I am not sam")
    expect(page.get_by_role("checkbox")).not_to_be_checked()
    give("Sam")
    visitor.sees("Is this you?", "is-this-you")
    visitor.press("No, I am someone else")
    visitor.sees("tell you apart", "another-name")
    give("Sam K")
    visitor.upload(brief(2))
    visitor.sees("Take 2 of 3")

    visitor.press("I am not Sam K")
    give("SAM")
    visitor.press("Yes, that was me")
    visitor.sees("Take 3 of 3")
    visitor.upload(brief(1))
    visitor.sees("Thank you", "collected")
    found = [(each.name, each.takes, each.sessions) for each in collecting.speakers(store, collection)]
    assert found == [("sam", 3, 1), ("Sam K", 1, 1)]


def test_a_token_returns_to_its_address(visitor, follow, live, alice):
    follow("alice", return_to=f"{live.site}/back?state=1")
    visitor.upload(brief(1))
    expect(visitor.page).to_have_url(f"{live.site}/back?state=1")


def test_in_another_page_it_can_be_styled_translated_and_driven_as_a_framework_would(visitor, live, alice):
    """Properties are set before the script has loaded, and the element is mounted twice, as React does."""
    visitor.go(live.site)
    script = """async ([url, token]) => {
        const voice = Object.assign(document.createElement("sayso-voice"), { token, words: { record: "<b>Grabar" } });
        voice.style.setProperty("--sayso-accent", "rgb(1, 2, 3)");
        window.phases = [];
        voice.addEventListener("sayso-progress", (event) => phases.push(event.detail.phase));
        document.body.append(voice);
        await import(`${url}/static/voice.js`);
        document.body.append(voice);
    }"""
    visitor.page.evaluate(script, [live.url, live.token("alice")["secret"]])
    expect(visitor.button("<b>Grabar")).to_have_css("background-color", "rgb(1, 2, 3)")
    visitor.speak(brief(1), button="<b>Grabar")
    visitor.sees("Your voice matches")
    visitor.page.locator("sayso-voice").evaluate("""(voice) => voice.setAttribute("words", '{"accept": "Aceptado"}')""")
    visitor.sees("Aceptado")
    phases = ["loading", "loading", "ready", "opening", "recording", "sending", "done"]
    assert visitor.page.evaluate("phases") == phases and visitor.outcomes == ["accept"]


@pytest.mark.parametrize(("offered", "chosen"), [("mp4", b"ftyp"), ("", b"webm")], ids=["Safari 18.3", "all"])
def test_the_recorder_prefers_opus_and_falls_back_to_mp4(visitor, follow, alice, monkeypatch, offered, chosen):
    visitor.page.add_init_script(f"MediaRecorder.isTypeSupported = (type) => type.includes('{offered}')")
    login, sent = logins.login, []
    monkeypatch.setattr(logins, "login", lambda *given, **more: sent.append(given[3].source) or login(*given, **more))
    follow("alice")
    visitor.speak(brief(1))
    visitor.sees("Your voice matches")
    assert chosen in sent[0][:64]


def test_people_are_told_in_their_own_words(visitor, follow, alice):
    visitor.page.add_init_script("""
        navigator.mediaDevices.getUserMedia = async () => { throw new DOMException("", "NotAllowedError"); };""")
    follow("alice")
    visitor.press("Record")
    visitor.sees("Allow this page to use your microphone", "microphone")
    visitor.upload(bytes(25_000_001))
    visitor.sees("That file is too big")


def test_every_reason_in_the_manual_has_words():
    table = (STATIC.parents[3] / "docs/commands.md").read_text("utf-8").partition("## Reasons")[2].partition("\n#")[0]
    reasons = {
        code for cell in re.findall(r"^\|[^|]*\|([^|]*)\|", table, re.M) for code in re.findall(r"`(\w+)`", cell)
    }
    worded = set(re.findall(r"^  (\w+):", (STATIC / "words.js").read_text("utf-8"), re.M))
    assert len(reasons) > 15 and reasons - worded == set()


def test_the_api_reference_teaches_without_a_key(visitor, live):
    page = visitor.page
    page.goto(f"{live.url}/docs")
    for text in ("Authorization: Bearer KEY", "Enrol, then verify", "already_redeemed"):
        visitor.sees(text)
    visitor.look("reference")
    page.get_by_role("button", name="Authorize").first.click()
    page.get_by_role("textbox").fill(live.key)
    page.get_by_role("button", name="Apply credentials").click()
    page.get_by_role("button", name="Close", exact=True).last.click()
    page.get_by_text("Create Profile").click()
    page.get_by_role("button", name="Try it out").click()
    with page.expect_response(lambda response: response.request.method == "POST") as answer:
        page.get_by_role("button", name="Execute").click()
    assert answer.value.status == 201
