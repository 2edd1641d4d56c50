"""The call that a user describes in ``porter_cases.py``."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Literal


@dataclass(frozen=True, eq=False)
class Case:
    """One call, made on the original and on the port.

    NumPy arrays become tensors, also inside lists, tuples and dicts. Numbers, strings and ``None``
    are passed as they are. An argument is named by its position or, in ``kwargs``, its keyword.

    Attributes:
        function: A public name of a wrapper or a bound function: ``"tanh_op"``, ``"Pool.apply"``,
            or with the end of the original's module name in front, ``"knn.knn_points"``.
        grad: The differentiable arguments.
        name: A label for reports.
        reference: A third opinion on the results. Either the dotted name of a ``paddle`` or
            ``torch`` function, whose gradients are compared too, or a function of the arrays.
        device: ``"cpu"`` for an entry point that takes CPU tensors only.
        cpu: The arguments that stay on the CPU beside GPU ones.
        init: Makes ``function`` an ``nn.Module``, built from these arguments (a tuple, or a dict
            of keywords) and then called. The port gets the original's weights.
        dtype: Casts every floating-point array, for example to ``"bfloat16"``, which NumPy lacks.
        raises: Both sides must refuse the call.
        ignore: Results not to compare, as the report names them: ``"out[1]"``, ``"arg 3"``.
        rtol: Replaces the dtype's relative tolerance.
        atol: Replaces the absolute tolerance.
    """

    function: str
    args: Sequence[Any] = ()
    kwargs: Mapping[str, Any] = field(default_factory=dict)
    _: KW_ONLY
    grad: Sequence[int | str] = ()
    name: str = ""
    reference: str | Callable[..., Any] | None = None
    device: Literal["cpu"] | None = None
    cpu: Sequence[int | str] = ()
    init: Sequence[Any] | Mapping[str, Any] | None = None
    dtype: str | None = None
    raises: bool = False
    ignore: Sequence[str] = ()
    rtol: float | None = None
    atol: float | None = None
