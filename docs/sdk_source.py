"""Finds the SDK's public names. It imports nothing, so its answers are the same on every version of Python."""

import ast
from collections.abc import Iterator
from functools import cache
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent
PACKAGES = ("wakeful_sdk", "wakeful_sdk.chat", "wakeful_sdk.testing")
_SOURCE = ROOT / "sdk" / "src"

Function = ast.FunctionDef | ast.AsyncFunctionDef


class Definition(NamedTuple):
    module: str
    name: str
    node: ast.ClassDef | Function | ast.expr  # the last is a type alias's value
    doc: str


class Member(NamedTuple):
    """A method or a property, with its overloads."""

    owner: Definition
    name: str
    variants: list[Function]

    @property
    def doc(self) -> str:
        return next(filter(None, map(ast.get_docstring, self.variants)), "")


def public_definitions(package: str) -> list[Definition]:
    exported = find(package, "__all__")
    assert exported
    assert isinstance(exported.node, ast.expr)
    names: list[str] = ast.literal_eval(exported.node)
    if missing := [name for name in names if find(package, name) is None]:
        raise LookupError(f"{package} exports {', '.join(missing)}, which the SDK does not define")
    return [found for name in names if (found := find(package, name))]


def members_of(definition: Definition) -> list[Member]:
    """The public ones and `__init__`: its own first, and then those that it inherits within the SDK."""
    members: dict[str, Member] = {}
    for owner, body in lineage(definition):
        functions = [node for node in body if isinstance(node, Function)]
        for name, variants in groupby(functions, lambda node: node.name):
            if name == "__init__" or not name.startswith("_"):
                members.setdefault(name, Member(owner, name, list(variants)))
    return list(members.values())


@cache
def statements_of(module: str) -> list[ast.stmt]:
    """Empty for what is not a module of the SDK."""
    path = _SOURCE.joinpath(*module.split("."))
    file = path / "__init__.py" if path.is_dir() else path.with_suffix(".py")
    return ast.parse(file.read_bytes()).body if file.exists() else []


def find(module: str, name: str) -> Definition | None:
    """What a name, which may be dotted, means in a module. None if it comes from outside the SDK."""
    head, _, rest = name.partition(".")
    statements = statements_of(module)
    for node, following in zip(statements, [*statements[1:], None], strict=False):
        match node:
            case ast.ClassDef() | ast.FunctionDef() | ast.AsyncFunctionDef() if node.name == name:
                return Definition(module, name, node, ast.get_docstring(node) or "")
            case ast.Assign([ast.Name(target)], value) | ast.AnnAssign(ast.Name(target), _, ast.expr() as value):
                if target == name:
                    return Definition(module, name, value, string_in(following))
            case ast.ImportFrom(str(source), aliases):
                if original := next((each.name for each in aliases if (each.asname or each.name) == head), None):
                    return find(f"{source}.{original}", rest) if rest else find(source, original)
    return None


def string_in(statement: ast.stmt | None) -> str:
    """The docstring of an assignment is a string that follows it."""
    return ast.get_docstring(ast.Module([statement] if statement else [], [])) or ""


def lineage(definition: Definition) -> Iterator[tuple[Definition, list[ast.stmt]]]:
    if isinstance(definition.node, ast.ClassDef):
        yield definition, definition.node.body
        for base in definition.node.bases:
            if found := find(definition.module, ast.unparse(base)):
                yield from lineage(found)


def is_public(definition: Definition) -> bool:
    return any(definition in public_definitions(package) for package in PACKAGES)


def decorators_of(function: Function) -> list[str]:
    return [ast.unparse(each) for each in function.decorator_list]
