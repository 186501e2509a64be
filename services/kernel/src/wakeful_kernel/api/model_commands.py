"""`/model` and `/usage`, which the gateway answers."""

from wakeful_common import messages
from wakeful_common.bus import Bus
from wakeful_common.messages import Empty, ModelState, ModelSwitch, Spending

_TIMEOUT_S = 8
_LISTED_MODELS = 60
_DAYS = 30


async def model(bus: Bus, argument: str) -> str:
    if argument and "/" not in argument and argument.lower() != "reset":
        listed = await bus.call(messages.LIST_MODELS, argument, _TIMEOUT_S)
        names = [each.name + " (being retired)" * each.is_deprecated for each in listed if each.is_for_chat]
        more = [f"…and {len(names) - _LISTED_MODELS} more"] * (len(names) > _LISTED_MODELS)
        return (
            "\n".join([*(f"{argument}/{name}" for name in names[:_LISTED_MODELS]), *more]) or "It lists no chat models."
        )
    if argument:
        switch = ModelSwitch("main", argument if "/" in argument else None)
        roles = await bus.call(messages.SWITCH_MODEL, switch, _TIMEOUT_S)
    else:
        roles = await bus.call(messages.LIST_ROLES, Empty(), _TIMEOUT_S)
    if not roles["main"]:
        return "No model is set. Send /model PROVIDER/MODEL."
    first, *others = map(_described, roles["main"])
    lines = [f"Model: {first}", *(f"Then: {each}" for each in others)]
    lines += [f"For {role}: {_described(chain[0])}" for role, chain in roles.items() if chain[:1] != roles["main"][:1]]
    return "\n".join(lines)


async def usage(bus: Bus) -> str:
    report = await bus.call(messages.USAGE, _DAYS, _TIMEOUT_S)
    today = next((each for each in report.days if each.day == report.today), None)
    lines = [f"Today: {_summed(today.total if today else Spending())}"]
    if today and len(today.models) > 1:
        lines += [f"  {name}: {_summed(each)}" for name, each in today.models.items()]
    lines.append(f"Last {_DAYS} days: {_summed(sum((each.total for each in report.days), Spending()))}")
    return "\n".join([*lines, *[f"Daily cap: ${report.daily_cap_usd or 0:g}"] * (report.daily_cap_usd is not None)])


def _described(state: ModelState) -> str:
    if state.error:
        return f"{state.name} (unusable: {state.error})"
    failure = f"; last failed: {state.last_error}" if state.last_error else ""
    return f"{state.name} (window {state.window_tokens:,}{failure})"


def _summed(each: Spending) -> str:
    unpriced = f"; {each.unpriced_requests:,} with no known price" * bool(each.unpriced_requests)
    tokens = f"{each.input_tokens:,} tokens in ({each.cached_tokens:,} cached), {each.output_tokens:,} out"
    return f"${each.cost_usd:.4f} for {each.requests:,} request{'s' * (each.requests != 1)}, {tokens}{unpriced}"
