"""`pull`, and the note that tells people of it."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import typer

from sayso.cli.printing import bars
from sayso.errors import SaysoError

_DETECTOR = "Screening for synthetic speech"  # The heading of its options in the help.
GAIN = (
    "Without a network, Sayso turns away most genuine speakers of free speech. `sayso pull` downloads one (28 MB), "
    "which makes half the errors or fewer on real calls. This is said only once."
)


def _option(name: str, metavar: str | None, help: str) -> Any:
    return typer.Option(name, metavar=metavar, help=help, rich_help_panel=_DETECTOR)


def pull(
    network: Annotated[
        str | None,
        typer.Argument(metavar="[OWNER/REPO/FILE]", help="On the Hugging Face hub. Default: 3D-Speaker's CAM++."),
    ] = None,
    source: Annotated[
        str | None,
        typer.Option("--from", metavar="FILE", help="An ONNX file, or a model that `pull` fitted on another machine."),
    ] = None,
    quantise: Annotated[
        bool | None,
        typer.Option(
            "--quantise/--no-quantise", help="Run the network in eight bits. Default: if this machine is faster so."
        ),
    ] = None,
    detector: Annotated[
        str | None, _option("--detector", "OWNER/REPO/FILE|FILE", "Get this ONNX detector, and no speaker network.")
    ] = None,
    false_alarms: Annotated[
        float | None, _option("--false-alarms", "RATE", "The share of real recordings to refuse. Default: 0.01.")
    ] = None,
    real: Annotated[
        Path | None, _option("--real", "LIST", "Real people on your own lines. Default: the store's takes.")
    ] = None,
    store: Annotated[str | None, _option("--store", "URL", "The store whose takes set the threshold.")] = None,
    clones: Annotated[
        Path | None, _option("--synthetic", "LIST", "Synthetic speech to try it on. Default: a few bundled samples.")
    ] = None,
    preemphasis: Annotated[
        float | None, _option("--preemphasis", "X", "If its makers pre-emphasise the waveform: usually 0.97.")
    ] = None,
    standardise: Annotated[
        bool | None, _option("--standardise/--no-standardise", None, "If its makers scale it to a variance of 1.")
    ] = None,
) -> None:
    """Download a speaker network and fit it, or a detector of synthetic speech. Every command then uses it."""
    for_detector = false_alarms, real, clones, store, preemphasis, standardise
    if detector is None and any(each is not None for each in for_detector):
        raise SaysoError("these options are for a detector: name it with --detector")
    if detector is None:
        _pull_network(network, source, quantise)
        return
    if network is not None or source is not None or quantise is not None:
        raise SaysoError("pull a speaker network and a --detector in two commands")
    from sayso.cli.detector import pull_detector

    pull_detector(detector, *for_detector)


def _pull_network(network: str | None, source: str | None, quantise: bool | None) -> None:
    from sayso.files import require_writable, whole
    from sayso.runtime.runner import Runner
    from sayso.systems.pretrained import hub
    from sayso.training import pulling
    from sayso.verifier import pulled_path

    if network is not None and source is not None:
        raise SaysoError("give a name on the hub or --from, not both")
    if source is not None:
        spec, path = source, hub.on_disk(source)
    elif network is not None:
        spec, path = network, hub.locate(network)
    else:
        spec, path = hub.DEFAULT_NETWORK, hub.download(hub.DEFAULT_NETWORK)
    target = pulled_path()
    require_writable(target)
    try:
        with bars() as progress:
            model = pulling.model_from(path, spec, Runner(progress=progress), quantise)
        data = model.to_bytes()
        with whole(target, "wb") as file:
            file.write(data)
    except OSError as error:
        raise SaysoError(f"{error.filename or target}: {error.strerror}. Nothing was changed") from error
    pulled = model.origin["network"]
    typer.echo(f"Every command now uses model {model.id}, with {pulled['file']}.")
    if pulled.get("quantised"):
        typer.echo("The network runs in eight bits. `sayso pull --no-quantise` keeps it in float32.")
    typer.echo(f"It is in {target}. Machines that share a store each need that file: `sayso pull --from FILE`.")
    typer.echo("People who are enrolled move to it at their next login, or all at once with `sayso store rebuild`.")


def mention_pull(chosen: Path | None) -> None:
    """Suggest `pull` once, after free speech has been judged with no network. `chosen` is the command's --model."""
    from sayso.verifier import BUNDLED, pulled_path

    if str(chosen or BUNDLED) == BUNDLED and not pulled_path().exists():
        with suppress(OSError):  # It has been said, or cannot be remembered and would be said every time.
            pulled_path().parent.mkdir(parents=True, exist_ok=True)
            pulled_path().with_name("pull-mentioned").touch(exist_ok=False)
            typer.echo(GAIN, err=True)
