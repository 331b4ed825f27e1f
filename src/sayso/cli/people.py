"""`enrol`, `verify` and `identify`: the accounts layer at the command line."""

import dataclasses
import json
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from sayso.cli import status
from sayso.cli.printing import show
from sayso.cli.pull import mention_pull
from sayso.errors import SaysoError

if TYPE_CHECKING:
    from sayso.accounts.enrolment.importing import Report
    from sayso.audio import Clip
    from sayso.lists import Take

Name = Annotated[str, typer.Argument(metavar="NAME", help="The person's profile.")]
AudioPath = Annotated[str, typer.Argument(metavar="AUDIO", help="A recording, or - for standard input.")]
ModelPath = Annotated[
    Path | None,
    typer.Option(
        "--model", envvar="SAYSO_MODEL", help="A file, or `bundled`. Default: the pulled model, if there is one."
    ),
]
StoreUrl = Annotated[
    str | None,
    typer.Option(
        "--store",
        metavar="URL",
        help="An SQLite file or a postgresql:// URL. Default: $SAYSO_STORE, or a file in your data folder.",
    ),
]
Far = Annotated[
    float | None, typer.Option(metavar="RATE", envvar="SAYSO_FAR", help="The false-accept rate, such as 0.01.")
]
Channel = Annotated[int | None, typer.Option(min=1, help="For a call with a talker on each channel: which, from 1.")]
Format = Annotated[str | None, typer.Option(help="For audio with no header: mulaw, alaw, gsm, s16le:8000 and so on.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def enrol(
    name: Annotated[
        str,
        typer.Argument(metavar="NAME|LIST", help="The person. Or, alone: an enrolment list, or a folder of speakers."),
    ],
    audio: Annotated[
        list[str] | None,
        typer.Argument(metavar="[AUDIO]...", help="Recordings, folders of them, or - for standard input."),
    ] = None,
    text: Annotated[
        list[str] | None,
        typer.Option(
            help="The phrase that was said. Leave it out for free speech; give one per recording for prompts."
        ),
    ] = None,
    model: ModelPath = None,
    store: StoreUrl = None,
    consent: Annotated[
        str | None, typer.Option(help="The words that the person has agreed to, for the record.")
    ] = None,
    fraudster: Annotated[
        str | None, typer.Option(metavar="WATCHLIST", help="Hold the voice on this list, with no consent or login.")
    ] = None,
    staff: Annotated[
        bool, typer.Option("--staff", help="An agent or a menu: leave this voice out of all audio. Needs --consent.")
    ] = False,
    add: Annotated[bool, typer.Option("--add", help="Add these recordings to an existing profile.")] = False,
    replace: Annotated[bool, typer.Option("--replace", help="Replace an existing profile's recordings.")] = False,
    channel: Channel = None,
    format: Format = None,
    as_json: Annotated[bool, typer.Option("--json", help="For a list: print a line of JSON for each person.")] = False,
) -> None:
    """Enrol a person from recordings of their voice, or everyone in a list."""
    from sayso import accounts
    from sayso.accounts.attempts.vetoes import load_model
    from sayso.accounts.enrolment.enrolment import consent_to
    from sayso.accounts.enrolment.importing import enrol_all

    if add and replace:
        raise SaysoError("give --add or --replace, not both")
    if fraudster is not None and consent is not None:
        raise SaysoError("a fraudster is held without consent: give --fraudster or --consent, not both")
    if staff and (fraudster is not None or text):
        raise SaysoError("a staff voice has no text and is on no watchlist: give --staff without --text or --fraudster")
    if staff and consent is None and not (add or replace):
        raise SaysoError("a staff voice needs consent: give the words that the person has agreed to with --consent")
    if not audio and len(text or ()) > 1:
        raise SaysoError("with a list, --text is one phrase: give other texts in its `text` column")
    if audio and as_json:
        raise SaysoError("--json is for a list: `sayso profiles show` prints one person")
    clips, people = (_clips(audio, channel, format), {}) if audio else ([], _people(name, channel, format))
    verifier = load_model(model)
    left_out: list[str] = []
    with accounts.open_store(store) as opened:
        options: dict[str, Any] = {
            "consent": None if consent is None else consent_to(opened, consent),
            "existing": "extend" if add else "replace" if replace else "refuse",
            "fraudster_on": fraudster,
            "staff": staff,
        }
        if not audio:
            raise typer.Exit(
                _report(enrol_all(opened, verifier, people, text[0] if text else None, **options), as_json)
            )
        try:
            profile = accounts.enrol(opened, verifier, name, clips, text, left_out=left_out, **options)
        except accounts.AccountError as error:
            if error.code == "profile_exists":
                raise SaysoError(f"{error}: give --add to add to it, or --replace to start again") from error
            raise
    for line in left_out:
        typer.echo(f"Left out {line}. Record it again, and enrol it with --add.", err=True)
    if fraudster is not None:
        typer.echo(f"Put {profile.name} on the watchlist {fraudster} from {profile.holdings}.")
    elif staff:
        typer.echo(f"Registered {profile.name} as a staff voice from {profile.holdings}.")
    else:
        typer.echo(f"Enrolled {profile.name} from {profile.holdings}.")
        if not profile.complete:
            advice = "It can log in, with more false rejections: enrol more with --add."
            typer.echo(f"The enrolment is incomplete, and {profile.shortfall}. {advice}", err=True)
    if not profile.details.texts:
        mention_pull(model)


def _clips(paths: list[str], channel: int | None, format: str | None) -> list["Clip"]:
    from sayso.audio import Clip
    from sayso.lists.folders import audio_files

    if paths.count("-") > 1:
        raise SaysoError("standard input holds one recording: give - only once")
    files: list[str | Path] = []
    for path in paths:
        if not (found := audio_files(Path(path)) if path and Path(path).is_dir() else [path]):
            raise SaysoError(f"{path}: there are no audio files in it")
        files += found
    return [Clip(file, channel=channel, format=format) for file in files]


def _people(path: str, channel: int | None, format: str | None) -> dict[str, list["Take"]]:
    """The options stand in for what a row does not say."""
    from sayso.lists import Take, read_enrolment

    if not path or not Path(path).exists():
        raise SaysoError(f"give the recordings of {path!r}, or the path of an enrolment list or a folder of speakers")

    def completed(clip: "Clip") -> "Clip":
        return dataclasses.replace(clip, channel=clip.channel or channel, format=clip.format or format)

    listed = read_enrolment(path)
    return {name: [Take(completed(take.clip), take.text) for take in takes] for name, takes in listed.items()}


def _report(reports: Iterable["Report"], as_json: bool) -> int:
    """Print each as it comes, and return the exit status."""
    counts = Counter[str]()
    for report in reports:
        counts[report.outcome] += 1
        if as_json:
            typer.echo(json.dumps(dataclasses.asdict(report)))
            continue
        cause = f"({report.reason}) " if report.reason else ""
        typer.echo(f"{report.outcome}\t{report.name}\t{cause}{report.message}")
        for line in report.left_out:
            typer.echo(f"{report.name}: left out {line}", err=True)
    typer.echo(", ".join(f"{count} {outcome.replace('_', ' ')}" for outcome, count in counts.items()), err=True)
    return status.BAD_INPUT if counts["failed"] else 0


def verify(
    name: Name,
    audio: AudioPath,
    text: Annotated[str | None, typer.Option(help="What should have been said. Default: the enrolled phrase.")] = None,
    model: ModelPath = None,
    store: StoreUrl = None,
    far: Far = None,
    login: Annotated[
        bool, typer.Option("--login", help="Count this as a login: use the recording up, and count a failure.")
    ] = False,
    channel: Channel = None,
    format: Format = None,
    as_json: AsJson = False,
) -> None:
    """Check a recording against an enrolled person. Exits with 0 to accept, 1 to reject and 3 to retry."""
    from sayso import accounts
    from sayso.accounts.attempts.vetoes import load_model
    from sayso.accounts.people import profiles, voiceprints
    from sayso.audio import Clip

    verifier = load_model(model)
    with accounts.open_store(store, create=False) as opened:
        known = voiceprints.models_of(opened, profile := profiles.get(opened, name))
        judge = accounts.login if login else accounts.check
        result = judge(opened, verifier, name, Clip(audio, channel=channel, format=format), text, far=far)
    if verifier.id not in known:
        typer.echo(
            f"Enrolled with another model: the voiceprint was rebuilt for {verifier.id} from the takes.", err=True
        )
    show(result, as_json)
    if result.attempt and not as_json:
        typer.echo(f"If it was them, `sayso profiles vouch` can learn from attempt {result.attempt}.", err=True)
    if not profile.details.texts:
        mention_pull(model)
    raise typer.Exit(status.OF_DECISION[result.decision])


def identify(
    audio: AudioPath,
    watchlist: Annotated[str | None, typer.Option(help="Search only this list.")] = None,
    model: ModelPath = None,
    store: StoreUrl = None,
    far: Far = None,
    limit: Annotated[int, typer.Option(min=1, help="The most people to print.")] = 5,
    closed: Annotated[
        bool, typer.Option("--closed", help="It is one of those enrolled: say which. This names a stranger too.")
    ] = False,
    channel: Channel = None,
    format: Format = None,
    as_json: AsJson = False,
) -> None:
    """Find who is speaking among the enrolled. Exits with 0 for a match, 1 for nobody and 3 to retry."""
    from sayso import accounts
    from sayso.accounts.attempts.vetoes import load_model
    from sayso.audio import Clip

    clip = Clip(audio, channel=channel, format=format)
    with accounts.open_store(store, create=False) as opened:
        found = accounts.identify(
            opened, load_model(model), clip, watchlist=watchlist, far=far, limit=limit, closed=closed
        )
    if as_json:
        typer.echo(json.dumps(dataclasses.asdict(found)))
    elif closed and found.matches:
        for each in found.candidates:
            typer.echo(f"{each.name}: {each.chance:.0%} likely, score {each.score:.2f}")
    elif found.matches:
        for match in found.matches:
            typer.echo(f"{match.name}: score {match.score:.2f}, threshold {found.threshold:.2f}")
    elif found.reason == "nobody":
        typer.echo(f"nobody, of {found.searched} searched")
    if not as_json and found.reason not in (None, "nobody"):
        typer.echo(f"{found.decision} ({found.reason}): {found.advice}")
    matched = {match.name for match in found.matches}
    if not (as_json or closed) and (others := [each for each in found.candidates if each.name not in matched]):
        typer.echo("Nearest, with no match: " + "; ".join(f"{each.name}, {each.odds}" for each in others), err=True)
    if found.skipped:
        typer.echo(f"{found.skipped} could not be searched with this model: see `sayso store rebuild`.", err=True)
    mention_pull(model)
    raise typer.Exit(status.OF_DECISION[found.decision])
