"""What a chat service must be made to do."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

from wakeful_protocol.media import Media
from wakeful_sdk._errors import ToolError
from wakeful_sdk.chat._questions import Passage


class Place(Struct, frozen=True, omit_defaults=True):
    """A conversation: `group` if that is set, or else the private one with `account`. Each is up to 200 characters.

    `thread` is whatever more the platform needs to answer in the right spot. It is a topic only if
    the message has a `Thread`.
    """

    account: str
    group: str | None = None
    thread: str | None = None


class Attachment(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A file that has not been fetched. `source` is what `Platform.download` needs, even after a restart."""

    source: str
    name: str
    mime: str = "application/octet-stream"
    size_bytes: int = 0
    is_voice: bool = False


class RepliedTo(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The earlier message that a reply quotes. `is_own` says that the agent sent it."""

    id: str = ""
    text: str = ""
    author: str = ""
    is_own: bool = False


class Thread(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What a thread is about: its title, and the message that it hangs from. Either may be unknown.

    `is_senders` says that the sender wrote both. Otherwise they are outside text.
    """

    title: str = ""
    opening: str = ""
    is_senders: bool = False


class Incoming(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A message from `place.account`. Its `id` is unique on the channel, and the same if it comes again.

    `is_addressed` says that a group's message mentions the agent, or answers it. Take that mention out of `text`.
    `text` is only what the sender wrote. What they pass on, such as a forward or a link's preview, goes in `quoted`.
    With `thread`, `place.thread` is a topic. Messages in a row that have the same `album` are joined into one.
    """

    id: str
    place: Place
    text: str = ""
    attachments: list[Attachment] = []
    is_addressed: bool = False
    quoted: str = ""
    reply_to: RepliedTo | None = None
    thread: Thread | None = None
    album: str = ""


class RateLimitedError(ToolError):
    """Raise this when the service says to slow down. Nothing is sent to that place until the time has passed."""

    def __init__(self, retry_after_s: float) -> None:
        super().__init__(f"the service's rate limit was reached, and it asks for a pause of {retry_after_s:g} s")
        self.retry_after_s = retry_after_s


class ChatService(ABC):
    """The calls that go out to a chat service: all of a `Platform` except listening, which needs the `Chat`.

    `answered_by` says how a question is answered: by buttons on its last part, by buttons in a part that has no
    passages, or by a reply with a number. For that, `send_question` returns the id that `RepliedTo` will have.
    """

    text_limit: int = 4000
    download_limit_bytes: int = 50 * 1024 * 1024
    upload_limit_bytes: int = 50 * 1024 * 1024
    typing_every_s: float = 4
    answered_by: Literal["buttons", "buttons apart", "reply"] = "buttons"

    @abstractmethod
    async def send_text(self, to: Place, text: str, choices: Sequence[str], key: str) -> None:
        """Send Markdown that fits `text_limit`. Mention nobody, and have no link previewed.

        `choices` are commands to show as buttons, if there are such. `key` is the same if this is tried again.
        """

    async def send_question(self, to: Place, part: Sequence[Passage], choices: Sequence[str], key: str) -> str | None:
        """Send one part of a question of approval, with no markup obeyed. Only the last part has `choices`.

        By default it goes to `send_text`, with each passage as `plain` has it.
        """
        await self.send_text(to, "".join(each.plain for each in part), choices, key)
        return None

    @abstractmethod
    async def send_file(self, to: Place, media: Media, key: str) -> None:
        """Send one that has a name, and fits `upload_limit_bytes`."""

    @abstractmethod
    async def download(self, attachment: Attachment) -> bytes:
        """Fetch it. There is no need to read more than one byte past `download_limit_bytes`."""

    async def read_thread(self, message: Incoming) -> Thread:
        """Called for the first message that the agent gets in a thread. Fetch here what that message does not tell."""
        return message.thread or Thread()

    async def show_typing(self, message: Incoming, is_on: bool) -> None:  # noqa: B027 - not every service can
        """Called every `typing_every_s` while the agent works on a message, and once more when it has done."""

    def measure(self, text: str) -> int:
        """A text's length as `text_limit` counts it. By default that is UTF-16 units."""
        return len(text.encode("utf-16-le")) // 2

    def measure_passage(self, passage: Passage) -> int:
        """The most that it takes of `text_limit`, as `send_question` spells it."""
        return self.measure(passage.plain)
