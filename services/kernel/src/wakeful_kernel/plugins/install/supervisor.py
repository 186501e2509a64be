"""Follows one plugin's files and configuration, and keeps the newest version and settings that work serving.

A new version or new settings are on trial until the plugin has answered a call or run for a while. Until then, what
they replaced is kept. If they fail to load or to start, or keep crashing, they are rejected and that serves again.
"""

import asyncio
import hashlib
import logging
import os
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from typing import Any, NamedTuple

import msgspec

from wakeful_common.messages import Phase
from wakeful_common.messages.plugins import FallBack
from wakeful_common.settings import Settings
from wakeful_common.tasks import Background, Worker
from wakeful_kernel.extensions.registry import PluginError
from wakeful_kernel.plugins.bridge.proxy import PluginProxy
from wakeful_kernel.plugins.install.configuration import Configuration, Configurations, strings_in
from wakeful_kernel.plugins.install.consent import Consent
from wakeful_kernel.plugins.install.discovery import Source
from wakeful_kernel.plugins.install.installer import Installer, environment_name
from wakeful_kernel.plugins.install.versions import LoadedVersion, PluginRecord, Rejection
from wakeful_kernel.plugins.runtime.confine import landlock_abi
from wakeful_kernel.plugins.runtime.folders import Folders
from wakeful_kernel.plugins.runtime.instance import Instance
from wakeful_kernel.plugins.runtime.launch import Release
from wakeful_kernel.plugins.runtime.lifecycle import Lifecycle, cause_of, stays_up
from wakeful_kernel.plugins.runtime.sandbox import Sandbox
from wakeful_kernel.plugins.runtime.snapshot import Snapshot, keep_only, take_snapshot
from wakeful_kernel.scheduling.floor import CancelScope
from wakeful_kernel.state.records import Records
from wakeful_protocol.conversations import CONVERSATIONS, sees_conversations
from wakeful_protocol.manifest import NAME_RULE, PLUGIN_NAME, Manifest
from wakeful_protocol.offers import SettingsOffer
from wakeful_protocol.spawning import arguments_of
from wakeful_protocol.wire import Welcome

_RETRY_S = (5, 30, 120, 900)  # a load may fail for want of a network
_TRIAL_FAILURES = 3
_STILL_SERVING = {
    "version": "the change failed, so the last version still serves",
    "settings": "the new settings failed, so the last good ones are still in use",
}


class SupervisorContext(NamedTuple):
    """What all supervisors share."""

    settings: Settings
    folders: Folders
    sandbox: Sandbox
    installer: Installer
    configurations: Configurations
    records: Records[PluginRecord]
    tasks: Background
    files: Worker  # one thread: thirty at once would spend their time passing the interpreter's lock around


