"""torch's optimizers, which an extension's fused one inherits from."""

import collections
import copy
import math

import paddle

from .arithmetic import add, div, mul, mul_, sub_
from .autograd import _map_tensors
from .core import data, is_tensor
from .creation import to, zeros, zeros_like
from .elementwise import lerp, maximum, neg, sqrt, square

REQUIRED = type("Required", (), {"__repr__": lambda _: "<required parameter>"})()


class Optimizer:
    def __init__(self, params, defaults):
        if is_tensor(params):
            raise TypeError("params must be an iterable of tensors or dicts, not a tensor.")
        self.defaults, self.param_groups = defaults, []
        self.state = collections.defaultdict(dict)
        if not (groups := list(params)):
            raise ValueError("optimizer got an empty parameter list")
        for group in groups if isinstance(groups[0], dict) else [{"params": groups}]:
            self.add_param_group(group)

    def __setstate__(self, state):
        vars(self).update(state)

    def add_param_group(self, param_group):
        given = param_group["params"]
        given = [given] if is_tensor(given) else given
        param_group["params"] = [p[1] if isinstance(p, tuple) else p for p in given]
        for name, default in self.defaults.items():
            if param_group.setdefault(name, default) is REQUIRED:
                raise ValueError(f"parameter group didn't specify a value of {name}")
        self.param_groups.append(param_group)

    def _each_parameter(self):
        return [(group, p) for group in self.param_groups for p in group["params"]]

    def zero_grad(self, set_to_none=True):
        for _, p in self._each_parameter():
            p.clear_gradient(not set_to_none)

    def step(self, closure=None):
        raise NotImplementedError

    def state_dict(self):
        places = {id(p): index for index, (_, p) in enumerate(self._each_parameter())}
        groups = [{**g, "params": [places[id(p)] for p in g["params"]]} for g in self.param_groups]
        state = {places.get(id(key), key): value for key, value in self.state.items()}
        return {"state": state, "param_groups": groups}

    def load_state_dict(self, state_dict):
        saved, state = state_dict["param_groups"], collections.defaultdict(dict)
        pairs = list(zip(saved, self.param_groups, strict=True))
        owners = {i: p for a, b in pairs for i, p in zip(a["params"], b["params"], strict=True)}
        for key, values in state_dict["state"].items():
            if key in owners:
                values = {
                    name: _restored(name, value, owners[key]) for name, value in values.items()
                }
            state[owners.get(key, key)] = values
        groups = [{**copy.deepcopy(a), "params": b["params"]} for a, b in pairs]
        self.__setstate__({"state": state, "param_groups": groups})


def _restored(name, value, parameter):
    return value if name == "step" else _map_tensors(lambda x: to(x, parameter), value)


class _Descent(Optimizer):
    def step(self, closure=None):
        with paddle.enable_grad():
            loss = closure and closure()
        for group, p in self._each_parameter():
            if p.grad is not None:
                slope = neg(data(p.grad)) if group["maximize"] else data(p.grad)
                self._update(data(p), slope, self.state[p], **group)
        return loss


class SGD(_Descent):
    def __init__(
        self,
        params,
        lr=1e-3,
        momentum=0,
        dampening=0,
        weight_decay=0,
        nesterov=False,
        *,
        maximize=False,
    ):
        defaults = {"lr": lr, "momentum": momentum, "dampening": dampening, "nesterov": nesterov}
        super().__init__(params, {**defaults, "weight_decay": weight_decay, "maximize": maximize})

    def _update(self, x, slope, state, lr, momentum, dampening, weight_decay, nesterov, **_):
        slope = add(slope, x, alpha=weight_decay)
        if momentum:
            before = state.get("momentum_buffer")
            speed = (
                slope if before is None else add(mul(before, momentum), slope, alpha=1 - dampening)
            )
            state["momentum_buffer"] = speed
            slope = add(slope, speed, alpha=momentum) if nesterov else speed
        sub_(x, mul(slope, lr))


class Adam(_Descent):
    _decoupled = False

    def __init__(
        self, params, lr=1e-3, betas=(0.9, 0.999), eps=1e-8, weight_decay=None, amsgrad=False, *,
        maximize=False, foreach=None, fused=None,
    ):  # fmt: skip
        decay = 0.01 * self._decoupled if weight_decay is None else weight_decay
        defaults = {"lr": lr, "betas": betas, "eps": eps, "weight_decay": decay, "amsgrad": amsgrad}
        super().__init__(params, {**defaults, "maximize": maximize})

    def _update(self, x, slope, state, lr, betas, eps, weight_decay, amsgrad, **_):
        if self._decoupled:
            mul_(x, 1 - lr * weight_decay)
        else:
            slope = add(slope, x, alpha=weight_decay)
        state["step"] = add(state.get("step", zeros(())), 1)
        first, second = (1 - beta ** float(state["step"]) for beta in betas)
        for name, value, beta in zip(
            ("exp_avg", "exp_avg_sq"), (slope, square(slope)), betas, strict=True
        ):
            state[name] = lerp(state.get(name, zeros_like(x)), value, 1 - beta)
        spread = state["exp_avg_sq"]
        if amsgrad:
            spread = state["max_exp_avg_sq"] = maximum(state.get("max_exp_avg_sq", spread), spread)
        scale = add(div(sqrt(spread), math.sqrt(second)), eps)
        sub_(x, mul(div(state["exp_avg"], scale), lr / first))


class AdamW(Adam):
    _decoupled = True
