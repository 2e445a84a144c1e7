"""IPython's %gputime."""

import ast
from collections.abc import Callable
from typing import Any

from gpumat._timing import Timing, timeit

_FILENAME = "<gputime>"
_RESULT = "_gputime_result"


def _holder(target: ast.expr) -> ast.expr | None:
    """The name or chain of attributes through which an assignment's value stays reachable."""
    if isinstance(target, ast.Subscript):
        return _holder(target.value)
    if isinstance(target, ast.Attribute):
        owner = _holder(target.value)
        return target if owner is target.value else owner
    return target if isinstance(target, ast.Name) else None


def _assigned(tree: ast.AST) -> list[list[str]]:
    """What the code assigns to, each as a name and its attributes, in the order of the source."""
    targets = [
        node
        for node in ast.walk(tree)
        if isinstance(node, (ast.Name, ast.Attribute, ast.Subscript))
        and isinstance(node.ctx, ast.Store)
    ]
    holders = map(_holder, sorted(targets, key=lambda node: (node.lineno, node.col_offset)))
    paths = dict.fromkeys(ast.unparse(holder) for holder in holders if holder)
    return [path.split(".") for path in paths]


def _as_function(source: str, names: dict[str, Any]) -> Callable[[], list[Any]]:
    """Runs the code, and returns whatever it assigned and the value of a final expression."""
    tree = ast.parse(source, _FILENAME)
    if tree.body and isinstance(last := tree.body[-1], ast.Expr):
        target = ast.copy_location(ast.Name(_RESULT, ast.Store()), last)
        tree.body[-1] = ast.copy_location(ast.Assign([target], last.value), last)
    code, paths = compile(tree, _FILENAME, "exec"), _assigned(tree)

    def run() -> list[Any]:
        exec(code, names)
        results = []
        for name, *attributes in paths:
            value = names.get(name)  # a branch that was not taken assigns nothing
            for attribute in attributes:
                value = getattr(value, attribute, None)
            results.append(list(value.values()) if isinstance(value, dict) else value)
        return results

    return run


def register(shell: Any) -> None:
    """Add the magic to a shell."""
    from IPython.core.error import UsageError
    from IPython.core.magic import needs_local_scope, no_var_expand

    def gputime(line: str, cell: str | None = None, local_ns: Any = None) -> Timing:
        """Time code with gpumat.timeit, which computes its results and waits for the device.

            %gputime expression or statement

            %%gputime setup, which runs once
            statements

        The results are a final expression and all that the code assigns. As with %timeit, the
        names that it binds are dropped afterwards. Gives the seconds per run, as a gpumat.Timing.
        """
        setup, timed = ("", line) if cell is None else (line, cell)
        if not timed.strip():
            raise UsageError("%gputime needs code to time, as in: %gputime a @ b")
        names = {**shell.user_ns, **(local_ns or {})}
        function = _as_function(shell.transform_cell(timed), names)
        exec(shell.transform_cell(setup), names)
        try:
            return timeit(function)
        finally:
            names.clear()  # or a traceback would keep the results' memory

    shell.register_magic_function(no_var_expand(needs_local_scope(gputime)), "line_cell")
