"""A trained model, and what it does: enrol, verify, identify, follow a call and adapt a voiceprint."""

from sayso.verifier.loading import BUNDLED, from_bytes, is_model, load, pulled_path
from sayso.verifier.model import Model
from sayso.verifier.parts import LONGEST_PHRASE, MOST_WORDS

__all__ = ["BUNDLED", "LONGEST_PHRASE", "MOST_WORDS", "Model", "from_bytes", "is_model", "load", "pulled_path"]
