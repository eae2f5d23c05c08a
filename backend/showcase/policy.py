"""The policy, which runs before the gate: gives a question a fixed answer, a quote from the documents or a model."""

import asyncio
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from backend.config.showcase import Showcase
from backend.errors import Incompatible
from backend.events import Source, Verdict
from backend.gate.requests import ChatRequest, Message
from backend.gate.text import well_formed
from backend.showcase.documents.follow_ups import context_of, is_elliptical, only_changes_the_place_or_time
from backend.showcase.documents.library import Library, Match
from backend.showcase.grounding import is_grounded
from backend.showcase.guardrail import TRUE_OF_A_PICTURE, BlockedWords, OutputGuardrail, false_claims
from backend.showcase.identity import SMALL_TALK, UNSUPPORTED_INTENTS
from backend.showcase.intents import ORDINARY, Intent, IntentClassifier
from backend.text.clauses import split_sentences

TURNS_REMEMBERED = 4  # for a follow-up
_MAX_SENTENCES, _MAX_QUESTION_CHARACTERS = 20, 400  # longer input is a text to work on, so is not classified
_CLEAR_LEAD = 0.5
_COMPOSED_TOKENS = 120
_QUOTE = "Here is what I have: "
_POINTS_AT_A_PICTURE = re.compile(
    r"(?i)\b(?:(?:th(?:e|is|at|ese)|my) (?:picture|photo(?:graph)?|image|screenshot)s?|shown)\b"
)
_COMPOSE = "Facts: {facts}\n\nAnswer in one short sentence, using only those facts.\nQuestion: {question}"


@dataclass(frozen=True)
class Plan:
    says: str = ""  # before the model's words, or instead of them
    verdict: Verdict = Verdict()  # noqa: RUF009 (it is frozen)
    request: ChatRequest | None = None  # for the model, if one is to answer
    accepts: Callable[[str], bool] | None = None  # checks the model's whole answer; if it fails, `quote` is used
    quote: str = ""


