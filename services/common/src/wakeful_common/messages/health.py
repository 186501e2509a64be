"""Whether each service is up, and doing all of its job."""

from msgspec import Struct

from wakeful_common.bus import Empty, Endpoint
from wakeful_sdk import Diagnosis


class Health(Struct):
    """A service that answers is up. `problem` says what keeps it from doing all of its job."""

    detail: str
    problem: str | None = None


KERNEL_HEALTH = Endpoint("kernel", "health", Empty, Health)
DIAGNOSE = Endpoint("webui", "diagnose", Empty, Diagnosis)  # the one process that has the owner's token
GATEWAY_HEALTH = Endpoint("provider-gw", "health", Empty, Health)
MEMORY_HEALTH = Endpoint("memory", "health", Empty, Health)
BACKUPS_HEALTH = Endpoint("backups", "health", Empty, Health)


def liveness_of(service: str, host: str) -> Endpoint[Empty, Empty]:
    """Answered by one replica alone, for its container's health check."""
    return Endpoint(service, f"alive.{host.encode().hex()}", Empty, Empty)
