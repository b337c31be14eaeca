"""Where a server is, and the secrets that open it."""

import base64
import ipaddress
import os
import re
from dataclasses import dataclass, field
from typing import Final
from urllib.parse import unquote, urlsplit

from guardian_ros.core.errors import InputError

API_KEY_VARIABLE: Final = "GUARDIAN_API_KEY"

_SHORTEST_SECRET = 4  # Hiding a shorter one would only garble the server's words.
_PARTLY_MASKED = re.compile(r"[\w-]+\*{3,}[\w-]*")  # How OpenAI quotes a wrong key.


@dataclass(frozen=True)
class Address:
    """`url` and `host` hold no secret, so they may be shown.

    Attributes:
        host: With its port.
        authorization: The header's value.
    """

    url: str
    host: str
    authorization: str = field(repr=False)
    secrets: tuple[str, ...] = field(repr=False)

    @classmethod
    def of(cls, server_url: str) -> "Address":
        """Read the setting, and the key from the environment."""
        try:
            parts = urlsplit(server_url.strip().rstrip("/"))
            valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            valid = False
        if not valid or not parts.path or parts.query or parts.path.endswith("/completions"):
            raise InputError(
                "server_url must be a base URL such as http://127.0.0.1:8000/v1. A key goes in "
                f"the environment variable {API_KEY_VARIABLE}."
            )
        key = os.environ.get(API_KEY_VARIABLE, "").strip()
        if not (key.isascii() and key.isprintable()):  # The HTTP library's error would quote it.
            raise InputError(f"{API_KEY_VARIABLE} holds a character that no key has. Set it again.")
        login, _, host = parts.netloc.rpartition("@")
        authorization, secrets = f"Bearer {key or 'none'}", [key]
        if login:
            encoded = base64.b64encode(unquote(login).encode()).decode()
            authorization = f"Basic {encoded}"
            secrets += [encoded, unquote(parts.password or "")]
        hidden = tuple(secret for secret in secrets if len(secret) >= _SHORTEST_SECRET)
        return cls(parts._replace(netloc=host).geturl(), host, authorization, hidden)

    def hide(self, text: str) -> str:
        """`text` without the secrets."""
        for secret in self.secrets:
            text = text.replace(secret, "[hidden]")
        return _PARTLY_MASKED.sub("[hidden]", text)

    def privacy_warnings(self, model: str) -> tuple[str, ...]:
        """What a user must know before frames are sent to `model` here."""
        leave = "Camera frames and instructions leave this machine:"
        if not _is_this_machine(urlsplit(self.url).hostname or ""):
            plain = ", unencrypted" if self.url.startswith("http:") else ""
            return (f"{leave} they are sent to {self.host}{plain}.",)
        if model.endswith((":cloud", "-cloud")):
            return (f"{leave} Ollama runs {model} in its cloud.",)
        return ()


def _is_this_machine(name: str) -> bool:
    try:
        address = ipaddress.ip_address(name)
    except ValueError:
        return name == "localhost"
    return address.is_loopback or address.is_unspecified