class Policy:
    def __init__(
        self,
        showcase: Showcase,
        library: Library | None,
        classifier: IntentClassifier | None,
        blocked: BlockedWords,
        own_words: Callable[[str], str],
    ) -> None:
        self._showcase, self._library, self._classifier = showcase, library, classifier
        self._blocked, self._own_words = blocked, own_words

    @property
    def has_documents(self) -> bool:
        return self._library is not None

    async def plan(self, request: ChatRequest) -> Plan:
        """Decide how to answer a request. Its last message must already be transcribed, if an engine can do that."""
        asked = [_words(message) for message in request.messages if message.role == "user"]
        whole_before = next((words for words in reversed(asked[:-1]) if words and not is_elliptical(words)), "")
        intents, question = await asyncio.to_thread(self._understand, asked[-1], whole_before)
        earlier = context_of(asked[-1], await asyncio.to_thread(self._answered, request)) if self._library else ""
        if any(message.pictures for message in request.messages) and _is_about_the_picture(asked[-1], intents):
            intents, question = [], asked[-1]
        about_itself = [intent for intent in intents if intent.name not in (*ORDINARY, *SMALL_TALK)]
        if self._library and about_itself and await self._documents_know_better(asked[-1], earlier, about_itself):
            about_itself, question = [], asked[-1]  # "Where is the data kept?" was about the product
        names = list(dict.fromkeys(intent.name for intent in about_itself))
        if intents and not question and not names:
            # "Hello!" with a picture asks for its description.
            if request.messages[-1].pictures or self._a_model_may_answer(intents):
                return Plan(request=self._for_the_model(request))
            names = [intents[-1].name]
        says = " ".join(map(self._own_words, ["ai"] if {*names} == {"name", "ai"} else names))
        if names and not question:
            is_declined = any(name in UNSUPPORTED_INTENTS for name in names)
            decline = f" {self._showcase.decline}" if is_declined and self._library else ""
            return Plan(says + decline, Verdict(declined=is_declined))
        if self._library:
            return await self._from_documents(self._library, request, says, question, earlier, intents)
        if says:  # drop the part already answered, or the model would answer it again
            newest = replace(request.messages[-1], text=question, clips=(), transcript=None)
            request = replace(request, messages=(*request.messages[:-1], newest))
        return Plan(says, request=self._for_the_model(request))

    def guardrail(self, request: ChatRequest) -> OutputGuardrail:
        has_picture = any(message.pictures for message in request.messages)
        return OutputGuardrail(self._blocked, false_claims(self._showcase.assistant, has_picture))

    def instead_of(self, hit: str) -> str:
        """Return the text that ends a reply that the output guardrail stopped."""
        return self._showcase.decline if hit == "blocked" else self._own_words(hit)

    def _a_model_may_answer(self, small_talk: Sequence[Intent]) -> bool:
        """Whether a model may answer this small talk, in the prompt's tone. Not "How are you?": it invents a day."""
        ours = ("wellbeing", "greeting" if self._showcase.greeting else "")
        return not self._library and not any(intent.name in ours for intent in small_talk)

    async def _documents_know_better(self, question: str, earlier: str, intents: Sequence[Intent]) -> bool:
        assert self._library
        lead = max(intent.lead for intent in intents)
        return lead < _CLEAR_LEAD and (await self._library.search(question, earlier)).margin > lead

    def _answered(self, request: ChatRequest) -> list[tuple[str, str]]:
        """Return the latest questions with their answers, leaving out small talk and declined questions."""
        turns = [
            (_words(question), answer.text.removeprefix(_QUOTE))
            for question, answer in pairwise(request.messages)
            if (question.role, answer.role) == ("user", "assistant")
        ][-TURNS_REMEMBERED:]
        return [
            (question, answer)
            for question, answer in turns
            if self._showcase.decline not in answer and ("“" in answer or self._understand(question, "")[1])
        ]

    def _understand(self, words: str, earlier: str) -> tuple[list[Intent], str]:
        """Classify each sentence. Return the intents, and the ordinary sentences that are left to answer."""
        sentences = split_sentences(words)
        if not self._classifier or len(sentences) > _MAX_SENTENCES or len(words) > _MAX_QUESTION_CHARACTERS:
            return [], words
        intents = [self._classifier.classify(sentence) for sentence in sentences]
        goes_on = earlier and only_changes_the_place_or_time(words)
        if (
            goes_on
            and (before := self._classifier.classify(earlier[-_MAX_QUESTION_CHARACTERS:])).name in UNSUPPORTED_INTENTS
        ):
            return [Intent(before.name)], ""  # with no lead, so that any match in the documents wins
        ordinary = [(at, text) for at, text in enumerate(sentences) if intents[at].name in ORDINARY]
        first = next((at for at, each in enumerate(intents) if each.name not in (*ORDINARY, *SMALL_TALK)), None)
        if first is not None:  # "I'm off to Rome. What's the weather? Be honest." is one question
            ordinary = [(at, text) for at, text in ordinary if "?" in text or (at > first and len(text.split()) > 3)]
        return intents, " ".join(text for _, text in ordinary)

    async def _from_documents(
        self, library: Library, request: ChatRequest, says: str, question: str, earlier: str, intents: Sequence[Intent]
    ) -> Plan:
        showcase, newest = self._showcase, request.messages[-1]
        if newest.clips and newest.transcript is None:
            raise Incompatible(
                "This booth answers from documents, and no engine transcribes. Type the question instead.",
                advice='Add an engine with role "listen".',
            )
        match = await library.search(question, earlier) if question else Match()
        if any(message.pictures for message in request.messages):
            is_named = any(name.lower() in question.lower() for name in showcase.vocabulary)
            if _asks_about_a_picture(question, intents, bool(newest.pictures), match.is_strong or is_named):
                return Plan(says, request=self._for_the_model(request))
        facts = " ".join(passage.text for passage in match.passages)
        if not facts or self._blocked.found_in(facts):
            return Plan(f"{says} {showcase.decline}".strip(), Verdict(declined=True))
        sources = tuple(Source(each.document, each.section, each.page, each.text) for each in match.passages)
        quote = f"{_QUOTE}“{_as_text(facts)}”"
        if showcase.answers == "quote":
            return Plan(f"{says} {quote}".strip(), Verdict(sources))

        def accepts(answer: str) -> bool:
            screen = OutputGuardrail(self._blocked, false_claims(showcase.assistant, of_a_picture=False))
            screen.feed(answer + " ")
            known = " ".join([facts, showcase.assistant, *(passage.section for passage in match.passages)])
            return not screen.hit and is_grounded(answer, known, question, match.is_strong)

        whole = f"{earlier} {question}" if is_elliptical(question) else question
        sampling = replace(request.sampling, max_tokens=request.sampling.max_tokens or _COMPOSED_TOKENS, temperature=0)
        message = Message("user", _COMPOSE.format(facts=facts, question=whole))
        composing = replace(request, messages=(message,), sampling=sampling)
        return Plan(says, Verdict(sources), self._for_the_model(composing), accepts, quote)

    def _for_the_model(self, request: ChatRequest) -> ChatRequest:
        showcase = self._showcase
        if "system_prompt" in showcase.model_fields_set:  # the owner's own goes even to a model that prefers none
            return replace(request, messages=(Message("system", showcase.system_prompt), *request.messages))
        return replace(request, default_system_prompt=showcase.system_prompt)


def _words(message: Message) -> str:
    return well_formed(" ".join(filter(None, [message.text.strip(), message.transcript])))


def _is_about_the_picture(question: str, intents: Sequence[Intent]) -> bool:
    """Whether a question that seems to ask for the time or the weather is really about the picture."""
    asked = [intent for intent in intents if intent.name not in (*ORDINARY, *SMALL_TALK)]
    points = re.search(r"(?i)\b(picture|photo(graph)?|image|screenshot|shown?)\b", question)
    return bool(asked) and all(each.name in TRUE_OF_A_PICTURE and (points or not each.is_sure) for each in asked)


def _asks_about_a_picture(question: str, intents: Sequence[Intent], is_new: bool, fits_the_product: bool) -> bool:
    """Whether a question is about the picture, so that a model may answer it. Others would get invented answers."""
    if not question or _POINTS_AT_A_PICTURE.search(question):
        return True
    sure = {intent.name for intent in intents if intent.is_sure}
    if "picture" in sure and is_new:
        return True
    if fits_the_product or "product" in sure:
        return False
    leans_on_it = is_new or is_elliptical(question) or len(question.split()) <= 3  # "Tell me more."
    return leans_on_it or not intents or any(intent.name == "picture" for intent in intents)


def _as_text(passage: str) -> str:
    """Replace the stars of "2*3*4" with times signs, because Markdown would take them for emphasis."""
    return re.sub(r"(?<=\d)\s?\*\s?(?=\d)", "×", passage)
