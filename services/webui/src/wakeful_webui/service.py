"""Puts the routes together and serves them."""

import asyncio
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version

import uvicorn
from fastapi import Depends, FastAPI
from fastapi.staticfiles import StaticFiles

from wakeful_common.bus import Bus
from wakeful_common.masking import KnownSecrets
from wakeful_common.settings import Settings
from wakeful_common.tasks import background
from wakeful_webui.admission import Admission
from wakeful_webui.body import Bodies
from wakeful_webui.connections import accept_for_ever
from wakeful_webui.credentials import Credentials
from wakeful_webui.gate import Gate
from wakeful_webui.problems import explain_failures
from wakeful_webui.routes import name_speller, refuse_misplaced_fields
from wakeful_webui.routes.approvals import approval_routes
from wakeful_webui.routes.backends import backend_routes
from wakeful_webui.routes.backups.archive import archive_routes
from wakeful_webui.routes.backups.kept import backup_routes
from wakeful_webui.routes.channels import channel_routes
from wakeful_webui.routes.events import event_routes
from wakeful_webui.routes.memory import memory_routes
from wakeful_webui.routes.messages import message_routes
from wakeful_webui.routes.models import model_routes, spending_routes
from wakeful_webui.routes.openai import openai_routes
from wakeful_webui.routes.pages import STATIC_FOLDER, page_routes
from wakeful_webui.routes.people import (
    client_token_routes,
    group_routes,
    job_routes,
    people_routes,
    personal_data_routes,
)
from wakeful_webui.routes.plugins import plugin_routes
from wakeful_webui.routes.relay import relay_routes
from wakeful_webui.routes.residents import resident_routes
from wakeful_webui.routes.status import status_routes
from wakeful_webui.routes.topics import topic_routes
from wakeful_webui.routes.undo import undo_routes
from wakeful_webui.routes.views.general import view_routes
from wakeful_webui.routes.views.history import history_routes

_SHUTDOWN_GRACE_S = 5


def build_app(settings: Settings, bus: Bus, credentials: Credentials, closing: asyncio.Event) -> FastAPI:
    app = FastAPI(
        title="Wakeful",
        version=version("wakeful"),
        openapi_url="/api/v1/openapi.json",
        dependencies=[Depends(refuse_misplaced_fields), Depends(name_speller(bus))],
        docs_url=None,  # both viewers load scripts from a CDN
        redoc_url=None,
        telemetry={
            "auto_configure": False,
            "logs": False,
            "metrics": False,
            "operation_spans": False,
            "exclude": lambda scope: scope["path"] == "/healthz",
        },
    )
    explain_failures(app, bus)
    app.include_router(message_routes(bus, closing))
    app.include_router(topic_routes(bus))
    app.include_router(undo_routes(bus))
    app.include_router(status_routes(bus))
    app.include_router(event_routes(bus, closing))
    app.include_router(openai_routes(bus, closing))
    app.include_router(memory_routes(bus))
    app.include_router(model_routes(bus, settings))
    app.include_router(spending_routes(bus))
    app.include_router(view_routes(bus))
    app.include_router(history_routes(bus))
    app.include_router(channel_routes(bus, closing))
    app.include_router(people_routes(bus, settings.public_url))
    app.include_router(client_token_routes(bus, settings.public_url))
    app.include_router(personal_data_routes(bus))  # after those, whose paths a removal's would match too
    app.include_router(job_routes(bus))
    app.include_router(group_routes(bus))
    app.include_router(approval_routes(bus))
    app.include_router(resident_routes(bus))
    app.include_router(plugin_routes(bus))
    app.include_router(backend_routes(bus))
    app.include_router(backup_routes(bus, closing))
    app.include_router(archive_routes(bus, closing))
    app.include_router(relay_routes(bus, settings))
    app.include_router(page_routes(bus, credentials))
    app.mount("/static", StaticFiles(directory=STATIC_FOLDER))
    return app


@asynccontextmanager
async def run_webui(
    settings: Settings, bus: Bus, credentials: Credentials, listener: socket.socket, listen_host: str
) -> AsyncIterator[None]:
    closing = asyncio.Event()
    app = Bodies(build_app(settings, bus, credentials, closing), KnownSecrets(settings.secrets()), settings.home)
    config = uvicorn.Config(
        Gate(Admission(app), bus, credentials, settings.public_url, listen_host),
        lifespan="off",
        ws="none",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_graceful_shutdown=_SHUTDOWN_GRACE_S,
    )
    # Driven step by step, because Server.serve() would take over the process's signals.
    config.load()
    server = uvicorn.Server(config)
    server.lifespan = config.lifespan_class(config)
    await server.startup(sockets=[])
    try:
        async with background() as tasks:
            tasks.spawn(accept_for_ever(listener, server))
            yield
    finally:
        closing.set()
        await server.shutdown([listener])
