"""OpenAI's transcription route. What it hears is the file's text, after its first word."""

from aiohttp import web

from tests.plugins.channels.servers.chat import Loopback

_ENDINGS = (".flac", ".m4a", ".mp3", ".mp4", ".mpeg", ".mpga", ".ogg", ".wav", ".webm")


class Transcriber(Loopback):
    def routes(self):
        return [web.post("/v1/audio/transcriptions", self._transcribe)]

    async def _transcribe(self, request):
        form = await request.post()
        if not (form["model"] and form["file"].filename.endswith(_ENDINGS)):
            return web.json_response({"error": {"message": "Invalid file format."}}, status=400)
        text = form["file"].file.read().decode().partition(" ")[2]
        return web.json_response({"text": text, "usage": {"type": "duration", "seconds": 30}})
