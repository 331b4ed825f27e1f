"""A user's own check, which may refuse a recording whatever its score."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from sayso.checks.protocol import Batch, Check, Evidence
from sayso.errors import CheckError
from sayso.recording import Recording


@dataclass(frozen=True)
class Veto(Check):
    """Rejects, with the code `reason`, each recording for which the user's function `passes` returns False."""

    reason: str
    passes: Callable[[Recording], bool]

    def evidence(self, batch: Batch) -> Evidence:
        tested, test_of = np.unique(batch.test_of, return_inverse=True)
        passed = np.array([self.allows(batch.tests[n]) for n in tested])
        return Evidence(self.reason, np.where(passed, np.inf, -np.inf)[test_of])

    def watch(self) -> Callable[[Recording], bool]:
        """Return the test for the pieces of one call, which says whether its accept may stand."""
        return self.allows

    def allows(self, recording: Recording) -> bool:
        """Call the user's function. Anything but True or False raises an error, so a broken check lets nobody in."""
        try:
            answer = self.passes(recording)
        except Exception as error:
            raise CheckError(f"the check {self.reason!r} failed with {type(error).__name__}") from error
        if not isinstance(answer, bool | np.bool_):
            raise CheckError(f"the check {self.reason!r} must return True or False, not {type(answer).__name__}")
        return bool(answer)
