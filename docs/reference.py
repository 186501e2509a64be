"""The SDK's reference, with its code as users would write it."""

import ast
import copy
import json
import re
import textwrap
from collections.abc import Iterator

from docs.sdk_source import (
    PACKAGES,
    Definition,
    Function,
    Member,
    decorators_of,
    find,
    is_public,
    lineage,
    members_of,
    public_definitions,
    statements_of,
    string_in,
)

_LINE_LIMIT_CHARS = 120
_SHOWN_CLASS_OPTIONS = ("frozen", "kw_only", "total")
_SHOWN_DECORATORS = ("classmethod", "staticmethod", "property")
_OPENING = """\
# SDK reference

Every public name, as `make docs` finds it in the code. [Writing a plugin](plugins.md) and
[Testing a plugin](plugin-testing.md) show them in use.

A `Struct` is msgspec's, and is made from its fields like a dataclass. `**options: Unpack[T]` takes the fields of `T` as
keyword arguments."""


def write_reference() -> str:
    blocks = [_OPENING]
    for package in PACKAGES:
        definitions = sorted(public_definitions(package), key=lambda each: each.name not in ("Plugin", "Harness"))
        contents = textwrap.fill(", ".join(_link(each.name) for each in definitions), _LINE_LIMIT_CHARS)
        blocks += [f"## {package}", string_in(statements_of(package)[0]), contents]
        blocks += [block for each in definitions for block in _entry(each)]
    return paragraphs(*blocks)


class _Plain(ast.NodeTransformer):
    """Takes out of an expression what only the SDK can see: module prefixes, private aliases and validation."""

    def __init__(self, module: str, is_type: bool) -> None:
        self._module, self._is_type = module, is_type

    def visit_Constant(self, node: ast.Constant) -> ast.AST:
        if not isinstance(node.value, str):
            return node
        return ast.Name(node.value if self._is_type else json.dumps(node.value))  # a forward reference, or a value

    def visit_Subscript(self, node: ast.Subscript) -> ast.AST:
        match node:
            case ast.Subscript(ast.Name("Annotated"), ast.Tuple([kind, *_])):
                return ast.Name(_code(self._module, kind))
            case ast.Subscript(ast.Name("Literal")):
                return _Plain(self._module, is_type=False).generic_visit(node)
        return self.generic_visit(node)

    def visit_Name(self, node: ast.Name | ast.Attribute) -> ast.AST:
        if (found := find(self._module, ast.unparse(node))) is None:
            return node
        if isinstance(found.node, ast.expr) and not isinstance(found.node, ast.Call) and not is_public(found):
            return ast.Name(_code(found.module, found.node, self._is_type))
        return ast.Name(found.name.removeprefix("_"))

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        return self.visit_Name(node)


def _code(module: str, expression: ast.expr, is_type: bool = True) -> str:
    return ast.unparse(_Plain(module, is_type).visit(copy.deepcopy(expression)))


def _declaration(module: str, name: str, annotation: ast.expr | None, default: ast.expr | None) -> str:
    typed = f"{name}: {_code(module, annotation)}" if annotation else name
    return f"{typed} = {_code(module, default, is_type=False)}" if default else typed


def _parameters(module: str, arguments: ast.arguments) -> list[str]:
    def declared(argument: ast.arg, default: ast.expr | None = None, stars: str = "") -> str:
        return _declaration(module, stars + argument.arg, argument.annotation, default)

    positional = [*arguments.posonlyargs, *arguments.args]
    defaults = [None] * (len(positional) - len(arguments.defaults)) + arguments.defaults
    parameters = list(map(declared, positional, defaults))
    if arguments.posonlyargs:
        parameters.insert(len(arguments.posonlyargs), "/")
    if arguments.vararg or arguments.kwonlyargs:
        parameters.append(declared(arguments.vararg, stars="*") if arguments.vararg else "*")
    parameters += map(declared, arguments.kwonlyargs, arguments.kw_defaults)
    return [*parameters, declared(arguments.kwarg, stars="**")] if arguments.kwarg else parameters


