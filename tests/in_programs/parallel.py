"""python parallel.py PORT: one of two processes, which prints its averaged gradients."""

import json
import sys
import zlib  # noqa: F401  before Paddle 2.6

import paddle

sys.path.insert(0, sys.argv[1])
import training  # noqa: E402


class Net(paddle.nn.Layer):
    def __init__(self):
        super().__init__()
        zero = paddle.nn.initializer.Constant(0)
        self.first = self.create_parameter([1], default_initializer=zero)
        self.second = self.create_parameter([1], default_initializer=zero)

    def forward(self, x):
        return training.Native.apply(x * self.first) + training.Layered.apply(2 * x * self.second)


paddle.distributed.init_parallel_env()
net = paddle.DataParallel(Net())
for _ in range(2):
    net.clear_gradients()
    net(paddle.full([1], 1 + 2 * paddle.distributed.get_rank(), "float32")).backward()
print(json.dumps([weight.grad.item() for weight in net.parameters()]))
