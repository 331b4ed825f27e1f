"""What an administrator sees and does: in the console, and the same through the API and the command line."""

import zipfile
from datetime import UTC, datetime

import pytest
from playwright.sync_api import expect

from sayso import accounts
from sayso.accounts import audit
from sayso.accounts.attempts import cohort
from sayso.accounts.enrolment import collecting
from sayso.accounts.people import profiles
from sayso.accounts.policy import DAY
from sayso.decision.cohort import MeasuredRate
from sayso.lists import read_development
from tests.accounts.fake import PHRASE, SILENCE, say
from tests.service.browsing import NAME


@pytest.fixture
def logins(store, model, alice, clock):
    """Alice is accepted yesterday, and today rejected twice and not heard once."""
    clock.now -= DAY
    accounts.login(store, model, "alice", say(1))
    clock.now += DAY
    for audio in (say(2), say(3), SILENCE):
        accounts.login(store, model, "alice", audio)


@pytest.fixture
def team(store, model):
    collection = collecting.create(store, "team", PHRASE)
    invitation, _ = collecting.invite(store, collection)
    for name, speaker, takes in [("Ann", 1, 2), (NAME, 2, 1), ("ann", 1, 1)]:
        session, _ = collecting.join(store, invitation, name)
        for _ in range(takes):
            collecting.contribute(store, model, session, say(speaker))


def open_link(visitor, name):
    visitor.reach(visitor.page.get_by_role("link", name=name, exact=True).first)
    visitor.page.keyboard.press("Enter")


def test_finding_unlocking_resetting_and_deleting_a_person(visitor, console, live, store, logins):
    for name in [NAME, *(f"user {number}" for number in range(25))]:
        live.api.post("/v1/profiles", json={"name": name, "consent": {"text": "I agree."}})
    profiles.lock(store, "alice")
    page = console("people")
    visitor.sees(NAME, "console-people")
    visitor.press("Show more")
    visitor.sees("user 24")
    page.get_by_role("searchbox").fill("LIC")
    page.keyboard.press("Enter")
    visitor.sees_no("user 24")
    open_link(visitor, "alice")
    visitor.sees("Different voice", "console-person")
    assert "alice" not in page.url + page.title()
    for button, state in [("Unlock", "Enrolled"), ("Reset", "Enrolling")]:
        visitor.press(button)
        expect(page.locator(".badge")).to_have_text(state)
        assert profiles.get(store, "alice").state == state.lower()
    visitor.press("Delete")
    visitor.sees(NAME)
    assert profiles.find(store, "alice") is None


def test_an_opt_out_and_a_fraudster_are_shown_as_such(visitor, console, live, alice):
    live.api.post("/v1/watchlists/fraud/caller/takes", content=say(7, seconds=16)).raise_for_status()
    page = console("people")
    visitor.sees("Known fraudster")
    open_link(visitor, "alice")
    for button, state in [("Opt out", "Opted out"), ("Opt in again", "Enrolling")]:
        visitor.press(button)
        expect(page.locator(".badge")).to_have_text(state)
        visitor.look(f"console-{state}")


def test_decisions_and_their_reasons(visitor, console, logins):
    page = console("decisions")
    visitor.sees("Different voice: 2, Silence: 1", "console-decisions")
    for cells in ("Different voice 2 50%", "Accepted 1 25%", "1 of 1", "0 of 3"):
        expect(page.get_by_role("row", name=cells)).to_be_visible()
    open_link(visitor, "alice")
    visitor.sees("History")


