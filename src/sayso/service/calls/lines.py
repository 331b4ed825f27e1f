"""The three protocols that carry a call's audio. Each gives its secret first, and then frames until the hang-up."""

import asyncio
import base64
import binascii
import hmac
import socket
import struct
import uuid
from contextlib import suppress
from typing import Annotated, Literal, Protocol, TypeVar

from fastapi import WebSocket, WebSocketDisconnect
from pydantic import BaseModel, Field, ValidationError

from sayso.accounts.attempts.record import WATCHLIST_MATCH
from sayso.accounts.calls.state import Call
from sayso.audio.frames import FORMAT, Coding
from sayso.service.calls import shapes
from sayso.service.shapes import Problem

Frame = tuple[Coding, bytes]
Shape = TypeVar("Shape", bound=BaseModel)

_CLOSE_CODES = {"malformed": (1002, 1007, 1009), "stopped": (1012,)}  # With which the server itself closes.
_PROBING = {"TCP_KEEPIDLE": 30, "TCP_KEEPALIVE": 30, "TCP_KEEPINTVL": 10, "TCP_KEEPCNT": 3}  # A minute in all.


def notice_a_dead_peer(transport: asyncio.BaseTransport) -> None:
    """Have the system probe a silent connection, since a call on hold is kept for as long as its socket lives."""
    connection = transport.get_extra_info("socket")
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    for option, value in _PROBING.items():
        if hasattr(socket, option):  # Each system has its own of these.
            connection.setsockopt(socket.IPPROTO_TCP, getattr(socket, option), value)


class Ended(Exception):
    """No more audio will come, for this `ending`."""

    def __init__(self, ending: str) -> None:
        self.ending = ending


class Line(Protocol):
    async def secret(self) -> str: ...

    async def frame(self) -> Frame | None:
        """Return the audio in the next message, if it has any."""

    async def tell(self, call: Call) -> None:
        """Pass on how the call stands, if the protocol has a way to."""
        return

    async def close(self, code: str | None = None, message: str = "") -> None:
        """Close the line. A `code` says why it was refused."""


class _WebSocketLine(Line):
    def __init__(self, websocket: WebSocket) -> None:
        self._socket = websocket

    async def close(self, code: str | None = None, message: str = "") -> None:
        with suppress(WebSocketDisconnect, RuntimeError):  # It has closed already.
            await self._socket.close(1008 if code else 1000, code)

    async def _message(self) -> str | bytes:
        message = await self._socket.receive()
        if message["type"] == "websocket.disconnect":
            raise Ended(next((name for name, codes in _CLOSE_CODES.items() if message["code"] in codes), "dropped"))
        return message["bytes"] if message.get("text") is None else message["text"]

    @staticmethod
    def _parsed(message: str | bytes, shape: type[Shape]) -> Shape:
        with suppress(ValidationError):
            if isinstance(message, str):
                return shape.model_validate_json(message)
        raise Ended("malformed")


class _Start(BaseModel, extra="forbid"):
    secret: str
    format: Annotated[str, Field(pattern=FORMAT)]


class _End(BaseModel, extra="forbid"):
    end: Literal[True]


class Plain(_WebSocketLine):
    """Sayso's own: JSON to start and to end, and binary messages of samples between."""

    async def secret(self) -> str:
        start = self._parsed(await self._message(), _Start)
        self._coding = Coding.of(start.format)
        return start.secret

    async def frame(self) -> Frame:
        if isinstance(message := await self._message(), bytes):
            return self._coding, message
        self._parsed(message, _End)
        raise Ended("hung_up")

    async def tell(self, call: Call) -> None:
        told = shapes.progress(call)  # The caller may hold this socket, and must not learn of a match.
        await self._send(told.model_copy(update={"reason": "refused"}) if told.reason == WATCHLIST_MATCH else told)

    async def close(self, code: str | None = None, message: str = "") -> None:
        if code:
            await self._send(Problem(code=code, message=message))
        await super().close(code)

    async def _send(self, shape: BaseModel) -> None:
        with suppress(WebSocketDisconnect, RuntimeError):
            await self._socket.send_text(shape.model_dump_json())


