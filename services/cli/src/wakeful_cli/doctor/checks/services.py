"""Asks a running Wakeful how its services are."""

import asyncio
import re
from typing import NamedTuple

import msgspec
from msgspec import Struct

from wakeful_cli.client import Client
from wakeful_cli.doctor.findings import CHECK_LIMIT_S, Finding, fault, ok, warning
from wakeful_common.errors import UnavailableError, WakefulError
from wakeful_common.home import has_served, saved_url
from wakeful_common.settings import Settings
from wakeful_common.store.lost_key import LOST_KEY

_START = "Start it with `wakeful up`, or `docker compose up`. If it runs elsewhere, set WAKEFUL_URL."
_ABOUT_THE_SANDBOX = re.compile(r"[^.]*Landlock[^.]*\.( [\d.]+ can\.)?")


class Service(Struct):
    name: str
    state: str
    detail: str | None = None
    problem: str | None = None


class Answer(NamedTuple):
    """With no services, `web` says why."""

    web: Finding
    services: dict[str, Service]

    def is_up(self, name: str) -> bool:
        return name in self.services and self.services[name].state != "down"


async def ask_services(settings: Settings, client: Client) -> Answer:
    subject = "service webui"
    if not (settings.url or has_served(settings.home)):
        return Answer(warning(subject, "Wakeful is not running: it has never served from this folder.", _START), {})
    url = saved_url(settings)
    try:
        async with asyncio.timeout(CHECK_LIMIT_S):
            services = msgspec.convert((await client.request("GET", "status"))["services"], list[Service])
    except TimeoutError:
        cause = f"{url} did not answer in {CHECK_LIMIT_S} s."
        return Answer(fault(subject, cause, "Wakeful is stuck or overloaded: read `wakeful logs`, and restart it."), {})
    except UnavailableError:
        return Answer(warning(subject, f"Wakeful is not running at {url}.", _START), {})
    except WakefulError as error:
        cause, _, fix = str(error).partition(". ")
        return Answer(fault(subject, f"{cause.rstrip('.')}.", fix or "Check WAKEFUL_URL and WAKEFUL_TOKEN."), {})
    except (msgspec.ValidationError, LookupError, TypeError):
        return Answer(fault(subject, f"What answers at {url} is not Wakeful.", "Check WAKEFUL_URL."), {})
    if not services:
        return Answer(fault(subject, "The token is a guest's.", "Set WAKEFUL_TOKEN to the owner's token."), {})
    return Answer(ok(subject, url), {each.name: each for each in services})


def split_off_sandbox(problem: str | None) -> tuple[str | None, str | None]:
    """The kernel's problem, as what the sandbox lacks and the rest. The first is no fault: Wakeful works with it."""
    if not (problem and (found := _ABOUT_THE_SANDBOX.match(problem))):
        return None, problem
    return found[0], problem[found.end() :].strip() or None


def service_finding(service: Service) -> Finding:
    subject, logs = f"service {service.name}", f"`wakeful logs {service.name}`"
    if service.state == "down":
        start = f"`wakeful serve {service.name}` or `docker compose up -d`"
        fix = f"Mend what {logs} and any store's line here name, then start it with {start}."
        return fault(subject, service.problem or "It is down.", fix)
    if (
        problem := (split_off_sandbox(service.problem)[1] or "").partition(LOST_KEY)[0].strip()
    ):  # it has a line of its own
        return fault(subject, problem, f"Correct what it names. {logs} has more.")
    return ok(subject, service.detail or "up")


def sandbox_finding(answer: Answer) -> Finding:
    if answer.is_up("kernel"):  # it may be on another machine
        lack = split_off_sandbox(answer.services["kernel"].problem)[0]
    else:
        from wakeful_kernel.plugins.runtime.sandbox import shortcoming

        lack = shortcoming()
    if lack:
        return warning("sandbox", lack, "Use only plugins that you trust, or Linux 6.12 or newer with Landlock on.")
    return ok("sandbox", "Landlock confines plugins")
