"""Logins, calls, tokens and administration in any order, against a plain account of what should be true.

Logins are cut in two, between the judging and the settling, so that everything else can come in between.
"""

import itertools
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field, replace
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test
from sqlalchemy import func, select

from sayso import accounts
from sayso.accounts import AccountError, audit, vouching
from sayso.accounts.attempts import judging, outcomes, path
from sayso.accounts.calls import control, records
from sayso.accounts.calls.listening import Listener
from sayso.accounts.enrolment import enrolment
from sayso.accounts.people import access, consent, profiles
from sayso.accounts.people.access import Caller
from sayso.accounts.storage import schema
from sayso.audio import load
from sayso.diarisation.live import Turn
from sayso.diarisation.voices import Diarisation
from sayso.frontend.screening import ALL_SPEECH
from sayso.recording import Recording
from sayso.results import Result
from sayso.verifier import adaptation
from sayso.voiceprint import EnrolledTake
from tests.accounts import fake

OWNER = Caller("owner", ("admin",))
STRANGER = 9
which = st.integers(0, 5)  # Counts back from the latest of whatever there is.
sounds = st.sampled_from(["own", "own", "own", "stranger", "used"])
_runs = itertools.count()


class SequentialTest:
    """It decides on the first piece, and reports any other voice after that."""

    restarts, undecided = 0, ()

    def __init__(self, model, voiceprint, look):
        self.model, self.voiceprint, self.look = model, voiceprint, look
        self.result = Result("retry", None, 0.0, 0.01, model.id, 0.0, "listening")

    def hear(self, pieces):
        for piece in pieces:
            if self.result.reason == "listening":
                self.result = self.look(piece, looks=1)
            elif self.result.decision == "accept" and self.model.verify(self.voiceprint, piece).reason:
                self.result = replace(self.result, decision="reject", reason="voice_changed")
        return self.result

    def finish(self):
        return self.result


class Model(fake.Model):
    strictest_far = 0.01

    def sequential_test(self, voiceprint, look, far):
        return SequentialTest(self, voiceprint, look)

    def tracker(self):
        return SimpleNamespace(hear=lambda piece, find_staff: Turn([piece]), settle=lambda: None)

    def who_speaks(self, audio):
        return Diarisation(audio, (audio,))

    def problem(self, *_, **__):
        return None


def spoken(voice):
    """A fresh take, with a pause at each end so that it has some seconds of speech."""
    samples = np.pad(load(fake.say(voice), 8000).samples, (1600, 4000))
    return Recording(lambda rate: load((samples, 8000), rate), "telephone", lambda: ALL_SPEECH)


@dataclass(eq=False)
class Person:
    """epoch: rises whenever what they were granted should lapse. used: the sounds that must not pass again."""

    name: str
    voice: int
    id: str | None = None
    enrolled: bool = False
    locked: bool = False
    epoch: int = 0
    used: list = field(default_factory=list)


@dataclass(eq=False)
class Grant:
    """A call, token or login in hand, with the grounds on which it began."""

    person: Person
    key: Caller
    thing: object
    epoch: int = field(init=False)

    def __post_init__(self):
        self.epoch = self.person.epoch

    @property
    def stands(self):
        return self.epoch == self.person.epoch and not self.person.locked


def pick(things, n):
    return things[-1 - n % len(things)]


