"""Draws one program: module state, an autograd function, perhaps a subclass, and a wrapper.

Tensors are 3 by 3, so that any two fit together. In the patterns, ``{t}`` is any tensor, ``{v}``
one that has a name, ``{w}`` one that may be written, ``{r}`` a number, ``{i}`` an integer, ``{c}``
a condition and ``{l}`` a list of numbers. ``{T}``, ``{R}`` and ``{L}`` are new names. A program's
globals end in ``_N``, which becomes its number.
"""

import re

from hypothesis import strategies as st

PRELUDE = """import math

import torch
from torch.autograd.function import once_differentiable

import programs_ext as ext


def push(items, item):
    items.append(item)


def doubled(items):
    items = list(items)
    items.append(items[0] * 2)
    return items


def bump(tensor, by=1.0):
    tensor.add_(by)
    return tensor


def either(tensor, other):
    if other is None:
        return tensor
    return tensor - other


def scaler(factor):
    return lambda tensor: ext.scale(tensor, factor)
"""

TENSORS = [
    "ext.scale({t}, {r})", "ext.ramp({t}.contiguous(), {i})", "ext.blend({v}, opt, bool({c}))",
    "({t} + {t})", "({t} * {v})", "({t} - 0.25)", "({t} * float({r}))", "(-{t})", "{t}.clone()",
    "{t}.t()", "{t}.transpose(0, 1).contiguous()", "{t}.contiguous()", "{t}.detach()",
    "{t}.reshape(-1).view(3, 3)", "{t}.flip(0)", "{t}.abs()", "{t}.clamp(min=-0.5)", "{t}.float()",
    "{t}.double().float()", "{t}[:, :1].expand(3, 3)", "{t}.sum(1, keepdim=True).expand(3, 3)",
    "torch.where({v} > 0, {t}, {t})", "torch.cat([{t}[1:], {t}[:1]])", "torch.zeros_like({t})",
    "{v}.new_full((3, 3), {r})", "({t} if {c} else {t})", "either({t}, opt)", "({v} @ {v})",
    "({t} + torch.full((1,), {r}) // 2)", "({t} + torch.arange(3) * {i})", "({t} * ({v} > 0))",
    "({t} + ext.first_column({v}.contiguous(), 3))", "{v}[None][0]", "{t}.unsqueeze(0).squeeze(0)",
    "({t} / ({v}.abs() + 1))",
]  # fmt: skip
NUMBERS = [
    "{i}", "0.5", "-1.5", "({r} + {r})", "({r} * 0.5)", "({r} / 4)", "(-{r})", "min({r}, {r})",
    "max({i}, 0.5)", "({r} if {c} else {r})", "{l}[0]", "{l}[-1]", "({r} // 0.5)", "float({i})",
    "math.sqrt(2.0)", "GAIN_N", "TABLE_N['b']", "SIZES_N[1]", "({c} and {r} or 2)",
]  # fmt: skip
INTEGERS = [
    "n", "1", "2", "-3", "{v}.size(0)", "{v}.dim()", "len({l})", "({i} + {i})", "({i} % 4)",
    "({i} // 2)", "int({r})", "{v}.shape[-1]", "max({i}, {i})", "int({c})", "dims[0]",
]  # fmt: skip
CONDITIONS = [
    "flag", "(not flag)", "(opt is None)", "(opt is not None)", "({i} > 1)", "({r} < {r})",
    "({c} and {c})", "({c} or {c})", "(flag is True)", "isinstance(s, int)", "({i} in (1, 3))",
    "({v}.shape == (3, 3))", "({v}.shape == [3, 3])", "(dims == (3, 3))", "(dims == [3, 3])",
    "bool({v}[0, 0] > 0)", "torch.equal({v}, {v})", "(n == 2)", "({v}.dtype == torch.float32)",
    "({l} == [1, 2])", "(mode == 'a')",
]  # fmt: skip
ANYWHERE = [
    "{T} = {t}", "{T} = {t}.clone()", "{T} = {v}", "{v} = {t}", "{R} = {r}", "{w}.add_({t} * 1)",
    "{w}.mul_({r})", "{w} += {t} * 1", "{w}[0] = {r}", "{w}[:, 1] = {t}[0] * 1", "bump({w})",
    "{w}[1:].mul_(2)", "{w}.t()[0].zero_()", "{w}[{v} > 0] = 0.5", "{w}[1, 1] += 2",
    "{T} = {w}.view(9).view(3, 3)", "{L} = [{r}, {r}]", "{L} = {l}", "{l}.append({r})",
    "{l} += [{r}]", "{l}[0] = {r}", "{L} = doubled({l})", "{L} = [each * 2 for each in {l}]",
    "{L} = {l} + [1]", "{L} = {l}[:]", "{L} = {l} if {c} else {l}", "{v}, {v} = {t}, {t}",
    "pair = ({l}, 1)\n{l}.append(3)\n{R} = len(pair[0])",
    "for each in {l}:\n    {v} = {t} + each", "for each in range(2):\n    {w}.add_(each)",
    "k = 1\ninner = lambda tensor: tensor * k\nk = {r}\n{T} = inner({t})",
    "def shift(tensor):\n    return tensor + float({r})\n{R} = {r}\n{T} = shift({t})",
    "parts = []\nfor each in (1, 2):\n    parts.append({t} * each)\n{T} = parts[0] - parts[1]",
    "box = {v}.clone()\nsizes = box.shape\nbox.unsqueeze_(0)\n{R} = len(sizes) + box.dim()",
]  # fmt: skip
WITHOUT_GRADIENTS = [
    "ext.carry({v}.contiguous(), {w})",
    "box = {t}.contiguous().clone()\next.carry(box, box)\n{T} = box",
    "{T} = ext.halve_in_place({w})", "{T} = ext.same({v})", "ext.same({w}).add_(1)",
    "box = {v}[:, :2]\n{T} = {t} + ext.first_column(box, box.stride(0))",
    "{w}.detach().mul_(2)", "{w}.data.add_(1)", "{w}.copy_({t} * 1)",
]  # fmt: skip
UNUSUAL = [
    "push({l}, {r})", "{l}.pop()\n{l}.append(1)", "del {l}[0]\n{l}.append(2)", "{l}.extend([1])",
    "k = 2\nwhile k:\n    {v} = {t} * 0.5\n    k -= 1", "for _ in range(n):\n    {v} = {t} + 1",
    "{T} = scaler({r})({t})", "TOTAL_N.add_({t}.detach())\n{T} = {t} + TOTAL_N",
    "twin = {w}.detach()\ntwin.unsqueeze_(0)\n{R} = twin.dim()", "SIZES_N[1] += 1",
    "steps = (each for each in (1, 2))\n{R} = len(list(steps)) + len(list(steps))",
    "{R} = len({1, 1, 2})", "{R} = int({v}.detach().requires_grad)", "{R} = sum({l})",
    "try:\n    ext.ramp({v}.contiguous().t(), 1)\nexcept RuntimeError:\n    pass",
]  # fmt: skip
ON_CONTEXT = [
    "ctx.number = {r}", "ctx.items = {l}", "ctx.tensor = {t}", "{R} = int(ctx.needs_input_grad[1])",
]  # fmt: skip
_FIELD = re.compile(r"\{([tvwriclTRL])\}")
_PATTERNS = {"t": TENSORS, "r": NUMBERS, "i": INTEGERS, "c": CONDITIONS}
_ARGUMENTS = "x, y, opt, s, n, flag, dims, mode"


