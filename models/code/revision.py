"""The hash of a user's code, in which its folder, comments, docstrings and layout and Python's version do not count."""

import ast
import hashlib

from .sources import Sources

# Raised when a change to how users' code is run alters its results. No built-in model's key has it.
USER_CODE_REVISION = 3


def revision_of(sources: Sources, main: str = "", content: str = "") -> str:
    """The revision of a model, a method, a transform or a metric.

    Args:
        main: the module that defines it, whose name does not count.
        content: all that its files do not tell, such as the hash of a notebook's class.
    """
    modules = [
        ascii(["" if name == main else name, syntax(ast.parse(source.text, source.path))])
        for name, source in sources.modules.items()
    ]
    return hashlib.sha256(ascii([USER_CODE_REVISION, content, sorted(modules)]).encode()).hexdigest()[:16]


def syntax(node: object) -> object:
    """A syntax tree as lists. Empty fields are left out, since each Python adds some."""
    if isinstance(node, list):
        return [syntax(part) for part in node if not _is_docstring(part)]
    if not isinstance(node, ast.AST):
        return node
    fields = {name: syntax(value) for name, value in sorted(ast.iter_fields(node))}
    if isinstance(node, ast.If) and ast.unparse(node.test) == "__name__ == '__main__'":
        del fields["body"]  # an import never runs it
    if isinstance(node, ast.JoinedStr):  # some Pythons put empty text between an f-string's fields
        fields["values"] = [syntax(part) for part in node.values if getattr(part, "value", None) != ""]
    return [type(node).__name__, {name: value for name, value in fields.items() if value not in (None, [])}]


def _is_docstring(node: object) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
