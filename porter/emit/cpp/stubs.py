"""The bodies that stand in for functions that could not be ported."""

from __future__ import annotations

import textwrap
from collections.abc import Sequence

from porter.diagnostics import Diagnostic
from porter.emit.layout import WIDTH
from porter.model.manifest import stub_marker
from porter.model.names import cpp_comment, cpp_string


def failing_body(name: str, on_device: bool) -> str:
    if on_device:  # a kernel cannot throw
        return f'{{ assert(!"{name} is not ported"); __builtin_unreachable(); }}'
    return f'{{ throw std::runtime_error("{name} is not ported"); }}'


def body_to_write(name: str, original: str, problems: Sequence[Diagnostic]) -> str:
    """It names no line of the original, so that a change elsewhere leaves it as it is."""
    notes = dict.fromkeys(f"{each.code}: {each.message}" for each in problems)
    lines = [
        "{",
        "  // TODO: write this body with Paddle's C++ API, in place of the `throw`.",
        *(f"  {cpp_comment(part)}" for note in notes for part in textwrap.wrap(note, WIDTH - 5)),
        "  //",
        *(f"  // {line}".rstrip("\\ \t") for line in _inner_lines(original)),
        f"  throw std::runtime_error({cpp_string(stub_marker(name))});",
        "}",
    ]
    return "\n".join(lines)


def _inner_lines(body: str) -> list[str]:
    return textwrap.dedent(body[1:-1]).strip("\n").rstrip().splitlines()
