"""Failures that are expected. Each is one sentence for a person, crosses the bus intact, and needs no traceback."""

import errno

_DISK_IS_FULL = "Wakeful's disk is full. Make room on it, and try again."
_NO_DESCRIPTORS = "Wakeful has too many files open. Try again, or raise its limit (ulimit -n)."
_LACKS = {
    errno.ENOSPC: _DISK_IS_FULL,
    errno.EDQUOT: _DISK_IS_FULL,
    errno.EMFILE: _NO_DESCRIPTORS,
    errno.ENFILE: _NO_DESCRIPTORS,
}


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


def lack_behind(error: BaseException) -> UnavailableError | None:
    """Any code can run out of disk or of descriptors. That passes, and is no bug."""
    message = _LACKS.get(error.errno or 0) if isinstance(error, OSError) else None
    return UnavailableError(message) if message else None


def require_format(store: str, found: int, known: int) -> None:
    if found > known:
        raise WakefulError(
            f"{store} was written by a newer Wakeful (format {found}; this one reads up to {known}). Upgrade Wakeful."
        )
