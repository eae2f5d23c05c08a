"""A chat turn, from top to bottom. Each step is a file of this folder, and takes values and returns one."""

from backend.gate.requests import ChatRequest
from backend.turns.chat_turn import ChatTurn
from backend.turns.choose_answerer import choose_answerer
from backend.turns.fit_prompt import fit_prompt
from backend.turns.generate import generate
from backend.turns.language import detect_language
from backend.turns.read_pictures import read_pictures
from backend.turns.screen import screen
from backend.turns.speak import resolve_voice, speak
from backend.turns.transcribe import transcribe


async def chat(turn: ChatTurn, request: ChatRequest) -> None:
    voice = await resolve_voice(turn, request)  # first, so that a refusal comes before any model is asked
    request = await transcribe(turn, request)
    language, request = await detect_language(turn, request)
    pictures, request = await read_pictures(turn, request)
    plan = await choose_answerer(turn, request, language, pictures)
    prompt = await fit_prompt(turn, plan.request)
    # These three are a pipeline: a reply is spoken while it is still being written.
    draft = generate(turn, prompt)
    text = screen(turn, request, language, plan, draft)
    await speak(
        turn, request, language, text, None if plan.answer.is_silent else voice, prompt.engine if prompt else None
    )
