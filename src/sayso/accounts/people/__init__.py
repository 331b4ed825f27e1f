"""What the store keeps about each person and application: profiles, consent, takes, voiceprints and API keys."""

from sayso.accounts.people.profiles import Profile

__all__ = ["Profile"]