class Scope:
    """The names of one function, by what they hold."""

    def __init__(self, random, tensors, statements):
        self.random, self.statements = random, statements
        self.names = {"v": [*tensors, "a"], "w": ["a"], "r": ["s"], "l": ["items"]}

    def fill(self, pattern, depth=2):
        new = []

        def field(match):
            kind = match[1]
            if kind.isupper():
                new.append((kind, f"{kind.lower()}{sum(map(len, self.names.values()))}"))
                return new[-1][1]
            return self.value(kind, depth)

        text = _FIELD.sub(field, pattern)
        for kind, name in new:
            self.names[{"T": "v", "R": "r", "L": "l"}[kind]].append(name)
            if kind == "T" and re.search(r"clone|\{w\}|box", pattern):
                self.names["w"].append(name)
        return text

    def value(self, kind, depth):
        names = self.names.get("v" if kind == "t" else kind)
        if names and (kind not in _PATTERNS or depth <= 0 or self.random.random() < 0.45):
            return self.random.choice(names)
        patterns = [each for each in _PATTERNS[kind] if depth > 0 or "{" not in each]
        return self.fill(self.random.choice(patterns), depth - 1)

    def block(self, count, depth=2):
        lines = []
        for _ in range(count):
            if depth and self.random.random() < 0.2:
                lines += [self.fill("if {c}:"), *self.nested(depth)]
                lines += ["else:", *self.nested(depth)] * self.random.randint(0, 1)
            else:
                lines += self.fill(self.random.choice(self.statements)).split("\n")
        return lines

    def nested(self, depth):
        outer = {kind: list(names) for kind, names in self.names.items()}
        lines = self.block(self.random.randint(1, 2), depth - 1)
        self.names = outer
        return indented(lines)

    def summary(self):
        """A tensor that every name has a part in."""
        numbers = [*self.names["r"], *(f"{each}[0] + len({each})" for each in self.names["l"])]
        tensors = (f"{name} * {1 + i / 4}" for i, name in enumerate(self.names["v"]))
        return f"{' + '.join(tensors)} + float({' + '.join(numbers)})"


