"""Names, types and constants of libclang's cursors, as the IR records them."""

from __future__ import annotations

import ctypes
import functools
import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeVar

from clang import cindex
from clang.cindex import Cursor, CursorKind, LinkageKind, TypeKind

from porter.model import ir

FUNCTIONS = frozenset(
    {
        CursorKind.FUNCTION_DECL,
        CursorKind.CXX_METHOD,
        CursorKind.CONSTRUCTOR,
        CursorKind.DESTRUCTOR,
        CursorKind.CONVERSION_FUNCTION,
        CursorKind.FUNCTION_TEMPLATE,
    }
)
RECORDS = frozenset({CursorKind.STRUCT_DECL, CursorKind.CLASS_DECL, CursorKind.UNION_DECL})
CLASS_TEMPLATES = frozenset(
    {CursorKind.CLASS_TEMPLATE, CursorKind.CLASS_TEMPLATE_PARTIAL_SPECIALIZATION}
)
CLASSES = RECORDS | CLASS_TEMPLATES
SCOPES = frozenset({CursorKind.NAMESPACE, CursorKind.LINKAGE_SPEC, CursorKind.UNEXPOSED_DECL})

_T = TypeVar("_T")
_KINDS = {kind.value: kind for kind in CursorKind.get_all_kinds()}
# In the order of libclang's CXBinaryOperatorKind and CXUnaryOperatorKind.
_BINARY = (
    "? .* ->* * / % + - << >> <=> < > <= >= == != & ^ | && || = *= /= %= += -= <<= >>= &= ^= |= ,"
)
_UNARY = "? x++ x-- ++ -- & * + - ~ ! ? ? + ?"
_OPERATORS = {"Unary": _UNARY.split(), "Binary": _BINARY.split()}
_NO_CURSOR = range(CursorKind.INVALID_FILE.value, CursorKind.INVALID_CODE.value + 1)
_DEVICE = (CursorKind.CUDAGLOBAL_ATTR, CursorKind.CUDADEVICE_ATTR)
_INTEGERS = range(TypeKind.CHAR_U.value, TypeKind.INT128.value + 1)
_FLOATS = frozenset({21, 22, 23, 30, 31, 32, 39, 100})  # float ... _Float16, __bf16, _Complex
_ARRAYS = frozenset(range(114, 117)) | {TypeKind.CONSTANTARRAY.value}
_KNOWN_LIBRARIES = ("std::", "__gnu_cxx::", "at::", "c10::", "torch::", "pybind11::")
# Library classes that lead to memory which they do not own.
_HANDLES = re.compile(
    r"Accessor|TensorInfo|TensorIterator|TensorIndex|IValue|Storage|Blob"
    r"|_ptr$|[iI]terator|^function$|^span$|^any$|reference|^Map$"
)


@functools.cache
def _api(name: str, result: Any, *parameters: Any) -> Callable[..., Any]:
    """A quick function of libclang, without what its Python package does around each call."""
    function: Callable[..., Any] = ctypes.PYFUNCTYPE(result, *parameters)((name, cindex.conf.lib))
    return function


def kind_of(cursor: Cursor) -> CursorKind:
    """``cursor.kind``, which raises for kinds that are newer than the Python package."""
    if kind := _KINDS.get(cursor._kind_id):
        return kind
    return CursorKind.UNEXPOSED_EXPR if cursor._kind_id < 200 else CursorKind.UNEXPOSED_STMT


def operator_of(cursor: Cursor) -> str:
    kind = "Unary" if cursor._kind_id == CursorKind.UNARY_OPERATOR.value else "Binary"
    return _OPERATORS[kind][
        _api(f"clang_getCursor{kind}OperatorKind", ctypes.c_int, Cursor)(cursor)
    ]


