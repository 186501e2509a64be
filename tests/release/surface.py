"""The public names, a fact a line. `python -m tests.release.surface` adds new ones to the snapshots, and drops none."""

import asyncio
import importlib
import inspect
from pathlib import Path

import typer

from docs.sdk_source import PACKAGES
from wakeful_cli.main import app
from wakeful_common.settings import Settings
from wakeful_webui.credentials import Credentials
from wakeful_webui.service import build_app

SNAPSHOTS = Path(__file__).with_name("snapshots")


def sdk():
    for package in map(importlib.import_module, PACKAGES):
        for name in package.__all__:
            value, title = getattr(package, name), f"{package.__name__}.{name}"
            if inspect.isfunction(value):
                yield from _signature(title, value)
                continue
            yield title
            if inspect.isclass(value):
                yield from _members(title, value)


def _members(title, kind):
    own = [each for each in kind.__mro__ if each.__module__.startswith(("wakeful_protocol", "wakeful_sdk"))]
    for name in {name for each in own for name in (*vars(each), *vars(each).get("__annotations__", ()))}:
        if name == "__init__" and "Host" in str(inspect.signature(kind)):  # Wakeful makes those
            continue
        if name == "__init__" or not name.startswith("_"):
            member = getattr(kind, name, None)
            yield from _signature(f"{title}.{name}", member) if inspect.isroutine(member) else [f"{title}.{name}"]


def _signature(title, function):
    yield f"{title}()"
    for position, each in enumerate(
        each for each in inspect.signature(function).parameters.values() if each.name != "self"
    ):
        place = each.kind.description if each.kind > each.POSITIONAL_OR_KEYWORD else f"at {position}"
        yield f"{title}({each.name}) {place}" + ", optional" * (each.default is not each.empty)


def commands():
    def walk(title, command):
        yield title
        for each in command.params:
            yield from (f"{title} {option}" for option in (*each.opts, *each.secondary_opts))
        for name, child in getattr(command, "commands", {}).items():
            yield from walk(f"{title} {name}", child)

    yield from walk("wakeful", typer.main.get_command(app))


def api():
    settings = Settings.from_environment({})
    description = build_app(settings, None, Credentials("a"), asyncio.Event()).openapi()

    def fields(title, schema, seen=()):
        if (reference := schema.get("$ref")) and reference not in seen:
            yield from fields(
                title, description["components"]["schemas"][reference.rpartition("/")[2]], (*seen, reference)
            )
        for each in (*schema.get("anyOf", ()), *schema.get("oneOf", ()), *filter(None, [schema.get("items")])):
            yield from fields(title, each, seen)
        if "type" in schema:
            yield f"{title}: {schema['type']}"
        for name, each in schema.get("properties", {}).items():
            yield from fields(f"{title}.{name}", each, seen)

    for path, operations in description["paths"].items():
        for method, operation in operations.items():
            yield (title := f"{method.upper()} {path}")
            yield from (f"{title} {each['in']} {each['name']}" for each in operation.get("parameters", ()))
            answer = next((each for status, each in operation["responses"].items() if status.startswith("2")), {})
            for name, body in (("body", operation.get("requestBody", {})), ("reply", answer)):
                for content in body.get("content", {}).values():
                    yield from fields(f"{title} {name}", content.get("schema", {}))


SURFACES = (sdk, commands, api)


def recorded(surface):
    path = SNAPSHOTS / f"{surface.__name__}.txt"
    return set(path.read_text().splitlines()) if path.exists() else set()


if __name__ == "__main__":
    for surface in SURFACES:
        (SNAPSHOTS / f"{surface.__name__}.txt").write_text("\n".join(sorted({*recorded(surface), *surface()})) + "\n")
