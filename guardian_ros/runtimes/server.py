"""A model behind an OpenAI-style server: TensorRT Edge-LLM, vLLM, llama.cpp or Ollama.

Requests hold only `model`, `messages`, `max_tokens`, `temperature`, `stream`, `logprobs` and
`top_logprobs`, which all four take; Edge-LLM rejects fields that it does not know.
"""

import asyncio
import base64
import contextlib
import io
import logging
import os
import threading
import time
from collections.abc import Coroutine, Generator, Sequence
from typing import Any, TypeVar
from urllib.parse import urlsplit

import openai
from PIL import Image

from guardian_ros.core.errors import InputError, SetupError, Undecided
from guardian_ros.core.pixels import Pixels
from guardian_ros.core.settings import Settings
from guardian_ros.core.stop import Stop
from guardian_ros.core.verdict import Fault
from guardian_ros.runtimes.base import ALTERNATIVES, Runtime, Token, Turn
from guardian_ros.runtimes.presets import PRESETS
from guardian_ros.runtimes.server_reply import piece_of, tokens_of

API_KEY_VARIABLE = "GUARDIAN_API_KEY"
_MAX_SIDE = 1024  # Larger frames only cost tokens.
_LIST_TIMEOUT_S = 5.0

_log = logging.getLogger(__name__)
T = TypeVar("T")


class ServerRuntime(Runtime):
    """Keeps no state between requests, so threads and robots can share one server.

    Attributes:
        owner: What the server lists as the model's owner, which tells the kinds of server apart.
    """

    remote = True

    def __init__(self, settings: Settings) -> None:
        url = settings.server_url.strip().rstrip("/")
        self._address = _address_of(url)
        # The client is asynchronous because only a task can be cancelled in mid-request, which
        # closes its connection and so frees the server for other robots.
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="server", daemon=True)
        self._thread.start()
        self._client = openai.AsyncOpenAI(
            base_url=url,
            api_key=os.environ.get(API_KEY_VARIABLE, "").strip() or "none",
            max_retries=0,
            timeout=None,
        )
        self.engine = f"server {self._address}"
        self.owner = ""
        self._served = "" if settings.model.lower() == "auto" else settings.model
        try:
            self._find_model(settings.server_wait_s, required=settings.check_server)
        except BaseException:
            self.close()
            raise
        self.model = self._served or "the served model"
        self.fingerprint = f"{self._served} at {url}"

    def generate(
        self, chat: Sequence[Turn], max_tokens: int, stop: Stop, *, stream: bool = False
    ) -> Generator[Token, None, None]:
        model = self._served
        if not model:  # The server listed nothing at start-up. Most take an empty name.
            with contextlib.suppress(Undecided):
                model = next(iter(self._listed(stop)))
        request: dict[str, Any] = {
            "model": model,
            "messages": [_message(turn) for turn in chat],
            "max_tokens": max_tokens,
            "temperature": 0,
        }
        create = self._client.chat.completions.create
        if not stream:
            reply = self._wait(create(**request, logprobs=True, top_logprobs=ALTERNATIVES), stop)
            yield from tokens_of(reply)
            return
        chunks = self._wait(create(**request, stream=True), stop)
        try:
            while chunk := self._wait(_next(chunks), stop):
                yield piece_of(chunk)
        finally:
            asyncio.run_coroutine_threadsafe(chunks.close(), self._loop)

    def close(self) -> None:
        if self._thread.is_alive():
            with contextlib.suppress(Undecided):
                self._wait(self._client.close(), Stop(), 1.0)
            self._loop.call_soon_threadsafe(self._loop.stop)
            self._thread.join()
            self._loop.close()

    def _find_model(self, wait_s: float, *, required: bool) -> None:
        """Take the server's own name for the model. Unless `required`, it need not list one."""
        until = time.monotonic() + wait_s
        while True:
            try:
                listed = self._listed(Stop())
                break
            except Undecided as error:
                if time.monotonic() < until:
                    time.sleep(0.5)
                elif required:
                    raise SetupError(
                        f"{error} Start the server, check server_url and {API_KEY_VARIABLE}, or "
                        "set server_wait_s to wait for it."
                    ) from error
                else:
                    _log.warning("%s Going on, since check_server is off.", error)
                    return
        wanted = self._served.lower()
        names = [name for name in listed if name.lower() in (wanted, f"{wanted}:latest")]
        if wanted in ("", *PRESETS):  # A server's name for a preset holds the preset's.
            names = names or [name for name in listed if wanted in name.lower()]
        if len(names) == 1:
            self._served, self.owner = names[0], listed[names[0]]
        elif required or not wanted:
            raise InputError(
                f"The server at {self._address} has {', '.join(listed)}. Set model to one of them."
            )

    def _listed(self, stop: Stop) -> dict[str, str]:
        """The served models' names, and their owners."""

        async def ask() -> dict[str, str]:
            page = await self._client.models.list()
            return {model.id: getattr(model, "owned_by", "") for model in page.data or ()}

        listed = self._wait(ask(), stop, _LIST_TIMEOUT_S)
        if not listed:
            raise Undecided(Fault.SERVER_ERROR, f"The server at {self._address} lists no model.")
        return listed

    def _wait(self, work: Coroutine[Any, Any, T], stop: Stop, timeout_s: float | None = None) -> T:
        future = asyncio.run_coroutine_threadsafe(asyncio.wait_for(work, timeout_s), self._loop)
        try:
            with stop.interrupting(future.cancel):
                return future.result()
        except Undecided as stopped:
            raise Undecided(
                stopped.fault, f"{stopped} The server at {self._address} had not answered."
            ) from None
        except openai.APIStatusError as error:
            problem = f"answered {error.status_code}: {error.response.text[:500]}"
        except openai.APIConnectionError as error:
            problem = f"cannot be reached: {error.__cause__ or error}."
        except asyncio.TimeoutError:
            problem = f"did not answer in {timeout_s:g} s."
        except (openai.OpenAIError, ValueError, AttributeError) as error:
            problem = f"sent something that is not the OpenAI protocol: {error}."
        finally:
            future.cancel()
        raise Undecided(Fault.SERVER_ERROR, f"The server at {self._address} {problem}")


async def _next(chunks: Any) -> Any:
    return await anext(chunks, None)


def _address_of(url: str) -> str:
    """The host and port, without the password that a URL may hold: verdicts name the server."""
    try:
        parts = urlsplit(url)
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid or not parts.path or parts.path.endswith("/completions"):
        raise InputError("server_url must be a base URL such as http://127.0.0.1:8000/v1.")
    return parts.netloc.rpartition("@")[2]


def _message(turn: Turn) -> dict[str, Any]:
    if len(turn.parts) == 1 and isinstance(turn.parts[0], str):
        return {"role": turn.role, "content": turn.parts[0]}
    content: list[dict[str, Any]] = []
    for part in turn.parts:
        if isinstance(part, str):
            content.append({"type": "text", "text": part})
            continue
        if content and content[-1]["type"] == "image_url":
            # llama.cpp merges two Qwen-VL images that touch into one frame of a video.
            content.append({"type": "text", "text": "\n"})
        content.append({"type": "image_url", "image_url": {"url": _data_url(part)}})
    return {"role": turn.role, "content": content}


def _data_url(pixels: Pixels) -> str:
    image, file = Image.fromarray(pixels), io.BytesIO()
    image.thumbnail((_MAX_SIDE, _MAX_SIDE))
    image.save(file, "JPEG", quality=95, subsampling=0)
    return f"data:image/jpeg;base64,{base64.b64encode(file.getvalue()).decode()}"
