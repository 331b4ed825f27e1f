"""Fixtures that the tests of the accounts layer and of the service share."""

import csv
import os
import secrets
import shutil
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cache
from pathlib import Path
from threading import Barrier

import numpy as np
import pytest
import soundfile
import sqlalchemy

from sayso import accounts
from sayso.accounts.people import voiceprints
from sayso.accounts.storage.database import Database, resolve
from sayso.errors import SaysoError
from sayso.verifier import adaptation
from tests.accounts import fake


def missing(what):
    """Skip, except in CI, where everything must run."""
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"{what}: source .ci/services")


def refusal(function, *arguments, **options):
    """The code with which a call is refused."""
    with pytest.raises(accounts.AccountError) as caught:
        function(*arguments, **options)
    return caught.value.code


def at_once(calls):
    """Start the calls together, and return each one's result or Sayso error."""
    gate = Barrier(len(calls))

    def run(call):
        gate.wait()
        try:
            return call()
        except SaysoError as error:
            return error

    with ThreadPoolExecutor(len(calls)) as pool:
        return list(pool.map(run, calls))


class Clock:
    def __init__(self):
        self.now = float(int(time.time()))

    def __call__(self):
        return self.now


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def new_location(tmp_path):
    """A function from "sqlite" or "postgresql" to the URL of a store that has never been used."""
    schemas = []

    def run(statement):
        engine = sqlalchemy.create_engine(resolve(os.environ["SAYSO_TEST_POSTGRES"]), poolclass=sqlalchemy.NullPool)
        with engine.begin() as connection:
            connection.exec_driver_sql(statement)

    def make(kind):
        name = f"store_{secrets.token_hex(6)}"
        if kind == "sqlite":
            return f"sqlite:///{tmp_path / name / 'sayso.db'}"
        if not os.environ.get("SAYSO_TEST_POSTGRES"):
            missing("SAYSO_TEST_POSTGRES names no PostgreSQL server")
        run(f"CREATE SCHEMA {name}")
        schemas.append(name)
        url = sqlalchemy.make_url(os.environ["SAYSO_TEST_POSTGRES"])
        return url.update_query_dict({"options": f"-csearch_path={name}"}).render_as_string(hide_password=False)

    yield make
    for name in schemas:
        run(f"DROP SCHEMA {name} CASCADE")


@pytest.fixture(params=["sqlite", "postgresql"])
def location(request, new_location):
    return new_location(request.param)


@pytest.fixture
def key_file(tmp_path, monkeypatch):
    monkeypatch.setenv("SAYSO_KEY_FILE", str(tmp_path / "keys"))
    return tmp_path / "keys"


@pytest.fixture
def reopen(location, key_file, clock):
    """Open the store again, as another worker or a restart would."""
    opened = []

    def open_again(where=location):
        opened.append(replace(accounts.open_store(where), clock=clock))
        return opened[-1]

    yield open_again
    for store in opened:
        store.database.close()


@cache
def _empty_sqlite_store(folder):
    """Return a file that the migrations have just built, with no key yet."""
    Database(resolve(folder / "empty.db")).close()
    return folder / "empty.db"


@pytest.fixture
def store(reopen, location, tmp_path_factory):
    """An open store. A new SQLite one starts as a copy, which is quicker than running the migrations for each test."""
    url = resolve(location)
    if url.get_backend_name() == "sqlite" and not (path := Path(url.database)).exists():
        path.parent.mkdir(exist_ok=True)
        shutil.copy(_empty_sqlite_store(tmp_path_factory.getbasetemp()), path)
    return reopen()


@pytest.fixture
def model(monkeypatch):
    monkeypatch.setattr(voiceprints, "Voiceprint", fake.Voiceprint)
    monkeypatch.setattr(voiceprints, "sketch", lambda _: None)
    monkeypatch.setattr(adaptation, "adaptation_take", lambda *_: None)
    return fake.Model()


@pytest.fixture
def alice(store, model):
    """Speaker 1, enrolled with the phrase. The value is her takes."""
    takes = [fake.say(1) for _ in range(3)]
    accounts.enrol(store, model, "alice", takes, fake.PHRASE)
    return takes


@pytest.fixture(scope="session")
def digits(shared, tmp_path_factory):
    """A function that splices a real speaker's digits into a file. Files with different `take`s share no audio."""
    clips, folder = shared / "speech/clips", tmp_path_factory.mktemp("voices")

    @cache
    def recorded(corpus, speaker):
        samples, said = soundfile.read(clips / corpus / f"{speaker}.opus")[0], defaultdict(list)
        with (clips / f"{corpus}.csv").open() as file:
            for row in csv.DictReader(file):
                if row["speaker"] == speaker:
                    said[row["text"]].append(np.pad(samples[int(row["start"]) : int(row["end"])], 800))
        return said

    def say(text, take, who=("fsdd", "theo")):
        path = folder / f"{who[1]} {take} {text}.wav"
        soundfile.write(path, np.concatenate([recorded(*who)[word][take] for word in text.split()]), 16000)
        return path

    return say


@pytest.fixture(scope="session")
def voices(digits):
    """A phrase, five takes of it by a man, and three of a woman saying it in Arabic: clear cases for any model."""
    phrase = "one five zero eight"
    return phrase, [digits(phrase, n) for n in range(5)], [digits(phrase, n, ("arabic", "08")) for n in range(3)]
