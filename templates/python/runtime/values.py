"""Numbers, strings and lists on their way into an operator, and out of it."""

import numbers
import operator

from .calls import _eager, _is_tensor


def _constant(value):
    if _is_tensor(value) and not _eager():
        raise TypeError(
            "A size that is known only at run time cannot be an operator's attribute. "
            "Give that dimension a fixed size in the InputSpec."
        )
    return value.tolist() if _is_tensor(value) else value


def integer(value):
    return value if type(value) is int else operator.index(_constant(value))


def signed(value):
    """A uint64 as the int64 with the same bits, which an attribute can hold."""
    value = integer(value)
    if not 0 <= value < 2**64:
        raise TypeError(f"{value} is not an unsigned integer of 64 bits")
    return value - 2**64 * (value >= 2**63)


def unsigned(value):
    """The reverse, for a result or a list of them. In a static graph it stays a tensor."""
    if isinstance(value, list):
        return [unsigned(item) for item in value]
    return value if _is_tensor(value) else value % 2**64


def integers(values):
    """One integer counts as a list of one."""
    values = _constant(values)
    items = list(map(integer, values if hasattr(values, "__iter__") else [values]))
    if items and not -(2**31) <= min(items) <= max(items) < 2**31:
        raise OverflowError(f"{items} does not fit an attribute of 32-bit integers")
    return items


def repeated(value, count):
    return [value] * count if isinstance(value, numbers.Number) else value


def real(value):
    if isinstance(value, (str, bytes)):
        raise TypeError("expected a number, not a string")
    return float(value if _eager() else _constant(value))


def exact(value):
    """A double as text, since a float attribute would round it."""
    return real(value).hex()


def scalar(value):
    """A number as text that says whether it is a flag, an integer or a float."""
    value = _constant(value)
    if isinstance(value, bool):
        return str(value)
    return str(int(value)) if isinstance(value, numbers.Integral) else exact(value)


def text(value):
    if not isinstance(value, str):
        raise TypeError(f"expected a string, not {type(value).__name__}")
    return value


def number(box, kind):
    """The number that an operator returned in a tensor. In a static graph it stays a tensor."""
    if _eager():
        return kind(box.numpy()[0])
    return box.reshape([]).astype("bool") if kind is bool else box.reshape([])


def rows(packed):
    """The lists of lists that an operator returned as one list."""
    items = iter(packed)
    return [[next(items) for _ in range(int(next(items)))] for _ in range(int(next(items)))]
