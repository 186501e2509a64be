"""All routes but those of messages and health."""

import asyncio

from fastapi import FastAPI
from fastapi.staticfiles import StaticFiles

from wakeful_common.bus import Bus
from wakeful_common.settings import Settings
from wakeful_webui.credentials import Credentials
from wakeful_webui.routes.approvals import approval_routes
from wakeful_webui.routes.backends import backend_routes
from wakeful_webui.routes.channels import channel_routes
from wakeful_webui.routes.events import event_routes
from wakeful_webui.routes.memory import memory_routes
from wakeful_webui.routes.models import model_routes
from wakeful_webui.routes.openai import openai_routes
from wakeful_webui.routes.pages import STATIC_FOLDER, page_routes
from wakeful_webui.routes.people import client_token_routes, people_routes
from wakeful_webui.routes.plugins import plugin_routes
from wakeful_webui.routes.relay import relay_routes
from wakeful_webui.routes.residents import resident_routes
from wakeful_webui.routes.views import view_routes


def add_other_routes(
    app: FastAPI, settings: Settings, bus: Bus, credentials: Credentials, closing: asyncio.Event
) -> None:
    app.include_router(event_routes(bus, closing))
    app.include_router(openai_routes(bus, closing))
    app.include_router(memory_routes(bus))
    app.include_router(model_routes(bus, settings))
    app.include_router(view_routes(bus))
    app.include_router(channel_routes(bus, closing))
    app.include_router(people_routes(bus, settings.public_url))
    app.include_router(client_token_routes(bus, settings.public_url))
    app.include_router(approval_routes(bus))
    app.include_router(resident_routes(bus))
    app.include_router(plugin_routes(bus))
    app.include_router(backend_routes(bus))
    app.include_router(relay_routes(bus, settings))
    app.include_router(page_routes(bus, credentials))
    app.mount("/static", StaticFiles(directory=STATIC_FOLDER))
