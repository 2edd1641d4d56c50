"""The call that a user describes in ``porter_cases.py``."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Literal

from porter.verify.workers.recipe import HAVING, THEN, Recipe


class Made(Recipe):
    """An argument that each side makes by a call: ``Made("Settings", 3, scale=array)``.

    The name and the arguments are written as those of a `Case`.
    """

    def __init__(self, name: str, /, *args: Any, **kwargs: Any) -> None:
        super().__init__(name, args, kwargs)

    def having(self, /, **fields: Any) -> Made:
        """The object, after these attributes were assigned."""
        return Made(HAVING, self, **fields)

    def then(self, method: str, /, *args: Any, **kwargs: Any) -> Made:
        """The object, after this method was called."""
        return Made(THEN, self, method, *args, **kwargs)


class Named(Recipe):
    """An argument that each side finds by name.

    That is a public name such as ``"Mode.FAST"``, a dtype such as ``"torch.float16"``, or the
    device ``"cuda"`` or ``"cpu"``.
    """

    def __init__(self, name: str) -> None:
        super().__init__(name, None, {})


@dataclass(frozen=True, eq=False)
class Case:
    """One call, made on the original and on the port.

    NumPy arrays become tensors, also inside lists, tuples and dicts. Numbers, strings and ``None``
    are passed as they are, and `Made` and `Named` stand for all other values. An argument is named
    by its position or, in ``kwargs``, its keyword.

    Attributes:
        function: A public name of a wrapper or a bound function: ``"tanh_op"``, ``"Pool.apply"``,
            or with the end of the original's module name in front, ``"knn.knn_points"``.
            ``".area"`` is a method or an attribute of the first argument.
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
