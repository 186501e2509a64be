"""Runs all of the checks at once, each in the way that what is running allows."""

import asyncio
import importlib
from contextlib import nullcontext
from functools import partial

from wakeful_cli.client import Client, connect
from wakeful_cli.doctor.checks.backups import examine_backups
from wakeful_cli.doctor.checks.containers import examine_containers, examine_from_inside, name_newest_backup
from wakeful_cli.doctor.checks.embedder import embedder_finding, examine_embedder_files
from wakeful_cli.doctor.checks.encryption import examine_key
from wakeful_cli.doctor.checks.files import embedded_checks, examine_folder
from wakeful_cli.doctor.checks.gateways import ANSWER_LIMIT_S, RunningGateway, own_gateway
from wakeful_cli.doctor.checks.last_good import Plugin, changes_between, load_snapshot, snapshot_of
from wakeful_cli.doctor.checks.models import examine_models
from wakeful_cli.doctor.checks.plugins import survey_files, survey_running
from wakeful_cli.doctor.checks.servers import examine_servers, load_clients
from wakeful_cli.doctor.checks.services import Answer, sandbox_finding, service_finding
from wakeful_cli.doctor.deployment import find_deployment
from wakeful_cli.doctor.findings import CHECK_LIMIT_S, Finding, Report, bounded, fault, ok, together, warning
from wakeful_common.errors import WakefulError
from wakeful_common.messages import ModelState, Role
from wakeful_common.settings import Settings
from wakeful_common.tasks import in_daemon_thread

_CHECK_DISK = "Check the data folder's disk and permissions."
_STORE_LIMIT_S = 60  # a large file is read whole
_LIMIT_WITH_IMPORTS_S = 3 * CHECK_LIMIT_S


async def examine(settings: Settings, may_ask: bool) -> Report:
    folder = await bounded("data folder", in_daemon_thread(partial(examine_folder, settings.home)), _CHECK_DISK)
    try:
        async with connect(settings) as client:
            deployment = await find_deployment(settings, client)
            if deployment.is_compose:
                folder, rest = [], examine_from_inside(deployment.members, may_ask)
            else:
                rest = _Examination(settings, client, deployment.answer, may_ask).run()
            containers, report = await asyncio.gather(examine_containers(deployment.members), rest)
    except WakefulError as error:  # the token or the address cannot be read
        is_explained = any(each.state == "fault" for each in folder)
        return Report(folder if is_explained else [fault("data folder", str(error), _CHECK_DISK)])
    report.findings[:0] = [*folder, *deployment.remarks, *containers]
    report.findings = await name_newest_backup(deployment.members, report.findings)
    return report


class _Examination:
    """One run of `wakeful doctor`, which chooses its checks by what is running."""

    def __init__(self, settings: Settings, client: Client, answer: Answer, may_ask: bool) -> None:
        self._settings, self._client, self._answer, self._may_ask = settings, client, answer, may_ask
        self._last_good = load_snapshot(settings.home)
        self._roles: dict[Role, list[ModelState]] | None = None
        self._plugins: dict[str, Plugin] | None = None

    async def run(self) -> Report:
        missing_clients, sandbox = load_clients(self._settings), sandbox_finding(self._answer)
        if not self._answer.is_up("provider-gw"):
            importlib.import_module("wakeful_gateway.service")  # before any check is timed
        stores = embedded_checks(self._settings)
        models_limit_s = _LIMIT_WITH_IMPORTS_S + ANSWER_LIMIT_S * self._may_ask
        files, servers, models, embedder, plugins = await asyncio.gather(
            together(
                bounded(subject, in_daemon_thread(check), _CHECK_DISK, _STORE_LIMIT_S)
                for subject, check in stores.items()
            ),
            examine_servers(self._settings, missing_clients),
            bounded("model", self._examine_models(), "Read `wakeful logs provider-gw`.", models_limit_s),
            bounded("embedder", self._examine_embedder(), "Check WAKEFUL_EMBEDDING_MODEL.", _LIMIT_WITH_IMPORTS_S),
            bounded(
                "plugins",
                self._examine_plugins(),
                "Check the plugins folder and the kernel's log.",
                _LIMIT_WITH_IMPORTS_S,
            ),
        )
        is_reachable = all(each.state != "fault" for each in servers)  # or it would be waited for again
        checking = examine_key(self._settings, self._answer, self._plugins or (), may_read=is_reachable)
        key = await bounded("encryption key", checking, _CHECK_DISK)
        services = self._services({"provider-gw": models, "memory": embedder})
        report = Report([*services, *files, *servers, *key, *models, *embedder, *plugins, sandbox])
        if self._last_good:
            now = snapshot_of(self._settings, self._roles, self._plugins)
            report.last_good_at, report.changes = self._last_good.at, list(changes_between(self._last_good, now))
        return report

    def _services(self, particulars: dict[str, list[Finding]]) -> list[Finding]:
        """A service's problem is left to the line of its model or embedder, where that has one, with a better fix."""
        findings = [self._answer.web, *([] if self._answer.services else examine_backups(self._settings.home))]
        for name, service in self._answer.services.items():
            finding = service_finding(service)
            if service.state == "degraded" and any(each.state == "fault" for each in particulars.get(name, [])):
                finding = ok(finding.subject, "up")
            findings.append(finding)
        return findings

    async def _examine_models(self) -> list[Finding]:
        answer, worked_before = self._answer, []
        if answer.services and not answer.is_up("provider-gw") and not self._settings.model:
            return [_unchecked("model", "provider-gw")]  # its settings are not in this environment
        if not answer.is_up("kernel") and self._last_good and self._last_good.models:
            worked_before = [name for chain in self._last_good.models.values() for name in chain]
        running = nullcontext(RunningGateway(self._client))
        async with running if answer.is_up("provider-gw") else own_gateway(self._settings) as gateway:
            findings, self._roles = await examine_models(gateway, self._may_ask, worked_before)
        return findings

    async def _examine_embedder(self) -> list[Finding]:
        if self._answer.is_up("memory"):
            return [embedder_finding(self._answer.services["memory"])]
        if self._answer.services:  # its files may be in another container
            return [_unchecked("embedder", "memory")]
        return await in_daemon_thread(partial(examine_embedder_files, self._settings))

    async def _examine_plugins(self) -> list[Finding]:
        if self._answer.is_up("kernel"):
            findings, self._plugins = await survey_running(self._client)
            return findings
        findings, plugins = await in_daemon_thread(partial(survey_files, self._settings))
        if not self._answer.services or (self._settings.home / "cache").exists():  # the kernel shares this folder
            self._plugins = plugins
        return findings


def _unchecked(subject: str, service: str) -> Finding:
    return warning(subject, f"It was not checked, because {service} is down.", f"Start {service}, and check again.")
