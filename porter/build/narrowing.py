"""Reads from the compiler's errors what needs a GPU, and cuts it out of a file.

A statement that the runtime cannot serve becomes a throw. What follows it in its block could then
never run, and goes too, since it may use what the statement declared.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping

from porter.build.tokens import Tokens

_FEATURE = re.compile(
    r"\b(cub|thrust|cooperative_groups|wmma|cutlass|cu(blas|rand|dnn|fft|sparse|solver)\w*|nccl\w*"
    r"|cuda[A-Z]\w+|CU(BLAS|RAND|DNN|FFT|SPARSE)\w+|tex(ture|[123]D\w*|Cubemap\w*)|surf[123]D\w+"
    r"|asm|(?<=cuda_on_cpu::)ptx)\b"
    r"|\b(__\w*[a-z0-9]|cu[A-Z]\w+|CU([a-z_]|DART_)\w+|clock64|erfcxf?|cyl_bessel_i[01]f?)"
    r"(?=' was not declared)"
    r"|(?<=error: )(cuda|ATen/cuda|ATen/native/cuda|c10/cuda)/[\w/.]+"
    r"|\b(?<=of ')((at|c10)::)?cuda\b"
)
_MESSAGE = re.compile(r"^(?P<file>[^\s:][^:\n]*):(?P<line>\d+):\d+: +(?P<text>.*)$", re.MULTILINE)
_BEFORE_A_BLOCK = (*")];:}", "else", "do", "try", "const", "noexcept", "mutable", "override")
Place = tuple[str, int]


def feature_in(error: str) -> str | None:
    """The part of CUDA that one line of the compiler's blames."""
    if not (place := _MESSAGE.match(error)):
        return None
    if library := re.match(r"/.*/(?:cuda_on_cpu|include|cccl)/(cub|thrust)/", place["file"]):
        return library[1]
    found = _FEATURE.search(place["text"].partition("; did you mean")[0])
    return found[0] if found else None


def cut(files: Mapping[str, bytes], log: str) -> dict[str, bytes]:
    """The files in which something was cut out, given the log of their failed compile."""
    changed: dict[str, _Code] = {}
    for feature, places in _uses(log):
        for name, line in places:
            if name in files:
                code = changed.get(name) or _Code(files[name])
                if code.cut(line, feature):
                    changed[name] = code
                    break
    return {name: code.tokens.render() for name, code in changed.items()}


def _uses(log: str) -> Iterator[tuple[str, list[Place]]]:
    """Each error that needs a GPU: its place, then the macros and templates that led there."""
    uses: list[tuple[str | None, list[Place], list[Place]]] = []
    callers: list[Place] = []
    for message in _MESSAGE.finditer(log):
        place, text = (os.path.normpath(message["file"]), int(message["line"])), message["text"]
        if text.startswith("required from"):
            callers.append(place)
        elif text.startswith("error:"):
            uses.append((feature_in(message[0]), [place], callers))
            callers = []
        elif text.startswith("note: in expansion of macro") and uses:
            uses[-1][1].append(place)
    return ((feature, [*own, *outer]) for feature, own, outer in uses if feature)


class _Code:
    """A file's tokens without its directives. Positions count only those."""

    def __init__(self, source: bytes) -> None:
        self.tokens = tokens = Tokens(source)
        self.indices: list[int] = []
        in_directive = False
        for index, word in enumerate(tokens.words):
            if tokens.starts_line(index):
                in_directive = word == "#"
            if not in_directive:
                self.indices.append(index)
        self.plain = Tokens(b"")
        self.plain.words = [tokens[index] for index in self.indices]

    def cut(self, line: int, feature: str) -> bool:
        words = self.plain
        on_line = [at for at, index in enumerate(self.indices) if self.tokens.lines[index] == line]
        if not on_line:
            return False
        use = next((at for at in on_line if words[at] == feature), on_line[0])
        block = self._around(use)
        while block >= 0 and not self._is_block(block):
            block = self._around(block)
        if block < 0 or not words[words.partner(block)]:
            return False
        first, last = self._span(block, use)
        throw = f'::cuda_on_cpu::needs_gpu("{feature}", __FILE__, {line});'
        for at in range(first, last + 1):
            self.tokens.output[self.indices[at]] = "\n" * words[at].count("\n")
        # With the braces, a cut of which ``#if`` hides one end does not compile.
        self.tokens.output[self.indices[first]] += "{" + throw
        self.tokens.output[self.indices[last]] += "}"
        return True

    def _around(self, at: int) -> int:
        """The innermost brace that is open there, or -1."""
        at -= 1
        while at >= 0 and self.plain[at] != "{":
            at = (self.plain.partner(at) if self.plain[at] == "}" else at) - 1
        return at

    def _is_block(self, brace: int) -> bool:
        """Whether it holds statements, and not members or initial values."""
        words, head = self.plain, brace - 1
        if words[head] == "{":
            return self._is_block(head)
        while words[head].isidentifier() or words[head] in ("::", "<", ">", "*", "&"):
            head -= 1
        has_result_type = words[head] == "->" and words[head - 1] in (")", "const", "mutable")
        return words[brace - 1] in _BEFORE_A_BLOCK or has_result_type

    def _span(self, block: int, use: int) -> tuple[int, int]:
        """The first and the last position to cut."""
        words, first = self.plain, block + 1
        level = list(self._level(first, words.partner(block)))
        for at in level:
            ends_block = words[at] == "}" and self._is_block(words.partner(at))
            is_label = words[at] == ":" and words[first] in ("case", "default")
            if at < use and (words[at] == ";" or ends_block or is_label):
                first = at + 1
        body = self._after_conditions(first, use)
        if body > first and words[body] not in ("if", "for", "while", "switch", "do"):
            return body, next((at for at in level if at >= use and words[at] == ";"), level[-1])
        labels = (at for at in level if at > use and words[at] in ("case", "default"))
        return first, next(labels, level[-1] + 1) - 1

    def _level(self, at: int, end: int) -> Iterator[int]:
        """The positions outside brackets, and the brackets themselves."""
        while at < end:
            yield at
            at = self.plain.partner(at) if self.plain[at] in ("(", "[", "{") else at + 1

    def _after_conditions(self, at: int, use: int) -> int:
        """Skips the ``if (...)`` and the like before a statement without braces."""
        words = self.plain
        while words[at] in ("else", "if", "for", "while"):
            opener = at + 1 + (words[at + 1] == "constexpr")
            has_condition = words[at] != "else" and words[opener] == "("
            after = (words.partner(opener) if has_condition else at) + 1
            if after > use:
                break
            at = after
        return at