def _signature(module: str, function: Function) -> str:
    parameters = _parameters(module, function.args)
    marks = "".join(f"@{name}\n" for name in decorators_of(function) if name in _SHOWN_DECORATORS)
    opening = f"{'async ' * isinstance(function, ast.AsyncFunctionDef)}def {function.name}("
    closing = f") -> {_code(module, function.returns)}" if function.returns else ")"
    if len(line := opening + ", ".join(parameters) + closing) <= _LINE_LIMIT_CHARS:
        return marks + line
    return marks + "\n".join([opening, *(f"    {each}," for each in parameters), closing])


def _signatures(member: Member) -> str:
    overloads = [each for each in member.variants if "overload" in decorators_of(each)]
    return "\n".join(_signature(member.owner.module, each) for each in overloads or member.variants[:1])


def _bases(definition: Definition) -> Iterator[str]:
    """A private base gives way to its own."""
    for base in definition.node.bases if isinstance(definition.node, ast.ClassDef) else ():
        found = find(definition.module, ast.unparse(base))
        yield from _bases(found) if found and not is_public(found) else [_code(definition.module, base)]


def _fields(definition: Definition) -> Iterator[str]:
    for owner, body in reversed(list(lineage(definition))):
        for node in body:
            match node:
                case ast.AnnAssign(ast.Name(name), annotation, default):
                    if not name.startswith("_") and not ast.unparse(annotation).startswith("ClassVar"):
                        yield _declaration(owner.module, name, annotation, default)


def _construction(constructor: Member) -> Iterator[str]:
    """The parameters that it keeps as attributes; and its signature, unless only the SDK has what it takes."""
    module, function = constructor.owner.module, constructor.variants[0]
    attributes = {ast.unparse(node) for node in ast.walk(function) if isinstance(node, ast.Attribute)}
    for each in function.args.args:
        if f"self.{each.arg}" in attributes:
            yield _declaration(module, each.arg, each.annotation, None)
    kinds = [find(module, ast.unparse(each.annotation)) for each in function.args.args if each.annotation]
    if all(map(is_public, filter(None, kinds))):
        yield _signature(module, function)


def _class_stub(definition: Definition, node: ast.ClassDef) -> str:
    options = [f"{each.arg}={ast.unparse(each.value)}" for each in node.keywords if each.arg in _SHOWN_CLASS_OPTIONS]
    heritage = ", ".join([*_bases(definition), *options])
    constructor = next((member for member in members_of(definition) if member.name == "__init__"), None)
    body = "\n".join([*_fields(definition), *(_construction(constructor) if constructor else ())])
    header = f"class {definition.name}({heritage})" if heritage else f"class {definition.name}"
    return "\n    ".join([f"{header}:", *body.splitlines()]) if body else header


def _entry(definition: Definition) -> Iterator[str]:
    module, name, node, doc = definition
    if isinstance(node, ast.ClassDef):
        code = _class_stub(definition, node)
    else:
        code = _signature(module, node) if isinstance(node, Function) else f"{name} = {_code(module, node)}"
    yield from (f"### {name}", _fenced(code), _prose(doc))
    members = [member for member in members_of(definition) if member.name != "__init__"]
    elsewhere = [member for member in members if member.owner != definition and is_public(member.owner)]
    if elsewhere:
        yield f"It inherits {', '.join(_link(f'{each.owner.name}.{each.name}') for each in elsewhere)}."
    for member in members:
        if member not in elsewhere:
            yield from (f"#### {name}.{member.name}", _fenced(_signatures(member)), _prose(member.doc))


def _prose(doc: str) -> str:
    """A docstring lists options one a line, which Markdown would run together."""
    return re.sub(r"^(?=`\w+`: )", "- ", doc, flags=re.MULTILINE)


def _link(heading: str) -> str:
    return f"[`{heading}`](#{heading.lower().replace('.', '')})"


def _fenced(code: str) -> str:
    return f"```python\n{code}\n```"


def paragraphs(*blocks: str) -> str:
    return "\n\n".join(block.strip() for block in blocks if block) + "\n"
