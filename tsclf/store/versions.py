"""Versions of what stored features depend on, apart from their definitions in the plan."""

import ast
import hashlib
import inspect
import io
from collections.abc import Callable
from contextlib import suppress
from types import CodeType
from typing import Any

import cloudpickle

READER_VERSION = 1
"""Raise this when the same input and options give other series, labels or `SeriesMetadata`."""


def compute_function_digest(function: Callable[..., Any]) -> str:
    """Hash a user's calculator, its closure and its module, without comments and docstrings."""
    _CodePickler(pickled := io.BytesIO()).dump(function)
    pieces = [pickled.getvalue()]
    # In an interactive session there is no source, and the pickle holds all the code.
    with suppress(OSError, TypeError, SyntaxError):
        pieces.append(dump_syntax_tree(inspect.getsource(inspect.getmodule(function) or function)))
    return hashlib.sha256(b"".join(pieces)).hexdigest()[:16]


def dump_syntax_tree(source: str | bytes) -> bytes:
    return ast.dump(_DocstringRemover().visit(ast.parse(source))).encode()


class _DocstringRemover(ast.NodeTransformer):
    def visit_Expr(self, node: ast.Expr) -> ast.Expr | None:
        return None if isinstance(node.value, ast.Constant) else node


class _CodePickler(cloudpickle.Pickler):
    """Pickles code objects without their line numbers."""

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, CodeType):
            return tuple, ((value.co_code, value.co_names, value.co_varnames, value.co_consts),)
        return super().reducer_override(value)
