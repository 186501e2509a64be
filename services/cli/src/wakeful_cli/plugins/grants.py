"""What a plugin asks for, and the owner's answer."""

import os

from wakeful_cli.plugins.api import PluginApi
from wakeful_cli.plugins.prompts import confirm, has_terminal
from wakeful_cli.plugins.status import command_for, report, ungranted
from wakeful_cli.screen import columns, show
from wakeful_common.errors import ConflictError, InvalidError, WakefulError
from wakeful_common.messages import PluginState


async def seek_consent(api: PluginApi, state: PluginState, is_agreed: bool) -> PluginState:
    """Show what it asks for, and grant that if the owner agrees."""
    if state.capabilities:
        show(f"{state.name} 请求以下权限：" if _reads_chinese() else f"{state.name} asks for:")
        _explain(state, state.capabilities, mark="（已授权）" if _reads_chinese() else "(granted)")
    if not ungranted(state):
        return state
    if is_agreed or (has_terminal() and confirm("是否授权？" if _reads_chinese() else "Grant this?")):
        granted = await api.set_grants(state.name, state.capabilities, None)
        show("Granted.")
        # Only once it can load does it show that it sees conversations.
        asks_for_more = set(granted.capabilities) - set(state.capabilities)
        return await seek_consent(api, granted, is_agreed) if asks_for_more else granted
    show(f"Nothing was granted. To agree, run `{command_for(state, 'grant')} --yes`.")
    return state


async def grant_to(api: PluginApi, name: str, capabilities: list[str], may_override: bool, is_agreed: bool) -> None:
    state = await api.state(name)
    if capabilities or may_override:
        wanted = state.capabilities if is_agreed and not capabilities else [*_in_force(state), *capabilities]
        state = await api.set_grants(name, list(dict.fromkeys(wanted)), may_override or None)
        _show_grants(state)
        _explain(state, _in_force(state))
    elif not state.capabilities:
        show(f"{name} asks for nothing.")
    else:
        state = await seek_consent(api, state, is_agreed)
        if ungranted(state):
            raise WakefulError(f"{name} does not run without its grants.")
    report(state)


async def revoke_from(api: PluginApi, name: str, capabilities: list[str], tool_override: bool) -> None:
    state = await api.state(name)
    is_everything = not capabilities and not tool_override
    if state.origin == "bundled" and (capabilities or is_everything):
        raise ConflictError(f"{name} is part of Wakeful, and its capabilities cannot be revoked.")
    if unknown := [each for each in capabilities if each not in state.granted]:
        raise InvalidError(f"{name} has no grant of {unknown[0]!r}. It has: {', '.join(state.granted) or 'none'}.")
    kept = [] if is_everything else [each for each in _in_force(state) if each not in capabilities]
    state = await api.set_grants(name, kept, False if is_everything or tool_override else None)
    _show_grants(state)
    report(state)


def _reads_chinese() -> bool:
    """By the variables that choose a program's language, in their usual order."""
    return next(filter(None, map(os.environ.get, ("LC_ALL", "LC_MESSAGES", "LANG"))), "").startswith("zh")


def _explain(state: PluginState, capabilities: list[str], mark: str = "") -> None:
    words = {each: meaning.zh if _reads_chinese() else meaning.en for each, meaning in state.meanings.items()}
    rows = [(each, f"{words[each]}  {mark * (each in state.granted)}") for each in capabilities]
    show(*(f"  {line}" for line in columns(rows)))


def _in_force(state: PluginState) -> list[str]:
    """An earlier version's grants may be on record too. The kernel accepts only those that this one declares."""
    return [each for each in state.granted if each in state.capabilities]


def _show_grants(state: PluginState) -> None:
    grants = [*state.granted, *["replacing other plugins' tools"] * state.allow_tool_override]
    show(f"Granted to {state.name}: {', '.join(grants) or 'nothing'}.")
