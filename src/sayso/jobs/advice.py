"""The report that `sayso check` prints: what a list holds, its faults, and what to collect next."""

from collections.abc import Sequence

from sayso.decision.tail import FEWEST_SPEAKERS, MANY_SPEAKERS
from sayso.jobs.checking import AudioFindings, Findings
from sayso.jobs.labels import FEWEST_SPEAKERS as FEWEST_COMPARED
from sayso.lists.paths import sample

REPEATED_SPEAKERS = 25
SHORT_SECONDS = 1.5
NOISY_DB = 12
EVIDENCE = {"recording": "shares a recording with", "name": "has the same name as", "voice": "sounds like"}


def description(found: Findings) -> list[str]:
    lines = [f"Recordings: {found.recordings} usable, of {found.listed} listed"]
    heard = found if isinstance(found, AudioFindings) else None
    if found.recordings:
        lines += [
            f"Speakers:   {found.speakers}" + (f", of whom {heard.low_voices} have low voices" if heard else ""),
            f"Sessions:   {found.sessions}, and speakers with two or more: {found.speakers_with_two_sessions}",
        ]
    if found.recordings and isinstance(found, AudioFindings):
        lines += [
            f"Net speech: {found.speech_seconds / 60:.1f} minutes; the median recording has "
            f"{found.median_speech_seconds:.1f} s, {found.median_snr_db:.0f} dB above the noise",
            f"Bandwidth:  {found.narrow_band} telephone, {found.recordings - found.narrow_band} wide",
            f"Texts:      {found.texts}" + (f"; recordings with none: {found.without_text}" * bool(found.without_text)),
        ]
    sections = {
        "Unreadable files, which stop training": heard.unreadable if heard else [],
        f"Unusable {'audio' if heard else 'rows'}, which training leaves out": [
            f"{each['path']}: {each['reason']}" for each in found.unusable
        ],
        "Echo or crosstalk, which enrolling and verifying leave out": [
            f"{each['path']}: {each['seconds']:.1f} s" for each in (heard.echo if heard else [])
        ],
        "Recordings with more than one voice": heard.two_voices if heard else [],
        "Duplicates": [_duplicate(each) for each in found.duplicates],
        "Labels to check by ear": [_doubt(each) for each in found.doubtful_labels],
        "Recordings that may say other words": [
            f"{each['path']} should say {each['text']!r}" for each in (heard.other_words if heard else [])
        ],
        "Speakers who may be one person": [f"{first!r} and {second!r}" for first, second in found.alike_speakers],
        "Speakers shared with the evaluation list": [
            f"{each['speaker']!r} {EVIDENCE[each['evidence']]} {each['as']!r}" for each in found.shared_speakers or []
        ],
    }
    for title, entries in sections.items():
        lines += _section(f"{title} ({len(entries)})", entries)
    if not any(sections.values()):
        lines += ["", "No fault was found."]
    if found.shared_speakers == []:
        lines += ["", "No speaker was found in both lists."]
    if not found.voices_compared:
        lines += ["", f"The speakers were not compared with each other, which takes {FEWEST_COMPARED} speakers."]
    return lines + _section("What to collect next", next_steps(found))


def next_steps(found: Findings) -> list[str]:
    """Return advice on what to collect next, with the most useful first."""
    steps = []
    if found.speakers < FEWEST_SPEAKERS:
        steps.append(f"More speakers: training needs {FEWEST_SPEAKERS}, and does best from {MANY_SPEAKERS}.")
    elif found.speakers < MANY_SPEAKERS:
        steps.append(f"More speakers, towards {MANY_SPEAKERS}: with few, the threshold carries a wide margin.")
    if not found.recordings:
        return steps
    if (
        isinstance(found, AudioFindings)
        and min(found.low_voices, found.speakers - found.low_voices) < found.speakers / 4
    ):
        lacking = "low" if found.low_voices < found.speakers / 2 else "high"
        steps.append(f"More {lacking} voices: the false-accept rate is known only for the kinds of voice in the list.")
    if (missing := min(REPEATED_SPEAKERS, found.speakers) - found.speakers_with_two_sessions) > 0:
        steps.append(
            f"A second session, on another day and device, from {missing} more of the speakers: "
            "false rejects are measured on those. Name the sessions in a session column."
        )
    if not isinstance(found, AudioFindings):
        return steps
    if (found.median_speech_seconds or 0) < SHORT_SECONDS:
        steps.append("Longer recordings: choose a phrase that takes two or three seconds to say.")
    if (found.median_snr_db or 0) < NOISY_DB:
        steps.append("Quieter recordings, unless your users will have this much noise.")
    if found.without_text:
        steps.append("What each recording says, in a text column, unless you will verify free speech.")
    if found.rare_words:
        steps.append(
            f"More speakers saying {sample(found.rare_words)}, if those are to be a shared phrase or prompts: "
            f"a word is learnt from {FEWEST_SPEAKERS} speakers or more."
        )
    if 0 < found.narrow_band < found.recordings:
        steps.append("Wide-band takes in place of the telephone ones, if you will train with --band wide.")
    return steps


def _duplicate(copy: dict[str, str]) -> str:
    labels = f", but is labelled {copy['speaker']!r} and not {copy['of_speaker']!r}"
    kind = "" if copy["kind"] == "exact" else " (encoded again, so training would keep both)"
    return f"{copy['path']} repeats {copy['of']}{kind}{labels if copy['speaker'] != copy['of_speaker'] else ''}"


def _doubt(label: dict[str, str | None]) -> str:
    like = f"sounds like {label['sounds_like']!r}" if label["sounds_like"] else "is unlike that speaker's others"
    return f"{label['path']} is labelled {label['speaker']!r}, but {like}"


def _section(title: str, entries: Sequence[str]) -> list[str]:
    return ["", f"{title}:", *(f"  {entry}" for entry in entries)] if entries else []
