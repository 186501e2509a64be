"""The tool, which works with any `image_generation` back end, and OpenAI's."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from wakeful_sdk import Charge, KernelError, Media, NotConfiguredError, Plugin, Secret, ToolError

plugin = Plugin("image_gen")


class Settings(Struct):
    api_key: Annotated[Secret, Meta(description="An OpenAI API key")] = ""
    model: Annotated[str, Meta(min_length=1, description="A GPT Image model")] = "gpt-image-2.6-flare"
    quality: Annotated[Literal["auto", "low", "medium", "high"], Meta(description="Higher costs more")] = "auto"
    url: Annotated[str, Meta(pattern="^https?://", description="The key is sent here")] = "https://api.openai.com/v1"
    other_backend: Annotated[bool, Meta(description="Another plugin makes the pictures, so no key is needed")] = False


settings = plugin.settings(Settings)
if not (settings.api_key or settings.other_backend):
    raise NotConfiguredError("the setting api_key, from platform.openai.com, or else other_backend")

Shape = Literal["square", "landscape", "portrait"]
_SIZES = {"square": "1024x1024", "landscape": "1536x1024", "portrait": "1024x1536"}


# Like a request to the model, it goes only to the owner's provider and changes nothing.
@plugin.tool(title="Make a picture", effect="reads", parallel=True)
async def image_generate(
    prompt: Annotated[str, Meta(max_length=32_000, description="What it shows, and in which style")],
    shape: Shape = "square",
) -> Media:
    """Generate an image from a description: draw or create a picture, a photo, an illustration or a logo."""
    if not prompt.strip():
        raise ToolError("the prompt is blank")
    try:
        image = await plugin.call_backend("image_generation", "generate", prompt=prompt, shape=shape)
    except KernelError as error:
        raise ToolError(str(error)) from None
    if not (isinstance(image, Media) and image.mime.startswith("image/")):
        raise ToolError("the image_generation back end gave something other than an image")
    return image


class OpenAI:
    async def generate(self, prompt: str, shape: Shape = "square") -> Media:
        from .openai_images import UnbilledError, generate  # aiohttp is too slow to import as Wakeful starts

        request = {"model": settings.model, "prompt": prompt, "size": _SIZES[shape], "quality": settings.quality}
        charge, is_billed = Charge(name=settings.model, unit="picture", url=settings.url), True
        try:
            await plugin.check_spending(charge)
        except (PermissionError, KernelError) as error:
            raise ToolError(str(error)) from None
        try:
            return await generate(settings.url, settings.api_key, request)
        except UnbilledError:
            is_billed = False
            raise
        finally:
            if is_billed:  # also after a stop or a time-out, since the service carries on
                await plugin.record_spending(charge)


if not settings.other_backend:
    plugin.backend("image_generation", "openai-images")(OpenAI)
