"""Automatic mixed precision, as torch does it."""

import functools

import paddle

from .autograd import _Context, _map_tensors, _traced
from .core import _AMP_OFF, _amp, _amp_set, _cast, _type_name, is_autocast_enabled, is_gpu


def _eligible_cast(values, dtype):
    """Doubles keep their type, and so does what stays on the CPU of a program for the GPU."""

    def cast(x):
        left_behind = not is_gpu(x) and paddle.get_device() != "cpu"
        eligible = _type_name(x.dtype) in ("float32", "float16", "bfloat16") and not left_behind
        return _cast(x, dtype) if eligible else x

    return _map_tensors(cast, values)


def autocast_inputs(values, dtype):
    return _eligible_cast(values, dtype) if is_autocast_enabled() else values


def _call_cast(function, dtype, args, kwargs):
    args, kwargs = autocast_inputs((args, kwargs), dtype)
    with _amp_set(*_AMP_OFF):
        return function(*args, **kwargs)


def _autocasting(function, dtype=None):
    """A helper whose inputs torch casts: to this type, or else to that of the mixed precision."""

    @functools.wraps(function)
    def cast(*args, **kwargs):
        if is_autocast_enabled():
            return _call_cast(function, dtype or _amp()._amp_dtype, args, kwargs)
        return function(*args, **kwargs)

    return cast


def custom_fwd(forward=None, *, cast_inputs=None, device_type=None):
    """Under mixed precision, casts the floating inputs to ``cast_inputs`` and runs without it."""
    if forward is None:
        return functools.partial(custom_fwd, cast_inputs=cast_inputs)

    @functools.wraps(forward)
    def cast(*args, **kwargs):
        if cast_inputs is not None and is_autocast_enabled():
            return _call_cast(_traced(forward), cast_inputs, args, kwargs)
        if args and isinstance(args[0], _Context):
            args[0]._amp = _amp()._amp_level, _amp()._amp_dtype
        return _traced(forward)(*args, **kwargs)

    return cast


def custom_bwd(backward=None, *, device_type=None):
    """Runs under the mixed precision that ``forward`` ran under."""
    if backward is None:
        return custom_bwd

    @functools.wraps(backward)
    def restored(ctx, *grads):
        with _amp_set(*getattr(ctx, "_amp", _AMP_OFF)):
            return _traced(backward)(ctx, *grads)

    return restored


def autocast(device_type=None, dtype=None, enabled=True, cache_enabled=None):
    if isinstance(device_type, bool):  # torch.cuda.amp.autocast(enabled)
        enabled = device_type
    return paddle.amp.auto_cast(enable=enabled, dtype=_type_name(dtype or "float16"))


def get_autocast_dtype(device_type="cuda"):
    """Outside mixed precision, the type that it would have by default."""
    unset = "bfloat16" if device_type == "cpu" else "float16"
    return getattr(paddle, _amp()._amp_dtype if is_autocast_enabled() else unset)


def cast_for_autocast(value, *device_type_and_dtype):
    return _eligible_cast(value, device_type_and_dtype[-1])
