"""What a Python file or statement is for: a wrapper, a test, a program, or training."""

from __future__ import annotations

import ast
import re
from pathlib import PurePath

from porter.read.python.source import Source

SKIPPED_FOLDERS = re.compile(
    r"\..*|tests?|benchmarks?|examples?|demos?|docs?|build|dist|scripts|tools|third_?party"
    r"|__pycache__|site-packages|.*\.egg-info"
)
_SKIPPED_FILES = re.compile(
    r"(tests?|test_.*|.*_tests?|unit_?test.*|setup.*|conftest|porter_cases|bench(mark)?(_.*)?"
    r"|grad_?check|__main__)\.py"
)
_TRAINING = re.compile(
    r"(pytorch_lightning|lightning|deepspeed|accelerate|wandb|tensorboardX|transformers\.Trainer"
    r"|torch\.(load|save|utils\.data|utils\.tensorboard)|torch\.optim(?!\.[oO]ptimizer)(?=\.))\b"
)
_FUNCTION = re.compile(r"torch\.autograd\.(function\.)?(Inplace)?Function")


def is_skipped(path: PurePath) -> bool:
    """Whether a relative path is that of a test, an example, a tool or a build's leftover."""
    in_folder = any(map(SKIPPED_FOLDERS.fullmatch, path.parts[:-1]))
    return in_folder or bool(_SKIPPED_FILES.fullmatch(path.name))


def functions_in(source: Source, statement: ast.AST) -> list[ast.ClassDef]:
    """The autograd functions that a statement defines."""
    classes = (node for node in ast.walk(statement) if isinstance(node, ast.ClassDef))
    return [c for c in classes if any(_FUNCTION.fullmatch(source.qualified(b)) for b in c.bases)]


def defines_function(source: Source) -> bool:
    return bool(functions_in(source, source.tree))


def trains(source: Source) -> bool:
    """Whether it uses a training framework, torch's optimizers, data loaders or checkpoints."""
    used = (source.qualified(node) for node in source.nodes if isinstance(node, ast.Attribute))
    return any(map(_TRAINING.match, (*source.absolute.values(), *used)))


def is_training_program(source: Source) -> bool:
    return works_on_import(source, loops_only=True) and trains(source)


def works_on_import(source: Source, *, loops_only: bool = False) -> bool:
    """Whether a file outside every package does work of its own when it is imported."""
    if (source.path.parent / "__init__.py").is_file():
        return False
    for statement in source.tree.body:
        if isinstance(statement, ast.For | ast.While | ast.With):
            builds = any("cpp_extension" in source.qualified(n) for n in ast.walk(statement))
            if not builds and (not loops_only or not isinstance(statement, ast.With)):
                return "load_library" not in ast.unparse(statement)
        elif isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Call):
            callee = source.qualified(statement.value.func)
            setup = ("sys.", "os.", "torch.library", "torch.ops", "torch.utils")
            if not loops_only and not callee.startswith(setup):
                return True
    return False


def is_check(source: Source, statement: ast.stmt) -> bool:
    """Whether it does nothing but raise or warn."""
    match statement:
        case ast.If(_, body, orelse):
            return all(is_check(source, inner) for inner in body + orelse)
        case ast.Expr(ast.Call(callee)):
            return source.qualified(callee) in ("warnings.warn", "sys.exit")
    return isinstance(statement, ast.Assert | ast.Raise)


def is_demonstration(statement: ast.stmt) -> bool:
    """Whether it only runs when its file is run as a program."""
    match statement:
        case ast.If(ast.Compare(ast.Name("__name__"), [ast.Eq()], [ast.Constant("__main__")])):
            return not statement.orelse
    return False
