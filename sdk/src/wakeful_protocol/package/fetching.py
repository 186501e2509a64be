"""Fetches and unpacks a package for the kernel.

It runs as `python -m wakeful_protocol.package.fetching TARGET [--url] [--sha256=HEX]`.

Stdin has the package, or its URL. It prints the plugin's name, or else one line on stderr and exits with 1.
A URL may hold a password or a token anywhere, so it is on no command line, and errors name only its host.
"""

import argparse
import base64
import hashlib
import signal
import sys
from http import HTTPStatus
from http.client import HTTPException, HTTPResponse
from pathlib import Path
from typing import NoReturn
from urllib.error import URLError
from urllib.parse import SplitResult, unquote_to_bytes, urljoin, urlsplit
from urllib.request import HTTPHandler, HTTPSHandler, OpenerDirector, ProxyHandler, Request

from wakeful_protocol.package.rules import PACKED_LIMIT_BYTES, PackageError, check_packed_size
from wakeful_protocol.package.unpacking import unpack

_SILENCE_LIMIT_S = 20
_DOWNLOAD_LIMIT_S = 100  # the kernel waits for 120
_REDIRECT_LIMIT = 10
_REDIRECTS = (301, 302, 303, 307, 308)


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("target", type=Path)
    parser.add_argument("--url", action="store_true")
    parser.add_argument("--sha256", type=str.lower)
    arguments = parser.parse_args()
    try:
        data = _download(sys.stdin.read()) if arguments.url else sys.stdin.buffer.read(PACKED_LIMIT_BYTES + 1)
        check_packed_size(len(data))
        if arguments.sha256 not in (None, found := hashlib.sha256(data).hexdigest()):
            raise PackageError(f"The package's SHA-256 is {found}, which is not the one expected.")
        print(unpack(data, arguments.target))
    except PackageError as error:
        sys.exit(" ".join(str(error).split()))


def _download(url: str) -> bytes:
    """Redirects are followed here: urllib would follow one to FTP, and read its body with no limit."""
    signal.signal(signal.SIGALRM, _give_up)  # a server that trickles never meets the socket's time-out
    signal.alarm(_DOWNLOAD_LIMIT_S)
    host = "that URL"
    try:
        for _ in range(_REDIRECT_LIMIT + 1):
            address = urlsplit(url)
            if address.scheme not in ("http", "https") or not address.hostname:
                raise PackageError("A package comes only from an http or https URL, also after a redirect.")
            host = repr(address.hostname[:100])
            with _get(address) as response:
                if response.status not in _REDIRECTS or "Location" not in response.headers:
                    return _body_of(response, host)
                url = urljoin(url, response.headers["Location"])
        raise PackageError(f"The download from {host} was redirected over {_REDIRECT_LIMIT} times.")
    except (OSError, HTTPException, ValueError) as error:
        raise PackageError(f"The download from {host} failed: {_cause_of(error)}.") from None
    finally:
        signal.alarm(0)


def _get(address: SplitResult) -> HTTPResponse:
    credentials, _, place = address.netloc.rpartition("@")
    request = Request(address._replace(netloc=place).geturl(), headers={"User-Agent": "wakeful"})
    if credentials:  # `urljoin` keeps them only for a redirect that names no host
        basic = unquote_to_bytes(credentials if ":" in credentials else f"{credentials}:")
        request.add_header("Authorization", f"Basic {base64.b64encode(basic).decode()}")
    opener = OpenerDirector()
    for handler in (ProxyHandler(), HTTPHandler(), HTTPSHandler()):
        opener.add_handler(handler)
    response: HTTPResponse = opener.open(request, timeout=_SILENCE_LIMIT_S)
    return response


def _body_of(response: HTTPResponse, host: str) -> bytes:
    if response.status != HTTPStatus.OK:
        raise PackageError(f"The download from {host} failed: HTTP {response.status}.")
    check_packed_size(declared_bytes := response.length or 0)
    if len(data := response.read(PACKED_LIMIT_BYTES + 1)) < declared_bytes:
        raise PackageError(f"The download from {host} was cut short.")
    return data


def _cause_of(error: BaseException | str) -> str:
    """Never the error's own text, which may quote the URL."""
    match error:
        case URLError():
            return _cause_of(error.reason)
        case TimeoutError():
            return f"it was silent for {_SILENCE_LIMIT_S} s"
        case OSError(strerror=str(cause)):
            return cause
        case OSError():
            return "the connection was refused or closed"
    return "the URL or the server's answer is not valid"


def _give_up(*_: object) -> NoReturn:
    raise PackageError(f"The download took over {_DOWNLOAD_LIMIT_S} s.")


if __name__ == "__main__":
    main()
