"""A chat turn, from top to bottom. Each step is a file of this folder."""

from backend.turns.chat_turn import ChatTurn
from backend.turns.fit_prompt import fit_prompt
from backend.turns.generate import generate
from backend.turns.language import detect_language
from backend.turns.policy import apply_policy
from backend.turns.read_pictures import read_pictures
from backend.turns.screen import screen
from backend.turns.speak import resolve_voice, speak
from backend.turns.transcribe import transcribe


async def chat(turn: ChatTurn) -> None:
    voice = await resolve_voice(turn)  # first, so that a refusal comes before any model is asked
    await transcribe(turn)
    await detect_language(turn)
    await read_pictures(turn)
    await apply_policy(turn)  # who answers: the booth, a picture's text, the documents or a model
    prompts = await fit_prompt(turn)
    # These three are a pipeline: a reply is spoken while it is still being written.
    words = generate(turn, prompts)
    text = screen(turn, words)
    await speak(turn, text, voice)
