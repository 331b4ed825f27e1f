"""Commands that destroy something say what, and none destroys more than was meant."""

import io
import sys

import pytest

from sayso.accounts.enrolment import collecting
from sayso.accounts.people import access
from tests.accounts.fake import PHRASE, say
from tests.accounts.fixtures import alice, clock, key_file, model, reopen, store  # noqa: F401


@pytest.fixture
def location(tmp_path, monkeypatch):
    monkeypatch.setenv("SAYSO_STORE", str(tmp_path / "sayso.db"))
    return tmp_path / "sayso.db"


@pytest.fixture
def team(store, model):  # noqa: F811
    collection = collecting.create(store, "team", PHRASE)
    invitation, _ = collecting.invite(store, collection)
    for speaker, name in enumerate(["Ann", "Bo"]):
        collecting.contribute(store, model, collecting.join(store, invitation, name)[0], say(speaker))
    return collection


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.mark.parametrize("typed", ["n\n", "\n", ""])
def test_at_a_terminal_a_collection_stays_without_a_yes(team, command, monkeypatch, typed):
    monkeypatch.setattr(sys, "stdin", Terminal(typed))
    done = command("collections", "delete", "team")
    assert done.returncode == 2 and "2 speakers and 2 takes? --speaker" in done.stderr
    assert command("collections", "list").stdout == "2\t2\tteam\n"


@pytest.mark.parametrize(("stdin", "options"), [(Terminal("y\n"), []), (Terminal(), ["--yes"]), (io.StringIO(), [])])
def test_erasing_a_collection_says_what_went(team, command, monkeypatch, stdin, options):
    monkeypatch.setattr(sys, "stdin", stdin)
    done = command("collections", "delete", "team", *options)
    assert done.stdout.strip() == "Erased the collection team, with 2 speakers and 2 takes."
    assert command("collections", "list").stdout == ""


def test_every_other_destructive_command_says_what_it_did(team, store, alice, command):  # noqa: F811
    key = access.create_key(store, "web", ["verify"])[0].id
    for line, said in [
        ("collections delete team --speaker Ann", "Erased Ann, with 1 take."),
        ("collections link team", "earlier link to team has stopped"),
        (f"keys revoke {key}", f"Revoked key {key}"),
        ("profiles watch alice fraud", "Put alice on fraud"),
        ("profiles watch alice fraud --remove", "Took alice off fraud"),
        ("profiles reset alice", "erased 3 takes"),
        ("profiles delete alice", "Erased alice"),
    ]:
        done = command(*line.split())
        assert done.returncode == 0 and said in done.stdout + done.stderr
