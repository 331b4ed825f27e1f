"""Why the accounts layer refuses a request. `code` is stable, and is what the service sends to its clients."""

import math

from sayso.errors import SaysoError


class AccountError(SaysoError):
    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)
        self.code = code

    def __str__(self) -> str:
        return str(self.args[1])


class Invalid(AccountError):
    """A value that could never be right."""


class NotFound(AccountError):
    """Nothing has that name."""


class Conflict(AccountError):
    """A request that does not fit the present state."""


class Locked(AccountError):
    """A profile that takes no attempts until an administrator unlocks it."""


class Unauthenticated(AccountError):
    """A key or token that is unknown, revoked or out of date."""


class Forbidden(AccountError):
    """A valid key or token that may not do this."""


class TooSoon(AccountError):
    """A request that may be repeated after `seconds`."""

    def __init__(self, code: str, message: str, seconds: float) -> None:
        self.seconds = max(1, math.ceil(seconds))
        super().__init__(code, f"{message}: try again in {self.seconds} s")


class StoreError(SaysoError):
    """A database or key file that cannot be used."""
