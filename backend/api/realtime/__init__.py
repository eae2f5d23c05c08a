"""WS /v1/realtime: the core of OpenAI's Realtime protocol."""

from fastapi import APIRouter, WebSocket

from backend.api.plumbing import refusal, visitor_of
from backend.api.realtime.session import RealtimeSession
from backend.booth import Booth
from backend.errors import BoothError, Unauthorized
from backend.scheduling.shares import session_to_evict


def realtime_routes(booth: Booth) -> APIRouter:
    router, sessions = APIRouter(), set[RealtimeSession]()

    @router.websocket("/v1/realtime")
    async def realtime(socket: WebSocket, model: str = "default", conversation: str = "") -> None:
        visitor = visitor_of(socket)
        try:
            booth.turns.models.check_responder(model)
            if conversation and not visitor:
                raise Unauthorized("A named conversation needs an owner. Send an X-Visitor header or a bearer token.")
            if len(sessions) >= booth.settings.open_microphones:
                states = {each: (each.taker.caller, each.microphone.silent_since) for each in sessions}
                sessions.remove(silent := session_to_evict(states, "Every session is taken. Try again in a moment."))
                silent.evict()
        except BoothError as error:
            return await socket.send_denial_response(refusal(error))
        sessions.add(session := RealtimeSession(booth, socket, visitor, model, conversation))
        try:
            await socket.accept("realtime" if "realtime" in socket.scope["subprotocols"] else None)
            await session.serve()
        finally:
            sessions.discard(session)

    return router
