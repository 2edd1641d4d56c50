"""What a type lets its holder do with the memory that it leads to."""

from __future__ import annotations

from porter.model import ir


def refers_to_handle(type_: ir.Type) -> bool:
    if type_.category == "pointer" and not type_.reference:
        return type_.arguments[0].handle
    return type_.reference and type_.handle


def points_to_open_const(type_: ir.Type) -> bool:
    target = type_.arguments[0] if type_.category == "pointer" else None
    return target is not None and target.category == "unknown" and target.const


def holds_handles(container: ir.Type) -> bool:
    return any(content.handle for content in container.arguments) and not (
        container.base_name.endswith("iterator") and not refers_to_handle(container.arguments[0])
    )


def is_read_only(type_: ir.Type) -> bool:
    """Whether the type keeps its holder from changing elements. A const tensor does not."""
    if type_.category == "tensor":
        return False
    if type_.category in ("pointer", "array"):
        target = type_.arguments[0]
        return is_read_only(target) if target.handle else target.const
    if not type_.handle:
        return type_.const or not type_.reference
    if type_.fields or not type_.arguments or type_.arguments[0].category == "tensor":
        return False
    content = type_.arguments[0]
    return content.const or (content.category == "pointer" and is_read_only(content))
