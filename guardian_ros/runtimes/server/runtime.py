"""The runtime: it finds the model, sends chats in the server's dialect, and counts tokens."""

import collections
import contextlib
import difflib
import json
import logging
import threading
import time
from collections.abc import Generator, Mapping, Sequence
from typing import Any

from guardian_ros.core.errors import InputError, SetupError, Undecided
from guardian_ros.core.settings import Settings
from guardian_ros.core.stop import Stop
from guardian_ros.core.verdict import Fault
from guardian_ros.runtimes.base import Runtime, Token, Turn
from guardian_ros.runtimes.presets import PRESETS
from guardian_ros.runtimes.server.address import API_KEY_VARIABLE, Address
from guardian_ros.runtimes.server.connection import Connection
from guardian_ros.runtimes.server.dialect import Dialect
from guardian_ros.runtimes.server.failure import Refusal, ServerFailure
from guardian_ros.runtimes.server.messages import wire_messages
from guardian_ros.runtimes.server.reply import has_thought, piece_of, tokens_of, usage_of

_OLLAMA = "library"  # The owner that it lists for its own models.
_NAMES_SHOWN = 12
_CLOSED = (401, 403, 404, 405)  # Anthropic's list answers 401 to a key that its chat takes.
_OUT_OF_ROOM = "output limit was reached"  # OpenAI's refusal when thinking took the whole budget.

_log = logging.getLogger(__name__)


