"""The people that a process keeps in memory between searches: everyone, or a watchlist's members.

Each search first asks the store what has changed, so an enrolment or an erasure in any process counts at once.
"""

import math
import threading
from collections.abc import Sequence
from contextlib import suppress

from sqlalchemy import ColumnElement, select

from sayso.accounts.errors import AccountError
from sayso.accounts.people import profiles, voiceprints
from sayso.accounts.people.profiles import Profile
from sayso.accounts.policy import DAY
from sayso.accounts.storage import Store, changes, schema
from sayso.accounts.storage.keyring import Cipher
from sayso.verifier import Model
from sayso.verifier.gallery import Gallery, sketch

_PAGE = 500
_profiles, _keys, _sketches = schema.profiles, schema.data_keys, schema.sketches


def among(watchlist: str | None) -> ColumnElement[bool]:
    listed = select(schema.watchlists.c.profile_id).filter_by(name=watchlist)
    callers = voiceprints.ENROLLED & ~_profiles.c.staff
    return callers if watchlist is None else callers & _profiles.c.id.in_(listed)


class StoredGallery:
    """gallery: by profile id. skipped: those whose takes its model cannot use."""

    def __init__(self, model: Model, watchlist: str | None) -> None:
        self.gallery, self.skipped = Gallery(model), set[str]()
        self._among = among(watchlist)
        self._serial: int | None = None
        self._active: dict[str, float] = {}  # When each was last active, or an earlier time.
        self._earliest = math.inf
        self._lock = threading.Lock()

    def catch_up(self, store: Store) -> None:
        with self._lock:
            idle = store.clock() - store.policy.idle_days * DAY
            with store.database.reading() as connection:
                serial = changes.latest(connection)  # First, so that a change made meanwhile is seen again.
                if self._serial is None:
                    ids = list(connection.scalars(select(_profiles.c.id).where(self._among)))
                else:
                    ids = changes.since(connection, self._serial) if serial > self._serial else []
            if overdue := self._earliest <= idle:
                ids += [each for each, active_at in self._active.items() if active_at <= idle]
            for start in range(0, len(ids), _PAGE):
                self._reload(store, ids[start : start + _PAGE], idle)
            if overdue:
                self._earliest = min(self._active.values(), default=math.inf)
            self._serial = serial

    def _reload(self, store: Store, ids: Sequence[str], idle: float) -> None:
        theirs = (_sketches.c.profile_id == _profiles.c.id) & (_sketches.c.model == self.gallery.model.id)
        query = (
            select(_profiles.c.id, _profiles.c.active_at, _keys.c.master, _keys.c.wrapped, _sketches.c.sealed)
            .join_from(_profiles, _keys)
            .outerjoin(_sketches, theirs)
            .where(_profiles.c.id.in_(ids), self._among, _profiles.c.active_at > idle)
        )
        rows = store.database.rows(query)
        self.skipped.difference_update(ids)
        for gone in set(ids) - {row.id for row in rows}:
            self.gallery.remove(gone)
            self._active.pop(gone, None)
        unsketched = []
        for profile_id, active_at, master, wrapped, sealed in rows:
            self._active[profile_id], self._earliest = active_at, min(self._earliest, active_at)
            if sealed:
                cipher = Cipher(store.keyring.unwrap(profile_id, master, wrapped))
                self.gallery.put(profile_id, cipher.open("sketch", sealed))
            else:
                unsketched.append(profile_id)
        self._open_whole(store, unsketched)

    def _open_whole(self, store: Store, ids: Sequence[str]) -> None:
        """Add people who have no sketch from their whole voiceprints, and store a sketch if the model can make one."""
        model, made = self.gallery.model, list[tuple[Profile, bytes]]()
        for profile in profiles.page(store, limit=_PAGE, where=_profiles.c.id.in_(ids)) if ids else ():
            try:
                voiceprint = voiceprints.get(store, model, profile)
            except AccountError:
                self.gallery.remove(profile.id)
                self.skipped.add(profile.id)
                continue
            self.gallery.put(profile.id, voiceprint)
            made += [(profile, small)] if (small := sketch(voiceprint)) else []
        if made:
            with store.database.writing() as connection:
                for profile, small in made:
                    with suppress(AccountError):  # Changed or erased meanwhile.
                        voiceprints.require_unchanged(profile, profiles.hold(store, connection, profile.id))
                        voiceprints.put_sketch(connection, profile, model.id, small)


def current(store: Store, model: Model, watchlist: str | None) -> StoredGallery:
    key = model.id, watchlist
    stored: StoredGallery = store.galleries.get(key) or store.galleries.setdefault(key, StoredGallery(model, watchlist))
    stored.catch_up(store)
    return stored


def forget_erased(store: Store) -> None:
    """Bring every gallery in memory up to date, for a process that has made no search lately."""
    for stored in list(store.galleries.values()):
        stored.catch_up(store)
