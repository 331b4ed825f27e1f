"""Progress bars, on standard error and only at a terminal."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sayso.runtime.runner import Progress


@contextmanager
def bars() -> Iterator["Progress"]:
    from rich import progress
    from rich.console import Console

    console = Console(stderr=True)
    title = progress.TextColumn("{task.description}", markup=False)
    columns = title, progress.BarColumn(), progress.MofNCompleteColumn(), progress.TimeElapsedColumn()
    with progress.Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as shown:

        def track(results: Iterable[Any], description: str, total: int) -> Iterator[Any]:
            task = shown.add_task(description, total=total)
            try:
                for result in results:
                    yield result
                    shown.advance(task)
            finally:
                shown.remove_task(task)

        yield track
