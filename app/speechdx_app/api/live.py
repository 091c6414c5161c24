"""The `live` WebSocket: receives PCM, and sends words, levels and the result. See docs/api.md."""

import asyncio
import json
import time
import wave
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from typing import Annotated, Any, Literal

import numpy as np
from fastapi import APIRouter, WebSocket, WebSocketDisconnect
from fastapi.concurrency import contextmanager_in_threadpool
from pydantic import Field
from starlette.concurrency import run_in_threadpool

from speechdx import Result, Session, Word
from speechdx.integration import MAX_SCORED_SECONDS, WavWriter, to_json_values
from speechdx_app import limits
from speechdx_app.api.common import ServiceDependency
from speechdx_app.errors import ApiError, to_api_error
from speechdx_app.middleware import ConcurrencyLimiter
from speechdx_app.options import PatientOptions, RequestModel, ShortText, SpeechOptions
from speechdx_app.visit_service import VisitService

router = APIRouter()

_SUBPROTOCOL = "speechdx"
_REPORT_INTERVAL_SECONDS = 0.2
_SYNC_INTERVAL_SECONDS = 1
# Queued jobs pause while a live session has more untranscribed audio than this.
_MAX_BACKLOG_SECONDS = 2
_POLICY_VIOLATION_CLOSE_CODE = 1008
# The start message's other keys are SDK options.
_PROTOCOL_KEYS = {"type", "sample_rate", "visit", "follows_on"}


class StartMessage(SpeechOptions, PatientOptions):
    type: Literal["start"] = "start"
    sample_rate: Annotated[int, Field(ge=4_000, le=384_000)]
    visit: Annotated[ShortText, Field(min_length=1)] | None = None
    """Store the audio and the result in this visit, and use the visit's options."""
    follows_on: bool = False
    """The audio continues from the visit's last stored sample, with no gap."""

    def to_sdk_options(self) -> dict[str, Any]:
        return {
            name: value
            for name, value in super().to_sdk_options().items()
            if name not in _PROTOCOL_KEYS
        }


class StopMessage(RequestModel):
    type: Literal["stop"]


@router.websocket("/live")
async def handle_live_session(socket: WebSocket, service: ServiceDependency) -> None:
    await socket.accept(
        _SUBPROTOCOL if _SUBPROTOCOL in socket.scope.get("subprotocols", ()) else None
    )
    # Sending to a disconnected client raises either of these.
    with suppress(WebSocketDisconnect, RuntimeError):
        try:
            limiter: ConcurrencyLimiter = socket.app.state.session_limiter
            with limiter.acquire():
                await _screen_stream(socket, service, await _receive_start_message(socket))
        except WebSocketDisconnect:
            return
        except Exception as error:
            await _send_message(socket, "error", **dict(to_api_error(error).problem))
            await socket.close(_POLICY_VIOLATION_CLOSE_CODE)


async def _receive_start_message(socket: WebSocket) -> StartMessage:
    message = await _receive_message(socket, limits.IDLE_TIMEOUT_SECONDS)
    if not isinstance(message, str):
        raise ApiError("bad_request", 'Begin with a text message, as {"sample_rate": 16000}.')
    start = StartMessage.model_validate_json(message)
    if start.visit and start.model_fields_set - _PROTOCOL_KEYS:
        raise ApiError("bad_request", "`visit` excludes other options: the visit's own are used.")
    return start


async def _screen_stream(socket: WebSocket, service: VisitService, start: StartMessage) -> None:
    async with AsyncExitStack() as stack:
        session = await stack.enter_async_context(_open_session(service, start))
        wav_writer = None
        if start.visit:
            recording = service.open_recording(
                start.visit, start.sample_rate, follows_on=start.follows_on
            )
            # Closed before the session, so that a reconnecting client does not wait for that.
            wav_writer = await stack.enter_async_context(contextmanager_in_threadpool(recording))
            await run_in_threadpool(_feed_stored_audio, session, wav_writer)
        await _send_message(socket, "ready", samples=wav_writer.sample_count if wav_writer else 0)
        await _receive_audio(socket, session, wav_writer)
        result = await run_in_threadpool(_finish_session, service, session, start.visit)
    await _send_message(socket, "result", result=result.to_dict())
    await socket.close()