class ServerRuntime(Runtime):
    """Keeps no state on the server, so threads and robots can share one.

    Attributes:
        owner: What the server lists as the model's owner, which tells the kinds of server apart.
        dialect: What has been learned of the server so far.
    """

    remote = True

    def __init__(self, settings: Settings) -> None:
        self._address = Address.of(settings.server_url)
        self._connection = Connection(self._address, settings.timeout_s)
        self._counting = threading.Lock()
        self._used: collections.Counter[str] = collections.Counter()
        self.dialect = Dialect(json.loads(settings.server_fields or "{}"))
        self.engine = f"server {self._address.host}"
        self.owner = ""
        self._served = "" if settings.model.strip().lower() == "auto" else settings.model.strip()
        try:
            self._find_model(settings.server_wait_s, required=settings.check_server)
        except BaseException:
            self.close()
            raise
        self.model = self._served or "the served model"
        self.fingerprint = f"{self._served} at {self._address.url} {settings.server_fields}"
        self.warnings = self._address.privacy_warnings(self._served)

    def generate(
        self, chat: Sequence[Turn], max_tokens: int, stop: Stop, *, stream: bool = False
    ) -> Generator[Token, None, None]:
        model = self._served
        if not model:  # The server listed nothing at start-up. Most take an empty name.
            with contextlib.suppress(Undecided):
                model = next(iter(self._connection.models(stop)))
        request = {"model": model, "messages": wire_messages(chat, uneven=self.owner == _OLLAMA)}
        while True:
            dialect, reply, streamed = self._accepted(request, max_tokens, stream, stop)
            if streamed:
                self._count({"requests": 1})
                yield from self._pieces(reply, stop)
                return
            self._count({"requests": 1, **usage_of(reply)})
            tokens = self._tokens(reply)
            quieter = dialect.after_thinking(max_tokens) if has_thought(reply) else None
            self.dialect = quieter or self.dialect
            if tokens[-1].ends or not quieter:
                yield from tokens
                return

    def allow_for_thinking(self, max_tokens: int) -> bool:
        quieter = self.dialect.after_thinking(max_tokens)
        self.dialect = quieter or self.dialect
        return quieter is not None

    def tokens_used(self) -> Mapping[str, int]:
        with self._counting:
            return dict(self._used)

    def close(self) -> None:
        self._connection.close()

    def _accepted(
        self, request: Mapping[str, Any], max_tokens: int, stream: bool, stop: Stop
    ) -> tuple[Dialect, Any, bool]:
        """The dialect that the server took, its reply, and whether that is a stream."""
        known = dialect = self.dialect
        while True:
            fields = dialect.fields(max_tokens, stream=stream)
            try:
                reply = self._connection.complete({**request, **fields}, stop)
            except Refusal as refusal:
                if refusal.cure or refusal.busy or not refusal.about_request:
                    raise
                if _OUT_OF_ROOM in refusal.words:
                    other = dialect.after_thinking(max_tokens)
                else:
                    other = dialect.after_refusal(refusal.words, max_tokens, stream=stream)
                if other is None:
                    raise self._blaming_extras(refusal) from None
                dialect = other
                continue
            if dialect is not known:  # Only now is it sure that the refusals were read rightly.
                self.dialect = dialect
            return dialect, reply, "stream" in fields

    def _blaming_extras(self, refusal: Refusal) -> ServerFailure:
        for name in self.dialect.extra:
            if name in refusal.words:
                cure = f"Correct or remove '{name}' in server_fields."
                return ServerFailure(self._address, f"refused: {refusal.words[:500]}", cure)
        return refusal

    def _tokens(self, reply: Any) -> list[Token]:
        with contextlib.suppress(AttributeError, IndexError, TypeError):
            return tokens_of(reply)
        shown = reply.to_dict(warnings=False) if hasattr(reply, "to_dict") else reply
        hidden = self._address.hide(str(shown)[:20_000])
        raise Undecided(
            Fault.SERVER_ERROR, f"The server's reply is no chat completion: {hidden[:500]}"
        )

    def _pieces(self, stream: Any, stop: Stop) -> Generator[Token, None, None]:
        usage: Mapping[str, int] = {}
        try:
            for chunk in self._connection.chunks(stream, stop):
                usage = usage_of(chunk) or usage  # Some servers give a running total in each.
                yield piece_of(chunk)
        finally:
            self._count(usage)

    def _count(self, usage: Mapping[str, int]) -> None:
        with self._counting:
            self._used.update(usage)

    def _find_model(self, wait_s: float, *, required: bool) -> None:
        """Take the server's own name for the model. Unless `required`, it need not list one."""
        listed = self._listed(wait_s, required=required)
        if not listed:
            return
        wanted = self._served.lower()
        names = [name for name in listed if name.lower() in (wanted, f"{wanted}:latest")]
        if wanted in ("", *PRESETS):  # A server's name for a preset holds the preset's.
            names = names or [name for name in listed if wanted in name.lower()]
        # Gemini lists NAME as models/NAME, and OpenRouter takes NAME:nitro and the like unlisted.
        unlisted = {f"models/{wanted}", wanted.partition(":")[0]} & {*map(str.lower, listed)}
        if len(names) == 1:
            self._served, self.owner = names[0], listed[names[0]]
        elif (required and not unlisted) or not wanted:
            choices = [name.removeprefix("models/") for name in names or listed]
            if len(choices) > _NAMES_SHOWN:
                nearest = difflib.get_close_matches(wanted, choices, _NAMES_SHOWN, cutoff=0)
                choices = [*nearest, f"and {len(choices) - _NAMES_SHOWN} more"]
            unknown = f"The model '{self._served}' is unknown. " if wanted and not names else ""
            raise InputError(
                f"{unknown}The server at {self._address.host} has {', '.join(choices)}. "
                "Set model to one of them."
            )
        elif not unlisted:
            _log.warning("The server does not list '%s'. If it fails, correct model.", self._served)

    def _listed(self, wait_s: float, *, required: bool) -> dict[str, str]:
        until = time.monotonic() + wait_s
        while True:
            try:
                return self._connection.models(Stop())
            except ServerFailure as error:
                if time.monotonic() < until and not error.cure:
                    time.sleep(0.5)
                    continue
                if not required:
                    _log.warning("%s Going on, since check_server is off.", error)
                    return {}
                # Some servers have no list, and some keys may not read it. The probe will tell.
                if isinstance(error, Refusal) and error.status in _CLOSED and not error.blames_key:
                    if self._served:
                        return {}
                    if error.cure:
                        raise SetupError(f"{error} If the key is right, set model.") from error
                advice = (
                    f" Start the server, check server_url and {API_KEY_VARIABLE}, or set "
                    "server_wait_s to wait for it."
                )
                raise SetupError(f"{error}{'' if error.cure else advice}") from error
