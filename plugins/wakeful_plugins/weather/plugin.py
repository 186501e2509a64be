"""The weather tools."""

from typing import Annotated

from msgspec import Meta, Struct

from wakeful_sdk import Plugin, ToolError, ToolOptions

from .report import Report, Units
from .wttr import fetch_report

plugin = Plugin("weather")


class Settings(Struct):
    city: Annotated[str, Meta(max_length=100, description="Used when no place is named. Guests can learn it")] = ""
    units: Annotated[Units, Meta(description="°C, km/h and mm, or °F, mph and inches")] = "metric"
    url: Annotated[str, Meta(pattern="^https?://", description="wttr.in, or your own copy")] = "https://wttr.in"


settings = plugin.settings(Settings)

Place = Annotated[str, Meta(max_length=100, description="A city, as in Paris, France. Leave out for the user's home")]
_OPTIONS = ToolOptions(guests=True, read_only=True, parallel=True, untrusted=True, no_memory=True)


@plugin.tool(**_OPTIONS | {"title": "Get the weather"})
async def weather_now(place: Place = "", units: Units | None = None) -> str:
    """The current weather outside: temperature, wind, rain and humidity."""
    return (await _report_for(place)).now(units or settings.units)


@plugin.tool(**_OPTIONS | {"title": "Get the weather forecast"})
async def weather_forecast(
    place: Place = "",
    days: Annotated[int, Meta(ge=1, le=3, description="Counting today")] = 3,
    units: Units | None = None,
) -> str:
    """The weather forecast for today, tomorrow and the day after: temperature, rain, snow, wind, sunrise and sunset."""
    return (await _report_for(place)).forecast(days, units or settings.units)


async def _report_for(place: str) -> Report:
    # With no place wttr.in would guess from the server's address, which may be far from anyone.
    if not (place := place.strip() or settings.city.strip()):
        raise ToolError("name a place, or ask the user for one: the weather plugin's city is not set")
    return await fetch_report(settings.url, place)
