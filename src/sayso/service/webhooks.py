"""Sending the outbox to the operator's address, signed and retried as at standardwebhooks.com (version 1.0.0)."""

import asyncio
import base64
import hmac
import json
import random
import time
from collections.abc import Sequence
from http import HTTPStatus
from http.client import HTTPException
from urllib import request

import anyio.to_thread

from sayso.accounts import Store, audit
from sayso.accounts.people import directory
from sayso.accounts.storage import outbox
from sayso.accounts.storage.outbox import Message
from sayso.service.monitoring import Metrics, log, log_failure
from sayso.service.settings import Settings, keys_of

_HOUR = 3600
DELAYS = 5, 300, 1800, 2 * _HOUR, 5 * _HOUR, 10 * _HOUR, 14 * _HOUR, 20 * _HOUR, 24 * _HOUR  # Between tries.
JITTER = 0.1  # The most that a delay is lengthened by, as a share of it.
PATIENCE_SECONDS = 15
AT_ONCE = 8  # Messages that one worker sends.
_IDLE_SECONDS, _SECONDS_AFTER_A_FAILURE = 0.25, 1.0


def signed_headers(keys: Sequence[bytes], message_id: str, seconds: int, body: bytes) -> dict[str, str]:
    content = f"{message_id}.{seconds}.".encode() + body
    signatures = [f"v1,{base64.b64encode(hmac.digest(key, content, 'sha256')).decode()}" for key in keys]
    return {"webhook-id": message_id, "webhook-timestamp": str(seconds), "webhook-signature": " ".join(signatures)}


class Sender:
    """One worker's share of the sending."""

    def __init__(self, store: Store, settings: Settings, metrics: Metrics) -> None:
        self._store, self._metrics = store, metrics
        self._url, self._keys = str(settings.webhook_url), keys_of(settings.webhook_secret)
        self._threads = anyio.CapacityLimiter(AT_ONCE)  # Its own, so that a slow receiver holds up no request.
        # It has no handler of redirections or errors, so every status comes back as it is.
        self._opener = request.OpenerDirector()
        for handler in request.ProxyHandler(), request.HTTPHandler(), request.HTTPSHandler():
            self._opener.add_handler(handler)

    async def run(self) -> None:
        """Send whatever falls due, until the receiver says that it wants no more."""
        while True:
            try:
                due = await anyio.to_thread.run_sync(outbox.take, self._store, AT_ONCE, 4 * PATIENCE_SECONDS)
                sending = (anyio.to_thread.run_sync(self._deliver, each, limiter=self._threads) for each in due)
                statuses = await asyncio.gather(*sending)
            except Exception as error:
                log_failure("webhooks could not be sent", error)
                statuses = [0]
            if HTTPStatus.GONE in statuses:
                log.error("the webhooks' address answered 410 Gone, so this worker sends no more until it is restarted")
                return
            if not statuses:
                await asyncio.sleep(_IDLE_SECONDS)
            elif not all(map(_is_success, statuses)):
                await asyncio.sleep(_SECONDS_AFTER_A_FAILURE)

    def _deliver(self, message: Message) -> int:
        """Try once, and return the answer's status, or 0 if there was none."""
        status, asked_to_wait = self._post(f"msg_{message.id}", self._body(message))
        result = "delivered" if _is_success(status) else "failed" if message.failures < len(DELAYS) else "given_up"
        if result == "failed":
            delay = max(DELAYS[message.failures], min(asked_to_wait, DELAYS[-1]))
            outbox.put_off(self._store, message, delay * random.uniform(1, 1 + JITTER))
        else:
            outbox.remove(self._store, message)
        self._metrics.webhooks.labels(result).inc()
        if result != "delivered":
            log.warning("webhook", extra={"fields": {"id": f"msg_{message.id}", "result": result, "status": status}})
        return status

    def _body(self, message: Message) -> bytes:
        """Return a message's JSON. Names are looked up only now, so that nobody erased meanwhile is named."""
        data, matches = message.data, message.data["matches"] or []
        names = directory.names(self._store, [each["profile_id"] for each in (data, *matches)])
        matches = [each | {"name": names.get(each["profile_id"])} for each in matches]
        data = data | {"name": names.get(data["profile_id"]), "matches": matches}
        return json.dumps({"type": message.kind, "timestamp": audit.timestamp(message.at), "data": data}).encode()

    def _post(self, message_id: str, body: bytes) -> tuple[int, int]:
        """Return the status, and the seconds in any Retry-After."""
        headers = signed_headers(self._keys, message_id, int(time.time()), body)
        headers |= {"Content-Type": "application/json", "User-Agent": "Sayso"}
        try:
            with self._opener.open(request.Request(self._url, body, headers), timeout=PATIENCE_SECONDS) as answer:
                wait = answer.headers.get("Retry-After", "")
                return answer.status, int(wait[:9]) if wait.isdecimal() else 0
        except (OSError, HTTPException):
            return 0, 0


def _is_success(status: int) -> bool:
    return 200 <= status < 300
