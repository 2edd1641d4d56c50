"""The source files that ``load_inline`` would write, and where each of their lines comes from."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from pathlib import Path
from typing import Any

from porter.read.project.setup.objects import Declaration, Place
from porter.read.text import read_source

_QUOTING = re.compile(r"""^.*?(\"{3}|'{3})(?=\s*\S)|(\"{3}|'{3})\W*$|[\s\\{}\"']""")


@dataclass(frozen=True)
class Text:
    """A file that is not on the disk."""

    content: str
    places: tuple[Place, ...]  # of its lines; the last also stands for the rest


def inline_sources(name: str, call: Declaration, opened: Sequence[Path]) -> dict[Path, Text]:
    """Empty if a part cannot be worked out."""
    host, device = (_strings(call.arguments.get(key)) for key in ("cpp_sources", "cuda_sources"))
    functions = call.arguments.get("functions")
    names = _strings(list(functions) if isinstance(functions, dict) else functions)
    if host is None or device is None or names is None or not any(host + device):
        return {}
    if functions is not None:
        host += ["", "PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {"]
        host += [f"  m.def({json.dumps(each)}, &{each});" for each in dict.fromkeys(names)] + ["}"]
    stem = re.sub(r"\W", "_", name)
    files = {f"{stem}.cpp": (["torch/extension.h"], host)}
    if any(device):
        files[f"{stem}_kernel.cu"] = (["torch/types.h", "cuda.h", "cuda_runtime.h"], device)
    texts = {}
    for file, (headers, pieces) in files.items():
        path = call.place[0].with_name(file)
        while path.exists():
            path = path.with_stem(f"{path.stem}_inline")
        implied = [] if call.arguments.get("no_implicit_headers") is True else headers
        content = "\n".join([*(f"#include <{header}>" for header in implied), *pieces, ""])
        texts[path] = Text(content, _places(content, call.place, opened))
    return texts


def _strings(value: Any) -> list[str] | None:
    items = list(value) if isinstance(value, (list, tuple)) else [] if value is None else [value]
    return items if all(isinstance(item, str) for item in items) else None


def _places(content: str, call: Place, opened: Sequence[Path]) -> tuple[Place, ...]:
    """A line that no file holds, such as one of the bindings, belongs to the call."""
    files = {path: read_source(path).split("\n") for path in (call[0], *opened)}
    written = [
        ((path, number), _QUOTING.sub("", line))
        for path, lines in files.items()
        for number, line in enumerate(lines, 1)
    ]
    wanted = [_QUOTING.sub("", line) for line in content.split("\n")]
    places = [call] * len(wanted)
    matcher = SequenceMatcher(None, wanted, [text for _, text in written], autojunk=False)
    for verdict, start, end, first, last in matcher.get_opcodes():
        for row in range(start, end):
            holders = (place for place, text in written if wanted[row] in text)
            if verdict == "equal" or end - start == last - first:
                places[row] = written[first + row - start][0]
            elif wanted[row]:
                places[row] = next(holders, call)
    return tuple(places)
