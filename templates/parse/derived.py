"""What the Python that is derived from C++ may call. A module gets only those that it uses."""

import torch


def _unsigned(value, bits):
    return value % 2**bits


def _signed(value, bits):
    return (value + 2 ** (bits - 1)) % 2**bits - 2 ** (bits - 1)


def _quotient(a, b):
    """C++ rounds towards zero."""
    return a // b if (a < 0) == (b < 0) else -(-a // b)


def _single(value):
    """The nearest C++ float."""
    import ctypes

    return ctypes.c_float(value).value if isinstance(value, (int, float)) else value


def _rounded(value):
    """The nearest C++ float, in a form that an operator can compute."""
    return torch.full((), value, dtype=torch.float32).item()


def _holds_trainable(value):
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, (list, tuple)):
        return any(_holds_trainable(each) for each in value)
    return torch.is_tensor(value) and value.requires_grad


class _AsCopy(torch.autograd.Function):
    @staticmethod
    def forward(ctx, source, result):
        return result.clone()

    @staticmethod
    def backward(ctx, gradient):
        return gradient, None


def _as_copy(result, source):
    """torch does not see a kernel change a copy, and passes the copy's gradient on as it is."""
    if result is source or not source.requires_grad:
        return result
    return _AsCopy.apply(source, result)


def _replace(tensor, compute):
    return tensor.copy_(compute(tensor.clone()))


# These stand for the C++ functions of the same names, which have no Python rule.


def _slice(tensor, dim=0, start=None, end=None, step=1):
    return tensor[(slice(None),) * (dim % tensor.dim()) + (slice(start, end, step),)]


def _split_with_sizes(tensor, sizes, dim=0):
    return tensor.split(list(sizes), dim)


def _unfold(tensor, dim, size, step):
    if not tensor.dim():
        return tensor.reshape(1).narrow(0, 0, size)
    dim %= tensor.dim()
    starts = torch.arange(0, tensor.size(dim) - size + 1, step, device=tensor.device)
    windows = starts.unsqueeze(1) + torch.arange(size, device=tensor.device)
    shape = [*tensor.shape[:dim], *windows.shape, *tensor.shape[dim + 1 :]]
    order = [axis for axis in range(len(shape)) if axis != dim + 1]
    return tensor.index_select(dim, windows.reshape(-1)).reshape(shape).permute([*order, dim + 1])


def _diff(tensor, n=1, dim=-1):
    for _ in range(n):
        tensor = _slice(tensor, dim, 1) - _slice(tensor, dim, None, -1)
    return tensor


def _sum_to_size(tensor, size):
    padded = [1] * (tensor.dim() - len(size)) + list(size)
    for dim, wanted in enumerate(padded):
        tensor = tensor.sum(dim, True) if wanted == 1 else tensor
    return tensor.reshape(size)


def _constant_pad_nd(tensor, pad, value=0):
    return torch.nn.functional.pad(tensor, pad, value=value)


def _elu(tensor, alpha=1):
    return torch.nn.functional.elu(tensor, alpha)


def _leaky_relu(tensor, negative_slope=0.01):
    return torch.nn.functional.leaky_relu(tensor, negative_slope)


def _addmv(tensor, matrix, vector, beta=1, alpha=1):
    product = matrix.matmul(vector) * alpha
    return product + tensor * beta if beta else product


def _mm_out(out, a, b):
    return torch.mm(a, b, out=out)


def _matmul_out(out, a, b):
    return torch.matmul(a, b, out=out)


def _rsub(tensor, other):
    return other - tensor


def _bitwise_not(tensor):
    return ~tensor


def _detach(tensor):
    return tensor.detach()


def _scalar_tensor(value, dtype=None, device=None):
    return torch.full((), value, dtype=torch.float32 if dtype is None else dtype, device=device)
