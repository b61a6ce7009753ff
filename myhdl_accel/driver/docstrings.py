"""The docstrings of `spec`. Python discards attribute docstrings, so they are parsed."""

import ast
import inspect
from functools import cache
from itertools import pairwise
from types import ModuleType


@cache
def get_member_docstrings(owner: type | ModuleType) -> dict[str, str]:
    """The docstring of each member of an enumeration or a module, as one line."""
    body = ast.parse(inspect.getsource(owner)).body
    if isinstance(body[0], ast.ClassDef):
        body = body[0].body
    docstrings = {}
    for pair in pairwise(body):
        match pair:
            case ast.Assign(targets=[ast.Name(name)]), ast.Expr(ast.Constant(str(text))):
                docstrings[name] = " ".join(text.split())
    return docstrings


def get_docstring(owner: type | ModuleType) -> str:
    """The docstring of `owner` itself, not an inherited one."""
    return inspect.cleandoc(vars(owner).get("__doc__") or "")
