"""Which parts of the port the cases ran."""

from __future__ import annotations

import contextlib
import inspect
import json
import re
import subprocess
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from types import CodeType

from porter.build import builder, sites, watch
from porter.build.frameworks import Mode
from porter.build.staging import Mark
from porter.build.tokens import Tokens
from porter.build.watch import Watch
from porter.emit.output.write import hand_edits
from porter.read.python.source import parse
from porter.read.text import read_source
from porter.verify import pylayers
from porter.verify.process import CallFailed
from porter.verify.report import Site
from porter.verify.target import Sides

_Line = tuple[str, int]  # a file of the package, and a line


class Coverage:
    """Has the sides watch the port, so it must be made before they build or start it."""

    def __init__(self, sides: Sides, folder: Path, bounds: bool) -> None:
        self.sides, self.folder = sides, folder
        target = sides.target
        self.package, manifest = target.package, target.manifest
        prefix = "" if manifest.is_flat else f"{manifest.package}/"
        self.edits = {
            "csrc/" * manifest.is_flat + name.removeprefix(prefix): lines
            for name, lines in hand_edits(target.port, manifest).items()
            if name.startswith(prefix)
        }
        self.edits = {n: lines for n, lines in self.edits.items() if (self.package / n).is_file()}
        self._edited_cpp_files = sorted(name for name in self.edits if name.startswith("csrc/"))
        self.sites: dict[str, Site] = {}
        self._python: dict[_Line, list[Site]] = defaultdict(list)
        for site, lines in (*self._gradients(), *self._edited_python()):
            self.sites[site.label] = site
            for line in lines:
                self._python[line].append(site)

        on_cpu = sides.mode != "gpu"
        edited = frozenset(self._edited_cpp_files)
        files = (path.relative_to(self.package).as_posix() for path in self.package.rglob("*"))
        checked = frozenset(filter(sites.is_own, files)) | edited
        if bounds and on_cpu:
            sides.environment |= watch.sanitizer_environment(sides.frameworks["paddle"])
        can_check = bounds and (sides.environment if on_cpu else watch.compute_sanitizer())
        sides.watch = Watch(
            sites=True,
            bounds=checked if can_check else frozenset(),
            lines=edited if on_cpu and edited and watch.gcov() else frozenset(),
        )
        sides.traced = sorted({name for name, _ in self._python})
        if sides.watch.lines:
            sides.environment |= {"GCOV_PREFIX": str(folder), "GCOV_PREFIX_STRIP": "999"}

    def take(self, mode: Mode) -> list[str]:
        """The labels of the sites that have run since the last time."""
        worker, ran = self.sides.existing("paddle", mode), []
        with contextlib.suppress(CallFailed):
            seen = worker.ask("seen") if worker and worker.running else {"sites": [], "lines": []}
            for number, line, has_run in seen["sites"]:
                site = self._site(self.sides.built("paddle", mode).marks[number], line)
                ran += [site.label] * has_run
            ran += [site.label for line in seen["lines"] for site in self._python.get(line, ())]
        return sorted(set(ran))

    def result(self, modes: list[Mode]) -> list[Site]:
        """Every site of the operators that were asked for."""
        target = self.sides.target
        chosen = {each.name for each in target.operators}
        found = [*self.sites.values(), *self._edited_cpp(modes)]
        # What no name leads to may be any operator's.
        found = [each for each in found if not each.operators or chosen & {*each.operators}]
        return sorted(found, key=lambda site: (site.kind, site.place.rpartition(":")[0]))

    def may_run_edited_cpp(self, labels: list[str]) -> bool:
        """Whether a case that ran these sites may depend on a hand edit of a C++ file."""
        files = {self.sides.target.manifest.place_of(name) for name in self._edited_cpp_files}
        marked = {site.place.rpartition(":")[0] for site in self.sites.values()}
        return bool(files - marked) or any(label.startswith(tuple(files)) for label in labels)

    def numbers_in_edited_cpp(self) -> list[int]:
        numbers = [
            int(digits)
            for name in self._edited_cpp_files
            for line, text in enumerate((self.package / name).read_bytes().split(b"\n"), 1)
            if line in self.edits[name]
            for digits in re.findall(rb"(?<![\w.])\d{1,9}(?![\w.])", text)
        ]
        return list(dict.fromkeys(numbers))

    def has_host_code(self) -> bool:
        """Whether the port's build without CUDA computes anything, rather than only refusing."""
        if not self.sides.target.manifest.extensions:
            return False
        plan = builder.read_plan(self.package)
        files = [unit["source"] for unit in plan["cpu"] or () if sites.is_own(unit["source"])]
        loops = (Tokens((self.package / file).read_bytes()).find("for") for file in files)
        return bool(plan["cuda"]) and any(loops)

    def _place(self, file: str, line: int) -> str:
        return f"{self.sides.target.manifest.place_of(file)}:{line}"

    def _site(self, mark: Mark, expanded_at: int) -> Site:
        if mark.kind == "bound function":  # one of its calls is enough
            key = f"{mark.kind} {mark.name}"
        else:
            key = f"{mark.file} {mark.line} {mark.name} {expanded_at}"
        functions = {op.name: op.function for op in self.sides.target.manifest.operators}
        callers = " or ".join(sorted(functions[each] for each in mark.operators)[:2])
        hint = f"Add a case that reaches it{f' through {callers}' * bool(callers)}"
        hint += f"; see `{mark.condition:.80}`." if mark.condition else "."
        name = mark.name + f", as expanded on line {expanded_at}" * bool(expanded_at)
        site = self.sites.setdefault(
            key, Site(mark.kind, name, self._place(mark.file, mark.line), hint)
        )
        site.operators = sorted({*site.operators, *mark.operators})
        return site

    def _gradients(self) -> Iterator[tuple[Site, list[_Line]]]:
        """The backward passes that stayed Python."""
        target = self.sides.target
        for method in pylayers.methods(target, "backward") if not target.name else ():
            if not method.gives_nothing:
                name, file, body = method.owner.name, method.file, method.node.body
                hint = f"Add a case that calls {name} with `grad=`."
                site = Site("gradient", f"of {name}", self._place(file, body[0].lineno), hint)
                last = body[-1].end_lineno or 0
                yield site, [(file, line) for line in range(body[0].lineno, last + 1)]

    def _edited(self, file: str, line: int, seen: bool = False) -> Site:
        hint = "Add a case that reaches it, or undo the edit."
        return Site("edited line", "", self._place(file, line), hint, seen=seen)

    def _edited_python(self) -> Iterator[tuple[Site, list[_Line]]]:
        """Only the lines in functions: the others run on import."""
        for file in (name for name in self.edits if name.endswith(".py")):
            with contextlib.suppress(SyntaxError):
                module = compile(parse(read_source(self.package / file)), file, "exec")
                lines = _lines_in_functions(module) & self.edits[file]
                yield from ((self._edited(file, line), [(file, line)]) for line in sorted(lines))

    def _edited_cpp(self, modes: list[Mode]) -> Iterator[Site]:
        if not self.sides.watch.lines:
            hint = "Verify with --device cpu and GCC, where lines are counted."
            for file in self._edited_cpp_files:
                yield Site(
                    "edit",
                    "",
                    self._place(file, min(self.edits[file], default=1)),
                    hint,
                )
            return
        counts: dict[_Line, int] = defaultdict(int)
        for unit in {each for mode in modes for each in self.sides.built("paddle", mode).objects}:
            for file, line, count in self._counted(unit):
                counts[file, line] += count
        for (file, line), count in sorted(counts.items()):
            if line in self.edits.get(file, ()):
                yield self._edited(file, line, seen=count > 0)

    def _counted(self, unit: Path) -> Iterator[tuple[str, int, int]]:
        notes = Path(f"{unit}.gcno")
        if notes.is_file():
            (self.folder / notes.name).symlink_to(notes)
            command = [str(watch.gcov()), "--stdout", "--json-format", notes.name]
            done = subprocess.run(command, cwd=self.folder, capture_output=True)
            for file in json.loads(done.stdout or "{}").get("files", ()):
                name = Path(file["file"]).as_posix()
                yield from ((name, each["line_number"], each["count"]) for each in file["lines"])


def _lines_in_functions(code: CodeType) -> set[int]:
    lines: set[int] = set()
    for inner in (each for each in code.co_consts if isinstance(each, CodeType)):
        lines |= _lines_in_functions(inner)
        if inner.co_flags & inspect.CO_OPTIMIZED:
            lines |= {line for *_, line in inner.co_lines() if line and line > inner.co_firstlineno}
    return lines
