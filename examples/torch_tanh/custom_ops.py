"""The hyperbolic tangent as a CUDA extension."""

import tanh_ext
import torch


class Tanh(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        y = tanh_ext.tanh_forward(x.contiguous())
        # The derivative is 1 - y * y, so the result is all that backward needs.
        ctx.save_for_backward(y)
        return y

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx, y_grad):
        (y,) = ctx.saved_tensors
        return tanh_ext.tanh_backward(y, y_grad.contiguous())


def tanh_op(x):
    """The hyperbolic tangent of each element of a float32 or float64 tensor on the GPU."""
    return Tanh.apply(x)
