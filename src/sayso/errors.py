"""The errors that Sayso raises on purpose. Each message is one line that names the cause."""


class SaysoError(Exception):
    """A bad call or bad input. The command line prints the message and exits with 2."""


class AudioError(SaysoError):
    """Audio that cannot be decoded."""


class CheckError(SaysoError):
    """A check of the user's own that raised, or gave no plain answer. The trial has no result."""


class ListError(SaysoError):
    """A list that cannot be read."""


class ModelError(SaysoError):
    """A model or voiceprint that is missing, damaged, or not made for the other."""


class TextError(SaysoError):
    """A text that is missing, or that the model cannot check for this voiceprint."""


class TrainingError(SaysoError):
    """A recipe that is invalid, or that the data or the machine cannot support."""


class UnusableAudio(SaysoError):
    """Audio that decodes but cannot be judged: the speaker should try again.

    `reason` is a stable code such as `silence`, and the message says what to do about it.
    """

    def __init__(self, reason: str, message: str) -> None:
        super().__init__(reason, message)
        self.reason = reason

    def __str__(self) -> str:
        return str(self.args[1])
