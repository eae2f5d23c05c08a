"""The policy, which runs before the gate and decides who answers.

First to last: the owner's own answer, a move in the conversation, the picture, the documents,
the booth's own sentence, and the model.
"""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import takewhile

from backend.config.showcase import in_some_language
from backend.errors import Incompatible
from backend.events import Verdict
from backend.gate.requests import ChatRequest, Message
from backend.showcase.documents.answer import Match, Turns, first_part
from backend.showcase.documents.follow_ups import is_a_question, is_elliptical
from backend.showcase.documents.library import Library
from backend.showcase.documents.passages import Passage
from backend.showcase.faq import Faqs, asks_for_the_pitch
from backend.showcase.guardrail import BlockedWords
from backend.showcase.history import TURNS_REMEMBERED, History, unplayed, with_its_question_whole
from backend.showcase.identity import Identity
from backend.showcase.intents import ABOUT_ITSELF, CANNOT_KNOW, MOVES, SMALL_TALK, Sentence, is_a_yes, understand
from backend.showcase.pictures.answers import ReadPictures
from backend.showcase.pictures.questions import wanted_of_a_picture
from backend.showcase.plan import Plan
from backend.showcase.prompting import ask_the_model, recalls_rightly, with_system_prompt
from backend.showcase.quoting import compose, quote, with_the_search
from backend.text.phrasebook import phrasebook
from backend.text.terms import terms_of
from backend.text.turn_cues import is_a_backchannel

_MAX_QUESTIONS = 3  # in one message, that are each searched for
_SURE = 0.75  # an intent with this score stands, whatever the documents have


