"""NapCat has no action that lists friend requests, so they are noted as they come."""

from wakeful_sdk import Plugin
from wakeful_sdk.chat import Marks

from .actions import Json

_KEPT = 50


class FriendRequests:
    """The friend requests that have not been answered."""

    def __init__(self, plugin: Plugin) -> None:
        self._plugin = plugin

    @property
    def _marks(self) -> Marks:
        return Marks(self._plugin.data_dir / "requests.json")

    def all(self) -> list[Json]:
        return list(self._marks.get("friends", []))

    def add(self, event: Json) -> None:
        user, comment = int(event["user_id"]), str(event.get("comment", ""))[:200]
        request = {"kind": "friend", "flag": str(event["flag"])[:100], "user": user, "comment": comment}
        self._marks.set("friends", [*(each for each in self.all() if each["user"] != user), request][-_KEPT:])

    def remove(self, flag: str) -> None:
        self._marks.set("friends", [each for each in self.all() if each["flag"] != flag])
