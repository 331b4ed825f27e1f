"""The pages when a developer sets them up wrongly, or a person takes a wrong turn. None may lose data or mislead."""

import logging
import re
from pathlib import Path

import pytest
from playwright.sync_api import expect

from sayso import accounts
from sayso.accounts.enrolment import collecting
from sayso.accounts.people import profiles
from tests import samples
from tests.accounts.fake import PHRASE, say
from tests.service.browsing import embed

CONSENT = {"text": "I agree."}


@pytest.fixture
def start(visitor, live):
    """Return a function that fills in the service's own form to enrol, and sends it."""
    visitor.go(live.url)
    visitor.page.get_by_label("API key").fill(live.key)

    def enrol(name, phrase):
        form = visitor.page.locator("#enrol")
        form.get_by_label("Name").fill(name)
        form.get_by_label("Phrase", exact=True).fill(phrase)
        form.get_by_role("checkbox").check()
        visitor.press("Enrol")

    return enrol


def test_an_unlisted_origin_is_named_by_the_element_the_console_and_the_log(visitor, live, alice, caplog):
    origin = live.site.replace("127.0.0.1", "localhost")
    visitor.go(origin)
    with caplog.at_level(logging.WARNING, "sayso.service"):
        embed(visitor, live, live.token("alice")["secret"])
        visitor.sees(f"refuses calls from {origin} (CORS). Add that origin to its SAYSO_ORIGINS", "unlisted")
    assert any(origin in each and "SAYSO_ORIGINS" in each for each in visitor.errors)
    assert any(each.fields == {"origin": origin} and "SAYSO_ORIGINS" in each.message for each in caplog.records)
    assert visitor.page.evaluate("outcomes") == [{"outcome": "blocked", "reason": "unlisted_origin"}]
    visitor.sees_no("alice")


def test_a_listed_origin_that_loses_a_reply_is_not_told_that_it_is_unlisted(visitor, live, alice):
    visitor.go(live.site)
    visitor.page.route("**/v1/session", lambda route: route.abort(), times=1)
    embed(visitor, live, live.token("alice")["secret"])
    visitor.sees("say your phrase")
    assert visitor.outcomes == []


def test_an_id_or_a_key_in_place_of_a_secret_is_explained_and_not_sent(visitor, live, alice):
    sent = []
    visitor.page.on("request", lambda request: "/v1/" in request.url and sent.append(request.url))
    visitor.go(live.site)
    for given, hint in [(live.token("alice")["id"], "not its id"), (live.key, "must never reach a browser")]:
        embed(visitor, live, given)
        visitor.sees(hint)
        assert hint in visitor.errors[-1]
    assert sent == []


def test_words_as_react_18_passes_an_object_are_explained_and_the_element_works(visitor, live, alice):
    visitor.go(live.site)
    embed(visitor, live, live.token("alice")["secret"], words="[object Object]")
    visitor.sees("say your phrase")
    assert any("JSON.stringify" in each for each in visitor.errors)


def test_a_policy_that_forbids_the_microphone_is_not_blamed_on_the_person(visitor, live, alice):
    def with_policy(route):
        answer = route.fetch()
        route.fulfill(response=answer, headers=answer.headers | {"Permissions-Policy": "microphone=()"})

    visitor.page.route(f"{live.url}/", with_policy)
    visitor.go(live.url + live.token("alice")["page"])
    visitor.press("Record")
    visitor.sees("Its Permissions-Policy forbids the microphone")
    assert any("microphone=(self)" in each for each in visitor.errors)


def test_without_constructed_style_sheets_as_in_safari_16_3_the_element_works(visitor, live, alice):
    visitor.page.add_init_script("""
        window.CSSStyleSheet = function () { throw new TypeError("Illegal constructor"); };
        delete ShadowRoot.prototype.adoptedStyleSheets;""")
    visitor.go(live.site)
    embed(visitor, live, live.token("alice")["secret"])
    visitor.speak(say(1, seconds=1))
    visitor.sees("Your voice matches")
    assert all("inline style" in each for each in visitor.faults)  # This page's policy costs it only the style.
    visitor.faults.clear()


def test_webm_as_safari_18_4_lays_it_out_gives_the_same_score(bundled):
    """The file holds the demo's `same-voice.opus`, as libwebm writes it with the settings of WebKit's recorder.

    That is file mode on an output that cannot seek, so no size is filled in, and the cues follow the last cluster.
    """
    voiceprint = bundled.enrol(samples.TAKES, samples.PHRASE)
    webm, ogg = (bundled.verify(voiceprint, each) for each in (Path(__file__).with_name("libwebm.webm"), samples.SAME))
    assert webm.decision == "accept" and webm.score == pytest.approx(ogg.score, abs=0.2)


