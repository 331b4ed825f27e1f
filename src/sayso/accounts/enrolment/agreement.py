"""Which takes may make up one enrolment: those that are usable, fresh, and agree in voice and words."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from sayso.accounts.attempts.replay import reuse
from sayso.accounts.attempts.vetoes import synthetic_score
from sayso.accounts.errors import AccountError, Conflict
from sayso.accounts.people import Profile, takes
from sayso.accounts.people.takes import Take
from sayso.accounts.storage import Store
from sayso.diarisation.member import Agents
from sayso.errors import UnusableAudio
from sayso.frontend.fingerprint import Fingerprint, fingerprint
from sayso.results import Result
from sayso.verifier import Model

ODD = "wrong_words", "different_voice", "unsure"  # The reasons that may as well be the other takes' fault.
_REFERENCE_TAKES = 3  # A new take is compared with the first few, so a chain of takes cannot drift to another voice.
_LEADERS = 3  # The takes that are tried in turn as the one to agree with.


class TakeRefused(AccountError):
    """A usable recording that cannot join an enrolment: `wrong_words`, `different_voice`, `unsure` or `replay`."""


@dataclass(frozen=True)
class Checked:
    """A take that is ready to be written. synthetic: the detector's score, if there is a detector."""

    take: Take
    packed: bytes
    fingerprint: Fingerprint
    speech_seconds: float
    synthetic: float | None = None


def check_takes(
    store: Store,
    model: Model,
    profile: Profile | None,
    new: Sequence[Take],
    earlier: Sequence[Take],
    *,
    left_out: list[str] | None = None,
    lenient: bool = False,
    instead: Callable[[str], list[Checked]] = lambda reason: [],
    agents: Agents = tuple,
) -> list[Checked]:
    """Return the new takes that may join the earlier ones, or raise the first refusal and write it to the audit log.

    With no earlier takes, it is enough that most of the new ones agree.
    left_out: gets a line for each take that is left out. Messages name files only if it is given.
    lenient: leave out unusable takes too, instead of raising, as long as one is left.
    instead: given the reason for a refusal, it may return takes that are to stand after all.
    """
    if len(earlier) + len(new) > store.policy.max_takes:
        raise Conflict("too_many_takes", f"a profile holds at most {store.policy.max_takes} takes")
    profile_id = profile.id if profile else None
    with store.recording_refusals("take", profile_id):
        judged = _judged(model, new, earlier, agents)
    refused = [(checked, result) for checked, result in judged if result.reason]
    odd = [(checked, result) for checked, result in refused if result.reason in ODD]
    unfit = [(checked, result) for checked, result in refused if result.reason not in ODD]
    joined = len(new) - len(refused)
    outvoted = not joined or (not earlier and len(odd) >= joined)
    if outvoted or (not lenient and (unfit or (earlier and odd))):
        checked, result = ((odd or unfit) if lenient and joined else (unfit or odd))[0]
        if after_all := instead(str(result.reason)):
            return after_all
        store.record_alone("take", profile_id, str(result.reason), synthetic=checked.synthetic)
        message = result.advice if left_out is None else f"{checked.take.widest.name}: {result.advice}"
        raise (UnusableAudio if result.decision == "retry" else TakeRefused)(str(result.reason), message)
    if left_out is not None:
        left_out += [f"{each.take.widest.name} ({result.reason}): {result.advice}" for each, result in refused]
    return [checked for checked, result in judged if not result.reason]


def agreeing_pair(model: Model, first: Take, second: Take) -> list[Checked]:
    """Return both takes if they could begin an enrolment, and otherwise neither."""
    judged = _judged(model, [first, second], [])
    return [] if any(result.reason for _, result in judged) else [checked for checked, _ in judged]


def _judged(
    model: Model, new: Sequence[Take], earlier: Sequence[Take], agents: Agents = tuple
) -> list[tuple[Checked, Result]]:
    """Cut each new take down to the person's own speech, and judge those that have any."""
    heard = [[take.recording(model.band) for take in some] for some in (new, earlier[:_REFERENCE_TAKES])]
    parts = model.enroller.members_speech(heard[0], heard[1], agents)
    own = [take.cut_to(part) for take, part in zip(new, parts, strict=True) if not isinstance(part, UnusableAudio)]
    judged = iter(_compared(model, own, earlier) if own else [])

    def refused(take: Take, problem: UnusableAudio) -> tuple[Checked, Result]:
        return Checked(take, b"", take.recording(model.band).fingerprint, 0.0), model.retry_result(problem, None, 0.0)

    pairs = zip(new, parts, strict=True)
    return [refused(take, part) if isinstance(part, UnusableAudio) else next(judged) for take, part in pairs]


def _compared(model: Model, new: Sequence[Take], earlier: Sequence[Take]) -> list[tuple[Checked, Result]]:
    """Return each new take with its result against the others. A copy of another take is rejected as a replay."""
    said = [(take.recording(model.band), take.text) for take in (*earlier, *new)]
    marks, fresh = [fingerprint(recording.audio()) for recording, _ in said], range(len(earlier), len(said))

    def led_by(leader: int) -> dict[int, Result]:
        """Check each take against those accepted so far, from `leader` on. A refused one gets a second turn."""
        joined, results = list(range(len(earlier))), {}
        order = sorted(fresh, key=lambda n: n != leader)
        met: dict[int, list[int]] = {}
        for n in order + order:
            if n not in joined and met.get(n) != joined[:_REFERENCE_TAKES]:
                met[n] = joined[:_REFERENCE_TAKES]
                results[n] = model.enroller.check_take(*said[n], [said[other] for other in met[n]], is_own=True)
                joined += [] if results[n].reason else [n]
        return results

    attempts = (led_by(leader) for leader in fresh[: 1 if earlier else _LEADERS])
    results = next(attempts)
    if not _mostly_agree(results):
        results = next(filter(_mostly_agree, attempts), results)
    for n in fresh:
        # A copy is all sound that recurs, of which the model may say anything.
        if (original := reuse(marks[n], [mark.to_bytes() for mark in marks[:n]]).copy_of) is not None:
            advice = f"this recording has been used before, as take {original + 1}: speak again"
            results[n] = replace(results[n], decision="reject", reason="replay", advice=advice)
    scores = {n: synthetic_score(model, said[n][0]) for n in fresh if results[n].decision != "retry"}
    return [
        (Checked(take, takes.pack(take), marks[n], results[n].speech_seconds, scores.get(n)), results[n])
        for n, take in zip(fresh, new, strict=True)
    ]


def _mostly_agree(results: dict[int, Result]) -> bool:
    decisions = [result.decision for result in results.values()]
    return decisions.count("accept") > decisions.count("reject")
