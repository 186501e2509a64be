"""What a plugin needs the owner's consent for.

Every plugin needs what its manifest declares. An installed package also needs `conversations` once it has tried to
see them, and `unsandboxed` where there is no Landlock. Wakeful's own plugins, and the owner's own files, need neither.
"""

from wakeful_kernel.plugins.install.configuration import Configurations
from wakeful_kernel.plugins.runtime.confine import landlock_abi
from wakeful_kernel.plugins.runtime.snapshot import Snapshot
from wakeful_protocol.conversations import CONVERSATIONS

UNSANDBOXED = "unsandboxed"


class Consent:
    """Works out which capabilities one plugin needs, and remembers the versions that have tried to see messages."""

    def __init__(self, name: str, configurations: Configurations) -> None:
        self._name, self._configurations = name, configurations
        self.is_package = False
        self._seeing: set[str] = set()  # digests of code

    @property
    def granted(self) -> list[str]:
        return self._configurations.of(self._name).granted

    def needed_by(self, code: Snapshot) -> list[str]:
        beyond = [CONVERSATIONS] * (code.digest in self._seeing) + [UNSANDBOXED] * (not landlock_abi())
        return list(dict.fromkeys([*code.manifest.capabilities, *(beyond if self.is_package else ())]))

    def listed_for(self, code: Snapshot) -> list[str]:
        """Also a grant of `conversations` that is not in use, so that the owner can see it and take it back."""
        held = [CONVERSATIONS] * (self.is_package and CONVERSATIONS in self.granted)
        return list(dict.fromkeys([*self.needed_by(code), *held]))

    def ask_to_see(self, code: Snapshot) -> bool:
        """Whether it may see conversations. Either way, this version needs that from now on."""
        self._seeing.add(code.digest)
        return not self.is_package or CONVERSATIONS in self.granted

    def narrow(self, code: Snapshot, before: Snapshot | None) -> None:
        """A package that never declared `conversations` keeps it, since it may register its guard at any time."""
        was_declared = before is not None and CONVERSATIONS in before.manifest.capabilities
        self._configurations.narrow(self._name, self.needed_by(code) if was_declared else self.listed_for(code))
