"""Decides which of clang's errors matter: those that involve a name or a value of torch's.

The rest come from reading CUDA and its libraries without their headers, or from clang not being
nvcc. That code goes into the port as it is.
"""

from __future__ import annotations

import functools
import re
from collections.abc import Iterator, Sequence

from clang import cindex
from clang.cindex import Cursor

from porter.diagnostics import Diagnostic, diagnose
from porter.model.headers import header_family
from porter.model.op import Op
from porter.model.tokens import Tokens
from porter.read.cpp import cursors
from porter.read.cpp.context import Openings
from porter.read.cpp.declarations import Span, is_binding_block, token_span
from porter.read.cpp.foreign import is_torch_global
from porter.read.cpp.gaps import TORCH_VALUE, Gaps, Macros, Word, macros_of
from porter.read.cpp.guesses import Guesses
from porter.read.cpp.marks import Marks
from porter.read.cpp.parse import BINDINGS_HEADER, RULES_HEADER, descendants, file_name
from porter.read.cpp.problems import Problem
from porter.read.cpp.sources import Sources
from porter.rules.cpp.table import CppRules

_MISSING_HEADER = re.compile(r"'(.*)' file not found")
_TORCH_MEMBER = re.compile(
    r"no (?:member|type|template) named '(\w+)' in (?:namespace )?"
    r"'((?:at|torch|c10|pybind11)\b[\w:]*)"
)
_UNDECLARED = re.compile(r"(?:undeclared identifier|unknown type name|no template named) '(\w+)'")
_UNDEFINED_MACRO = re.compile(r"use of undeclared identifier '_?[A-Z][A-Z_\d]+'")
_PLAIN_TYPES_MEMBER = re.compile(
    r"member reference base type (?!.*\*')|no member named '\w+' in 'std::(?!.*(thrust|opaque))"
)
_ABOUT_TOOLS = re.compile(r"(?i)cuda|nvcc|thrust|cub_|clang|gnuc|cplusplus|__\w+__")
_NOT_IN_NAMESPACE = re.compile(r"no \w+ named '\w+' in (the global )?namespace")
_TORCH_TYPE = re.compile(  # clang leaves out the namespace of a type that is written without it
    rf"{TORCH_VALUE.pattern}|'(?:const )?(?:Tensor|TensorOptions|Scalar|ScalarType|\w*ArrayRef)'"
)
_HARMLESS = "is used but not defined in this translation unit"  # the prelude has no bodies


