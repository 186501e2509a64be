"""What a `web_search` back end gives, and how the model is shown it."""

from typing import Literal

from msgspec import Struct

TimeRange = Literal["day", "week", "month", "year"]

_URL_LIMIT_CHARS = 2_000


def one_line(text: str, limit_chars: int) -> str:
    line = " ".join(text.split())
    return line if len(line) <= limit_chars else line[: limit_chars - 1] + "…"


class Result(Struct):
    url: str
    title: str = ""
    snippet: str = ""
    published: str = ""

    def heading(self, number: int) -> str:
        date = f" ({one_line(self.published, 40)})" if self.published else ""
        return f"[{number}] {one_line(self.title, 150) or 'Untitled'}{date}\n{one_line(self.url, _URL_LIMIT_CHARS)}"

    def entry(self, number: int) -> str:
        return f"{self.heading(number)}\n{one_line(self.snippet, 350)}".rstrip()


class SearchResults(Struct):
    results: list[Result]
    notes: list[str] = []

    def distinct(self) -> list[Result]:
        """The results that are web pages, each page once."""
        pages: dict[str, Result] = {}
        for each in self.results:
            if each.url.lower().startswith(("http://", "https://")) and len(each.url) <= _URL_LIMIT_CHARS:
                pages.setdefault(each.url.partition("#")[0], each)
        return list(pages.values())

    def remarks(self) -> list[str]:
        return [one_line(each, 400) for each in self.notes[:6]]

    def listing(self, page: int, limit: int) -> str:
        results = self.distinct()
        if not results:
            closing = "No results. Try other words, or fewer filters." if page == 1 else "No more results."
        elif len(results) > limit:
            closing = f"{limit} of the {len(results)} results on page {page}. Raise limit for the rest."
        else:
            closing = f"For more, try page={page + 1}."
        entries = [each.entry(number) for number, each in enumerate(results[:limit], 1)]
        return "\n\n".join([*entries, "\n".join([*self.remarks(), closing])])