def indented(lines):
    return [f"    {line}" for line in lines]


def function_class(random, unusual):
    """Its text, and how many results it has."""
    statements = ANYWHERE + WITHOUT_GRADIENTS + unusual
    scope = Scope(random, ["x", "y"], statements + ON_CONTEXT * 2)
    forward = ["a = ext.scale(x, 1.5)", "items = [1, 2]"]
    forward += ["ctx.number, ctx.items, ctx.tensor = 1, items, y"]
    forward += ["ctx.given = opt, s, n, flag, dims, mode", *scope.block(random.randint(1, 4))]
    forward += [scope.fill("ctx.save_for_backward({v}, {t})")]
    second = random.choice([None, None, "{t}", "{v}", "({v} > 0).float()"])
    if second:
        forward.append(scope.fill(f"second = {second}"))
        marks = ["ctx.mark_non_differentiable(second)"]
        forward += random.choice([[], [], marks, ["if flag:", *indented(marks)]])
    forward.append(f"return {scope.summary()}" + ", second" * bool(second))

    scope = Scope(random, ["g", "x", "y", "kept"], statements)
    scope.names["r"].append("number")
    backward = ["x, y = ctx.saved_tensors", "opt, s, n, flag, dims, mode = ctx.given"]
    backward += ["number, items, kept = ctx.number, list(ctx.items), ctx.tensor"]
    backward += ["a = ext.scale(g, 0.5)" + " + h" * bool(second)]
    backward += scope.block(random.randint(0, 2))
    for_y = scope.fill(random.choice(["{t}", "{t}", "{t} if ctx.needs_input_grad[1] else None"]))
    backward.append(f"return {scope.summary()}, {for_y}" + ", None" * 6)

    body = ["@staticmethod", f"def forward(ctx, {_ARGUMENTS}):", *indented(forward), ""]
    body += ["@staticmethod", *["@once_differentiable"] * random.randint(0, 1)]
    body += [f"def backward(ctx, g{', h' * bool(second)}):", *indented(backward)]
    return ["class F_N(torch.autograd.Function):", *indented(body)], 1 + bool(second)


def program(random):
    unusual = random.sample(UNUSUAL, 5) if random.random() < 0.4 else []
    lines = ["GAIN_N = 2.0", "TABLE_N = {'a': 1, 'b': 3}", "SIZES_N = [1, 2]"]
    lines += ["TOTAL_N = torch.zeros(3, 3)"]
    function, results = function_class(random, unusual)
    lines += function
    called = "F_N"
    if random.random() < 0.1:
        body = ["@staticmethod", "def backward(ctx, g, *_):", "    return g, g * 2" + ", None" * 6]
        lines += ["class G_N(F_N):", *indented(body)]
        called = "(G_N if flag else F_N)"

    scope = Scope(random, ["x", "y"], ANYWHERE + unusual)
    wrapper = ["a = x * 1", "items = [1, 2]"]
    text = "\n".join(lines)
    wrapper += ["TOTAL_N.zero_()", "list.__setitem__(globals()['SIZES_N'], 1, 2)"]
    wrapper += ["globals()['GAIN_N'] = s"] * ("GAIN_N" in text and random.random() < 0.3)
    wrapper += scope.block(random.randint(0, 2))
    arguments = scope.fill("{t}, {t}, opt, {r}, n, flag, dims, mode")
    wrapper.append(f"out{', other' * (results - 1)} = {called}.apply({arguments})")
    scope.names["v"] += ["out", "other"][:results]
    constants = Scope(random, [], ANYWHERE + WITHOUT_GRADIENTS * 4)
    wrapper += [f"total = {scope.summary()}", "a = total.detach().clamp(-9, 9).contiguous()"]
    wrapper += [*constants.block(random.randint(0, 2)), f"return total, {constants.summary()}"]
    return "\n".join([*lines, f"def run_N({_ARGUMENTS}):", *indented(wrapper)]) + "\n"


programs = st.randoms(use_true_random=True).map(program)
