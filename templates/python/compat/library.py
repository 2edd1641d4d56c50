"""Operators that Python defines through ``torch.library``."""

import builtins
import functools
import inspect
import types

import paddle

from .autograd import Function, _traced
from .core import device, ignore, is_autocast_enabled, is_tensor, unchanged
from .functional import single
from .graphs import apart
from .precision import _call_cast

_OPERATORS = {}  # by their qualified names


def _is_tensor_list(value):
    return isinstance(value, (list, tuple)) and builtins.any(map(is_tensor, value))


def _spread(values):
    """The values, with the tensors of a list one by one; and what groups others in that way."""
    lengths = [len(value) if _is_tensor_list(value) else None for value in values]

    def grouped(items):
        rest = iter(items)
        return tuple(next(rest) if n is None else [next(rest) for _ in range(n)] for n in lengths)

    def spread(others):
        pairs = zip(others, lengths, strict=False)
        return [x for other, n in pairs for x in ([other] if n is None else other or [None] * n)]

    return spread, grouped


class _Operator:
    def __init__(self, name, function=None):
        self.__name__, self._kernels = name.rpartition("::")[2], {None: function}
        self._opaque = function is not None  # so that no gradient flows through its kernel
        self._backward = self._setup_context = self._cast_inputs = None
        self.default = _OPERATORS[name] = self

    def register_fake(self, function):
        return function

    register_vmap = register_fake

    def register_kernel(self, device_types, function=None):
        if function is None:
            return functools.partial(self.register_kernel, device_types)
        for key in single(device_types) if not isinstance(device_types, str) else [device_types]:
            general = not key or key == "default" or key.startswith("Composite")
            if not general and key.lower() not in ("cpu", "cuda", "meta", "mps", "xpu"):
                raise NotImplementedError(f"A kernel for {key} has not been ported to Paddle.")
            self._kernels[None if general else key.lower()] = function
        return function

    def register_autograd(self, backward, setup_context=None):
        self._backward, self._setup_context = backward, setup_context

    def register_autocast(self, device_type, cast_inputs):
        self._cast_inputs = cast_inputs

    @apart
    @paddle.jit.not_to_static
    def __call__(self, *args, **kwargs):
        if self._cast_inputs and is_autocast_enabled():
            return _call_cast(self, self._cast_inputs, args, kwargs)
        places = [device(x).type for x in paddle.utils.flatten([args, kwargs]) if is_tensor(x)]
        place = "cuda" if "cuda" in places else "cpu"
        if (kernel := self._kernels.get(place, self._kernels[None])) is None:
            raise NotImplementedError(f"{self.__name__} has no kernel for {place}.")
        if not (self._opaque or self._backward):
            return _traced(kernel)(*args, **kwargs)
        given = inspect.signature(kernel).bind(*args, **kwargs)
        given.apply_defaults()
        return self._differentiable(kernel, given.args, given.kwargs)

    def _differentiable(self, kernel, args, keywords):
        """Unlike a Function, an operator gives the tensors in its lists gradients too."""
        spread, grouped = _spread(args)
        forms = []  # whether the result is a tuple, and what groups its parts

        def forward(ctx, *flat):
            ctx.needs_input_grad, needs = grouped(ctx.needs_input_grad), ctx.needs_input_grad
            result = _traced(kernel)(*grouped(flat), **keywords)
            if self._setup_context:
                extra = {"keyword_only_inputs": keywords} if keywords else {}
                _traced(self._setup_context)(ctx, grouped(flat), output=result, **extra)
            results = result if isinstance(result, tuple) else [result]
            spread_results, group_results = _spread(results)
            forms[:] = isinstance(result, tuple), group_results
            ctx.needs_input_grad = needs
            return tuple(spread_results(results))

        def backward(ctx, *grads):
            if self._backward is None:
                raise RuntimeError(f"No autograd formula was registered for {self.__name__}.")
            ctx.needs_input_grad, needs = grouped(ctx.needs_input_grad), ctx.needs_input_grad
            found = _traced(self._backward)(ctx, *forms[1](grads))
            ctx.needs_input_grad = needs
            return tuple(spread(found if isinstance(found, tuple) else [found]))

        members = {"forward": staticmethod(forward), "backward": staticmethod(backward)}
        flat = type(self.__name__, (Function,), members).apply(*spread(args))
        return forms[1](flat) if forms[0] else forms[1](flat)[0]


def custom_op(name, function=None, *, mutates_args=(), device_types=None, schema=None, tags=None):
    return _Operator(name, function) if function else functools.partial(_Operator, name)


def defined_operator(op):
    """An operator that this package defines in Python, from its name or itself."""
    if isinstance(op, _Operator):
        return op
    if op not in _OPERATORS:
        raise NotImplementedError(f"{op} is no operator that this package defines in Python.")
    return _OPERATORS[op]


def define_operator(qualname, schema, *, lib=None, tags=()):
    _Operator(qualname)


def register_kernel(op, device_types, func=None, *, lib=None):
    if device_types in ("Meta", "meta"):
        return register_fake(op, func)
    return defined_operator(op).register_kernel(device_types, func)


def register_autograd(op, backward, *, setup_context=None, lib=None):
    defined_operator(op).register_autograd(backward, setup_context)


def register_fake(op, func=None, **options):
    return func or unchanged


class Library:
    def __init__(self, ns, kind, dispatch_key=""):
        self.ns, self.kind, self.dispatch_key = ns, kind, dispatch_key

    def _qualified(self, name):
        return name if not isinstance(name, str) or "::" in name else f"{self.ns}::{name}"

    def define(self, schema, alias_analysis="", *, tags=()):
        return _Operator(self._qualified(schema.partition("(")[0].strip())).__name__

    def impl(self, op_name, fn, dispatch_key=""):
        register_kernel(self._qualified(op_name), dispatch_key or self.dispatch_key, fn)

    _register_fake = ignore


class Namespaces:
    """``torch.ops``, where names are looked up in it as the program runs."""

    def __init__(self, **modules):
        vars(self).update(modules)

    def __getattr__(self, namespace):
        if namespace.startswith("__"):
            raise AttributeError(namespace)
        parts = ((*name.partition("::"), op) for name, op in _OPERATORS.items())
        return types.SimpleNamespace(**{name: op for ns, _, name, op in parts if ns == namespace})

    def _find(self, qualname):
        namespace, _, name = qualname.partition("::")
        op = getattr(getattr(self, namespace), name, None)
        return op, op and [""]