def constant_of(cursor: Cursor) -> int | float | None:
    """The number that the compiler folds an expression or a variable to."""
    handle = ctypes.c_void_p
    result = _api("clang_Cursor_Evaluate", handle, Cursor)(cursor)
    if not result:
        return None
    kind = _api("clang_EvalResult_getKind", ctypes.c_int, handle)(result)
    value: int | float | None = None
    if kind == 1:
        value = _api("clang_EvalResult_getAsLongLong", ctypes.c_longlong, handle)(result)
    elif kind == 2:
        value = _api("clang_EvalResult_getAsDouble", ctypes.c_double, handle)(result)
    _api("clang_EvalResult_dispose", None, handle)(result)
    return value


def initializer_of(variable: Cursor) -> Cursor | None:
    found = _api("clang_Cursor_getVarDeclInitializer", Cursor, Cursor)(variable)
    return Cursor.from_cursor_result(found, None, [variable])


def arguments_of(cursor: Cursor) -> list[Cursor]:
    """``cursor.get_arguments()``, without its slow test of each for none."""
    count = _api("clang_Cursor_getNumArguments", ctypes.c_int, Cursor)(cursor)
    argument = _api("clang_Cursor_getArgument", Cursor, Cursor, ctypes.c_uint)
    found = [argument(cursor, position) for position in range(count)]
    for each in found:
        each._tu = cursor._tu
    return found


def line_of(cursor: Cursor) -> int:
    line = ctypes.c_uint()
    _locator("Expansion")(cursor.location, None, ctypes.byref(line), None, None)
    return line.value


def file_of(cursor: Cursor) -> int:
    """A number for the cursor's file, or 0; much quicker than ``cursor.location.file``."""
    file = ctypes.c_void_p()
    _locator("Expansion")(cursor.location, ctypes.byref(file), None, None, None)
    return file.value or 0


@functools.cache
def _locator(kind: str) -> Callable[..., Any]:
    return _api(f"clang_get{kind}Location", None, cindex.SourceLocation, *[ctypes.c_void_p] * 4)


def referenced(cursor: Cursor) -> Cursor | None:
    """``cursor.referenced``, without its slow test for none."""
    return _related("clang_getCursorReferenced", cursor)


def _related(function: str, cursor: Cursor) -> Cursor | None:
    found = _api(function, Cursor, Cursor)(cursor)
    found._tu = cursor._tu
    return None if found._kind_id in _NO_CURSOR else found


def written_offset(cursor: Cursor) -> int:
    """As ``cursor.location.offset``, but a macro's argument is where it is written."""
    offset = ctypes.c_uint()
    _locator("File")(cursor.location, None, None, None, ctypes.byref(offset))
    return offset.value


def is_builtin(declaration: Cursor) -> bool:
    is_function = declaration._kind_id == CursorKind.FUNCTION_DECL.value
    return is_function and declaration.spelling.startswith(("__builtin_", "__sync_", "__atomic_"))


def is_lambda_call(function: Cursor) -> bool:
    """Whether it is a lambda's ``operator()``, whose body is read where the lambda stands."""
    is_call = function._kind_id == CursorKind.CXX_METHOD.value and function.spelling == "operator()"
    return is_call and function.semantic_parent.spelling.startswith("(lambda")


def is_invalid(declaration: Cursor) -> bool:
    return bool(_api("clang_isInvalidDeclaration", ctypes.c_uint, Cursor)(declaration))


def is_number_argument(function: Cursor, position: int) -> bool:
    """Whether this template argument of an instantiation is an integer."""
    kind = _api("clang_Cursor_getTemplateArgumentKind", ctypes.c_int, Cursor, ctypes.c_uint)
    return bool(kind(function, position) == cindex.TemplateArgumentKind.INTEGRAL.value)


def is_inline(function: Cursor) -> bool:
    return bool(_api("clang_Cursor_isFunctionInlined", ctypes.c_uint, Cursor)(function))


def is_kernel(function: Cursor) -> bool:
    return any(kind_of(child) == CursorKind.CUDAGLOBAL_ATTR for child in children_of(function))


def runs_on_device(function: Cursor) -> bool:
    return any(kind_of(child) in _DEVICE for child in children_of(function))


def children_of(cursor: Cursor) -> list[Cursor]:
    """``cursor.get_children()`` without its checks, which take most of a large file's time."""
    children: list[Cursor] = []
    cindex.conf.lib.clang_visitChildren(cursor, _COLLECT, children)
    for child in children:
        child._tu = cursor._tu
    return children