def test_the_stores_own_error_rates_stand_beside_the_stated_one(visitor, console, logins, monkeypatch):
    page = console("decisions")
    visitor.sees("Too few people have enrolled")
    visitor.sees("67%: 2 of 3 attempts")
    expect(page.get_by_role("definition").first).to_have_text("1%")
    measured = {
        "phrase": MeasuredRate(40, 0.012, (0.004, 0.03), 0.02),
        "free": MeasuredRate(90, 0.05, (0.02, 0.08), 0.1),
    }
    monkeypatch.setattr(cohort, "rates", lambda *_: measured)
    open_link(visitor, "People")
    open_link(visitor, "Decisions")
    visitor.sees("1.2% (95% interval 0.4% to 3%), among 40 people", "console-rates")
    expect(page.get_by_role("definition").filter(has_text="above the stated rate")).to_contain_text("90 people")


def test_a_collection_from_its_link_to_a_withdrawal(visitor, console, team, tmp_path):
    page = console("collections")
    page.get_by_label("Name").fill("team")
    page.get_by_label("What everyone says").fill("hello there")
    visitor.press("Create")
    visitor.sees("already a collection", "console-collections")
    open_link(visitor, "team")
    expect(page.get_by_role("row", name="Ann 3 2")).to_be_visible()
    visitor.press("Make a link")
    visitor.sees("/#sayso_token_", "console-collection")
    visitor.press(f"Erase {NAME}")
    visitor.sees("1 speaker, 3 takes")
    with page.expect_download() as download:
        visitor.press("Download")
    zipfile.ZipFile(download.value.path()).extractall(tmp_path)
    assert len(read_development(tmp_path / "dev.csv")) == 3
    visitor.press("Delete")
    visitor.sees("There is none yet")


def test_a_colleague_is_never_taken_for_the_account_of_the_same_name(visitor, console, store, model, team):
    accounts.enrol(store, model, "Ann", [say(5)], PHRASE)
    page = console("decisions")
    page.get_by_label("Show").select_option("take")
    expect(page.get_by_role("link", name="Ann", exact=True)).to_have_count(4)
    page.get_by_role("link", name="Ann", exact=True).last.click()
    visitor.sees("Who has answered")
    visitor.press("Erase Ann")
    visitor.sees("1 speaker, 1 take")
    assert profiles.get(store, "Ann").takes == 1


def test_one_session_of_a_colleague_can_be_erased(visitor, console, team):
    page = console("collections")
    open_link(visitor, "team")
    visitor.sees("Sessions of those who came back", "console-sessions")
    visitor.press("Erase session 2 of Ann")
    expect(page.get_by_role("row", name="Ann 2 1")).to_be_visible()


def test_a_link_is_shown_again_and_replaced_only_after_a_question(visitor, live, store):
    collecting.create(store, "team", PHRASE)
    page, questions = visitor.page, []
    page.on("dialog", lambda dialog: questions.append(dialog.message) or dialog.dismiss())
    page.goto(f"{live.url}/console#collections")
    page.get_by_label("API key").fill(live.key)
    page.keyboard.press("Enter")
    open_link(visitor, "team")
    visitor.sees("No link is working")
    visitor.press("Make a link")
    link = page.get_by_role("link", name="sayso_token_").inner_text()
    open_link(visitor, "Collections")
    open_link(visitor, "team")
    visitor.sees(link)
    with page.expect_event("dialog"):
        visitor.press("Make a link")
    assert len(questions) == 1 and "will stop working" in questions[0]
    assert live.api.get("/v1/session", headers={"Authorization": f"Bearer {link.split('#')[1]}"}).is_success


def test_a_double_click_unlocks_and_a_person_opens_again_after_a_reload(visitor, console, live, store, alice):
    profiles.lock(store, "alice")
    page = console("people")
    open_link(visitor, "alice")
    visitor.button("Unlock").click()
    expect(visitor.button("Lock")).to_be_visible()
    posts = []
    page.on("request", lambda sent: sent.method == "POST" and posts.append(sent.url))
    visitor.button("Lock").hover()
    page.mouse.down(click_count=2)  # The second half of the double click lands on the button that has come.
    page.mouse.up(click_count=2)

    page.reload()
    page.get_by_label("API key").fill(live.key)
    page.keyboard.press("Enter")
    open_link(visitor, "alice")
    visitor.sees("History")
    assert posts == [] and profiles.get(store, "alice").state == "enrolled"


