"""Joins a few short helper headers into the two that sources include."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping

DEVICE_HEADERS = {
    f"port/{name}.h"
    for name in ("accessor", "atomic", "blas", "complex", "device", "half", "macros", "warp")
}
_HEAD = re.compile(r"(?://.*\n)*#pragma once\n")
_INCLUDE = re.compile(r'#include ([<"])(.*)[>"]')
_SEAM = "}  // namespace port\n\nnamespace port {\n\n"


def joined(files: Mapping[str, str], named: Collection[str]) -> dict[str, str]:
    """The headers that are ``named`` by the port's own sources stay, with all that they include."""
    tops = [name for name in ("port/device.h", "port/tensor.h") if name in files]
    apart = {*tops, *named, *["port/dtype.h"] * ("port/shape.h" in files)}
    result = dict(files)
    for top in tops:
        result[top] = _expanded(top, result, apart)
    return result


def _expanded(top: str, files: dict[str, str], apart: Collection[str]) -> str:
    """Takes the headers that it holds out of ``files``."""
    includes: set[str] = set()
    body: list[str] = []

    def expand(text: str) -> None:
        depth = 0
        for line in _HEAD.sub("", text).splitlines():
            depth += line.startswith(("#if", "#pragma push")) - line.startswith(
                ("#endif", "#pragma pop")
            )
            include = None if depth else _INCLUDE.fullmatch(line)
            if not include:
                body.append(line)
            elif include[2] in apart or not include[2].startswith("port/"):
                includes.add(line)
            elif include[2] in files:
                expand(files.pop(include[2]))

    head = _HEAD.match(files[top])
    assert head is not None
    expand(files[top])
    includes.discard(f'#include "{top}"')
    groups = ("\n".join(sorted(each for each in includes if mark in each)) for mark in '<"')
    text = re.sub(r"\n{3,}", "\n\n", "\n\n".join([head[0], *groups, "\n".join(body)]))
    return text.replace(_SEAM, "").rstrip("\n") + "\n"
