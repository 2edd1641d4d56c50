"""Builds a library without the statements, or else the units, that need a GPU. Those throw."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from porter.build import builder, emulation, narrowing, staging
from porter.build.builder import BuildError, Unit
from porter.build.staging import NeedsGpu
from porter.resources import render

REGISTRATION = re.compile(rb"PYBIND11_MODULE|TORCH_LIBRARY|RegisterOperators|PyInit_|PD_BUILD_OP")
_ROUNDS = 6  # a compiler names an unknown word only once in each function
Starting = Callable[[Unit], Sequence[str]]


def compile_for_cpu(
    root: Path, units: Sequence[Unit], identity: str, starting: Starting
) -> tuple[dict[Unit, Path], list[str]]:
    """The objects, and a sentence on each unit that has none because it needs a GPU."""

    def attempt(unit: Unit) -> Path | str:
        def judge(verdict: Path) -> None:
            verdict.write_text(json.dumps(_narrow(root, unit, identity, starting)))

        key = builder.unit_key(root, unit, identity + builder.file_digest(Path(narrowing.__file__)))
        verdict = json.loads(builder.cached(f"verdicts/{key}.json", judge).read_text())
        if isinstance(verdict, str):
            return verdict
        return builder.compile_unit(_with(root, verdict), unit, identity, starting)

    pool = ThreadPoolExecutor(builder.jobs())
    try:
        results = dict(zip(units, pool.map(attempt, units), strict=True))
    finally:
        pool.shutdown(cancel_futures=True)
    objects = {unit: result for unit, result in results.items() if isinstance(result, Path)}
    return objects, [result for result in results.values() if isinstance(result, str)]


def _narrow(root: Path, unit: Unit, identity: str, starting: Starting) -> dict[str, str] | str:
    """The files as they must be cut for the unit to compile, or else why it is left out."""
    try:
        with emulation.limits_explained():
            builder.compile_unit(root, unit, identity, starting)
        return {}
    except NeedsGpu as error:
        refusal = error
    names = builder.included(root, unit.source, unit.include_dirs)[0]
    files, log = {name: (root / name).read_bytes() for name in names}, refusal.log
    changed: dict[str, str] = {}
    for _ in range(_ROUNDS):
        cut = narrowing.cut(files, log)
        if cut.items() <= files.items():
            break
        files |= cut
        changed |= {name: text.decode("latin-1") for name, text in cut.items()}
        try:
            builder.compile_unit(_with(root, changed), unit, identity, starting)
            return changed
        except BuildError as error:
            log = error.log
    if REGISTRATION.search(files[unit.source]):
        raise refusal
    return str(refusal).partition("\n")[0]


def _with(root: Path, changed: Mapping[str, str]) -> Path:
    files = {name: text.encode("latin-1") for name, text in changed.items()}
    return staging.stage(staging.read_tree(root) | files) if files else root


def link(objects: Sequence[Path], flags: Sequence[str], reasons: Sequence[str]) -> Path:
    """With ``reasons`` for missing units, whatever is undefined throws them when it is called."""
    if not reasons:
        return builder.link(objects, flags)

    def list_missing(target: Path) -> None:
        log = ""
        try:
            builder.link(objects, [*flags, "-Wl,--no-undefined", "-Wl,--no-demangle"])
        except BuildError as error:
            log = error.log
        symbols = set(re.findall(r"undefined reference to `(?!_?Py)(\w+)'", log))
        target.write_text("\n".join(sorted(symbols)))

    missing = builder.cached(f"verdicts/{builder.digest(objects, flags)}", list_missing).read_text()
    reason = list(" ".join(reasons).encode())
    text = render("package/left_out.cc.j2", symbols=missing.split(), reason=reason)
    unit = Unit("left_out.cc", (*builder.compiler(), "-fPIC"))
    stand_ins = builder.compile_unit(
        staging.stage({unit.source: text.encode()}), unit, "", lambda _: ()
    )
    return builder.link([*objects, stand_ins], flags)
