"""Notes which parts of the port run: marked places in its library, and lines of its Python."""

from __future__ import annotations

import contextlib
import ctypes
import sys
from collections.abc import Iterator
from types import FrameType
from typing import Any


class _Site(ctypes.Structure):
    """As in ``templates/watch/sites.h``."""

    _fields_ = (
        ("number", ctypes.c_int),
        ("line", ctypes.c_int),
        ("ran", ctypes.c_int),
        ("next", ctypes.c_void_p),
    )


def take_sites(first: Any) -> Iterator[tuple[int, int, bool]]:
    """The number and line of each compiled site, and whether it ran. It then counts as not run."""
    address = ctypes.cast(first, ctypes.POINTER(ctypes.c_void_p))[0]
    while address:
        site = _Site.from_address(address)
        yield site.number, site.line, bool(site.ran)
        site.ran, address = 0, site.next


class Lines:
    def __init__(self, files: dict[str, str]) -> None:
        """``files`` maps the path of each file to watch to the name that it is reported by."""
        self._files = files
        self._ran: set[tuple[str, int]] = set()

    @contextlib.contextmanager
    def traced(self) -> Iterator[None]:
        before = sys.gettrace()
        sys.settrace(self._enter if self._files else before)
        try:
            yield
        finally:
            sys.settrace(before)

    def _enter(self, frame: FrameType, event: str, _: Any) -> Any:
        return self._step if frame.f_code.co_filename in self._files else None

    def _step(self, frame: FrameType, event: str, _: Any) -> Any:
        self._ran.add((self._files[frame.f_code.co_filename], frame.f_lineno))
        return self._step

    def take(self) -> list[tuple[str, int]]:
        ran, self._ran = self._ran, set()
        return list(ran)
