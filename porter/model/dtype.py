"""The one table of dtypes."""

from __future__ import annotations

import enum


class DType(enum.Enum):
    """Named as Paddle's constant. Python calls it by that name in lower case, or by ``short``."""

    UINT8 = "Byte"  # its name in torch's C++
    INT8 = "Char"
    INT16 = "Short"
    INT32 = "Int"
    INT64 = "Long"
    FLOAT16 = "Half"
    FLOAT32 = "Float"
    FLOAT64 = "Double"
    BOOL = "Bool"
    BFLOAT16 = "BFloat16"
    COMPLEX64 = "ComplexFloat"
    COMPLEX128 = "ComplexDouble"

    @property
    def python(self) -> str:
        return self.name.lower()

    @property
    def short(self) -> str:
        """As in ``x.long()``, and in ``torch.LongTensor``."""
        return self.value.lower().replace("complex", "c")

    @property
    def floating(self) -> bool:
        return "FLOAT" in self.name

    @property
    def complex(self) -> bool:
        return "COMPLEX" in self.name


DTYPES = {name: dtype for dtype in DType for name in (dtype.python, dtype.short)}
OF_NUMBERS = {  # the dtype of a tensor made from a number of that type
    "bool": DType.BOOL,
    "int": DType.INT64,
    "float": DType.FLOAT32,
    "double": DType.FLOAT32,
}


def is_whole(dtype: object) -> bool:
    """Whether it is surely a dtype that has no gradient."""
    return isinstance(dtype, DType) and not (dtype.floating or dtype.complex)
