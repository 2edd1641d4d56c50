"""Makes the changes: an operator, an index, a constant, two arguments, or a dropped statement."""

import re
from dataclasses import dataclass

from porter.build.sites import GLUE, is_own

_SWAPS = {
    " + ": " - ", " - ": " + ", " * ": " + ", " / ": " * ", " % ": " / ", " < ": " <= ",
    " <= ": " < ", " > ": " >= ", " >= ": " > ", " == ": " != ", " != ": " == ", " += ": " = ",
    " && ": " || ", " || ": " && ", " and ": " or ", " or ": " and ",
}  # fmt: skip
_CHANGES = [
    ("operator", re.compile("|".join(map(re.escape, _SWAPS))), lambda m: _SWAPS[m[0]]),
    ("index", re.compile(r"(?<=[\w)])\[([^\[\]:,\"]+)\]"), lambda m: f"[{m[1]} + 1]"),
    ("constant", re.compile(r"(?<![\w.])\d+(?![\w.])"), lambda m: str(int(m[0]) + 1)),
    ("constant", re.compile(r"(?<![\w.])\d+\.\d+"), lambda m: str(float(m[0]) * 1.5 + 0.25)),
    (
        "arguments",
        re.compile(r"(?<=[( ])([a-z_]\w*), ([a-z_]\w*)(?=[,)])"),
        lambda m: f"{m[2]}, {m[1]}",
    ),
]
_STATEMENT = {".py": re.compile(r"^ +(?!return|def |class )[\w.\[\], ]+(=.*[^,(]|\(.*\))$")}
_CPP_STATEMENT = re.compile(r"^ +(?!return)[\w:.\[\]*]+(\s*[-+*]?=.*|\(.*\));$")
_NO_CODE = re.compile(r"\s*(//|#|/?\*|\"|'|import |from |template|using )")
_STRING = re.compile(r"\"[^\"]*\"|//.*|#.*")


@dataclass(frozen=True)
class Mutant:
    part: str  # kernels, glue or Python
    kind: str
    file: str
    line: int
    before: str
    after: str

    def apply(self, package):
        lines = (package / self.file).read_text().split("\n")
        lines[self.line - 1] = self.after
        (package / self.file).write_text("\n".join(lines))

    def __str__(self):
        return f"{self.file}:{self.line}: `{self.before.strip()}` to `{self.after.strip()}`"


def mutants(package):
    """Of the code that is particular to this port; the helpers that all ports share are left."""
    for path in sorted(package.rglob("*.*")):
        file = path.relative_to(package).as_posix()
        if file in (GLUE, "_ops.py"):
            part = "glue"
        elif is_own(file):
            part = "kernels"
        elif path.suffix == ".py" and not re.fullmatch(r"_(build|compat|runtime)\.py", file):
            part = "Python"
        else:
            continue
        text, quoted = path.read_text(), False
        first = text.partition("\n}  // namespace\n")[0].count("\n") if file == GLUE else 0
        for number, line in enumerate(text.split("\n"), 1):
            quoted ^= line.count('"""') == 1
            if number > first and not quoted and not _NO_CODE.match(line):
                for kind, after in _changes(line, path.suffix):
                    yield Mutant(part, kind, file, number, line, after)


def _changes(line, suffix):
    code = _STRING.sub(lambda match: "\0" * len(match[0]), line)
    for kind, pattern, change in _CHANGES:
        for match in pattern.finditer(code):
            if "\0" not in match[0] and (new := change(match)) != match[0]:
                yield kind, line[: match.start()] + new + line[match.end() :]
    if _STATEMENT.get(suffix, _CPP_STATEMENT).match(line) and line.count("(") == line.count(")"):
        indent = line[: len(line) - len(line.lstrip())]
        yield "statement", indent + ("pass" if suffix == ".py" else ";")