class Interleaving(RuleBasedStateMachine):
    def __init__(self, store):
        super().__init__()
        self.store, self.model, run = store, Model(), next(_runs)
        self.people = [Person(f"{name} {run}", voice) for voice, name in enumerate(("ann", "bo"), 1)]
        self.keys, self.revoked, self.erased = [], set(), set()
        self.calls, self.live, self.tokens, self.logins, self.rejections = [], [], [], [], []
        self.done, self.began = Counter(), schema.new_id()

    @initialize()
    def start(self):
        """Begin with one of each thing in hand, so that even a short run has something to get wrong."""
        self.new_key()
        for n in (0, 1):
            self.sign_up(n, at_once=bool(n))
            self.open_call(n)
            self.speak(0, "own")
        self.begin_login(1, "own", by_token=True, at_once=True)
        twice = self.sound(person := pick(self.people, 1), "own")
        for by_token in (False, True):
            self.log_in(person, twice, by_token)

    def new_key(self):
        self.keys.append(Caller(access.create_key(self.store, "app", ["admin"])[0].id, ("admin",)))

    def sound(self, person, kind):
        if kind == "used" and person.used:
            return person.used[-1]
        return spoken(STRANGER if kind == "stranger" else person.voice)

    def accepted(self, grant, sound):
        assert grant.stands and grant.person.enrolled and grant.key.id not in self.revoked
        assert sound not in grant.person.used
        grant.person.used.append(sound)

    def held(self, person):
        """What the store holds of a person's voice."""
        tables = schema.takes, schema.voiceprints, schema.fingerprints, schema.attempts, schema.additions
        with self.store.database.reading() as connection:
            return [connection.scalar(select(func.count()).where(each.c.profile_id == person)) for each in tables]

    # People.

    @rule(n=which, at_once=st.booleans())
    def sign_up(self, n, at_once):
        person, agreed = pick(self.people, n), enrolment.consent_to(self.store, "I agree")
        with suppress(AccountError):
            consent.opt_in(self.store, person.name, agreed)
        person.id = person.id or enrolment.create(self.store, self.model, person.name, agreed, "free").id
        if at_once and not person.enrolled and not person.locked:
            takes = [spoken(person.voice).audio() for _ in range(2)]
            person.enrolled = accounts.enrol(self.store, self.model, person.name, takes, existing="extend").usable

    @rule(
        n=which,
        what=st.sampled_from(["lock", "lock and unlock", "unlock", "reset", "opt out", "erase"]),
        back=st.booleans(),
    )
    def administer(self, n, what, back):
        if not (person := pick(self.people, n)).id:
            return
        person.epoch += what != "unlock"
        if what.startswith("lock"):
            person.locked = bool(profiles.lock(self.store, person.name))
        if what.endswith("unlock"):
            person.locked = not profiles.unlock(self.store, person.name)
        if "lock" in what:
            return
        {"reset": profiles.reset, "opt out": consent.opt_out, "erase": profiles.delete}[what](self.store, person.name)
        person.enrolled, person.used = False, person.used if what == "reset" else []
        if what == "erase":
            self.erased.add(person.id)
            person.id, person.locked = None, False
        if back:
            self.sign_up(n, at_once=False)

    @rule()
    def revoke(self):
        access.revoke_key(self.store, self.keys[-1].id)
        self.revoked.add(self.keys[-1].id)
        self.new_key()

    @rule(n=which)
    def vouch(self, n):
        if self.rejections:
            grant = pick(self.rejections, n)
            with suppress(AccountError):
                vouching.vouch(self.store, self.model, grant.person.name, grant.thing)
                assert grant.person.enrolled and not grant.person.locked

    # Logins, by key and by token.

    @rule(n=which, kind=sounds, by_token=st.booleans(), at_once=st.booleans())
    def begin_login(self, n, kind, by_token, at_once):
        if (person := pick(self.people, n)).enrolled and not person.locked:
            self.log_in(person, self.sound(person, kind), by_token)
            if at_once:
                self.settle_login(0)

    def log_in(self, person, sound, by_token):
        caller = self.keys[-1]
        if by_token:
            token, secret = access.issue_token(self.store, caller, "verify", person.name)
            caller = access.authenticate(self.store, secret)
            self.tokens.append(Grant(person, self.keys[-1], token.id))
        store = access.acting_for(self.store, caller)
        trial = judging.prepare(store, self.model, profiles.get(store, person.name), sound)
        finding = path.Finding(trial.profile, result := trial.result(None), trial, trial.adaptation_take(result))
        self.logins.append(Grant(person, self.keys[-1], (store, finding, sound)))

    @rule(n=which)
    def settle_login(self, n):
        if not self.logins:
            return
        grant = self.logins.pop(-1 - n % len(self.logins))
        store, finding, sound = grant.thing
        before = self.held(grant.person.id)
        try:
            (login,) = path.settle(store, self.model, path.LOGIN, [finding]).values()
        except AccountError:
            assert self.held(grant.person.id) == before
            return
        assert grant.stands and grant.key.id not in self.revoked
        self.done["login", login.reason or "accept"] += 1
        if login.decision == "accept":
            self.accepted(grant, sound)
        elif login.attempt:
            self.rejections.append(Grant(grant.person, grant.key, login.attempt))

    @rule(n=which)
    def redeem(self, n):
        if self.tokens:
            grant = pick(self.tokens, n)
            with suppress(AccountError):
                outcomes.redeem(self.store, OWNER, grant.thing, "verify")
                assert grant.stands and grant.key.id not in self.revoked and not self.done["redeemed", grant.thing]
                self.done["redeemed", grant.thing] += 1

    # Calls.

    @rule(n=which)
    def open_call(self, n):
        person = pick(self.people, n)
        if not person.id or person.locked or profiles.by_id(self.store, person.id).state == "opted_out":
            return
        opening = control.Opening(0.01, self.model.id, person.name, "verify" if person.enrolled else "enrol")
        _, secret = control.begin(self.store, self.keys[-1], opening)
        listener = Listener(self.store, self.model, records.answer(self.store, secret))
        listener.hear([], 0)
        self.calls.append(grant := Grant(person, self.keys[-1], listener))
        self.live.append(grant)

    @rule(n=which, kind=sounds)
    def speak(self, n, kind):
        if not self.live:
            return
        grant = pick(self.live, n)
        listener, person = grant.thing, grant.person
        was, sound, before = listener.call.outcome, self.sound(person, kind), self.held(person.id)
        if listener.call.action == "enrol":
            sound = spoken(person.voice)
        with suppress(AccountError):
            listener.hear([sound], 0)
        now = listener.call.outcome
        if not person.enrolled and not grant.stands:
            assert self.held(person.id) == before
        if now.decision == "accept" and now != was and listener.call.action == "enrol":
            assert grant.stands and grant.key.id not in self.revoked
            person.enrolled = True
        elif now.decision == "accept" and was.decision != "accept":
            self.accepted(grant, sound)
        elif now.decision == "accept" and grant.stands and listener.call.action == "verify":
            person.used.append(sound)

    @rule(n=which)
    def try_again(self, n):
        if self.live and (grant := pick(self.live, n)).key.id not in self.revoked:
            with suppress(AccountError):
                before = records.current(self.store, grant.thing.call.id)
                control.try_again(self.store, before)
                self.done[records.ACTIONS[before.action], before.summary.outcome] += 1
                grant.epoch = grant.person.epoch
                grant.thing.hear([], 0)

    @rule(n=which, ending=st.sampled_from(["hung_up", "dropped"]))
    def hang_up(self, n, ending):
        if not self.live:
            return
        grant = self.live.pop(-1 - n % len(self.live))
        listener = grant.thing
        try:
            listener.end(ending, 0)
        except AccountError:  # It went with its profile.
            self.done[records.ACTIONS[listener.call.action], None] += 1
        else:
            self.done[records.ACTIONS[listener.call.action], listener.call.summary.outcome] += 1
            grant.person.enrolled |= (listener.call.action, listener.call.outcome.decision) == ("enrol", "accept")

    # What must always hold.

    @invariant()
    def no_accept_is_readable_without_present_grounds(self):
        for grant in self.calls:
            with suppress(AccountError):
                assert control.read(self.store, OWNER, grant.thing.call.id).outcome.decision != "accept" or grant.stands
        for grant in self.tokens:
            with suppress(AccountError):
                assert outcomes.read(self.store, OWNER, grant.thing).outcome != "accept" or grant.stands

    @invariant()
    def nothing_outlives_an_erasure_or_a_reset(self):
        assert not any(any(self.held(each)) for each in self.erased)
        for person in self.people:
            takes, voiceprints, _, attempts, additions = self.held(person.id)
            assert person.enrolled or not (takes or voiceprints or attempts or additions)

    def teardown(self):
        """Finish whatever is in hand. Then the records must add up to what was done."""
        while self.logins:
            self.settle_login(0)
        while self.live:
            self.hang_up(0, "hung_up")
        events = audit.page(self.store, audit.Filter(), self.began, 10_000)
        logged = Counter(
            (each.action, None if each.action != "login" and self.went_unseen(each) else each.outcome)
            for each in events
            if each.action in ("login", "call", "enrol_call")
        )
        assert logged == Counter({key: count for key, count in self.done.items() if key[0] != "redeemed"})

    def went_unseen(self, event):
        """Whether it is the record of a call that ended after its person was erased."""
        listener = next(each.thing for each in self.calls if each.thing.call.id == event.details["call"])
        return "ending" in event.details and listener.call.state != "ended"


@pytest.mark.usefixtures("model")
def test_any_interleaving_keeps_the_rules(store, monkeypatch):
    monkeypatch.setattr(adaptation, "ANOTHER_PERSON", -100)
    monkeypatch.setattr(adaptation, "adaptation_take", lambda *_: EnrolledTake((), 1.0, False, {}))
    monkeypatch.setattr(adaptation, "adapted", lambda model, voiceprint, lessons: voiceprint)
    monkeypatch.setattr(type(store.database), "scrub", lambda *_, **__: None)  # It is slow, and has tests of its own.
    lenient = replace(store.policy, free_speech_seconds=1.5, failures_before_wait=1000, failures_before_lock=1000)
    options = {"derandomize": True, "deadline": None, "database": None, "suppress_health_check": list(HealthCheck)}
    chosen = settings(max_examples=20, stateful_step_count=30, phases=[Phase.generate], **options)
    run_state_machine_as_test(lambda: Interleaving(replace(store, policy=lenient)), settings=chosen)
