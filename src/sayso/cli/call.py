"""`sayso call`."""

import json
from typing import Annotated, Any

import typer

from sayso.cli import status
from sayso.cli.people import AsJson, AudioPath, Channel, Far, Format, Name
from sayso.errors import SaysoError


def call(
    name: Name,
    audio: AudioPath,
    url: Annotated[str, typer.Option(envvar="SAYSO_URL", help="The service.")] = "http://127.0.0.1:8000",
    key: Annotated[str | None, typer.Option(envvar="SAYSO_API_KEY", help="One of its API keys.")] = None,
    watchlist: Annotated[list[str] | None, typer.Option(help="Screen the caller against it. Can be repeated.")] = None,
    enrol: Annotated[bool, typer.Option("--enrol", help="Enrol an empty profile that has consent.")] = False,
    far: Far = None,
    channel: Channel = None,
    format: Format = None,
    as_json: AsJson = False,
) -> None:
    """Play a recording to a running service as a live call, and show the decision forming."""
    from sayso.audio import Clip, load, rereadable
    from sayso.audio.loading import MAX_SECONDS
    from sayso.frontend.cepstra import BANDS
    from sayso.service.calls.client import Client

    if not key:
        raise SaysoError("give an API key with --key or SAYSO_API_KEY: `sayso keys create` makes one")
    client, source = Client(url, key), rereadable(Clip(audio, channel=channel, format=format), MAX_SECONDS)
    sound = load(source, BANDS["wide"].rate)
    if sound.source_rate < sound.rate:
        sound = load(source, sound.source_rate)
    shown, action = "", "enrol" if enrol else "verify"
    for now in client.play(sound, profile=name, action=action, watchlists=watchlist or [], far=far):
        line = _in_words(now)
        if line != shown and not as_json:
            typer.echo(f"{now['seconds']:6.1f} s  {line}")
        shown = line
    ending = f"{now['decision']} ({now['reason']}): {now['advice']}" if now["reason"] else now["decision"]
    typer.echo(json.dumps(now) if as_json else ending)
    raise typer.Exit(status.OF_DECISION[now["decision"]])


def _in_words(call: dict[str, Any]) -> str:
    parts = [call["reason"] or call["decision"], f"{call['speech_seconds']:.1f} s of speech"]
    if call["score"] is not None:
        parts.append(f"score {call['score']:.2f}, threshold {call['threshold']:.2f}")
    parts += [f"matches {match['name']!r} on {match['watchlist']!r}" for match in call["matches"] or ()]
    return ", ".join(parts)
