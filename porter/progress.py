"""Shows what a long command is doing: one changing line on a terminal, and plain lines in a log."""

from __future__ import annotations

import contextlib
import logging
import sys
import time
from collections.abc import Iterator

LOG = logging.getLogger("porter.progress")


class _Handler(logging.Handler):
    """Says nothing in the first ``pause`` seconds, and in a log waits as long between two lines."""

    def __init__(self, stack: contextlib.ExitStack, pause: float) -> None:
        super().__init__()
        self._stack, self._pause = stack, pause
        self._due = time.monotonic() + pause
        self._show = self._start if sys.stderr.isatty() else self._print

    def emit(self, record: logging.LogRecord) -> None:
        if time.monotonic() >= self._due:
            self._show("".join(c if c.isprintable() else "?" for c in record.getMessage()))

    def _print(self, text: str) -> None:
        print(text, file=sys.stderr, flush=True)
        self._due = time.monotonic() + self._pause

    def _start(self, text: str) -> None:
        from rich import console, progress  # slow, and a short run never gets here

        line = progress.TextColumn("{task.description}", markup=False)
        columns = progress.SpinnerColumn(), progress.TimeElapsedColumn(), line
        bar = progress.Progress(*columns, console=console.Console(stderr=True), transient=True)
        task = self._stack.enter_context(bar).add_task(text, total=None)
        self._show = lambda text: bar.update(task, description=text)


@contextlib.contextmanager
def shown(pause: float = 0) -> Iterator[None]:
    """While it lasts, ``LOG.info`` reaches the user."""
    with contextlib.ExitStack() as stack:
        handler = _Handler(stack, pause)
        LOG.setLevel(logging.INFO)
        LOG.addHandler(handler)
        stack.callback(LOG.removeHandler, handler)
        yield