class Supervisor:
    """Reloads one plugin when it changes, and falls back to the last good version if that fails."""

    def __init__(self, proxy: PluginProxy, shared: SupervisorContext) -> None:
        self.proxy, self._name, self._shared = proxy, proxy.name, shared
        self.source: Source | None = None
        self._code = Snapshot("", Manifest(), [])  # the version that was last taken up
        self._consent = Consent(self._name, shared.configurations)
        self.settings_schema: dict[str, Any] | None = None
        self.needs: str | None = None
        self.load_error: str | None = None
        self.fell_back: FallBack | None = None
        self._configuration = Configuration()  # of the version that serves
        self.is_settled = asyncio.Event()  # clear from a change until that has been tried
        self._cache = shared.folders.cache(self._name)
        self._lifecycles: dict[Lifecycle, asyncio.Task[None]] = {}  # also those that are draining
        self._fingerprint: str | None = None  # of the version that serves
        self._is_forced = self._is_shut_down = False
        self._changed = asyncio.Event()
        self._loading = CancelScope()
        proxy.log.secrets.add_own(shared.settings.secrets())
        proxy.on_welcome, proxy.ask_to_see = self._remember_welcome, self._ask_to_see
        proxy.on_proof, proxy.on_failure = self._end_trial, self._note_failure
        self._enforce_grants()
        if good := self._record.good:
            proxy.registrations.asked_at = self._record.asked_at
            proxy.hold_names(good.welcome.offers, good.code.manifest.capabilities)

    @property
    def phase(self) -> Phase:
        if self.proxy.lifecycle:
            return self.proxy.lifecycle.phase
        return "starting" if not self.is_settled.is_set() else "unconfigured" if self.needs else "failed"

    @property
    def manifest(self) -> Manifest:
        return self._code.manifest

    @property
    def capabilities(self) -> list[str]:
        return self._consent.listed_for(self._code)

    @property
    def granted(self) -> list[str]:
        return self.manifest.capabilities if self.is_bundled else self._consent.granted

    @property
    def is_bundled(self) -> bool:
        return self.source is not None and self.source.origin == "bundled"

    @property
    def do_settings_work(self) -> bool:
        lifecycle = self.proxy.lifecycle
        return bool(
            lifecycle and not lifecycle.crashes and lifecycle.phase in ("running", "idle") and self._is_up_to_date
        )

    @property
    def _is_up_to_date(self) -> bool:
        """Whether the version that serves has the saved settings."""
        saved = self._shared.configurations.of(self._name)
        return (saved.values, saved.secrets) == (self._configuration.values, self._configuration.secrets)

    async def ready(self) -> None:
        """Until it is known, and also up if a turn could not wait for it to start."""
        await self.is_settled.wait()
        if (lifecycle := self.proxy.lifecycle) and self.proxy.must_be_ready(lifecycle.welcome):
            await lifecycle.has_tried()

    def notice(self, source: Source | None) -> None:
        """None if its files are gone."""
        if source != self.source:
            if source and source.shadows and not (self.source and self.source.shadows):
                self.proxy.log.note(f"{source.path.name} is used in place of the {source.shadows} one", logging.WARNING)
            self.source = source
            self.proxy.registrations.is_bundled = self.is_bundled
            if source:
                self._consent.is_package = source.origin == "installed"
                self._keep_what_it_had()
            self.reload()

    def reload(self, is_forced: bool = False) -> None:
        """Unless forced, a version that is already serving is left to it."""
        self._enforce_grants()
        self._is_forced |= is_forced
        self.is_settled.clear()
        self._changed.set()
        self._loading.cancel()

    async def run(self) -> None:
        """Returns once the plugin is removed and its calls have drained."""
        failures = 0
        while self.source or self._lifecycles:
            self._changed.clear()
            if self.source is None:
                self._leave()
            elif not self._is_shut_down:
                with self._loading:
                    await self._load(self.source)
            if not self._changed.is_set():
                self.is_settled.set()
            await self._shared.files.run(keep_only, self._cache, self._cached_in_use())
            with suppress(TimeoutError):
                async with asyncio.timeout(_RETRY_S[min(failures, len(_RETRY_S) - 1)] if self.load_error else None):
                    await self._changed.wait()
            failures = 0 if self._changed.is_set() else failures + 1
        self._leave()
        await self._shared.files.run(keep_only, self._cache, ())

    async def drained(self) -> None:
        """Wait for the versions that no longer serve."""
        if retired := [
            task
            for lifecycle, task in self._lifecycles.items()
            if lifecycle is not self.proxy.lifecycle or not self.source
        ]:
            await asyncio.wait(retired)

    async def shut_down(self) -> None:
        self._is_shut_down = True
        self._loading.cancel()
        self.proxy.hand_to(None)
        await self.drained()

    @property
    def _record(self) -> PluginRecord:
        return self._shared.records.get(self._name) or PluginRecord(is_gated=True)

    def _keep_what_it_had(self) -> None:
        """A package that served before there was a grant for conversations goes on seeing them, and guarding."""
        if self._record.good and not self._record.is_gated:
            if self._consent.is_package:
                self._shared.configurations.add_grant(self._name, CONVERSATIONS)
            self._remember(self._record)

    def _ask_to_see(self, code: Snapshot) -> bool:
        """For a version that runs. If the answer is no, it stops and waits for the grant."""
        was_known = CONVERSATIONS in self._consent.needed_by(code)
        if not (is_allowed := self._consent.ask_to_see(code)) and not was_known:
            self.reload()
        return is_allowed

    def _enforce_grants(self) -> None:
        """On the version that serves, and at once: the load that follows may be slow, or fail."""
        self.proxy.registrations.allow_override(self._shared.configurations.of(self._name).allow_tool_override)
        if self.proxy.lifecycle and self.source and self.source.origin != "bundled":
            self._require_grants(self.proxy.lifecycle.release.code)

    def _require_grants(self, code: Snapshot) -> bool:
        if missing := [each for each in self._consent.needed_by(code) if each not in self.granted]:
            self._stand_down(f"the owner's grant of {', '.join(missing)}")
        return not missing

    def _leave(self) -> None:
        self.proxy.clear()
        self._fingerprint = self.load_error = self.fell_back = self.needs = None

    async def _load(self, source: Source) -> None:
        try:
            if not PLUGIN_NAME.fullmatch(self._name):
                raise PluginError(f"rename {source.path.name!r}: {NAME_RULE}")
            before = self._record.good
            code = await self._shared.files.run(take_snapshot, source.path, self._cache)
            await self._take_up(code, self._shared.configurations.of(self._name))
            self.load_error = self.fell_back = None
            self._forget_rejections()
            if not self.proxy.lifecycle:  # the owner may have taken a secret away, which must then not come back
                self._shared.configurations.forget_earlier(self._name)
            self._consent.narrow(self._code, before.code if before else None)
        except Exception as error:
            await self._fall_back(cause_of(error))

    async def _fall_back(self, cause: str) -> None:
        self._is_forced, self.needs = False, None
        if not (is_found := await self._take_up_last_good()):
            self._forget_rejections()  # with nothing to fall back on, each start must try them
        lifecycle, self.fell_back = self.proxy.lifecycle, None
        if lifecycle and (is_found or not lifecycle.crashes):
            self.fell_back = "version" if self._is_up_to_date else "settings"
        outcome = _STILL_SERVING[self.fell_back] if self.fell_back else "it failed to load"
        if (problem := self.proxy.log.masked(f"{outcome}: {cause}")) != self.load_error:
            self.proxy.log.note(problem, logging.WARNING)
        self.load_error = problem
        if not self.fell_back:
            self._give_up_as_backend(cause)

    async def _take_up_last_good(self) -> bool:
        configurations = self._shared.configurations
        for code in self._record.kept_code:
            if await self._shared.files.run((self._cache / code.digest).is_dir):  # no backup holds the copies
                for configuration in filter(
                    None, (configurations.of(self._name), configurations.earlier_of(self._name))
                ):
                    with suppress(PluginError):
                        await self._take_up(code, configuration, is_fall_back=True)
                        return True
        return False

    def _note_failure(self, lifecycle: Lifecycle, problem: str) -> None:
        if lifecycle.crashes + 1 != _TRIAL_FAILURES or not self._fingerprint:
            return
        if self._record.before or (self._is_up_to_date and self._shared.configurations.earlier_of(self._name)):
            self._reject(self._fingerprint, problem, is_final=lifecycle.has_run)
            self.reload()
        else:
            self._give_up_as_backend(problem)

    def _give_up_as_backend(self, cause: str) -> None:
        if failure := self.proxy.backends.give_up_on(self._name, self.proxy.log.masked(cause)):
            self.proxy.log.note(failure, logging.WARNING)

    def _end_trial(self) -> None:
        if self._record.before:
            self._remember(msgspec.structs.replace(self._record, before=None))
        if self._is_up_to_date:
            self._shared.configurations.forget_earlier(self._name)

    def _reject(self, fingerprint: str, cause: str, is_final: bool) -> None:
        self._remember(self._record.rejecting(fingerprint, Rejection(self.proxy.log.masked(cause), is_final)))

    def _forget_rejections(self) -> None:
        if self._record.rejected:
            self._remember(msgspec.structs.replace(self._record, rejected={}))

    async def _take_up(self, code: Snapshot, configuration: Configuration, is_fall_back: bool = False) -> None:
        """Make this the version that serves, or find that it is unconfigured. Raises PluginError."""
        if (release := await self._release_of(code, configuration)) is None:
            return
        fingerprint, old = self._fingerprint_of(release, configuration), self.proxy.lifecycle
        # Another try is safe only beside a version that serves, which it does not replace unless it starts.
        may_retry = old and not is_fall_back and fingerprint != self._fingerprint
        rejection = None if self._is_forced else self._record.rejected.get(fingerprint)
        if rejection and (rejection.is_final or not may_retry):
            raise PluginError(rejection.cause)
        try:
            await self._bring_up(release, fingerprint)
        except PluginError as error:
            if self._record.good and not is_fall_back and fingerprint != self._fingerprint:
                self._reject(fingerprint, str(error), is_final=False)
            raise
        self._configuration = configuration

    async def _bring_up(self, release: Release, fingerprint: str) -> None:
        code, record, old = release.code, self._record, self.proxy.lifecycle
        if old and fingerprint == self._fingerprint and old.phase != "failed" and not self._is_forced:
            self._describe(old.welcome)
            return
        known = [each for each in (record.good, record.unconfigured) if each and each.fingerprint == fingerprint]
        if known and not old and not self._is_forced:
            welcome, instance = known[0].welcome, None
        else:
            instance = await self.proxy.load(release)
            welcome = instance.welcome
        if not welcome.needs and any(map(sees_conversations, welcome.offers)) and not self._consent.ask_to_see(code):
            if instance:
                instance.process.kill("it waits for a grant", is_crash=False)
            self._require_grants(code)
            return
        if instance:
            is_in_use = old is not None and old.instance is not None
            if welcome.needs or not (is_in_use or stays_up(welcome) or self.proxy.must_be_ready(welcome)):
                instance.process.kill("it is not needed yet", is_crash=False)
                instance = None
            elif old:
                await instance.start()
        self._describe(welcome)
        self._adopt(release, LoadedVersion(fingerprint, code, welcome), instance)

    async def _release_of(self, code: Snapshot, configuration: Configuration) -> Release | None:
        """None if it lacks a grant. Then nothing of it is installed or run."""
        shared, self._code = self._shared, code
        for capability in code.manifest.capabilities:
            if objection := shared.sandbox.objection_to(capability):
                raise PluginError(f"plugin.toml: {objection}")
        if not self._require_grants(code):
            return None
        secrets = shared.configurations.secrets_in(configuration)
        variables = [os.environ.get(name) for name in arguments_of(code.manifest.capabilities, "env")]
        self.proxy.log.secrets.add_own(strings_in([secrets, variables]))
        environment = await shared.installer.ensure_environment(code.manifest.dependencies, self._cache)
        return Release(self._name, code, environment, configuration.values | secrets)

    def _fingerprint_of(self, release: Release, configuration: Configuration) -> str:
        """Secrets count in their sealed form, so that this gives nothing away."""
        configuration = msgspec.structs.replace(configuration, granted=[])
        identity = [_wakeful_version(), release.code, str(release.environment), configuration, list(release.settings)]
        identity += [os.uname().release, landlock_abi()]  # what it offers may depend on what the system can enforce
        return hashlib.sha256(msgspec.json.encode(identity)).hexdigest()

    def _describe(self, welcome: Welcome) -> None:
        self.needs = None
        self.settings_schema = next((each.schema for each in welcome.offers if isinstance(each, SettingsOffer)), None)

    def _adopt(self, release: Release, loaded: LoadedVersion, instance: Instance | None) -> None:
        self._is_forced = False
        if needs := loaded.welcome.needs:
            self._stand_down(needs[:500])
            # A missing program may have been installed by the next start. A missing setting cannot have been.
            required = (self.settings_schema or {}).get("required", ())
            is_lasting = needs.startswith("the setting") or any(each not in release.settings for each in required)
            self._remember(msgspec.structs.replace(self._record, unconfigured=loaded if is_lasting else None))
            return
        old = self.proxy.lifecycle
        is_failing = old is not None and old.phase in ("restarting", "failed")
        lifecycle = Lifecycle(self.proxy, release, loaded.welcome, instance, self._shared.settings.plugin_idle_s)
        self.proxy.hand_to(lifecycle)
        self._fingerprint = loaded.fingerprint
        if old or loaded != self._record.good:
            self.proxy.announce()
        self._lifecycles[lifecycle] = self._shared.tasks.spawn(self._run_lifecycle(lifecycle, old))
        # A bundled plugin belongs with its Wakeful, so an earlier one is not kept.
        before = None if self.is_bundled else self._record.version_before(loaded.code, is_failing)
        self._remember(PluginRecord(loaded, None, self.proxy.registrations.asked_at, before, self._record.rejected))

    def _stand_down(self, needs: str) -> None:
        if needs != self.needs:
            self.proxy.log.note(f"it needs {needs}")
        self.needs, self._fingerprint = needs, None
        self.proxy.hand_to(None)

    def _remember_welcome(self, welcome: Welcome) -> None:
        """The same version may offer other things at a later start, going by files that it reads."""
        if (good := self._record.good) and good.fingerprint == self._fingerprint:
            self._remember(msgspec.structs.replace(self._record, good=msgspec.structs.replace(good, welcome=welcome)))

    def _remember(self, record: PluginRecord) -> None:
        if (record := msgspec.structs.replace(record, is_gated=True)) != self._record:
            self._shared.records.put(self._name, record)

    async def _run_lifecycle(self, lifecycle: Lifecycle, predecessor: Lifecycle | None) -> None:
        await lifecycle.run(predecessor.tasks_have_ended if predecessor else None)
        del self._lifecycles[lifecycle]
        if self.source is None:
            self._changed.set()

    def _cached_in_use(self) -> set[str]:
        codes = [*(lifecycle.release.code for lifecycle in self._lifecycles), *self._record.kept_code]
        manifests = [self.manifest, *(each.manifest for each in codes)]
        environments = {environment_name(each.dependencies) for each in manifests if each.dependencies}
        return {each.digest for each in codes} | environments


@cache
def _wakeful_version() -> str:
    return version("wakeful")
