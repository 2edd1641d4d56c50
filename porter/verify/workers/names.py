"""Finds what a case names among one side's modules."""

from __future__ import annotations

import contextlib
import types
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .calls import Caller


class UnknownFunction(LookupError):
    pass


def find(side: Caller, dotted: str, suits: Callable[[Any], bool]) -> Any:
    """Public names win, then a module that is named in full, then the earlier one.

    A module that the original cannot import is passed over on both sides, or the name could mean
    another function on each.
    """
    parts = dotted.replace("torch.classes.", "torch.ops.").split(".")  # one module of a port
    for original, name, _ in side.modules if parts[:2] == ["torch", "ops"] else ():
        if not original.startswith("torch.ops."):  # a wrapper may register its gradient
            with contextlib.suppress(Exception):
                side.module(name)
    candidates = []
    for split in reversed(range(len(parts))):
        prefix = "".join(f".{part}" for part in parts[:split])
        for original, name, public in side.modules:
            if f".{original}".endswith(prefix) and original not in side.passed_over:
                rank = parts[split] not in public, f".{original}" != prefix
                candidates.append((rank, original, name, parts[split:]))
    failure = None
    for _, original, name, attributes in sorted(candidates, key=lambda candidate: candidate[0]):
        try:
            found = side.module(name)
        except Exception as error:
            failure = failure or error
            side.unimportable.add(original)
            continue
        with contextlib.suppress(AttributeError):
            for attribute in attributes:
                found = getattr(found, attribute)
            if suits(found) and not isinstance(found, types.ModuleType):
                return found
    raise failure or UnknownFunction(f"no module defines {dotted}")
