"""Counts what a step asks of the CUDA driver, whichever framework or library does the asking."""

from __future__ import annotations

import ctypes
import re
from collections.abc import Callable
from typing import Any

_DRIVER_API, _ON_ENTRY = 1, 0
_LAUNCH = re.compile(rb"cu(Launch|GraphLaunch|Memcpy|Memset)")
_WAIT = re.compile(rb"cu(\w+Synchronize|Memcpy(?!DtoD|\w*Async))")


class _Call(ctypes.Structure):
    """The start of ``CUpti_CallbackData``."""

    _fields_ = (("site", ctypes.c_int), ("name", ctypes.c_char_p))


_Callback = ctypes.CFUNCTYPE(
    None, ctypes.c_void_p, ctypes.c_int, ctypes.c_uint32, ctypes.POINTER(_Call)
)


def count(library: str, step: Callable[[], Any]) -> dict[str, int]:
    """Kernels, copies and fills are all launches. Empty if CUPTI cannot watch this process."""
    names: list[bytes] = []

    def note(_data: int, _domain: int, _number: int, call: Any) -> None:
        if call.contents.site == _ON_ENTRY:
            names.append(call.contents.name)

    cupti, subscriber, callback = ctypes.CDLL(library), ctypes.c_void_p(), _Callback(note)
    if cupti.cuptiSubscribe(ctypes.byref(subscriber), callback, None):
        return {}
    try:
        if cupti.cuptiEnableDomain(1, subscriber, _DRIVER_API):
            return {}
        step()
    finally:
        cupti.cuptiUnsubscribe(subscriber)
    kinds = {"launches": _LAUNCH, "waits": _WAIT}
    return {kind: sum(bool(each.match(name)) for name in names) for kind, each in kinds.items()}
