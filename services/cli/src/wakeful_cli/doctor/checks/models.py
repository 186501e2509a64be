"""Checks that each configured model can be used and reached. A provider's list of models costs no tokens."""

import asyncio
import difflib
import re
from collections.abc import Collection
from datetime import UTC, datetime

from wakeful_cli.doctor.checks.gateways import ANSWER_LIMIT_S, Gateway
from wakeful_cli.doctor.findings import CHECK_LIMIT_S, Finding, bounded, fault, ok, sentence, together, warning
from wakeful_common.errors import WakefulError
from wakeful_common.messages import ModelInfo, ModelState, Role
from wakeful_common.settings import variable_of

_CHOOSE = "Choose one in the web pages, or set WAKEFUL_MODEL=provider/model and that provider's key or address."
_ASK = "`wakeful doctor --ask` shows whether it answers."
_SWITCH = "Choose another on the Settings page, and change any WAKEFUL_*MODEL variable that names it."
_HAS_NO_LIST = ("HTTP 404", "HTTP 405", "HTTP 501")


async def examine_models(
    gateway: Gateway, may_ask: bool, worked_before: Collection[str] = ()
) -> tuple[list[Finding], dict[Role, list[ModelState]]]:
    """Without the kernel, a plugin's provider is unknown. `worked_before` are the models that may be of one."""
    roles, providers = await asyncio.gather(gateway.roles(), gateway.providers())
    findings = [
        fault(f"adapter {each.name}", each.error, f"Correct or remove adapters/{each.name}.lua.")
        for each in providers
        if each.error
    ]
    if not roles["main"]:
        findings.append(fault("model", "No model is configured.", _CHOOSE))
    by_provider: dict[str, list[ModelState]] = {}
    for model in {each.name: each for chain in roles.values() for each in chain}.values():
        if not model.error:
            by_provider.setdefault(model.name.partition("/")[0], []).append(model)
        elif model.error.startswith("there is no provider") and model.name in worked_before:
            fix = "If a plugin provides it, start Wakeful and check again."
            findings.append(warning(f"model {model.name}", sentence(model.error), fix))
        else:
            findings.append(_explained(model, model.error))
    findings += await together(_examine_provider(gateway, *each) for each in by_provider.items())
    if may_ask and roles["main"]:
        findings += await bounded("answer", _ask(gateway), "Correct what it names.", ANSWER_LIMIT_S)
    return findings, roles


async def _ask(gateway: Gateway) -> list[Finding]:
    await gateway.ask()
    return [ok("answer", "a model answered")]


async def _examine_provider(gateway: Gateway, provider: str, models: list[ModelState]) -> list[Finding]:
    try:
        async with asyncio.timeout(CHECK_LIMIT_S):
            listed = await gateway.models_of(provider)
    except TimeoutError:
        failure = (
            f"{provider} did not answer in {CHECK_LIMIT_S} s; check {variable_of(provider)}_BASE_URL and the network"
        )
        return [_explained(model, failure) for model in models]
    except WakefulError as error:
        failure = str(error).split("cannot be listed: ", 1)[-1]
        if not any(sign in failure for sign in _HAS_NO_LIST):
            return [_explained(model, failure) for model in models]
        cause = f"{provider} is reached, but has no list of models at that address."
        fix = f"Some servers have none; otherwise check {variable_of(provider)}_BASE_URL. {_ASK}"
        return [_last_failure(each) or warning(f"model {each.name}", cause, fix) for each in models]
    findings = []
    for model in models:
        standing, failed = _among(listed, model), _last_failure(model)
        if failed:
            findings.append(failed)
        if not failed or (listed and standing.state != "ok"):  # which may be why it failed
            findings.append(standing)
    return findings


def _last_failure(model: ModelState) -> Finding | None:
    return _explained(model, f"its last request failed: {model.last_error}") if model.last_error else None


def _among(listed: list[ModelInfo], model: ModelState) -> Finding:
    subject, (provider, _, name) = f"model {model.name}", model.name.partition("/")
    if not listed:
        return warning(subject, f"{provider} lists no models.", _ASK)
    entry = _entry_for(name, listed)
    if entry and not entry.is_deprecated:
        return ok(subject, "reached, and listed by its provider")
    current = [each.name for each in listed if each.is_for_chat and not each.is_deprecated]
    nearest = ", ".join(difflib.get_close_matches(name, current, cutoff=0))
    fix = f"The nearest are {nearest}. {_SWITCH}" if nearest else _SWITCH
    if entry:
        return warning(subject, _retirement_of(entry, provider), fix)
    # Only a warning: providers take aliases that they do not list, and llama.cpp takes any name.
    cause = f"{provider} does not list it, so it may be retired or misspelt."
    return warning(subject, cause, f"{fix} If the server takes names that it does not list, {_ASK}")


def _entry_for(name: str, listed: list[ModelInfo]) -> ModelInfo | None:
    """A name may leave out Ollama's usual tag, or be the alias of a dated model."""
    longer = re.compile(rf"{re.escape(name)}(:latest|-\d{{4}}-?\d\d-?\d\d)")
    exact = [each for each in listed if each.name == name]
    return next(iter(exact or [each for each in listed if longer.fullmatch(each.name)]), None)


def _retirement_of(entry: ModelInfo, provider: str) -> str:
    if not entry.retires_on:
        return f"{provider} has deprecated it, so it is retired or soon will be."
    is_past = entry.retires_on < f"{datetime.now(UTC):%Y-%m-%d}"
    return f"{provider} says that it {'was to be' if is_past else 'will be'} retired on {entry.retires_on}."


def _explained(model: ModelState, error: str) -> Finding:
    """The gateway writes "cause; advice", or the advice alone."""
    cause, _, advice = error.partition("; ")
    if not advice and error.startswith(("set ", "write ")):
        cause, advice = "It is not set up", error
    return fault(f"model {model.name}", f"{cause.rstrip('.')}.", sentence(advice) if advice else _CHOOSE)
