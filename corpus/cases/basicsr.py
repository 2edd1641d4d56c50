import numpy as np

from porter import Case


def leaky_relu(x, bias, slope=0.2, scale=2**0.5):
    x = x + bias.reshape(-1, *[1] * (x.ndim - 2))
    return np.where(x > 0, x, x * slope) * scale


def resample(x, kernel, up, down, pad):
    """Inserts zeros, pads, convolves, and keeps every `down`-th pixel."""
    spread = np.kron(x, np.eye(1, up * up, dtype=x.dtype).reshape(up, up))
    padded = np.pad(spread, [(0, 0), (0, 0), pad, pad])
    windows = np.lib.stride_tricks.sliding_window_view(padded, kernel.shape, axis=(2, 3))
    return (windows * np.flip(kernel)).sum(axis=(4, 5))[:, :, ::down, ::down]


def cases(rng):
    def normal(*shape):
        return rng.standard_normal(shape, dtype="float32")

    x, weight, bias = normal(2, 4, 6, 7), normal(6, 2, 3, 3), normal(6)
    offset, mask = normal(2, 36, 6, 7), rng.random((2, 18, 6, 7), dtype="float32")
    # With current torch, the original's deform_conv refuses a batch above 1.
    yield Case("deform_conv", (x[:1], offset[:1], weight, 1, 1, 1, 2, 2), grad=(0, 1, 2))
    strided = (x[:1], normal(1, 18, 2, 3), normal(3, 4, 3, 3), 2, 0, 1, 1, 1)
    yield Case("deform_conv", strided, grad=(0, 1, 2), name="stride 2")
    modulated = (x, offset, mask, weight)
    yield Case("modulated_deform_conv", (*modulated, bias, 1, 1, 1, 2, 2), grad=range(5))
    no_bias = (*modulated, None, 1, 1, 1, 2, 2)
    yield Case("modulated_deform_conv", no_bias, grad=range(4), name="no bias")
    yield Case("DeformConvPack", (x[:1],), grad=(0,), init=(4, 2, 3, 1, 1))
    yield Case("ModulatedDeformConvPack", (x,), grad=(0,), init=(4, 2, 3, 1, 1))

    yield Case("fused_leaky_relu", (x, normal(4)), grad=(0, 1), reference=leaky_relu)
    yield Case("fused_leaky_relu", (normal(5, 3), normal(3), 0.1, 1.5), grad=(0, 1), name="2-D")
    yield Case("FusedLeakyReLU", (x,), grad=(0,), init=(4,))
    yield Case("FusedLeakyReLUFunctionBackward.apply", (x, -x, 0.2, 1.5), grad=(0,))
    kernel, same = np.float32([[1, 2], [3, 4]]), ((1, 1), (1, 1), (1, 0, 1, 0), (0, 1, 0, 1))
    args = (x, kernel, kernel[::-1, ::-1].copy(), *same, x.shape, x.shape[2:])
    yield Case("UpFirDn2dBackward.apply", args, grad=(0,))

    for up, down, pad in ((1, 1, (2, 1)), (2, 1, (2, 1)), (1, 2, (1, 1)), (3, 2, (0, 2))):
        args = (normal(1, 2, 6, 7), normal(4, 4), up, down, pad)
        yield Case("upfirdn2d", args, grad=(0,), name=f"up {up}, down {down}", reference=resample)
