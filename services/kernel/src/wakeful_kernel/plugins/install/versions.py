"""What the journal keeps of each plugin: the versions that worked, and those that were rejected."""

from msgspec import Struct
from msgspec.structs import replace

from wakeful_kernel.plugins.runtime.snapshot import Snapshot
from wakeful_protocol.wire import Welcome

_REJECTION_LIMIT = 8


class LoadedVersion(Struct, frozen=True):
    fingerprint: str
    code: Snapshot
    welcome: Welcome


class Rejection(Struct, frozen=True):
    cause: str
    is_final: bool  # it did start, so only serving would show whether it fails again


class PluginRecord(Struct, frozen=True, omit_defaults=True):
    """What is known of a plugin without starting it. So one that is idle, broken or slow still holds its names."""

    good: LoadedVersion | None = None  # the last version that could serve
    unconfigured: LoadedVersion | None = None
    asked_at: dict[str, float] = {}
    before: Snapshot | None = None  # the one that `good` replaced, while that is on trial
    rejected: dict[str, Rejection] = {}  # by fingerprint, which covers the code and the settings
    is_gated: bool = False  # False if it was stored when every plugin could see conversations

    @property
    def kept_code(self) -> list[Snapshot]:
        """What there is to fall back on, newest first."""
        return [each for each in (self.good.code if self.good else None, self.before) if each]

    def rejecting(self, fingerprint: str, rejection: Rejection) -> "PluginRecord":
        return replace(self, rejected=dict([*(self.rejected | {fingerprint: rejection}).items()][-_REJECTION_LIMIT:]))

    def version_before(self, code: Snapshot, is_failing: bool) -> Snapshot | None:
        """What to keep once `code` serves. `is_failing` is about the version that has served until now."""
        before = self.before
        if self.good and self.good.code != code and not (is_failing or self.good.fingerprint in self.rejected):
            before = self.good.code
        return None if before == code else before
