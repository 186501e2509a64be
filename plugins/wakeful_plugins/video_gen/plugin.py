"""The tools, which work with any `video_generation` back end, and Gemini's."""

import asyncio
import time
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from wakeful_sdk import KernelError, Media, NotConfiguredError, Plugin, Secret, ToolError

from .progress import Progress, Shape

_WAIT_S = 600
_TOOL_TIMEOUT_S = _WAIT_S + 3 * 120 + 30  # the start, a last poll and the fetch may each take a back end's 120 s
_FIRST_PAUSE_S, _LONGEST_PAUSE_S = 0.25, 10
_FAILED_POLL_LIMIT = 3

plugin = Plugin("video_gen")


class Settings(Struct):
    api_key: Annotated[Secret, Meta(description="A Gemini API key, of a project with billing")] = ""
    model: Annotated[str, Meta(min_length=1, description="A Gemini Omni model")] = "gemini-omni-1.2-flash"
    url: Annotated[str, Meta(pattern="^https?://", description="The key is sent here")] = (
        "https://generativelanguage.googleapis.com/v1"
    )
    other_backend: Annotated[bool, Meta(description="Another plugin makes the videos, so no key is needed")] = False


settings = plugin.settings(Settings)
if not (settings.api_key or settings.other_backend):
    raise NotConfiguredError("the setting api_key, from aistudio.google.com, or else other_backend")


@plugin.tool(title="Make a video, which costs money", effect="sends", timeout_s=_TOOL_TIMEOUT_S)
async def video_generate(
    prompt: Annotated[str, Meta(max_length=4000, description="The scene, its action, camera and sound")],
    shape: Shape = "landscape",
    seconds: Annotated[int, Meta(ge=1, le=60, description="Usually 3 to 10")] = 4,
) -> Media:
    """Generate a short video, clip or animation from a description. It takes minutes, and each one costs money."""
    if not prompt.strip():
        raise ToolError("the prompt is blank")
    try:
        job = await plugin.call_backend("video_generation", "start", prompt=prompt, shape=shape, seconds=seconds)
    except KernelError as error:
        raise ToolError(str(error)) from None
    print("started", job)  # so that the owner can still collect it after a stop or a crash
    return await video_collect(job)


@plugin.tool(title="Collect a finished video", effect="reads", timeout_s=_TOOL_TIMEOUT_S)
async def video_collect(job: Annotated[str, Meta(max_length=500, description="As video_generate gave it")]) -> Media:
    """Wait for a video that video_generate started but could not bring back."""
    try:
        progress = await _outcome_of(job)
        if progress.state == "failed":
            raise ToolError(f"no video was made: {progress.error or 'the service gave no reason'}")
        video = await plugin.call_backend("video_generation", "fetch", job=job)
    except (KernelError, TimeoutError) as error:
        raise ToolError(f"{error}. If that may pass, use video_collect with the job {job}, not a new video") from None
    if not (isinstance(video, Media) and video.mime.startswith("video/")):
        raise ToolError("the video_generation back end gave something other than a video")
    return video


async def _outcome_of(job: str) -> Progress:
    deadline, pause_s, failures = time.monotonic() + _WAIT_S, _FIRST_PAUSE_S, 0
    while time.monotonic() < deadline:
        try:
            progress = msgspec.convert(await plugin.call_backend("video_generation", "poll", job=job), Progress)
        except KernelError:
            if (failures := failures + 1) == _FAILED_POLL_LIMIT:
                raise
        except msgspec.ValidationError as error:
            raise ToolError(f"the video_generation back end gave no state for the job {job}: {error}") from None
        else:
            if progress.state != "running":
                return progress
            failures = 0
        await asyncio.sleep(pause_s)
        pause_s = min(2 * pause_s, _LONGEST_PAUSE_S)
    raise TimeoutError(f"the video is not ready after {_WAIT_S // 60} minutes")


def _gemini() -> object:
    from .gemini import Gemini  # aiohttp is too slow to import on Wakeful's start-up path

    return Gemini(plugin, settings.url, settings.api_key, settings.model)


if not settings.other_backend:
    plugin.backend("video_generation", "gemini-video")(_gemini)
