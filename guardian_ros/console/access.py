"""Who may use the console. It can change what a robot does, so other sites may not."""

import ipaddress
import secrets
import socket
from collections.abc import Awaitable, Callable, Sequence
from typing import Final

from fastapi import Request, Response
from fastapi.responses import JSONResponse, PlainTextResponse, RedirectResponse

from guardian_ros.core.errors import InputError

MAX_BODY_BYTES: Final = 65_536
MAX_JUDGE_BYTES: Final = 4 * 10**9
UPLOAD: Final = "/api/judge.zip"
LEAST_TOKEN_CHARS: Final = 16

_HEADERS: Final = {
    "Content-Security-Policy": (
        "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
_COOKIE_S: Final = 30 * 24 * 3600


class Access:
    """The middleware.

    Args:
        host: The address that the console listens on.
        token: If it is empty, one is made unless `host` is reached only from this machine.
        names: Further host names that lead here.
    """

    def __init__(self, host: str, token: str = "", names: Sequence[str] = ()) -> None:
        if token and len(token) < LEAST_TOKEN_CHARS:
            raise InputError(f"The token must have at least {LEAST_TOKEN_CHARS} characters.")
        address = _address(host)
        self.local = address.is_loopback if address else host.lower() == "localhost"
        self.token = token or ("" if self.local and not names else secrets.token_urlsafe(18))
        machine = () if self.local else (socket.gethostname(), f"{socket.gethostname()}.local")
        self._names = {name.lower() for name in ("localhost", host, *machine, *names)}

    async def __call__(
        self, request: Request, proceed: Callable[[Request], Awaitable[Response]]
    ) -> Response:
        response = self._refusal(request) or self._sign_in(request) or await proceed(request)
        response.headers.update(_HEADERS)
        response.headers.setdefault("Cache-Control", "no-cache")
        return response

    def _refusal(self, request: Request) -> Response | None:
        headers = request.headers
        host, origin = headers.get("host", "").lower(), headers.get("origin")
        if not self._is_ours(host):
            return _error(403, "The console does not know this host name. See --allow-host.")
        followed_link = request.method == "GET" and request.scope["path"] == "/"
        foreign = headers.get("sec-fetch-site") in ("cross-site", "same-site") and not followed_link
        if foreign or (origin is not None and origin.lower().partition("://")[2] != host):
            return _error(403, "The console refuses requests from other sites.")
        offered = (
            request.query_params.get("token", ""),
            request.cookies.get(_cookie(request), ""),
            headers.get("authorization", "").removeprefix("Bearer "),
        )
        if self.token and not any(map(self._is_token, offered)):
            words = "Open the address that guardian console printed, with its token."
            is_page = not request.scope["path"].startswith("/api/")
            return PlainTextResponse(words, 401) if is_page else _error(401, words)
        if request.method != "GET":
            is_file = request.scope["path"] == UPLOAD
            kind, most = ("zip", MAX_JUDGE_BYTES) if is_file else ("json", MAX_BODY_BYTES)
            if not headers.get("content-type", "").startswith(f"application/{kind}"):
                return _error(415, f"Send {kind.upper()}.")
            size = headers.get("content-length", "")
            if not size.isdecimal() or int(size) > most or "transfer-encoding" in headers:
                return _error(413, f"A request needs a length of at most {most} bytes.")
        return None

    def _sign_in(self, request: Request) -> Response | None:
        """Move the token from the address bar to a cookie."""
        if not (self.token and request.scope["path"] == "/" and "token" in request.query_params):
            return None
        response = RedirectResponse("/", 303)
        response.set_cookie(_cookie(request), self.token, _COOKIE_S, httponly=True)
        return response

    def _is_ours(self, host: str) -> bool:
        """Another site can point its own name at us, but cannot be one of our addresses."""
        name = host[1:].partition("]")[0] if host[:1] == "[" else host.partition(":")[0]
        address = _address(name)
        return name in self._names or bool(address and (address.is_loopback or not self.local))

    def _is_token(self, offered: str) -> bool:
        return secrets.compare_digest(offered.encode(errors="replace"), self.token.encode())


def _address(name: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(name)
    except ValueError:
        return None


def _cookie(request: Request) -> str:
    """Browsers share cookies between ports, and a machine may have a console for each arm."""
    return f"guardian_{request.scope['server'][1]}"


def _error(status: int, message: str) -> Response:
    return JSONResponse({"error": message}, status)
