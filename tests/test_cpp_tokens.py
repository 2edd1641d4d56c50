"""The lexer finds the operands that the rewriter moves."""

import random

import pytest

from porter.model.tokens import Tokens


def _last(tokens: Tokens, text: str) -> int:
    return max(index for index, token in enumerate(tokens.items) if token.text == text)


@pytest.mark.parametrize(
    ("code", "receiver"),
    [
        ("y = a + x.f();", "x"),
        ("return (a + b).f();", "(a + b)"),
        ("if (c) (a).f();", "(a)"),
        ("n = (int)x.f();", "x"),
        ("n = (int)(x).f();", "(x)"),
        ("n = *p->q[i].g(1, 2).f();", "p->q[i].g(1, 2)"),
        ("n = i < std::get<0>(pair).f();", "std::get<0>(pair)"),
        ("n = a < b && c > d.f();", "d"),
        ("n = x.template g<T, 2>().f();", "x.template g<T, 2>()"),
        ("k<<<1, 2>>>(x.f());", "x"),
        ("#define SIZE(x) (x).f()", "(x)"),
        ("#define SIZE(x) x##_tensor.f()", "x##_tensor"),
        ("x /* a.b */\n  .f();", "x"),
    ],
)
def test_receiver(code: str, receiver: str) -> None:
    tokens = Tokens(code)
    last = _last(tokens, "f") - 2
    assert tokens.source(tokens.postfix_start(last), last) == receiver


@pytest.mark.parametrize(
    ("code", "operator", "left", "right"),
    [
        ("y = a * b - c / 2 + d;", "-", "a * b", "c / 2"),
        ("f(a, -b.g(1) * (float)c, d);", "*", "-b.g(1)", "(float)c"),
        ("y = (float)n * -t;", "*", "(float)n", "-t"),
        ("return c ? a + b : d;", "+", "a", "b"),
        ("if (c) t[i][j] += a ? b : c;", "+=", "t[i][j]", "a ? b : c"),
        ("m = t == R<T, 2>::init() && z;", "==", "t", "R<T, 2>::init()"),
        ("y = f<int>(a) - 1;", "-", "f<int>(a)", "1"),
        ("y = a - (b) * c;", "*", "(b)", "c"),
    ],
)
def test_operands(code: str, operator: str, left: str, right: str) -> None:
    tokens = Tokens(code)
    index = _last(tokens, operator)
    assert tokens.source(tokens.left_operand(index), index - 1) == left
    assert tokens.source(index + 1, tokens.right_operand(index)) == right


def test_arguments_are_split_outside_brackets_templates_and_literals() -> None:
    tokens = Tokens('f(g<a, b>(1, 2), {3, 4}, ",", i < j, k > 0)')
    assert [tokens.source(*span) for span in tokens.split(1)] == [
        "g<a, b>(1, 2)",
        "{3, 4}",
        '","',
        "i < j",
        "k > 0",
    ]


def test_branches_of_a_conditional_may_each_open_a_bracket() -> None:
    tokens = Tokens("g(\n#if A\nf(1,\n#else\nf(2,\n#endif\n3));")
    assert tokens.partner[1] == len(tokens) - 2


def test_any_text_is_lexed_and_scanned_without_error() -> None:
    rng = random.Random(0)
    pieces = [*"()[]{}<>,;.+-*=#\\\"'\n ", "a", "1", "::", "<<<", "//", "/*", "*/", "if", "中"]
    for _ in range(300):
        text = "".join(rng.choices(pieces, k=40))
        tokens = Tokens(text)
        for index, token in enumerate(tokens.items):
            assert token.text in (text[token.start : token.end], "<<<")
            assert tokens.postfix_start(index) <= index
            if token.text in ("+", "*", "="):
                assert tokens.left_operand(index) <= index <= tokens.right_operand(index)
