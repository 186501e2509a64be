"""Runs a stage's handlers in order, each seeing the last one's changes."""

import asyncio
from typing import Any, TypeVar, cast

from msgspec.structs import asdict, replace

from wakeful_common.telemetry import span
from wakeful_kernel.extensions.registry import Handler, PluginError, Registry
from wakeful_kernel.state.frame import Input
from wakeful_protocol.rules import is_wanted
from wakeful_sdk import StageContext

_Context = TypeVar("_Context", bound=StageContext)


class Stages:
    def __init__(self, registry: Registry, timeout_s: float) -> None:
        self._registry, self._timeout_s = registry, timeout_s

    async def run(self, kind: type[_Context], item: Input, **fields: Any) -> _Context:
        """A handler that fails is skipped and reported. A guard that fails denies."""
        stamp = asdict(item.context)
        context = kind(**stamp, **fields)
        for handler in self._registry.handlers(context.stage):
            if not is_wanted(handler.offer, context):
                continue
            try:
                context = replace(await self._invoke(handler, context), **stamp)
            except PluginError as error:
                handler.report(f"{context.stage} handler {handler.offer.name} failed: {error}")
                if handler.offer.guard:
                    context.deny(f"Denied, because a guard of the plugin {handler.plugin} could not check this.")
            if context.denial is not None:
                break
        return context

    async def _invoke(self, handler: Handler, context: _Context) -> _Context:
        with span(f"stage {context.stage}", {"wakeful.plugin": handler.plugin}):
            try:
                async with asyncio.timeout(self._timeout_s):
                    return cast(_Context, await handler.invoke(context))
            except TimeoutError:
                raise PluginError(f"it took over {self._timeout_s:g} s") from None
