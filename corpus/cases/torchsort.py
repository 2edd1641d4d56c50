from porter import Case


def cases(rng):
    for function in ("soft_rank", "soft_sort"):
        for regularization in ("l2", "kl"):
            for device, dtype in ((None, "float32"), ("cpu", "float64")):
                values = rng.standard_normal((3, 9)).astype(dtype)
                name = f"{regularization}, {dtype}"
                args = (values, regularization, 1.5)
                yield Case(function, args, grad=(0,), device=device, name=name)
    yield Case("soft_rank", (rng.standard_normal((2, 5)),), grad=(0,), name="defaults")
