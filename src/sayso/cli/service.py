"""`sayso serve`, and `sayso call`, which tries a running service."""

import json
import sys
from typing import Annotated, Any

import typer

from sayso.cli import status
from sayso.cli.people import AsJson, AudioPath, Channel, Far, Format, ModelPath, Name, StoreUrl
from sayso.errors import SaysoError


def serve(
    model: ModelPath = None,
    store: StoreUrl = None,
    host: Annotated[str | None, typer.Option(help="Default: $SAYSO_HOST, or 127.0.0.1.")] = None,
    port: Annotated[int | None, typer.Option(help="Default: $SAYSO_PORT, or 8000. 0 takes any free port.")] = None,
    workers: Annotated[int | None, typer.Option(help="Processes. Default: $SAYSO_WORKERS, or 1.")] = None,
    far: Far = None,
    audiosocket_port: Annotated[
        int | None, typer.Option(help="Take calls from Asterisk here. Default: $SAYSO_AUDIOSOCKET_PORT, or not at all.")
    ] = None,
) -> None:
    """Run the voice login service and its web page. The first start gives you an API key."""
    from sayso.service import server, settings

    listening = {"host": host, "port": port, "audiosocket_port": audiosocket_port}
    chosen = settings.read(model=model and str(model), store=store, workers=workers, far=far, **listening)
    server.serve(chosen, typer.echo, at_terminal=sys.stdout.isatty())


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
