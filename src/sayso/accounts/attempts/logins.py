"""Verifying a claim from one recording: the model's decision, guarded against replays and guessing."""

from sayso.accounts.attempts import judging, path, prompts
from sayso.accounts.attempts.path import Login
from sayso.accounts.errors import Invalid
from sayso.accounts.people import profiles, takes
from sayso.accounts.storage import Store
from sayso.audio import Source
from sayso.decision import sequential
from sayso.verifier import Model


def login(
    store: Store,
    model: Model,
    name: str,
    audio: Source,
    text: str | None = None,
    *,
    prompt: str | None = None,
    far: float | None = None,
) -> Login:
    """Judge one try at logging in. The recording is used up, and a rejection counts towards the wait and the lock.

    A prompted profile needs the id of a `prompt`, or a `text` that the caller chose and answers for.
    Up to three tries in a row by the store's actor are one login, for which `far` holds.
    """
    return _attempt(store, model, path.LOGIN, name, audio, text, prompt, far)


def check(
    store: Store, model: Model, name: str, audio: Source, text: str | None = None, *, far: float | None = None
) -> Login:
    """Judge a lone trial, for the store's owner: it uses nothing up, counts nothing and never waits.

    It still refuses a locked profile, and rejects a recording that has enrolled or logged in.
    """
    return _attempt(store, model, path.CHECK, name, audio, text, None, far)


def _attempt(
    store: Store,
    model: Model,
    kind: path.Kind,
    name: str,
    audio: Source,
    text: str | None,
    prompt: str | None,
    far: float | None,
) -> Login:
    profile = profiles.get(store, name)
    with store.recording_refusals(kind.action, profile.id):
        path.admit(store, kind, profile)
        if prompt is None and text is None and profile.details.condition == "prompted":
            raise Invalid("prompt_required", f"{profile.name!r} is enrolled for prompts: say which one was given")
        recording = takes.open_recording(store, audio, model.band)
        text = text if prompt is None else prompts.use(store, profile, prompt)
        trial = judging.prepare(store, model, profile, recording, text)
        result = trial.result(far, 2 ** sequential.needed(trial.earlier) if kind.adds_tries else 1)
        finding = path.Finding(profile, result, trial, trial.adaptation_take(result) if kind.counts else None)
        return path.settle(store, model, kind, [finding])[profile.id]
