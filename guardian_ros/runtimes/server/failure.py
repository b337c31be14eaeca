"""Why a request failed, whether another try can help, and the cure if not."""

import contextlib
import json
import re
import time
from collections.abc import Mapping
from email.utils import parsedate_to_datetime
from typing import Any

from guardian_ros.core.errors import Undecided
from guardian_ros.core.verdict import Fault
from guardian_ros.runtimes.server.address import API_KEY_VARIABLE, Address

_READ_CHARS = 20_000
_SHOWN_CHARS = 500
_BUSY = (408, 429, 502, 503, 504, 529)

_BAD_KEY = re.compile(r"api.key.(not.valid|invalid|expired)|valid.api.key|incorrect.api.key", re.I)
# OpenAI and Gemini answer 429 both to a spent quota and to a limit on each minute.
_SPENT = re.compile(r"insufficient_quota|per.?day|limit: 0\b|credits are depleted", re.I)
_NO_MODEL = re.compile(r"model.*(not.found|not exist|not a valid)|not a valid model", re.I)
_UNSUPPORTED = re.compile(r"support|not allowed|unrecogni|reasoning_effort|enable_thinking", re.I)
_RETRY_DELAY = re.compile(r'"retryDelay":\s*"(\d+(?:\.\d+)?)s"')  # Gemini's is in the body.


class ServerFailure(Undecided):
    """Its message ends with `cure`.

    Attributes:
        cure: For a wrong key, a spent quota or an unknown model. Otherwise empty.
    """

    def __init__(self, address: Address, problem: str, cure: str = "") -> None:
        message = f"The server at {address.host} {address.hide(problem)} {cure}"
        super().__init__(Fault.SERVER_ERROR, message.strip())
        self.cure = cure


class Unreachable(ServerFailure):
    """No connection was made."""


class Dropped(ServerFailure):
    """The connection ended before the reply did."""


class Refusal(ServerFailure):
    """The server answered with an error.

    Attributes:
        words: The server's own message, led by the request's field at fault if it names one.
        busy: Whether the same request may work later.
        about_request: Whether it objects to what was sent. A server's own error seldom does.
        blames_key: Whether it says that the key is wrong, and not just that access is denied.
        wait_s: How long the server asks us to wait first; 0 if it does not say.
    """

    def __init__(self, address: Address, status: int, body: str, headers: Mapping[str, str]):
        body = address.hide(body[:_READ_CHARS])
        self.status, self.words = status, _words(body)
        shown = " ".join(self.words.split())[:_SHOWN_CHARS]
        super().__init__(address, f"answered {status}: {shown}", _cure(status, body))
        self.busy = status in _BUSY and not self.cure
        self.about_request = status < 500 or bool(_UNSUPPORTED.search(self.words))
        self.blames_key = bool(_BAD_KEY.search(body))
        self.wait_s = _wait_s(headers.get("retry-after", ""), body)


def _words(body: str) -> str:
    with contextlib.suppress(ValueError, LookupError, TypeError, AttributeError, RecursionError):
        parsed: Any = json.loads(body)
        error = (parsed[0] if isinstance(parsed, list) else parsed)["error"]
        if isinstance(error, str):
            return error
        # OpenRouter keeps the words of the provider behind it in the metadata.
        words = f"{error['message']} {(error.get('metadata') or {}).get('raw', '')}".strip()
        return f"({error['param']}) {words}" if error.get("param") else words
    return body


def _cure(status: int, body: str) -> str:
    if status == 401 or (status in (400, 403) and _BAD_KEY.search(body)):
        return f"The key is wrong or missing: set {API_KEY_VARIABLE} to a key for this server."
    if status == 402 or (status == 429 and _SPENT.search(body)):
        return "The key's quota is used up: add credit or raise the quota, or wait until it resets."
    if status in (400, 404) and _NO_MODEL.search(body):
        return "The model is unknown there: set model to a name that the server has."
    return ""


def _wait_s(header: str, body: str) -> float:
    if delay := re.fullmatch(r"\s*(\d+(?:\.\d+)?)\s*", header) or _RETRY_DELAY.search(body):
        return float(delay[1])
    try:
        return parsedate_to_datetime(header).timestamp() - time.time()
    except ValueError:
        return 0.0
