"""Playing a recording to a running service, as a call."""

import http.client
import json
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from typing import Any
from urllib.parse import urlsplit

from websockets.exceptions import ConnectionClosed, WebSocketException
from websockets.sync.client import connect

from sayso.audio import Audio
from sayso.errors import SaysoError

FRAME_SECONDS = 0.02
_PATIENCE_SECONDS = 30


class Client:
    """It goes through no proxy and follows no redirection, so the key goes only to `url`."""

    def __init__(self, url: str, key: str) -> None:
        self._url, self._key = url.rstrip("/"), key.strip()
        if not self._url.startswith(("http://", "https://")):
            raise SaysoError(f"the service's address starts with http:// or https://, unlike {url!r}")
        if not (self._key.isascii() and self._key.isprintable()):
            raise SaysoError("that is not an API key")

    def play(self, audio: Audio, **opening: object) -> Iterator[dict[str, Any]]:
        """Play the audio, and yield the call as it stands after each stretch of speech, and last as it ended."""
        try:
            call = self._ask("POST", "/v1/calls", opening)
            path = f"/v1/calls/{call['id']}"
            with suppress(ConnectionClosed):
                for progress in self._send(audio, call["secret"]):
                    if "code" in progress:
                        raise SaysoError(progress["message"])
                    if progress["state"] == "live":
                        yield self._ask("GET", path) | progress
            while (call := self._ask("GET", path))["state"] != "ended":  # The service has yet to notice a break.
                time.sleep(0.5)
            yield call
        except (OSError, ValueError, http.client.HTTPException, WebSocketException) as error:
            cause = getattr(error, "strerror", None) or error
            raise SaysoError(f"no answer from a Sayso service at {self._url} ({cause}): is it running?") from error

    def _send(self, audio: Audio, secret: str) -> Iterator[dict[str, Any]]:
        size = round(FRAME_SECONDS * audio.rate)
        with connect(f"ws{self._url.removeprefix('http')}/v1/sockets/audio", proxy=None) as socket:
            socket.send(json.dumps({"secret": secret, "format": f"f32le:{audio.rate}"}))
            began = time.monotonic()
            for start in range(0, len(audio.samples), size):
                with suppress(TimeoutError):
                    while True:
                        yield json.loads(socket.recv(max(began + (start + size) / audio.rate - time.monotonic(), 0)))
                socket.send(audio.samples[start : start + size].astype("<f4").tobytes())
            socket.send(json.dumps({"end": True}))
            while True:
                yield json.loads(socket.recv(_PATIENCE_SECONDS))

    def _ask(self, method: str, path: str, body: object = None) -> dict[str, Any]:
        address = urlsplit(self._url)
        kind = http.client.HTTPSConnection if address.scheme == "https" else http.client.HTTPConnection
        headers = {"Authorization": f"Bearer {self._key}", "Content-Type": "application/json"}
        with closing(kind(address.netloc, timeout=_PATIENCE_SECONDS)) as connection:
            connection.request(method, address.path + path, None if body is None else json.dumps(body), headers)
            response = connection.getresponse()
            answer = json.loads(response.read())
        if response.status < 300 and "state" in answer:
            return answer
        if "message" in answer:
            raise SaysoError(answer["message"])
        raise ValueError(f"status {response.status}")