class Errors:
    """Those of one unit."""

    def __init__(
        self,
        unit: cindex.TranslationUnit,
        sources: Sources,
        files: Sequence[str],
        spans: Sequence[Span],
    ) -> None:
        self._source = unit.spelling
        self._sources = sources
        self._files = [path for path in files if path in sources.files]
        self._spans = spans
        self._gaps: dict[tuple[str, int], Gaps] = {}
        self._tolerated: dict[Gaps, str] = {}  # with the first error in each
        self.problems = list(self._read(unit))
        self._note_failed_instances(unit)

    def gaps(self, function: Cursor) -> Gaps | None:
        """Those of a function that holds an error."""
        return self._gaps.get((file_name(function.location), function.location.offset))

    def lost_names(self, span: Span) -> set[str]:
        inside = (
            gaps
            for (path, offset), gaps in self._gaps.items()
            if path == span.path and span.start <= offset < span.end
        )
        return {word.text for gaps in inside for word in gaps.lost}

    def unread(self, marks: Marks, rules: CppRules) -> Iterator[Problem]:
        """An error that matters to nothing else may still hide a call that must be rewritten."""

        def guessed(word: Word, ahead: int = 0) -> list[Op]:
            return Guesses(word.tokens, rules, self._openings.resolve).method(word.index + ahead)

        for gaps, reason in self._tolerated.items():
            if not gaps.handles_torch:
                continue
            members = (
                word
                for word in filter(gaps.is_compiled, gaps.doubtful_members())
                if rules.find(word.text, "method")
                and not (marks.is_met(word.path, word.offset) or guessed(word))
            )
            values = (  # an operator may follow, or a conversion
                word
                for word in gaps.lost_torch_values()
                if not any("tensor" not in rule.returns for rule in guessed(word, 2))
            )
            if word := next(members, None) or next(values, None):
                place = gaps.words[0] if word.is_in_macro else word
                location = self._sources.location(word.path, word.offset)
                diagnostic = diagnose("P206", location, name=word.text, reason=reason)
                yield Problem(diagnostic, place.path, place.offset, self._source)

    def _read(self, unit: cindex.TranslationUnit) -> Iterator[Problem]:
        for error in unit.diagnostics:
            if error.severity < cindex.Diagnostic.Error or _HARMLESS in error.spelling:
                continue
            # An error inside a library's template belongs to the code that instantiated it.
            places = [error.location, *(note.location for note in error.children)]
            place = next((p for p in places if file_name(p) in self._sources.files), None)
            path, offset = (file_name(place), place.offset) if place else (self._source, 0)
            if header := _MISSING_HEADER.match(error.spelling):
                if not header_family(header[1]):
                    location = self._sources.location(path, offset)
                    diagnostic = diagnose("P203", location, name=header[1])
                    yield Problem(diagnostic, path, offset, self._source)
                    return  # all that follows may be its consequence
            elif diagnostic_ := self._judge(error, path, offset):
                yield Problem(diagnostic_, path, offset, self._source)

    def _note_failed_instances(self, unit: cindex.TranslationUnit) -> None:
        """An error in a type that a template uses costs the template its body, unannounced."""
        reason = next(iter(self._tolerated.values()), "")
        for cursor in cursors.children_of(unit.cursor) if reason else ():
            if cursors.kind_of(cursor) in cursors.FUNCTIONS and cursors.is_invalid(cursor):
                template = cursors.template_of(cursor).get_definition()
                if template is not None and file_name(template.location) in self._files:
                    self._tolerated.setdefault(self._gaps_of(template), reason)

    def _judge(self, error: cindex.Diagnostic, path: str, offset: int) -> Diagnostic | None:
        text, message = self._sources.tokens(path).text, error.spelling
        line = text[text.rfind("\n", 0, offset) + 1 : offset]
        if error.location.is_in_system_header and (not offset or "#" in line):
            return None  # a header of GCC's that only GCC accepts
        location = self._sources.location(path, offset)
        holder = None if re.match(r"\s*#\s*$", line) else self._holder(path, offset)
        gaps = self._gaps_of(holder) if holder else None
        if gaps:
            gaps.errors.append(offset)
        if name := _torch_name(message):
            # Such a line is dropped, and each use of the name is an error of its own.
            is_dropped = re.match(r"\s*(using\b[^=]*$|namespace \w+ *=)", line)
            return None if is_dropped else diagnose("P201", location, name=name)
        if holder and gaps:
            matters = is_binding_block(holder) or self._matters_in(gaps, error)
        else:
            matters = self._matters_outside(error, path, offset)
        if not matters and gaps:
            self._tolerated.setdefault(gaps, f"{message} (line {location.line})")
        return diagnose("P202", location, reason=message) if matters else None

    def _matters_in(self, gaps: Gaps, error: cindex.Diagnostic) -> bool:
        notes = list(error.children)
        candidates = [note for note in notes if note.spelling.startswith("candidate")]
        is_torchs = list(map(_is_in_torch, candidates))
        if is_torchs and all(is_torchs) and re.match("no matching|call to", error.spelling):
            return not re.search("Half|Float16|opaque", error.spelling) or not gaps.on_device
        if _UNDEFINED_MACRO.match(error.spelling):
            return True  # CUDA's have been stood in for, so the build lacks a define
        if _UNDECLARED.search(error.spelling) or _NOT_IN_NAMESPACE.match(error.spelling):
            return gaps.handles_torch or bool(self._openings.prefixes and not gaps.on_device)
        if gaps.on_device:
            return False
        if _PLAIN_TYPES_MEMBER.match(error.spelling) and gaps.handles_torch:
            return True  # some of torch's classes are declared as numbers or standard containers
        if any(_is_in_torch(each) for each in (error, *notes) if each not in candidates):
            return True
        given = (re.findall(r"conversion from (.*) to '", note.spelling) for note in candidates)
        if _TORCH_TYPE.search(" ".join([error.spelling, *(x for found in given for x in found)])):
            return True
        instances = (note.spelling for note in notes if note.spelling.startswith("in instantiat"))
        if TORCH_VALUE.search(next(instances, "")):
            return True
        return error.category_name == "Parse Issue" and not self._is_dialect

    def _matters_outside(self, error: cindex.Diagnostic, path: str, offset: int) -> bool:
        """Between declarations, where clang may have skipped a whole one."""
        tokens = self._sources.tokens(path)
        first = last = tokens.at(offset)
        if tokens[first].directive >= 0:
            is_include = tokens[tokens[first].directive + 1].text == "include"
            is_unread = is_include and error.category_name.startswith("Lexical")
            return is_unread or _is_own_error(tokens, tokens[first].directive)
        while tokens[first - 1].directive == -1 and tokens[first - 1].text not in (";", "}", "{"):
            first -= 1
        while tokens[last].text not in (";", "}", ""):
            last = max(tokens.partner.get(last + 1, 0), last + 1)
        if tokens[first].text in ("using", "namespace"):
            return False
        return not self._is_dialect or bool(TORCH_VALUE.search(tokens.source(first, last)))

    def _holder(self, path: str, offset: int) -> Cursor | None:
        """The function that holds this place, or else the declaration at namespace level."""
        span = next((s for s in self._spans if s.path == path and s.start <= offset < s.end), None)
        for outer in span.cursors if span else ():
            is_class = cursors.kind_of(outer) in cursors.CLASSES
            for each in descendants(outer, cursors.FUNCTIONS) if is_class else [outer]:
                if each.extent.start.offset <= offset < each.extent.end.offset:
                    return each
        return span.cursors[-1] if span else None

    def _gaps_of(self, holder: Cursor) -> Gaps:
        place = file_name(holder.location), holder.location.offset
        if place not in self._gaps:
            tokens = self._sources.tokens(place[0])
            first, last = token_span(tokens, holder)
            self._gaps[place] = Gaps(holder, tokens, range(first, last + 1), self._macros)
        return self._gaps[place]

    @functools.cached_property
    def _macros(self) -> Macros:
        return macros_of({path: self._sources.tokens(path) for path in self._files})

    @functools.cached_property
    def _openings(self) -> Openings:
        return Openings.of("".join(self._sources.tokens(path).text for path in self._files))

    @functools.cached_property
    def _is_dialect(self) -> bool:
        """CUDA or C. Of plain C++, clang sees all that the real compiler does, but for torch."""
        texts = (self._sources.tokens(path).text for path in self._files)
        names = (name for text in texts for name in re.findall(r'include\s*[<"]([^>"]+)', text))
        return self._source.endswith((".cu", ".c")) or any(
            header_family(name) == "cuda" or "/cuda/" in name for name in names
        )


def _is_own_error(tokens: Tokens, directive: int) -> bool:
    """Whether it is an ``#error`` about anything but the compiler, which clang only poses as."""
    lines = (tokens.source(a, b) for a, b in reversed(tokens.directives.items()) if a < directive)
    condition = next((line for line in lines if re.match(r"#\s*if", line)), "")
    return tokens[directive + 1].text == "error" and not _ABOUT_TOOLS.search(condition)


def _is_in_torch(note: cindex.Diagnostic) -> bool:
    return file_name(note.location) in (RULES_HEADER, BINDINGS_HEADER)


def _torch_name(message: str) -> str | None:
    if member := _TORCH_MEMBER.match(message):
        return f"{member[2]}::{member[1]}"
    name = _UNDECLARED.search(message)
    return name[1] if name and is_torch_global(name[1]) else None
