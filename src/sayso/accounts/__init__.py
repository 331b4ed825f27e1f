"""People over time: the store, consent, prompts, lockout and erasure. The command line and the service share it.

    with accounts.open_store() as store:
        accounts.enrol(store, model, "alice", ["a1.wav", "a2.wav", "a3.wav"], "up down left right")
        result = accounts.login(store, model, "alice", "call.wav")

Every function takes the store first. Each folder imports only those below it:

    calls       live phone calls
    enrolment   making a person's voiceprint
    attempts    the one path of logins, calls and searches
    people      profiles, consent, takes, voiceprints and API keys
    storage     the database and its keys
"""

from sayso.accounts.attempts.identification import identify
from sayso.accounts.attempts.logins import check, login
from sayso.accounts.calls.local import LiveCall, listen
from sayso.accounts.enrolment.enrolment import enrol
from sayso.accounts.errors import AccountError, StoreError
from sayso.accounts.policy import Policy
from sayso.accounts.storage.store import Store, open_store

__all__ = [
    "AccountError",
    "LiveCall",
    "Policy",
    "Store",
    "StoreError",
    "check",
    "enrol",
    "identify",
    "listen",
    "login",
    "open_store",
]
