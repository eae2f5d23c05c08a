"""The policy, which runs before the gate and decides who answers.

First to last: a move in the conversation, the picture, the documents, the booth's own sentence, and the model.
"""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from backend.errors import Incompatible
from backend.events import Verdict
from backend.gate.requests import ChatRequest, Message
from backend.showcase.documents.follow_ups import context_of, is_elliptical
from backend.showcase.documents.library import Library, Match
from backend.showcase.guardrail import BlockedWords
from backend.showcase.history import History, unplayed
from backend.showcase.identity import Identity
from backend.showcase.intents import ABOUT_ITSELF, CANNOT_KNOW, MOVES, SMALL_TALK, Sentence, understand
from backend.showcase.pictures.answers import ReadPictures
from backend.showcase.pictures.questions import wanted_of_a_picture
from backend.showcase.plan import Plan
from backend.showcase.prompting import ask_the_model, recalls_rightly, with_system_prompt
from backend.showcase.quoting import compose, quote
from backend.text.phrasebook import phrasebook

_SURE = 0.75  # an intent with this score stands, whatever the documents have


@dataclass(frozen=True)
class Policy:
    """Made for one turn. Its newest message must already be transcribed, if an engine can do that."""

    identity: Identity
    library: Library | None
    blocked: BlockedWords
    has_classifier: bool
    request: ChatRequest
    language: str | None
    pictures: ReadPictures | None  # their text, if the model that sees them needs it

    async def plan(self) -> Plan:
        history = await asyncio.to_thread(History, self.request.messages[:-1], self.identity)
        sentences = await asyncio.to_thread(self._understand, history)
        asking = [each for each in sentences if not each.asks_nothing]
        is_a_move = asking and all(each.intent in MOVES for each in asking)
        if is_a_move and (plan := self._move(asking[-1].intent, history)):
            return plan
        earlier = context_of(self._newest.words, history.answered) if self.library else ""
        own = [each for each in asking if each.intent in ABOUT_ITSELF and not await self._is_covered(each, earlier)]
        intents = list(dict.fromkeys(each.intent for each in own))
        says = " ".join(self.say(each) for each in intents if not (each == "name" and {"ai", "maker"} & {*intents}))
        if own and own == asking:
            is_declined = bool({*intents} & {*CANNOT_KNOW})
            decline = f" {self.say('decline')}" if is_declined and self.library else ""
            return Plan(says + decline, Verdict("booth", declined=is_declined))
        if courtesy := self._courtesy(sentences):
            return Plan(self.say(courtesy), Verdict("booth"))
        rest = [each for each in sentences if each not in own]
        if self._has_picture and not self.library and [each.intent for each in asking] != ["recall"]:
            return await self._from_the_picture(says, rest, history)
        if self.library:
            return await self._from_documents(self.library, says, rest, earlier, history)
        plan = self._from_the_model(says, rest, history)
        return await self._with_a_reminder(plan, history) if [each.intent for each in asking] == ["recall"] else plan

    def say(self, key: str) -> str:
        return self.identity.say(key, self.language)

    @property
    def _newest(self) -> Message:
        return self.request.messages[-1]

    @property
    def _has_picture(self) -> bool:
        return any(message.pictures for message in self.request.messages)

    def _understand(self, history: History) -> list[Sentence]:
        words = self._newest.words
        if not self.has_classifier:
            return [Sentence(words, suspected=frozenset(ABOUT_ITSELF))] if words else []
        history.find_bare_questions()
        sentences = understand(words, self._has_picture)
        if self._newest.pictures:  # a picture can show a clock, the sky or a headline
            return [replace(each, intent="picture") if each.intent in CANNOT_KNOW else each for each in sentences]
        return sentences

    def _move(self, move: str, history: History) -> Plan | None:
        """Returns None for "Go on" as a first message, which is no move."""
        last = history.last_reply
        if move == "stop":
            return Plan(self.say("stop"), Verdict("booth"), is_silent=True)
        if last is None:
            return Plan(self.say("nothing_said"), Verdict("booth")) if move == "repeat" or self.library else None
        if again := (last.whole_text or last.text) if move == "repeat" else unplayed(last):
            return self._unless_blocked(Plan(again, Verdict("booth")))  # a client can send any history
        if self.library and (passages := self.library.after([answer for _, answer in history.answered])):
            return self._unless_blocked(quote(passages, ""))
        if not self.identity.without_own_words(last.text)[0] or (self.library and not self._has_picture):
            return Plan(self.say("nothing_more"), Verdict("booth"))
        return self._from_the_model("", [Sentence(self._newest.words)], history)

    async def _is_covered(self, sentence: Sentence, earlier: str) -> bool:
        """Whether the documents answer what sounds like a question about the assistant: "Where is the data kept?"."""
        if not self.library or sentence.score > _SURE:
            return False
        return (await self.library.search(sentence.text, earlier)).margin > sentence.score / 2

    def _courtesy(self, sentences: Sequence[Sentence]) -> str | None:
        """Returns the answer to mere small talk, unless a model may give it in the prompt's tone."""
        if not sentences or self._newest.pictures or any(each.intent not in SMALL_TALK for each in sentences):
            return None
        last = sentences[-1].intent
        return last if self.library or (last == "greeting" and self.identity.showcase.greeting) else None

    async def _from_documents(
        self, library: Library, says: str, sentences: Sequence[Sentence], earlier: str, history: History
    ) -> Plan:
        if self._newest.clips and self._newest.transcript is None:
            raise Incompatible(
                "This booth answers from documents, and no engine transcribes. Type the question instead.",
                advice='Add an engine with role "listen".',
            )
        asked = [each for each in sentences if each.intent not in SMALL_TALK]
        question = " ".join(each.text for each in asked)
        match = await library.search(question, earlier) if question else Match()
        if self._has_picture and self._is_about_the_picture(question, asked, match):
            return await self._from_the_picture(says, sentences, history)
        if not match.passages:
            if not says and is_elliptical(question):  # "And in Tokyo?"
                says = " ".join(self.say(each) for each in history.last_own_words if each in CANNOT_KNOW)
            if not says and any(each.intent == "personal" and each.score > _SURE for each in asked):
                return Plan(self.say("ai"), Verdict("booth"))
            return Plan(f"{says} {self.say('decline')}".strip(), Verdict("declined", declined=True))
        plan = self._unless_blocked(quote(match.passages, self.say("quote")))
        if self.identity.showcase.answers == "quote" or plan.verdict.declined:
            return replace(plan, says=f"{says} {plan.says}".strip())
        whole = f"{earlier} {question}" if is_elliptical(question) else question
        request, accepts = compose(self.request, whole, question, match, self.identity.showcase.assistant, self.blocked)
        request = with_system_prompt(request, self.identity.showcase)
        return Plan(says, plan.verdict, request, watched=frozenset(), accepts=accepts, quote=plan.says)

    def _is_about_the_picture(self, question: str, asked: Sequence[Sentence], match: Match) -> bool:
        """Whether a model may answer beside documents. On anything but the picture it would invent."""
        if not asked:
            return True
        is_named = any(name.lower() in question.lower() for name in self.identity.showcase.vocabulary)
        if not self.has_classifier:
            return not (match.passages or is_named)
        if all(each.intent == "picture" and each.score > _SURE for each in asked):
            return True
        if match.is_strong or is_named or any(each.intent == "product" for each in asked):
            return False
        is_in_its_text = self.pictures and self.pictures.mention_the_question and not match.passages
        return bool(is_in_its_text) or all(
            each.intent == "picture" and "product" not in each.suspected for each in asked
        )

    async def _from_the_picture(self, says: str, sentences: Sequence[Sentence], history: History) -> Plan:
        pictures, question = self.pictures, " ".join(each.text for each in sentences if not each.asks_nothing)
        if pictures and (own := await asyncio.to_thread(pictures.own_answer, phrasebook(self.language).sentences)):
            return self._unless_blocked(replace(own, says=f"{says} {own.says}".strip()))
        plan = self._from_the_model(says, sentences, history)
        if not self.has_classifier or await asyncio.to_thread(wanted_of_a_picture, question) != "face":
            return plan
        if pictures and pictures.text:
            return replace(plan, accepts=pictures.has_its_names, quote=self.say("no_faces"))
        return Plan(f"{says} {self.say('no_faces')}".strip(), Verdict("booth", declined=True))

    def _from_the_model(self, says: str, sentences: Sequence[Sentence], history: History) -> Plan:
        return ask_the_model(self.request, sentences, says, history, self.identity)

    async def _with_a_reminder(self, plan: Plan, history: History) -> Plan:
        """Has the visitor's own words ready, in case the model gets them wrong."""
        said = await asyncio.to_thread(history.recall, self._newest.words)
        if not said or self.blocked.found_in(said):
            return plan
        accepts = partial(recalls_rightly, messages=self.request.messages, language=self.language)
        return replace(plan, accepts=accepts, quote=f"{self.say('you_said')} “{said}”")

    def _unless_blocked(self, plan: Plan) -> Plan:
        if self.blocked.found_in(plan.says):
            return Plan(self.say("decline"), Verdict("declined", declined=True))
        return plan
