"""The numbers that the accounts layer enforces.

They are read from the environment by hand, since importing pydantic-settings would slow every `sayso verify`.
"""

import math
import os
from dataclasses import dataclass, fields, replace
from typing import Any, Self

from sayso.audio import MAX_SECONDS
from sayso.errors import SaysoError

DAY = 86400.0


@dataclass(frozen=True)
class Policy:
    takes: int = 3  # Enrol a phrase, or a prompted voice.
    free_speech_seconds: float = 15  # Of net speech, to enrol with no text.
    max_takes: int = 30
    max_audio_seconds: float = MAX_SECONDS

    failures_before_wait: int = 5
    wait_seconds: float = 30
    failures_before_lock: int = 50

    login_seconds: float = 120  # The longest pause between two tries of one login.
    vouch_seconds: float = 900  # For which a rejection can be vouched for.
    max_additions: int = 6

    replay_minutes: float = 60  # Of accepted sound that a profile remembers: see attempts/fingerprints.py.

    prompt_seconds: float = 120
    max_open_prompts: int = 10  # So that nobody can draw prompts until one suits the recordings that they hold.
    token_seconds: float = 600
    idle_days: float = 1096  # Three years.
    audit_days: float = math.inf

    def lacking(self, texts: int, takes: int, speech_seconds: float) -> float:
        """Return what an enrolment still needs: a number of takes if it has `texts` to say, or else seconds."""
        if texts:
            return max(0, max(self.takes, texts) - takes)
        return 0 if takes >= self.max_takes else max(0, self.free_speech_seconds - speech_seconds)

    def with_environment(self) -> Self:
        """Return this policy with each number replaced by its variable, if set: `idle_days` by SAYSO_IDLE_DAYS."""
        changes: dict[str, Any] = {}
        for field in fields(self):
            variable, kind = f"SAYSO_{field.name.upper()}", int if field.type is int else float
            if text := os.environ.get(variable):
                try:
                    value = kind(text)
                except ValueError:
                    value = math.nan
                if not 0 < value <= 1e6:
                    whole = "whole " if kind is int else ""
                    raise SaysoError(f"{variable} must be a {whole}number above 0 and up to a million, not {text!r}")
                changes[field.name] = value
        return replace(self, **changes)