def test_people_are_filtered_by_state(visitor, console, live, alice):
    live.api.post("/v1/profiles", json={"name": "bob", "consent": {"text": "I agree."}})
    live.api.post("/v1/profiles/bob/lock")
    page = console("people")
    visitor.sees("alice")
    page.get_by_label("State").select_option("locked")
    visitor.sees_no("alice")
    visitor.sees("bob", "console-filter")


def test_the_api_names_people_only_when_asked(api, logins):
    def outcomes(**query):
        page = api.get("/v1/events", params={"action": "login", "newest": True, "limit": 3, **query}).json()
        return [(each["name"], each["outcome"]) for each in page["items"]], page["next"]

    first, after = outcomes(profile="alice", names=True)
    assert first == [("alice", "silence"), ("alice", "different_voice"), ("alice", "different_voice")]
    assert outcomes(after=after) == ([(None, "accept")], None)
    api.delete("/v1/profiles/alice")
    assert "alice" not in api.get("/v1/events?names=true").text
    assert api.get("/v1/events?profile=alice").status_code == 404


def test_a_search_pages_through_its_matches(api):
    for name in ("Straße 1", "other", "STRASSE  2", "ｓｔｒａｓｓｅ 3"):
        api.post("/v1/profiles", json={"name": name, "consent": {"text": "Yes"}})
    first = api.get("/v1/profiles?search=strasse&limit=2").json()
    last = api.get(f"/v1/profiles?search=strasse&limit=2&after={first['next']}").json()
    assert [each["name"][-1] for each in first["items"] + last["items"]] == list("123") and last["next"] is None


@pytest.mark.parametrize("kind", ["sqlite", "postgresql"])
def test_a_day_begins_at_the_readers_midnight(reopen, new_location, clock, kind):
    store, midnight = reopen(new_location(kind)), clock.now // DAY * DAY - DAY
    for clock.now in (midnight - 3 * DAY, midnight - 60, midnight + 60):
        with store.database.writing() as connection:
            for action, outcome in [("login", "accept"), ("take", "taken_back"), ("prompt", "")]:
                store.record(connection, action, outcome=outcome)
    before, today = (datetime.fromtimestamp(midnight + seconds, UTC).date() for seconds in (-60, 60))
    assert [(each.day, each.count) for each in audit.tallies(store, 2)] == [(before, 1), (today, 1)]
    assert [(each.day, each.count) for each in audit.tallies(store, 2, -120)] == [(before, 2)]
    assert [(each.day, each.count) for each in audit.tallies(store, 1)] == [(today, 1)]


def test_the_command_line_lists_the_same(command, location, logins, team):
    def rows(*arguments):
        return [line.split("\t") for line in command(*arguments, "--store", location).stdout.splitlines()]

    assert [rows("profiles", "list", "--search", part) for part in ("ALI", "x")] == [
        [["enrolled", "speaker", "3", "alice"]],
        [],
    ]
    assert rows("profiles", "history", "alice")[-1][1:] == ["login", "silence", "local"]
    assert ["login", "different_voice", "2"] in [row[1:] for row in rows("store", "decisions")]
    assert rows("collections", "speakers", "team") == [["3", "2", "Ann"], ["1", "1", NAME]]


def test_a_link_that_is_refused_makes_nothing_and_a_good_one_has_the_services_port(
    command, location, store, monkeypatch
):
    link = ("collections", "link", "team", "--text", PHRASE, "--store", location)
    for bad in (("--days", "0"), ("--days", "91"), ("--days", "nan"), ("--url", "voice.example.com")):
        assert command(*link, *bad).returncode == 2
    assert collecting.every(store) == []
    monkeypatch.setenv("SAYSO_PORT", "8123")
    assert command(*link).stdout.startswith("http://127.0.0.1:8123/#sayso_token_")
