"""Random numbers with torch's distributions, and generators of their own."""

import numpy
import paddle

from .arithmetic import _result_type, add, div, ge, le, lt, mul
from .core import Device, _cast, _constant, _function, _method, _type_name, device, is_tensor
from .creation import _like, rand, randint, randn, zeros_like
from .elementwise import clamp, log1p, logical_not, neg
from .ordering import searchsorted, topk
from .reductions import any, cumsum, sum
from .shapes import _common_size, narrow, size
from .writes import _write

_SEEDS = [67280421310721]  # the last one that was set; torch starts with this


class Generator:
    """A sequence apart from Paddle's. Its numbers are drawn on the CPU."""

    def __init__(self, device="cpu"):
        self.device = Device(device)
        self.manual_seed(_SEEDS[0])

    def manual_seed(self, seed):
        self._seed, self._source = int(seed), numpy.random.default_rng(int(seed) % 2**64)
        return self

    def initial_seed(self):
        return self._seed

    def get_state(self):
        return self._source.bit_generator.state

    def set_state(self, state):
        self._source.bit_generator.state = state
        return self

    def _drawing(self, method, *args, **kwargs):
        """A function of the sizes, as Paddle's random ones are."""
        return lambda sizes: paddle.to_tensor(getattr(self._source, method)(*args, sizes, **kwargs))


def manual_seed(seed):
    _SEEDS[1:] = [int(seed)]
    paddle.seed(int(seed) % 2**63)


def initial_seed():
    return _SEEDS[-1]


def seed_gpus(seed):
    for index in range(paddle.device.cuda.device_count()):
        paddle.base.core.default_cuda_generator(index).manual_seed(int(seed) % 2**63)


def randint_like(input, low=0, high=None, **options):
    return randint(low, high, size(input), **_like(input, options))


@_method
def bernoulli(input, p=None, *, generator=None):
    draws = rand(size(input), device=device(input), generator=generator)
    return _cast(lt(draws, input if p is None else p), input.dtype)


@_method
def bernoulli_(x, p=0.5, *, generator=None):
    return _write(x, bernoulli(x, p, generator=generator))


@_method
def random_(x, low=None, to=None, *, generator=None):
    if low is None and to is None:
        digits = {"bool": 1, "float16": 11, "bfloat16": 8, "float32": 24, "float64": 53}
        name = _type_name(x.dtype)
        to = 2 ** digits[name] if name in digits else numpy.iinfo(name).max
    low, to = (0, low) if to is None else (low or 0, to)
    source = generator or Generator().manual_seed(paddle.randint(2**31 - 1).item())
    return _write(x, randint_like(x, low, to, generator=source))


@_method
def exponential_(x, lambd=1.0, *, generator=None):
    draws = rand(size(x), device=device(x), generator=generator)
    return _write(x, div(log1p(neg(draws)), -lambd))


@_function
def normal(mean=0.0, std=1.0, size=None, *, generator=None, layout=None, **options):
    given = [_constant(x) for x in (mean, std) if is_tensor(x)]
    if given:
        size, options = _common_size(*given), _like(given[0], {"dtype": _result_type(mean, std)})
    return _constant(add(mul(randn(size, generator=generator, **options), std), mean))


@_method
def multinomial(input, num_samples, replacement=False, *, generator=None):
    weights = _cast(_constant(input), "float64")
    if paddle.in_dynamic_mode() and (
        any(logical_not(ge(weights, 0))) or any(le(sum(weights, -1), 0))
    ):
        raise ValueError("multinomial needs weights that are not negative, and not all zero.")
    if not replacement:  # the winners of a race in which each runs at its own rate
        times = exponential_(zeros_like(weights), generator=generator)
        return topk(div(weights, clamp(times, min=1e-30)), num_samples).indices
    ends = cumsum(weights, -1)
    draws = rand(*size(ends)[:-1], num_samples, device=device(ends), generator=generator)
    return searchsorted(ends, mul(draws, narrow(ends, -1, -1, 1)), right=True)