@dataclass(frozen=True)
class Policy:
    """Made for one turn. Its newest message must already be transcribed, if an engine can do that."""

    identity: Identity
    library: Library | None
    faqs: Faqs
    own_names: set[str]  # the terms by which visitors may call the product
    blocked: BlockedWords
    has_classifier: bool
    request: ChatRequest
    language: str | None
    pictures: ReadPictures | None  # their text, if the model that sees them needs it

    async def plan(self) -> Plan:
        earlier = self.request.messages[:-1]
        if earlier and is_a_yes(self._newest.words):  # it did not wait for the end of "Shall I go on?"
            earlier = (*earlier[:-1], with_its_question_whole(earlier[-1]))
        history = await asyncio.to_thread(History, earlier, self.identity)
        sentences = await asyncio.to_thread(self._understand, history)
        owners, sentences = await self._owners_answers(sentences)
        if not owners:
            return await self._plan(sentences, history)
        if all(each.asks_nothing for each in sentences):
            return self._unless_blocked(Plan(owners, Verdict("faq")))
        rest = await self._plan(sentences, history)
        verdict = rest.verdict if rest.request else Verdict("faq", rest.verdict.sources)
        return self._unless_blocked(replace(rest, says=f"{owners} {rest.says}".strip(), verdict=verdict))

    async def _plan(self, sentences: list[Sentence], history: History) -> Plan:
        asking = [each for each in sentences if not each.asks_nothing]
        move = asking[-1].intent if asking and all(each.intent in MOVES for each in asking) else None
        if "more" in history.last_own_words and is_a_yes(self._newest.words):
            move = "go_on"
        if history.last_reply and is_a_backchannel(self._newest.words) and unplayed(history.last_reply):
            move = "go_on"  # it cut in only because the client stops a reply at any speech
        if move and (plan := await self._move(move, history)):
            return plan
        own = [each for each in asking if each.intent in ABOUT_ITSELF and not await self._is_covered(each, history)]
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
            return await self._from_documents(self.library, says, rest, history)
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

    async def _owners_answers(self, sentences: list[Sentence]) -> tuple[str, list[Sentence]]:
        """Returns the answers from `[[faq]]` and `pitch`, and the sentences that they leave."""
        answers = [await self._owners_answer(each.text) if each.intent not in MOVES else "" for each in sentences]
        if len(sentences) > 1 and not all(answers) and (found := self.faqs.find(self._newest.words, by_meaning=False)):
            return in_some_language(found[0].answer, self.language), []
        left = [each for each, its in zip(sentences, answers, strict=True) if not its]
        return " ".join(dict.fromkeys(filter(None, answers))), left

    async def _owners_answer(self, question: str) -> str:
        if found := await asyncio.to_thread(self.faqs.find, question, self.has_classifier):
            answer, paraphrased = in_some_language(found[0].answer, self.language), found[1]
            # "Is the battery guaranteed?" is close to "Is the battery removable?", and the documents may answer it.
            if not (paraphrased and self.library and (self.language or "en") == "en"):
                return answer
            if await self.library.is_an_answer(f"{paraphrased} {answer.removeprefix(paraphrased)}", question):
                return answer
        if not (pitch := self.identity.showcase.pitch):
            return ""
        is_wanted = await asyncio.to_thread(self._wants_the_pitch, question)
        return in_some_language(pitch, self.language) if is_wanted else ""

    def _wants_the_pitch(self, question: str) -> bool:
        """With a picture, "What is this?" is about the picture."""
        if (self._has_picture and not terms_of(question)) or self._newest.pictures:
            return False
        return asks_for_the_pitch(question, self.own_names, self.language if self.has_classifier else None)

    async def _move(self, move: str, history: History) -> Plan | None:
        """Returns None for "Go on" as a first message, which is no move."""
        last = history.last_reply
        if move == "stop":
            return Plan(self.say("stop"), Verdict("booth"), is_silent=True)
        if last is None:
            return Plan(self.say("nothing_said"), Verdict("booth")) if move == "repeat" or self.library else None
        if again := (last.whole_text or last.text) if move == "repeat" else unplayed(last):
            return self._unless_blocked(Plan(again, Verdict("booth")))  # a client can send any history
        if self.library and (plan := await self._go_on(self.library, history)):
            return plan
        if not self.identity.without_own_words(last.text)[0] or (self.library and not self._has_picture):
            return Plan(self.say("nothing_more"), Verdict("booth"))
        return self._from_the_model("", [Sentence(self._newest.words)], history)

    async def _is_covered(self, sentence: Sentence, history: History) -> bool:
        """Whether the documents answer what sounds like a question about the assistant: "Where is the data kept?"."""
        if not self.library or sentence.score > _SURE:
            return False
        return (await self._search(self.library, sentence.text, history.answered)).is_strong

    def _courtesy(self, sentences: Sequence[Sentence]) -> str | None:
        """Returns the answer to mere small talk, unless a model may give it in the prompt's tone."""
        if not sentences or self._newest.pictures or any(each.intent not in SMALL_TALK for each in sentences):
            return None
        last = sentences[-1].intent
        return last if self.library or (last == "greeting" and self.identity.showcase.greeting) else None

    async def _from_documents(
        self, library: Library, says: str, sentences: Sequence[Sentence], history: History
    ) -> Plan:
        if self._newest.clips and self._newest.transcript is None:
            raise Incompatible(
                "This booth answers from documents, and no engine transcribes. Type the question instead.",
                advice='Add an engine with role "listen".',
            )
        asked = [each for each in sentences if each.intent not in SMALL_TALK]
        matches = await self._search_each(library, asked, history.answered)
        question, found = " ".join(each.text for each in asked), [each for each in matches if each.passages]
        if self._has_picture and self._is_about_the_picture(question, asked, [*found, Match()][0]):
            return await self._from_the_picture(says, sentences, history)
        if not found:
            if not says and is_elliptical(question):  # "And in Tokyo?"
                says = " ".join(self.say(each) for each in history.last_own_words if each in CANNOT_KNOW)
            if not says and any(each.intent == "personal" and each.score > _SURE for each in asked):
                return Plan(self.say("ai"), Verdict("booth"))
            return Plan(
                f"{says} {self.say('decline')}".strip(), with_the_search(Verdict("declined", declined=True), matches)
            )
        passages = list(dict.fromkeys(passage for each in found for passage in first_part(each.passages)))
        is_whole = all(first_part(each.passages) == each.passages for each in found)
        plan = self._quote(passages, "more" if not is_whole else "not_the_rest" if len(found) < len(matches) else "")
        plan = replace(plan, verdict=with_the_search(plan.verdict, matches))
        if self.identity.showcase.answers == "quote" or plan.verdict.declined:
            return replace(plan, says=f"{says} {plan.says}".strip())
        earlier = history.answered[-1][0] if history.answered and is_elliptical(question) else ""
        assistant, is_strong = self.identity.showcase.assistant, all(each.is_strong for each in matches)
        request, accepts = compose(
            self.request, f"{earlier} {question}".strip(), passages, is_strong, assistant, self.blocked
        )
        request = with_system_prompt(request, self.identity.showcase)
        return Plan(says, plan.verdict, request, watched=frozenset(), accepts=accepts, quote=plan.says)

    async def _search_each(self, library: Library, asked: Sequence[Sentence], turns: Turns) -> list[Match]:
        """Searches for each question of a message. A later one can lean on the answer to an earlier one."""
        questions = [each.text for each in asked if each.intent != "remark" and is_a_question(each.text)]
        if not 1 < len(questions) <= _MAX_QUESTIONS:
            questions = [" ".join(each.text for each in asked)] * bool(asked)
        matches = []
        for question in questions:
            matches.append(match := await self._search(library, question, turns))
            turns = [*turns, (question, quote(match.passages).says)] if match.passages else turns
        return matches

    async def _search(self, library: Library, question: str, turns: Turns) -> Match:
        if not await asyncio.to_thread(self._wants_the_pitch, question):
            return await library.search(question, turns, self.language)
        opening = library.opening()
        return (
            replace(opening, passages=(), further=opening.passages + opening.further)
            if self.identity.showcase.pitch
            else opening
        )

    async def _go_on(self, library: Library, history: History) -> Plan | None:
        """Searches again for the last real question, and gives what has not been said of its answer or after it."""
        turns = await asyncio.to_thread(history.since_the_last_question) if self.has_classifier else []
        if not turns:
            return None
        asked = [each for each in await asyncio.to_thread(understand, turns[0][0]) if each.intent not in SMALL_TALK]
        said, before = " ".join(answer for _, answer in turns), history.turns[: -len(turns)][-TURNS_REMEMBERED:]
        matches = await self._search_each(library, asked, before)
        rest = [each for match in matches for each in match.passages if each.own not in said]
        if rest:
            return self._quote(part := first_part(rest), "more" if len(part) < len(rest) else "")
        further = [each for match in matches for each in match.further if each.own not in said]
        section = list(takewhile(lambda each: each.section == further[0].section, further))
        return self._quote(first_part(section), "") if section else None

    def _quote(self, passages: Sequence[Passage], ending: str) -> Plan:
        plan = quote(passages)
        return self._unless_blocked(replace(plan, says=f"{plan.says} {self.say(ending)}") if ending else plan)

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
