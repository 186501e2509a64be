"""Who the model is told to be: the owner's `persona.md`, or the default."""

import asyncio
import logging
from functools import lru_cache
from pathlib import Path

from wakeful_common.settings import Settings
from wakeful_common.watching.following import follow
from wakeful_sdk import SavedText

_log = logging.getLogger(__name__)

LIMIT_BYTES = 16 * 1024
_DEFAULT = (
    "You are Wakeful, an always-on personal assistant for a household. Be direct and brief, and answer in the "
    "language of the message."
)
_TERSE = (
    "Be terse. Give the answer alone: no greeting, restating, hedging or offer of more. Fragments will do. "
    "Keep names, numbers, code and warnings exact."
)
_PLACES = ("persona.md", "persona/persona.md")  # a container sees an edited file only if its folder is mounted
_CHECK_EVERY_S = 1


class Persona:
    """The opening of the system prompt, which follows its file."""

    def __init__(self, settings: Settings) -> None:
        self._home, self._style = settings.home, f"\n\n{_TERSE}" * (settings.persona == "terse")
        self.text = _DEFAULT + self._style
        self.problem: str | None = None

    async def refresh(self) -> None:
        written, problem = "", None
        try:
            written = await asyncio.to_thread(_read, self._home)
        except (OSError, ValueError) as error:
            problem = f"persona.md cannot be used, so the default persona applies: {error}."
            if problem != self.problem:
                _log.warning(problem)
        self.text, self.problem = (written or _DEFAULT) + self._style, problem

    async def follow(self) -> None:
        await follow([self._home / "persona.md", self._home / "persona"], self.refresh, _CHECK_EVERY_S)


def _read(home: Path) -> str:
    path = next((home / place for place in _PLACES if (home / place).exists()), None)
    if path is None:
        return ""
    if not path.is_file():
        raise ValueError("it is not a file")
    with path.open("rb") as file:
        data = file.read(LIMIT_BYTES + 1)
    if len(data) > LIMIT_BYTES:
        raise ValueError(f"it is over {LIMIT_BYTES:,} bytes")
    return _text_of(data)


@lru_cache(maxsize=1)  # so that its note is logged once
def _text_of(data: bytes) -> str:
    if (saved := SavedText(data)).note:
        _log.info("persona.md: %s", saved.note)
    return "\n".join(saved.text.splitlines()).strip()
