"""Runs `test_*` functions without pytest, and says where and why one fails."""

import ast
import asyncio
import inspect
import sys
import traceback
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Literal, NamedTuple

from wakeful_sdk._helpers.text import decode_utf8

# Not identifiers, so that no name in a test can clash with them.
_LEFT, _RIGHT, _EXPLAIN = "@left", "@right", "@explain"
_VALUE_LIMIT_CHARS = 1000


class CaseResult(NamedTuple):
    test: str
    verdict: Literal["passed", "failed", "skipped"]
    details: list[str]


def run_file(path: Path) -> Iterator[CaseResult]:
    """A file that cannot be imported counts as one test that failed."""
    module = sys.modules[path.stem] = ModuleType(path.stem)
    if details := _failure_of(partial(_execute, path, module), path.parent):
        yield CaseResult(path.name, "failed", details)
        return
    for name, value in list(vars(module).items()):
        label = f"{path.name}::{name}"
        if name.startswith("Test") and inspect.isclass(value) and value.__module__ == module.__name__:
            yield CaseResult(label, "skipped", ["It is a class: run it with pytest."])
        elif name.startswith("test_") and inspect.isfunction(value):
            yield _run_function(label, value, path.parent)


def _run_function(label: str, function: Callable[..., object], folder: Path) -> CaseResult:
    parameters = inspect.signature(function).parameters.values()
    marks = {mark.name for mark in getattr(function, "pytestmark", ())} - {"asyncio"}
    if marks or any(each.default is each.empty for each in parameters):
        return CaseResult(label, "skipped", ["It uses fixtures or marks: run it with pytest."])
    details = _failure_of(partial(_call, function), folder)
    return CaseResult(label, "failed" if details else "passed", details)


def _call(function: Callable[[], object]) -> None:
    if inspect.iscoroutine(result := function()):
        asyncio.run(result)
    elif inspect.isgenerator(result) or inspect.isasyncgen(result):
        raise TypeError("a test cannot yield, since its body would never run")


def _execute(path: Path, module: ModuleType) -> None:
    tree = ast.parse(decode_utf8(path.read_bytes()), str(path))
    for node in ast.walk(tree):
        if isinstance(node, ast.Assert):
            _make_telling(node)
    vars(module).update({"__file__": str(path), _EXPLAIN: _explain})
    exec(compile(ast.fix_missing_locations(tree), path, "exec", optimize=0), vars(module))


def _make_telling(node: ast.Assert) -> None:
    """Turn `assert a == b` into `assert (left := a) == (right := b), explain(left, right)`."""
    if node.msg is None and isinstance(test := node.test, ast.Compare) and len(test.comparators) == 1:
        test.left = ast.NamedExpr(ast.Name(_LEFT, ast.Store()), test.left)
        test.comparators = [ast.NamedExpr(ast.Name(_RIGHT, ast.Store()), test.comparators[0])]
        sides: list[ast.expr] = [ast.Name(_LEFT, ast.Load()), ast.Name(_RIGHT, ast.Load())]
        node.msg = ast.Call(ast.Name(_EXPLAIN, ast.Load()), sides, [])


def _explain(left: object, right: object) -> str:
    return f"\n  left:  {repr(left)[:_VALUE_LIMIT_CHARS]}\n  right: {repr(right)[:_VALUE_LIMIT_CHARS]}"


def _failure_of(action: Callable[[], None], folder: Path) -> list[str]:
    """No lines if it succeeds. Only the author's own frames are shown."""
    try:
        action()
    except KeyboardInterrupt:
        raise
    except BaseException as error:  # sys.exit() and pytest.fail() raise what is no Exception
        lines = []
        for frame in traceback.extract_tb(error.__traceback__):
            if (file := Path(frame.filename)).parent == folder:
                lines += [f"{file.name}, line {frame.lineno}:", f"  {frame.line}"]
        return [*lines, *(line.rstrip() for line in "".join(traceback.format_exception_only(error)).splitlines())]
    return []
