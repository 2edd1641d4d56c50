"""What ``inspect`` and ``convert`` print about an extension."""

from __future__ import annotations

import dataclasses
from collections import Counter
from collections.abc import Iterator
from typing import Any

from porter.diagnostics import describe
from porter.model.manifest import Manifest

_RANKED = 10


def as_json(manifest: Manifest) -> dict[str, Any]:
    content = dataclasses.asdict(manifest)
    shown = ("package", "extensions", "functions", "autograd_functions", "operators", "diagnostics")
    return {"format": 1, "complete": manifest.complete, **{key: content[key] for key in shown}}


def summary(manifest: Manifest) -> Iterator[str]:
    yield from map(describe, manifest.diagnostics)
    rows = [
        (function.name, "portable" if function.portable else "not portable")
        for function in manifest.functions
    ]
    rows += [
        (function.name, "native operator" if function.form == "native" else "PyLayer")
        for function in manifest.autograd_functions
    ]
    width = max((len(name) for name, _ in rows), default=0)
    yield from (f"  {name:{width}}  {verdict}" for name, verdict in rows)
    blocked = Counter(function.reason for function in manifest.functions if not function.portable)
    if blocked:
        yield "What is missing, by the number of functions that it blocks:"
        yield from (f"  {count:3}  {reason}" for reason, count in blocked.most_common(_RANKED))
    total = len(manifest.functions)
    native = sum(function.form == "native" for function in manifest.autograd_functions)
    text = f"{total - blocked.total()} of {total} bound functions are portable"
    if manifest.autograd_functions:
        text += f"; {native} of {len(manifest.autograd_functions)} autograd functions are native"
    yield f"{manifest.package}: {text}."
