"""Failures that are expected. Each is one sentence for a person, crosses the bus intact, and needs no traceback."""


class WakefulError(Exception):
    code = "failed"


class InvalidError(WakefulError):
    code = "invalid"


class UnauthorizedError(WakefulError):
    code = "unauthorized"


class ForbiddenError(WakefulError):
    code = "forbidden"


class NotFoundError(WakefulError):
    code = "not_found"


class ConflictError(WakefulError):
    code = "conflict"


class TooLargeError(WakefulError):
    code = "too_large"


class WindowError(WakefulError):
    """The request is too long for the model. A shorter one may work."""

    code = "window"


class RefusedError(WakefulError):
    """The model answers other requests, but not this one. One with less in it may work."""

    code = "refused"


class OutageError(WakefulError):
    """No model can be reached. Trying again later may work."""

    code = "outage"


class QueueFullError(WakefulError):
    code = "queue_full"


class UnavailableError(WakefulError):
    """A service or a store cannot be reached. Trying again later may work."""

    code = "unavailable"


class UnreachedError(UnavailableError):
    """No replica took the request up."""


class NoAnswerError(UnavailableError):
    """The request was sent, and may or may not have taken effect."""


_BY_CODE = {kind.code: kind for kind in WakefulError.__subclasses__()}


def error_from(code: str, message: str) -> WakefulError:
    return _BY_CODE.get(code, WakefulError)(message)


def require_format(store: str, found: int, known: int) -> None:
    if found > known:
        raise WakefulError(
            f"{store} was written by a newer Wakeful (format {found}; this one reads up to {known}). Upgrade Wakeful."
        )
