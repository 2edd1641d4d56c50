"""``porter.verify``. The verifier is imported only when it runs."""

from __future__ import annotations

import os
from collections.abc import Callable, Collection, Iterable

from porter.verify.case import Case
from porter.verify.report import CHECKS, Report


def verify(
    target: str | os.PathLike[str],
    *,
    device: str = "auto",
    torch_python: str | os.PathLike[str] | None = None,
    paddle_python: str | os.PathLike[str] | None = None,
    cases: str | os.PathLike[str] | Iterable[Case] | None = None,
    checks: Collection[str] = CHECKS,
    seed: int = 0,
    shard: tuple[int, int] = (1, 1),
    timeout: float = 300,
    expected: str | os.PathLike[str] | None = None,
    strict: bool = False,
    progress: Callable[[str], None] | None = None,
    source: str | os.PathLike[str] | None = None,
) -> Report:
    """Builds and runs the original and the port; ``Report.verdict`` says what was seen.

    Args:
        target: A port's folder, or an operator or function of a port below the current folder.
        device: ``"gpu"``, ``"cpu"``, or ``"auto"`` for a GPU if both frameworks can use one.
        torch_python: The Python that has torch; by default this one.
        paddle_python: The Python that has Paddle; by default this one.
        cases: Cases, or a file or folder of them, in place of the port's own.
        checks: The checks to run; ``values`` always runs.
        seed: Seeds ``cases(rng)`` and the outputs' gradients.
        shard: ``(2, 4)`` runs the second quarter of the cases.
        timeout: Seconds after which a call counts as hung.
        expected: Results of ``porter verify --save-expected``, to use in place of torch.
        strict: Lets only the verdict PARITY pass, and not PARTIAL.
        progress: Receives a line for each step.
        source: The original's folder, if it has moved since the conversion.

    Raises:
        PorterError: The job could not start. A port that does not compile is a failed report.
    """
    from porter.verify.run import run

    return run(
        target,
        device=device,
        torch_python=torch_python,
        paddle_python=paddle_python,
        cases=cases,
        checks=checks,
        seed=seed,
        shard=shard,
        timeout=timeout,
        expected=expected,
        strict=strict,
        progress=progress or (lambda _: None),
        source=source,
    )
