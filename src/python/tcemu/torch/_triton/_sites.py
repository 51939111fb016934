"""A site says where in a kernel's source an operation is, in the compiler's own terms."""

import ast
from typing import TypeAlias

Place: TypeAlias = tuple[int, int]  # A line, and a number that stands for the column.
# The place of the operation, and then those of the calls that lead to it.
Site: TypeAlias = tuple[Place, ...]


def place_of(node: ast.AST, first_line: int) -> Place | None:
    """`a * b + c` begins where `a * b` does, so the column's 16 bits hold the end too."""
    if getattr(node, "end_col_offset", None) is None:
        return None
    at = vars(node)
    end = at["end_col_offset"] + 101 * (at["end_lineno"] - at["lineno"])
    return first_line + at["lineno"] - 1, at["col_offset"] % 255 * 256 + end % 256 + 1
