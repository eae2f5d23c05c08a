"""The owner's own answers, `[[faq]]` and `pitch`, which are said word for word."""

import asyncio
import re
from functools import lru_cache

from jellyfish import damerau_levenshtein_distance, metaphone

from backend.answering.answer import Answer
from backend.answering.intents import MAX_CHARACTERS, MOVES, Sentence
from backend.answering.question import Question
from backend.config.showcase import Faq, in_some_language
from backend.documents.search import Match
from backend.errors import BoothError
from backend.gate.reading import judging
from backend.helper.encoder import embed_sentence
from backend.showcase.edits import question_key
from backend.text.terms import WORDS, terms_of

_NEAR, _PITCH_PARAPHRASE = 0.5, 0.85  # cosines
_MAX_JUDGED = 2
_SURE_OF_THE_SAME = 1.5  # by how much the log-probability of "Same" must exceed that of any other token
_LETTERS_OF_A_SPELLING = 5
_ASKS_WHAT_IT_IS = re.compile(
    r"(?i)\bwhat(?:'?s| is| are| am i| (?:does|do|can) .{1,40} (?:do|sell|make|offer|show)\W*$)"
    r"|\b(?:tell (?:me|us)|pitch|overview|describe|explain|introduce)\b"
)
_PITCH_TERMS = terms_of(
    f"{WORDS['product']} pitch elevator sales overview describe explain introduce quick short brief briefly little bit "
    "more here today looking selling sell make offer company firm stand booth showing guys something"
)
_ASKING_FOR_THE_PITCH = ("What is this?", "Tell me about this product.", "What do you sell?", "What does it do?")

_embed_the_owners = lru_cache(20_000)(embed_sentence)


async def answer(question: Question) -> tuple[Answer, tuple[Sentence, ...]] | None:
    showcase, sentences = question.loaded.showcase, question.sentences
    if not (showcase.faq or showcase.pitch):
        return None
    if len(sentences) > 1 and (entry := await asyncio.to_thread(_asked_alike, question.message.words, question)):
        return Answer(in_some_language(entry.answer, question.language), "faq"), ()
    answers = [await _answer(each, question) for each in sentences]
    text = " ".join(dict.fromkeys(filter(None, answers)))
    left = tuple(each for each, its in zip(sentences, answers, strict=True) if not its)
    library, is_the_pitch = question.loaded.library, text in (showcase.pitch or {}).values()
    opening = library.opening() if library and is_the_pitch else Match()  # for "Tell me more"
    return (Answer(text, "faq", rest=(*opening.passages, *opening.further)), left) if text else None


def wants_the_pitch(text: str, question: Question) -> bool:
    """Whether a question asks what the product is. With a picture, "What is this?" is about the picture."""
    if question.message.pictures or (question.has_picture and not terms_of(text)):
        return False
    if (question.language or "en") == "en" or not question.has_classifier:
        return bool(_ASKS_WHAT_IT_IS.search(text)) and terms_of(text) <= question.loaded.own_names | _PITCH_TERMS
    asked = embed_sentence(text[:MAX_CHARACTERS])
    return max(float(asked @ _embed_the_owners(each)) for each in _ASKING_FOR_THE_PITCH) > _PITCH_PARAPHRASE


def nearest_answers(text: str, question: Question) -> list[Faq]:
    return [entry for _, entry in _nearest(text, question)]


async def _answer(sentence: Sentence, question: Question) -> str | None:
    text, showcase = sentence.text, question.loaded.showcase
    if sentence.intent in MOVES:
        return None
    if entry := await asyncio.to_thread(_asked_alike, text, question):
        return in_some_language(entry.answer, question.language)
    is_general = await asyncio.to_thread(wants_the_pitch, text, question)
    if showcase.pitch and is_general:
        return in_some_language(showcase.pitch, question.language)
    entry = None if sentence.asks_nothing else await _judged_the_same(question.in_full(text), question)
    return in_some_language(entry.answer, question.language) if entry else None


def _asked_alike(text: str, question: Question) -> Faq | None:
    """Finds the same question. After "How heavy is the Duo?", "How much is it?" is "How much is the Duo?"."""
    loaded, in_full = question.loaded, question.in_full(text)
    is_about_a_row = in_full != text and loaded.library and loaded.library.lookup.tables.find(in_full, ())
    for wording in [in_full] if is_about_a_row else dict.fromkeys([in_full, text]):
        spelt_otherwise = (
            entry for entry in loaded.showcase.faq for its in entry.questions if _is_respelt(its, wording)
        )
        if len(wording) <= 2 * MAX_CHARACTERS and (
            found := loaded.answers_by_question.get(question_key(wording)) or next(spelt_otherwise, None)
        ):
            return found
    return None


def _is_respelt(owners: str, visitors: str) -> bool:
    """Whether they differ only as "licence" and "license" do. Names must be the same: two can be that close."""
    theirs, ours = re.findall(r"\w+", owners[:1].lower() + owners[1:]), re.findall(r"\w+", visitors.lower())
    return len(theirs) == len(ours) and all(
        word.lower() == other
        or (
            word.isalpha()
            and word.islower()
            and len(word) >= _LETTERS_OF_A_SPELLING
            and damerau_levenshtein_distance(word, other) == 1
            and metaphone(word) == metaphone(other)
        )
        for word, other in zip(theirs, ours, strict=True)
    )


def _nearest(text: str, question: Question) -> list[tuple[str, Faq]]:
    """Returns the entries whose questions are nearest in meaning, each with that question."""
    if not (question.has_classifier and question.loaded.showcase.faq) or len(text) > MAX_CHARACTERS:
        return []
    asked, nearest = embed_sentence(text), []
    for entry in question.loaded.showcase.faq:
        cosine, its = max((float(asked @ _embed_the_owners(each)), each) for each in entry.questions)
        nearest += [(cosine, its, entry)] if cosine > _NEAR else []
    return [(its, entry) for _, its, entry in sorted(nearest, key=lambda each: -each[0])[:_MAX_JUDGED]]


async def _judged_the_same(text: str, question: Question) -> Faq | None:
    """Asks a model whether one of the owner's questions means the same as this one.

    Embeddings hardly tell "cheapest" from "dearest", so they only propose candidates.
    """
    if not (engine := question.reader.reading_well(question.request.model)):
        return None
    for its, entry in await asyncio.to_thread(_nearest, text, question):
        try:
            reply, first_tokens = await question.reader.first_token(engine, judging(its, text))
        except BoothError:  # the next answerer says what is wrong with the engine, or does without it
            return None
        best, second, *_ = [*sorted(first_tokens.values(), reverse=True), 0, -2 * _SURE_OF_THE_SAME]
        if reply.strip() == "Same" and (len(first_tokens) < 2 or best - second > _SURE_OF_THE_SAME):
            return entry
    return None
