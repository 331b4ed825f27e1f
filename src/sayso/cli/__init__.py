"""The command line. Commands parse, call and print; each imports what it needs when it runs, so `--help` is quick."""

import atexit
import gc
import os
import sys

import typer

from sayso.cli import administration, evaluate, fusing, models, people, pull, scoring, service, status, training
from sayso.errors import SaysoError, UnusableAudio

app = typer.Typer(
    help="Self-hosted speaker verification.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
app.command()(scoring.demo)
app.command()(pull.pull)
app.command()(training.check)
app.command()(training.train)
app.command()(scoring.score)
app.command()(scoring.compare)
app.command()(people.enrol)
app.command()(people.verify)
app.command()(people.identify)
app.command()(service.serve)
app.command()(service.call)
app.command("eval")(evaluate.evaluate)
app.command()(fusing.calibrate)
app.command()(fusing.fuse)
app.command()(evaluate.reproduce)
app.command()(models.embed)
app.command()(models.info)
app.command()(training.cache)
for name, summary in administration.GROUPS.items():
    app.add_typer(typer.Typer(cls=administration.LazyGroup, help=summary, no_args_is_help=True), name=name)


def main() -> None:
    """Run a command. Only a command's own verdict exits with 0 or 1: every failure has another status."""
    # Imports make many objects and little garbage, and searching them would be a quarter of a cold start.
    gc.set_threshold(300_000)
    atexit.register(gc.freeze)
    if sys.argv[1:2] in (["enrol"], ["verify"], ["identify"], ["compare"], ["call"]):
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # They use one, and idle ones spin as they start.
    try:
        app()
    except UnusableAudio as error:
        typer.echo(f"sayso: retry: {error}", err=True)
        sys.exit(status.RETRY)
    except SaysoError as error:
        typer.echo(f"sayso: {error}", err=True)
        sys.exit(status.BAD_INPUT)
    except OSError as error:
        from sayso.audio.sources import name_of

        cause = f"{name_of(error.filename)}: {error.strerror}" if error.filename else error
        typer.echo(f"sayso: {cause}", err=True)
        sys.exit(status.BAD_INPUT)
    except Exception:
        sys.excepthook(*sys.exc_info())
        sys.exit(status.CRASH)