def _collect(child: Cursor, parent: Cursor, children: list[Cursor]) -> int:
    children.append(child)
    return 1  # go on with the next sibling


_COLLECT = cindex.callbacks["cursor_visit"](_collect)


def parameters_of(callee: cindex.Type) -> list[cindex.Type]:
    """The parameter types of a function, or of a pointer to one."""
    callee = callee.get_canonical()
    if callee._kind_id == TypeKind.POINTER.value:
        callee = callee.get_pointee()
    is_function = callee._kind_id == TypeKind.FUNCTIONPROTO.value
    return list(callee.argument_types()) if is_function else []


def overloads_of(reference: Cursor) -> list[Cursor]:
    library = cindex.conf.lib
    count = library.clang_getNumOverloadedDecls(reference)
    return [library.clang_getOverloadedDecl(reference, index) for index in range(count)]


def member_name(access: Cursor) -> str:
    """The name after the dot, which libclang leaves empty where it depends on a template."""
    if access.spelling:
        return str(access.spelling)
    for child in children_of(access):
        if kind_of(child) == CursorKind.OVERLOADED_DECL_REF:
            return str(child.spelling)
    place = cindex.SourceRange.from_locations(access.location, access.location)
    return next((str(token.spelling) for token in access._tu.get_tokens(extent=place)), "")


def template_of(cursor: Cursor) -> Cursor:
    """The declaration in the source that ``cursor`` was instantiated from, or else itself."""
    while True:
        template = _related("clang_getSpecializedCursorTemplate", cursor)
        if template is None or template == cursor:
            return cursor
        cursor = template


def remembered(function: Callable[[Cursor], _T]) -> Callable[[Cursor], _T]:
    """Asks libclang once for each declaration. The answers go when its unit does."""

    @functools.wraps(function)
    def lookup(cursor: Cursor) -> _T:
        known: dict[tuple[int, ...], _T] = cursor._tu.__dict__.setdefault(function.__name__, {})
        if (identity := tuple(cursor.data[:2])) not in known:
            known[identity] = function(cursor)
        return known[identity]

    return lookup


@remembered
def qualified_name(cursor: Cursor) -> str:
    names = []
    while cursor is not None and (kind := kind_of(cursor)) != CursorKind.TRANSLATION_UNIT:
        if kind != CursorKind.LINKAGE_SPEC and cursor.spelling and "(" not in cursor.spelling[:1]:
            names.append(cursor.spelling)
        cursor = cursor.semantic_parent
    return "::".join(name for name in reversed(names) if not name.startswith("__cxx"))


@remembered
def function_key(cursor: Cursor) -> str:
    """Names a function's text alike in every unit; all instantiations share their template's."""
    if cursor.kind == CursorKind.LAMBDA_EXPR:
        place = cursor.location
        return f"{place.file.name}:lambda@{place.offset}"
    if cursor.kind not in FUNCTIONS and cursor.referenced is not None:
        cursor = cursor.referenced
    cursor = template_of(cursor)
    # The function's type, unlike its USR, ignores a ``const`` that only the definition has.
    signature = cursor.type.get_canonical().spelling
    key = f"{qualified_name(cursor)} {signature}"
    parent = cursor.semantic_parent
    if parent is not None and parent.kind == CursorKind.CLASS_TEMPLATE_PARTIAL_SPECIALIZATION:
        key += f" in {parent.displayname}"
    if cursor.linkage != LinkageKind.EXTERNAL and (file := cursor.canonical.location.file):
        key = f"{file.name}:{key}"
    return key


class _BareType(ctypes.Structure):
    _fields_ = (("kind", ctypes.c_int), ("address", ctypes.c_void_p), ("unit", ctypes.c_void_p))


