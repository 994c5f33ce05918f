"""The hash of a user's files, which changes exactly when their code does."""

import ast
import dis
import hashlib
import inspect
from collections.abc import Iterable, Iterator
from types import CodeType
from typing import TypeGuard

from .sources import SourceFile, Sources

# Through these, code can keep state, or do what version 0.2.0 accelerated wrongly.
RISKY_NAMES = set(
    """append extend update pop setdefault setattr next checkpoint checkpoint_sequential grad backward
    register_hook retain_grad numpy asarray data""".split()
)


def files_digest(sources: Sources, main: str = "", functions: Iterable[CodeType] = ()) -> str:
    """A hash that depends on neither the files' folder, comments, docstrings or layout, nor on Python's version.

    It is the hash that version 0.2.0 gave, wherever that version's runs are sure to be right.

    Args:
        main: the module that registers the model. Its name does not count.
        functions: those of a model that has no file.
    """
    texts = {name: _bare_code(source) for name, source in sources.modules.items()}
    compiled = [*functions, *map(_without_main_block, sources.modules.values())]
    helpers = [name for name, text in texts.items() if text and name != main]
    parts = [
        f"{name}\n{text}" if len(helpers) > 1 and name in helpers else text for name, text in texts.items()
    ]
    if _may_have_been_mistrained(list(_with_inner(compiled))):
        parts.append("since 0.3.0")
    return hashlib.sha256(b"\0".join(sorted(part.encode() for part in parts))).hexdigest()[:16]


def _bare_code(source: SourceFile) -> str:
    """A file's code without docstrings, and without a script's main block, which an import never runs."""
    tree = ast.parse(source.text, source.path)
    for node in ast.walk(tree):
        if _is_main_block(node):
            node.body = []
        elif isinstance(body := getattr(node, "body", None), list):
            body[:] = [line for line in body if not _is_docstring(line)]
    return ast.unparse(_QuoteFreeStrings().visit(tree))


def _without_main_block(source: SourceFile) -> CodeType:
    tree = ast.parse(source.text, source.path)
    tree.body = [statement for statement in tree.body if not _is_main_block(statement)]
    return compile(tree, source.path, "exec", dont_inherit=True)


def _is_main_block(node: ast.AST) -> TypeGuard[ast.If]:
    return isinstance(node, ast.If) and ast.unparse(node.test) == "__name__ == '__main__'"


def _is_docstring(statement: ast.AST) -> bool:
    return isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)


class _QuoteFreeStrings(ast.NodeTransformer):
    """Writes an f-string as a list where it needs quotes or escapes, which each Python chooses in its own way."""

    def visit_JoinedStr(self, node: ast.JoinedStr) -> ast.expr:
        texts = [part.value for part in ast.walk(node) if isinstance(part, ast.Constant)]
        fields = [part.value for part in ast.walk(node) if isinstance(part, ast.FormattedValue)]
        inner = [part for field in fields for part in ast.walk(field)]
        quoted = any(
            isinstance(getattr(part, "value", None), str | bytes) or isinstance(part, ast.JoinedStr)
            for part in inner
        )
        escaped = any(set(repr(text)[1:-1]) & set("'\"\\") for text in texts if isinstance(text, str))
        return self._as_list(node) if quoted or escaped else node

    def _as_list(self, node: ast.expr | None) -> ast.expr:
        if isinstance(node, ast.JoinedStr):
            parts = [part for part in node.values if getattr(part, "value", None) != ""]
            return ast.List([ast.Name("f"), *map(self._as_list, parts)])
        if isinstance(node, ast.FormattedValue):
            return ast.Tuple(
                [self.visit(node.value), ast.Constant(node.conversion), self._as_list(node.format_spec)]
            )
        return node or ast.Constant(None)


def _with_inner(codes: Iterable[CodeType]) -> Iterator[CodeType]:
    for code in codes:
        yield code
        yield from _with_inner(value for value in code.co_consts if isinstance(value, CodeType))


def _may_have_been_mistrained(codes: list[CodeType]) -> bool:
    """Whether version 0.2.0 could have given this code a wrong result. docs/upgrading.md lists the signs."""
    resetting = {code.co_qualname for code in codes if "reset_parameters" in code.co_names}
    for code in codes:
        if not code.co_flags & inspect.CO_NEWLOCALS:  # the body of a module or a class
            continue
        steps = {step.opname for step in dis.get_instructions(code)}
        if steps & {"STORE_SUBSCR", "STORE_SLICE", "STORE_GLOBAL"}:
            return True
        if code.co_name == "reset_parameters":
            if code.co_qualname.removesuffix("reset_parameters") + "__init__" not in resetting:
                return True
        elif code.co_name != "__init__" and ("STORE_ATTR" in steps or _has_risky_names(code)):
            return True
    return False


def _has_risky_names(code: CodeType) -> bool:
    in_place = any(name.endswith("_") and not name.endswith("__") for name in code.co_names)
    keys = [key for value in code.co_consts for key in (value if isinstance(value, tuple) else [value])]
    newly_used = (
        "epoch" in code.co_varnames[: code.co_argcount + code.co_kwonlyargcount] or "embedding" in keys
    )
    return in_place or newly_used or not RISKY_NAMES.isdisjoint(code.co_names)