class _TwilioFormat(BaseModel):
    encoding: Literal["audio/x-mulaw"]
    sampleRate: Literal[8000]
    channels: Literal[1]


class _TwilioStart(BaseModel):
    mediaFormat: _TwilioFormat
    customParameters: dict[str, str] = {}


class _TwilioMedia(BaseModel):
    track: Literal["inbound", "outbound"]
    payload: str


class _TwilioMessage(BaseModel):
    event: str
    start: _TwilioStart | None = None
    media: _TwilioMedia | None = None


def is_signed_by_twilio(signature: str, auth_token: str, url: str) -> bool:
    """Check X-Twilio-Signature, which for a WebSocket is the HMAC-SHA1 of the stream's address.

    Twilio may sign the address with a slash at its end.
    """
    signed = (hmac.digest(auth_token.encode(), (url.rstrip("/") + end).encode(), "sha1") for end in ("", "/"))
    return any(hmac.compare_digest(base64.b64encode(each), signature.encode()) for each in signed)


class Twilio(_WebSocketLine):
    """Media Streams, as at twilio.com/docs/voice/media-streams/websocket-messages. Nothing may be sent back."""

    _CODING = Coding.of("mulaw")

    async def secret(self) -> str:
        message = self._parsed(await self._message(), _TwilioMessage)
        if message.event == "connected":
            message = self._parsed(await self._message(), _TwilioMessage)
        if message.event != "start" or not message.start:
            raise Ended("malformed")
        return message.start.customParameters.get("secret", "")

    async def frame(self) -> Frame | None:
        message = self._parsed(await self._message(), _TwilioMessage)
        if message.event == "stop":
            raise Ended("hung_up")
        if message.event not in ("media", "start"):  # Keys, marks, and whatever Twilio adds later.
            return None
        if message.media:
            if message.media.track == "outbound":
                return None
            with suppress(ValueError):
                return self._CODING, binascii.a2b_base64(message.media.payload, strict_mode=True)
        raise Ended("malformed")


class AudioSocket(Line):
    """As at docs.asterisk.org/Configuration/Channel-Drivers/AudioSocket: a kind, a length and a payload."""

    _HEADER = struct.Struct(">BH")
    _HANG_UP, _UUID, _KEY, _ERROR = 0x00, 0x01, 0x03, 0xFF
    _CALLER_LEFT = b"\x01"  # Among the errors.
    _RATES = 8000, 12_000, 16_000, 24_000, 32_000, 44_100, 48_000, 96_000, 192_000
    _CODINGS = tuple(Coding("s16le", rate) for rate in _RATES)  # From kind 0x10.

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, most_bytes: int) -> None:
        self._reader, self._writer, self._most_bytes = reader, writer, most_bytes

    async def secret(self) -> str:
        kind, payload = await self._packet(16)
        if kind != self._UUID or len(payload) != 16:
            raise Ended("malformed")
        return str(uuid.UUID(bytes=payload))

    async def frame(self) -> Frame | None:
        kind, payload = await self._packet(self._most_bytes)
        if 0 <= kind - 0x10 < len(self._CODINGS):
            return self._CODINGS[kind - 0x10], payload
        if kind == self._KEY:
            return None
        if kind == self._HANG_UP or (kind, payload) == (self._ERROR, self._CALLER_LEFT):
            raise Ended("hung_up")
        raise Ended("dropped" if kind == self._ERROR else "malformed")

    async def close(self, code: str | None = None, message: str = "") -> None:
        if not self._writer.is_closing():
            self._writer.write(self._HEADER.pack(self._HANG_UP, 0))
        self._writer.close()

    async def _packet(self, most_bytes: int) -> tuple[int, bytes]:
        """Return the next packet's kind and payload. Closing between packets is how Asterisk hangs up."""
        header = b""
        try:
            kind, length = self._HEADER.unpack(header := await self._reader.readexactly(self._HEADER.size))
            if length > most_bytes:
                raise Ended("malformed")
            return kind, await self._reader.readexactly(length)
        except asyncio.IncompleteReadError as error:
            raise Ended("dropped" if header or error.partial else "hung_up") from None
        except OSError:
            raise Ended("dropped") from None