@asynccontextmanager
async def _open_session(service: VisitService, start: StartMessage) -> AsyncIterator[Session]:
    def start_session() -> Session:
        task, sdk_options = start.task, start.to_sdk_options()
        if start.visit:
            visit = service.store.get_visit(start.visit)
            sdk_options = service.store.get_patient(visit.patient).build_sdk_options(visit.options)
            task, sdk_options = visit.options.task, {**sdk_options, "detail": True}
        else:
            # The audio is not stored, so report an unusable model before the patient speaks.
            service.screeners[task].warm_up(start.language)
        return service.screeners[task].start(start.sample_rate, **sdk_options)

    session = await run_in_threadpool(start_session)
    try:
        with service.queue.suspend_jobs(lambda: session.backlog_seconds > _MAX_BACKLOG_SECONDS):
            yield session
    finally:
        await run_in_threadpool(session.cancel)


def _feed_stored_audio(session: Session, wav_writer: WavWriter) -> None:
    with wave.open(str(wav_writer.path)) as reader:
        while block := reader.readframes(reader.getframerate()):
            session.feed(np.frombuffer(block, np.int16))


async def _receive_audio(socket: WebSocket, session: Session, wav_writer: WavWriter | None) -> None:
    """Feed the session until a stop message arrives or the audio exceeds the scoring limit."""
    sent_words: tuple[Word, ...] = ()
    last_audio_time = last_report_time = last_sync_time = time.monotonic()
    while session.seconds <= MAX_SCORED_SECONDS:
        message, now = await _receive_message(socket, _REPORT_INTERVAL_SECONDS), time.monotonic()
        if isinstance(message, str):
            StopMessage.model_validate_json(message)
            return
        if message:
            if len(message) % 2:
                raise ApiError("bad_request", "Audio must be 16-bit PCM; got an odd byte count.")
            block, last_audio_time = np.frombuffer(message, "<i2"), now
            if wav_writer:
                # A file over the limit could not be played or rescored.
                remaining_samples = (
                    MAX_SCORED_SECONDS * wav_writer.sample_rate - wav_writer.sample_count
                )
                await run_in_threadpool(wav_writer.append, block[: max(0, remaining_samples)])
            session.feed(block)
        elif now - last_audio_time > limits.IDLE_TIMEOUT_SECONDS:
            raise ApiError("timed_out", f"No audio came for {limits.IDLE_TIMEOUT_SECONDS} s.")
        if wav_writer and now - last_sync_time >= _SYNC_INTERVAL_SECONDS:
            last_sync_time = now
            await run_in_threadpool(wav_writer.sync)
        if now - last_report_time >= _REPORT_INTERVAL_SECONDS:
            last_report_time = now
            timing = {"seconds": session.seconds, "backlog_seconds": session.backlog_seconds}
            await _send_message(socket, "level", level=session.level, **timing)
            if (words := session.words) != sent_words:
                sent_words = words
                await _send_message(socket, "words", words=[to_json_values(word) for word in words])


def _finish_session(service: VisitService, session: Session, visit_id: str | None) -> Result:
    with service.queue.suspend_jobs(lambda: True):
        result = session.finish()
    return service.save_result(visit_id, result) if visit_id else result


async def _receive_message(socket: WebSocket, timeout_seconds: float) -> str | bytes | None:
    """Return the next message, or None on timeout."""
    try:
        async with asyncio.timeout(timeout_seconds):
            message = await socket.receive()
    except TimeoutError:
        return None
    if message["type"] == "websocket.disconnect":
        raise WebSocketDisconnect
    content: str | bytes = message["bytes"] if message.get("text") is None else message["text"]
    return content


async def _send_message(socket: WebSocket, message_type: str, **content: Any) -> None:
    await socket.send_text(json.dumps({"type": message_type, **content}))
