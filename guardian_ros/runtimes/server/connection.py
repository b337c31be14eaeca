"""Requests that can be stopped, and that are tried again while the server is busy."""

import asyncio
import contextlib
import random
import threading
import time
from collections.abc import Awaitable, Callable, Iterator, Mapping
from typing import Any, TypeVar

import openai

from guardian_ros.core.errors import Undecided
from guardian_ros.core.stop import Stop
from guardian_ros.runtimes.server.address import Address
from guardian_ros.runtimes.server.failure import Dropped, Refusal, ServerFailure, Unreachable

_LIST_TIMEOUT_S = 10.0
_FIRST_PAUSE_S, _LONGEST_PAUSE_S = 0.25, 8.0
_MOST_DROPS = 4  # The request itself may be what brings the server down.

T = TypeVar("T")


class Connection:
    """Threads may share one. Its methods raise `ServerFailure`, or the cause of their stop.

    Args:
        patience_s: No request is tried again later than this after its first try.
    """

    def __init__(self, address: Address, patience_s: float) -> None:
        self._address, self._patience_s = address, patience_s
        # The client is asynchronous because only a task can be cancelled in mid-request, which
        # closes its connection and so frees the server for other robots.
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="server", daemon=True)
        self._thread.start()
        self._client = openai.AsyncOpenAI(
            base_url=address.url,
            api_key="none",
            default_headers={"Authorization": address.authorization},
            max_retries=0,
            timeout=None,
        )

    def models(self, stop: Stop) -> dict[str, str]:
        """The served models' names, and their owners."""

        async def ask() -> dict[str, str]:
            page = await self._client.models.list()
            return {model.id: getattr(model, "owned_by", "") for model in page.data or ()}

        if listed := self._persist(ask, stop, _LIST_TIMEOUT_S):
            return listed
        raise ServerFailure(self._address, "lists no model.")

    def complete(self, fields: Mapping[str, Any], stop: Stop) -> Any:
        """The completion or, if `fields` ask for one, the stream for `chunks`."""
        own = {name: fields[name] for name in ("model", "messages", "stream") if name in fields}
        rest = {name: value for name, value in fields.items() if name not in own}
        create = self._client.chat.completions.create
        return self._persist(lambda: create(**own, extra_body=rest), stop)

    def chunks(self, stream: Any, stop: Stop) -> Iterator[Any]:
        try:
            while chunk := self._wait(lambda: anext(stream, None), stop):
                yield chunk
        finally:
            asyncio.run_coroutine_threadsafe(stream.close(), self._loop)

    def close(self) -> None:
        if self._thread.is_alive():
            with contextlib.suppress(Undecided):
                self._wait(self._client.close, Stop(), 1.0)
            self._loop.call_soon_threadsafe(self._loop.stop)
            self._thread.join()
            self._loop.close()

    def _persist(
        self, ask: Callable[[], Awaitable[T]], stop: Stop, timeout_s: float | None = None
    ) -> T:
        until = time.monotonic() + self._patience_s
        pause_s, drops, before = _FIRST_PAUSE_S, 0, ""
        while True:
            # At random, so that requests which were refused together do not come back together.
            wait_s = pause_s * random.uniform(1, 1.5)
            try:
                return self._wait(ask, stop, timeout_s, before)
            except Refusal as refusal:
                wait_s, before = max(wait_s, refusal.wait_s), str(refusal)
                if not refusal.busy or time.monotonic() + wait_s > until:
                    raise
            except (Dropped, Unreachable) as lost:
                # One that is down is reported at once; one that was just there may be restarting.
                down = isinstance(lost, Unreachable) and not before
                before, drops = str(lost), drops + isinstance(lost, Dropped)
                if down or drops > _MOST_DROPS or time.monotonic() + wait_s > until:
                    raise
            woken = threading.Event()
            with self._stopping(stop, before), stop.interrupting(woken.set):
                woken.wait(wait_s)
            pause_s = min(2 * pause_s, _LONGEST_PAUSE_S)

    def _wait(
        self,
        ask: Callable[[], Awaitable[T]],
        stop: Stop,
        timeout_s: float | None = None,
        before: str = "",
    ) -> T:
        async def work() -> T:
            return await asyncio.wait_for(ask(), timeout_s)

        address = self._address
        future = asyncio.run_coroutine_threadsafe(work(), self._loop)
        failure: ServerFailure
        try:
            with self._stopping(stop, before), stop.interrupting(future.cancel):
                return future.result()
        except openai.APIStatusError as error:
            failure = Refusal(
                address, error.status_code, error.response.text, error.response.headers
            )
        except openai.APIConnectionError as error:
            cause = error.__cause__ or error
            if type(cause).__name__.startswith("Connect"):  # Its HTTP library differs by release.
                failure = Unreachable(address, f"cannot be reached: {cause}.")
            else:
                failure = Dropped(address, f"dropped the connection: {cause!r}.")
        except asyncio.TimeoutError:
            failure = ServerFailure(address, f"did not answer in {timeout_s:g} s.")
        except (openai.OpenAIError, ValueError, AttributeError) as error:
            failure = ServerFailure(
                address, f"sent something that is not the OpenAI protocol: {error}."
            )
        finally:
            future.cancel()
        raise failure  # Out here it has no cause, whose text a traceback would show with the key.

    @contextlib.contextmanager
    def _stopping(self, stop: Stop, before: str) -> Iterator[None]:
        """Add to a stop's cause what the server had done by then."""
        try:
            yield
        except Undecided as stopped:
            said = before or f"The server at {self._address.host} had not answered."
            raise Undecided(stopped.fault, f"{stopped} {said}") from None
