"""The handlers in a source file.

usage: source.py FILE...    Prints a note for each. Standard input has the code of `python -c`, which is "<string>".

A sweep runs it so after the clean run, which therefore pays nothing for it. The adapters import it, to know the clause
at a line.
"""

from __future__ import annotations

import _ast
import builtins
import sys
import warnings

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

# What these do with an error inside them is part of the allocation.
FRAMEWORKS = ("torch", "cupy")

# As in tool/sweep/notes.h.
NAMES_MEMORY, SURELY_CATCHES, MAY_CATCH, CLEANS_UP, FILE_NAMES_MEMORY, AROUND_YIELD, IS_WITH = (
    1 << n for n in range(7)
)

_SCOPES = (_ast.FunctionDef, _ast.AsyncFunctionDef, _ast.ClassDef)
_CATCH_ALLS = ("RuntimeError", "Exception", "BaseException", "AcceleratorError", "CUDARuntimeError", "CUDADriverError")


def encode_note(*fields: object) -> bytes:
    texts = (str(field).replace("\0", " ").replace("\x1e", " ").replace("\x1f", " ") for field in fields)
    return ("\x1f".join(texts) + "\x1e").encode(errors="surrogateescape")


def package_of(path: str) -> str:
    return path.rpartition("-packages/")[2].split("/")[0] if "-packages/" in path else ""


class Handler:
    """An `except` clause, or one item of a `with`."""

    def __init__(self, function: str, statement: Any, clause: Any, traits: int) -> None:
        self.function = function
        self.line: int = clause.lineno
        self.block = range(statement.body[0].lineno, statement.body[-1].end_lineno + 1)
        self.traits = traits
        self.is_clause = clause is not statement
        self.header = range(self.line, max(self.line, getattr(getattr(clause, "type", None), "end_lineno", 0)) + 1)
        self.lines = range(self.line, clause.end_lineno + 1) if self.is_clause else range(0)


def _children(node: Any) -> Iterator[Any]:
    for name in node._fields:
        value = getattr(node, name, None)
        yield from (item for item in (value if type(value) is list else [value]) if isinstance(item, _ast.AST))


def _walk(nodes: list[Any]) -> Iterator[Any]:
    """Not into functions and classes, which run in frames of their own."""
    waiting = list(nodes)
    while waiting:
        yield (node := waiting.pop())
        if not isinstance(node, (*_SCOPES, _ast.Lambda)):
            waiting.extend(_children(node))


def _names_memory(text: str) -> bool:
    lowered = text.lower()
    if "memoryerror" in lowered or "outofmemory" in lowered.replace(" ", "").replace("_", "").replace("-", ""):
        return True
    return "OOM" in text or any(not before[-1:].isalpha() for before in lowered.split("oom")[:-1])


def _names_in(expression: Any) -> list[str]:
    """Those that the caught class may have. "" stands for one that only a run can tell."""
    if isinstance(expression, _ast.Tuple):
        return [name for item in expression.elts for name in _names_in(item)]
    return [str(getattr(expression, "attr", None) or getattr(expression, "id", ""))]


def _traits_of_classes(names: list[str]) -> int:
    if any(map(_names_memory, names)):
        return NAMES_MEMORY | SURELY_CATCHES | MAY_CATCH
    if any(name in _CATCH_ALLS for name in names):
        return SURELY_CATCHES | MAY_CATCH
    return 0 if all(hasattr(builtins, name) for name in names) else MAY_CATCH


def _only_cleans_up(body: list[Any]) -> bool:
    leaves = any(isinstance(node, (_ast.Return, _ast.Break, _ast.Continue)) for node in _walk(body))
    return isinstance(body[-1], _ast.Raise) and not leaves


def _text_of(node: Any, lines: list[str]) -> str:
    return "\n".join(lines[node.lineno - 1 : node.end_lineno])


def _traits_of_clause(statement: Any, clause: Any, lines: list[str]) -> int:
    traits = _traits_of_classes(_names_in(clause.type) if clause.type else ["BaseException"])
    if traits and _names_memory(_text_of(clause, lines)):
        traits |= NAMES_MEMORY
    if _only_cleans_up(clause.body):
        traits |= CLEANS_UP
    if any(isinstance(node, _ast.Yield) for node in _walk(statement.body)):
        traits |= AROUND_YIELD
    return traits


def _traits_of_item(item: Any, suppress_names: set[str]) -> int:
    call = item.context_expr
    if isinstance(call, _ast.Call) and _names_in(call.func)[0] in suppress_names:
        return _traits_of_classes([name for argument in call.args for name in _names_in(argument)])
    return IS_WITH


def _find(scope: Any, function: str, lines: list[str], suppress_names: set[str]) -> Iterator[Handler]:
    nodes = list(_walk(scope.body))
    aliases = {node.asname for node in nodes if isinstance(node, _ast.alias) and node.name == "suppress"}
    suppress_names = suppress_names | set(filter(None, aliases))
    for node in nodes:
        if isinstance(node, _SCOPES):
            yield from _find(node, node.name, lines, suppress_names)
            # As a generator's clause does, it gets the errors of a `with` block elsewhere.
            if node.name in ("__exit__", "__aexit__") and _names_memory(_text_of(node, lines)):
                yield Handler("", node, node, SURELY_CATCHES | MAY_CATCH | AROUND_YIELD)
        elif isinstance(node, (_ast.With, _ast.AsyncWith)):
            for item in reversed(node.items):
                yield Handler(function, node, node, _traits_of_item(item, suppress_names))
        else:
            for clause in getattr(node, "handlers", ()):
                yield Handler(function, node, clause, _traits_of_clause(node, clause, lines))


def handlers_in(path: str, command: bytes = b"") -> list[Handler]:
    """Of those around any one line, the first to be offered an exception comes first."""
    try:
        if path == "<string>":
            text = command
        else:
            with open(path, "rb") as file:
                text = file.read()
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # The program has had them.
            tree = compile(text, path, "exec", _ast.PyCF_ONLY_AST, dont_inherit=True)
    except (OSError, SyntaxError, ValueError):  # Generated code, or bytecode alone.
        return []
    lines = [line.decode(errors="replace") for line in text.splitlines()]
    found = sorted(_find(tree, "<module>", lines, {"suppress"}), key=lambda handler: -handler.block.start)
    if package_of(path) not in FRAMEWORKS and _names_memory("\n".join(lines)):
        for handler in found:
            handler.traits |= FILE_NAMES_MEMORY
    return found


if __name__ == "__main__":
    code = sys.stdin.buffer.read()
    for name in sys.argv[1:]:
        for one in handlers_in(name, code):
            if one.traits & (MAY_CATCH | IS_WITH):
                fields = (name, one.line, one.function, one.traits, one.block[0], one.block[-1])
                sys.stdout.buffer.write(encode_note("handler", *fields))