def test_enrolling_an_unfinished_name_again_asks_before_it_erases(visitor, live, start, store):
    live.api.post("/v1/profiles", json={"name": "bob", "consent": CONSENT, "phrase": PHRASE})
    live.api.post("/v1/profiles/bob/takes", content=say(1)).raise_for_status()
    for answer, takes in [(lambda dialog: dialog.dismiss(), 1), (lambda dialog: dialog.accept(), 0)]:
        visitor.page.once("dialog", answer)
        start("bob", PHRASE)
        visitor.sees(f"Take {takes + 1} of 3")
        assert profiles.get(store, "bob").takes == takes
        visitor.page.go_back()


def test_a_phrase_that_cannot_be_enrolled_is_refused_at_once(visitor, start, store):
    for phrase, then in [("seven", "That phrase is too short"), ("to " * 74, "That phrase is too long")]:
        start("bob", phrase)
        visitor.sees(then)
    assert profiles.find(store, "bob") is None


def test_going_back_shows_no_phrase_and_an_expired_page_has_a_way_on_after_a_reload(visitor, start, clock):
    start("bob", PHRASE)
    visitor.sees("Take 1 of 3")
    visitor.page.go_back()
    visitor.sees("Try the service")
    expect(visitor.page.get_by_label("Phrase", exact=True)).to_have_value("")
    visitor.page.go_forward()
    visitor.sees("Take 1 of 3")
    clock.now += 601
    visitor.page.reload()
    visitor.sees("run out of time")
    visitor.page.get_by_role("link", name="Back to the start").click()
    visitor.sees("Try the service")


def test_an_expired_link_still_leads_back_to_its_site_after_a_reload(visitor, live, alice, clock):
    visitor.go(live.url + live.token("alice", return_to=f"{live.site}/back")["page"])
    visitor.sees("say your phrase")
    clock.now += 601
    visitor.page.reload()
    visitor.sees("run out of time")
    visitor.sees("Go back to 127.0.0.1")


def test_a_redeemed_link_shows_no_name_and_no_accept(visitor, live, alice):
    token = live.token("alice")
    bearer = {"Authorization": f"Bearer {token['secret']}"}
    assert live.api.post("/v1/profiles/alice/verify", content=say(1), headers=bearer).json()["decision"] == "accept"
    live.api.post(f"/v1/tokens/{token['id']}/redeem").raise_for_status()
    visitor.go(live.url + token["page"])
    visitor.sees("already been used", "used")
    visitor.sees_no("alice")
    assert visitor.outcomes == ["expired"]


def test_an_enrolment_link_that_gave_no_take_does_not_say_enrolled(visitor, live):
    live.api.post("/v1/profiles", json={"name": "bob", "consent": CONSENT, "phrase": PHRASE})
    unopened = live.token("bob", "enrol")
    for _ in range(3):
        live.api.post("/v1/profiles/bob/takes", content=say(1)).raise_for_status()
    visitor.go(live.url + unopened["page"])
    visitor.sees("finished somewhere else")
    assert visitor.page.evaluate("outcomes") == [{"outcome": "blocked", "reason": "already_enrolled"}]


def test_a_name_is_found_without_its_accents(api, store, model):
    for name in ("José", "Müller"):
        api.post("/v1/profiles", json={"name": name, "consent": CONSENT})
    found = [api.get("/v1/profiles", params={"search": part}).json()["items"] for part in ("jose", "muller")]
    assert [[each["name"] for each in some] for some in found] == [["José"], ["Müller"]]

    collection = collecting.create(store, "team", PHRASE)
    invitation, secret = collecting.invite(store, collection)
    collecting.join(store, invitation, "Renée")
    joining = {"name": "Renee", "agreed": True, "returning": False}
    answer = api.post("/v1/session/speakers", json=joining, headers={"Authorization": f"Bearer {secret}"})
    assert answer.json()["code"] == "name_taken"
    assert [each.name for each in collecting.withdraw(store, collection, "renee")] == ["Renée"]


def test_the_reference_takes_a_name_as_it_says_and_documents_a_401(visitor, live, store, model):
    accounts.enrol(store, model, "zoë b/c", [say(1)], PHRASE)
    page = visitor.page
    page.goto(f"{live.url}/docs")
    page.get_by_text(re.compile("^(Read|Get) Profile$")).click()
    visitor.sees("Type it here as it is")
    page.get_by_role("button", name="Try it out").click()
    page.get_by_placeholder("name").fill("zoë b/c")

    def execute():
        with page.expect_response("**/v1/profiles/*") as answer:
            page.get_by_role("button", name="Execute").click()
        return answer.value.status

    assert execute() == 401
    expect(page.locator(".live-responses-table .response-col_status").last).to_have_text("401")
    page.get_by_role("button", name="Authorize").first.click()
    page.locator(".modal-ux").get_by_role("textbox").fill(live.key)
    page.get_by_role("button", name="Apply credentials").click()
    page.get_by_role("button", name="Close", exact=True).last.click()
    assert execute() == 200