class Types:
    """Converts the types of one translation unit."""

    def __init__(self, is_users: Callable[[Cursor], bool]) -> None:
        self._is_users = is_users
        self._known: dict[int | None, ir.Type] = {}
        self._type_of = _api("clang_getCursorType", _BareType, Cursor)

    def __call__(self, type_: cindex.Type) -> ir.Type:
        identity = type_.data[0]
        if identity not in self._known:
            self._known[identity] = ir.UNKNOWN  # for a record that contains itself
            self._known[identity] = self._convert(type_.get_canonical())
        return self._known[identity]

    def of(self, cursor: Cursor) -> ir.Type:
        """``self(cursor.type)``, in a third of the time if that type was met before."""
        return self._known.get(self._type_of(cursor).address) or self(cursor.type)

    def _convert(self, type_: cindex.Type) -> ir.Type:
        kind = type_._kind_id
        const = type_.is_const_qualified()
        if kind in (TypeKind.LVALUEREFERENCE.value, TypeKind.RVALUEREFERENCE.value):
            return replace(self(type_.get_pointee()), reference=True)
        if kind == TypeKind.VOID.value:
            return ir.Type("void", "void", const=const)
        if kind == TypeKind.BOOL.value:
            return ir.Type("bool", "bool", const=const)
        if kind in _INTEGERS or kind in _FLOATS:
            name = type_.spelling.replace("const ", "").replace("volatile ", "")
            return ir.Type("int" if kind in _INTEGERS else "float", name, const=const)
        if kind == TypeKind.ENUM.value:
            return ir.Type("int", qualified_name(type_.get_declaration()), const=const)
        if kind in (TypeKind.FUNCTIONPROTO.value, TypeKind.FUNCTIONNOPROTO.value):
            return ir.Type("function")
        if kind == TypeKind.POINTER.value:
            target = self(type_.get_pointee())
            if target.category == "function":
                return target
            return ir.Type("pointer", arguments=(target,), const=const, handle=True)
        if kind in _ARRAYS:
            element = self(type_.get_array_element_type())
            length = max(type_.get_array_size(), 0)
            return ir.Type("array", "", (element,), const, handle=element.handle, length=length)
        if kind == TypeKind.RECORD.value:
            return self._record(type_, const)
        return replace(ir.UNKNOWN, const=const)

    def _record(self, type_: cindex.Type, const: bool) -> ir.Type:
        declaration = type_.get_declaration()
        if declaration.spelling.startswith("(lambda"):
            return ir.Type("function", "lambda", const=const, handle=True)
        name = qualified_name(declaration)
        arguments = tuple(
            self(argument)
            for index in range(max(type_.get_num_template_arguments(), 0))
            if (argument := type_.get_template_argument_type(index))._kind_id
        )
        if self._is_users(declaration):
            members = [(member.spelling, self(member.type)) for member in type_.get_fields()]
            handle = any(member.handle or member.reference for _, member in members) or any(
                self(base.type).handle for base in bases_of(declaration)
            )
            fields = tuple(field for field, _ in members)
            owner = owner_name(declaration)
            return ir.Type("record", name, arguments, const, False, handle, fields, owner)
        if declaration.spelling in ("Tensor", "TensorBase"):
            return ir.Type("tensor", "at::Tensor", const=const, handle=True)
        parts = list(arguments)
        if not name.startswith(_KNOWN_LIBRARIES):  # its fields may hold what it was not made from
            parts += [self(member.type) for member in type_.get_fields()]
            parts += [self(base.type) for base in bases_of(declaration) if _is_record(base.type)]
        handle = bool(_HANDLES.search(declaration.spelling)) or any(
            part.handle or part.reference for part in parts
        )
        return ir.Type("record", name, arguments, const, handle=handle)


def _is_record(type_: cindex.Type) -> bool:
    return bool(type_.get_canonical()._kind_id == TypeKind.RECORD.value)


def owner_name(record: Cursor) -> str:
    """Empty for a union, whose fields cannot be told apart."""
    return "" if record.kind == CursorKind.UNION_DECL else str(record.get_usr())


def bases_of(record: Cursor) -> list[Cursor]:
    children = children_of(record) or children_of(template_of(record))
    return [child for child in children if kind_of(child) == CursorKind.CXX_BASE_SPECIFIER]
