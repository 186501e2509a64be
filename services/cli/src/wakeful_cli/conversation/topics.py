"""Which topic a chat is in, and the two commands that the terminal answers itself."""

from wakeful_cli.client import Client
from wakeful_cli.conversation.arrivals import Arrivals
from wakeful_cli.screen import one_line, printable
from wakeful_common.errors import WakefulError

_MAIN = "the main chat"


class CurrentTopic:
    """Says where lines are sent, and labels what comes from elsewhere."""

    def __init__(self, client: Client, user: str | None, shows_missed: bool) -> None:
        self._client, self._user, self._shows_missed = client, user, shows_missed
        self.name: str | None = None
        self.arrivals = Arrivals(client, user, self.print_from)

    async def enter(self, name: str | None) -> None:
        if name is not None:
            name = next((each for each in await self._client.topics(self._user) if _is_same(each, name)), name)
        earlier, self.name = self.name, name
        try:
            await self.arrivals.enter(name, self._shows_missed)
        except WakefulError:
            self.name = earlier
            raise

    def is_here(self, topic: str | None) -> bool:
        return _is_same(topic, self.name)

    def print_from(self, topic: str | None, text: str) -> None:
        label = "" if self.is_here(topic) else f"[In {one_line(topic or _MAIN)}] "
        print(label + printable(text), flush=True)

    async def obey(self, line: str) -> bool:
        """False if the line is not one of these commands."""
        command, *name = line.split(maxsplit=1)
        try:
            match command.lower():
                case "/topics":
                    await self._list()
                case "/topic":
                    await self.enter(name[0] if name else None)
                    print(f"[Now in {one_line(self.name or _MAIN)}]", flush=True)
                case _:
                    return False
        except WakefulError as error:
            print(f"[{printable(str(error))}]", flush=True)
        return True

    async def _list(self) -> None:
        names = [None, *await self._client.topics(self._user)]
        for name in names if any(map(self.is_here, names)) else [*names, self.name]:
            print("*" if self.is_here(name) else " ", one_line(name or f"({_MAIN})"))
        print(f"/topic NAME switches to a topic or starts it, and /topic alone goes back to {_MAIN}.", flush=True)


def _is_same(one: str | None, other: str | None) -> bool:
    return (one or "").strip().casefold() == (other or "").strip().casefold()
