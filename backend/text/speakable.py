"""Strips Markdown, code blocks, emoji and reasoning from streamed text, leaving the words to be spoken.

It works on whole words, so the result does not depend on how the text was cut into deltas.
"""

import html
import re

CJK_STOPS = "。！？"
CJK_PAUSES = "，、；："

_WORD = re.compile(rf"[^\s{CJK_STOPS}{CJK_PAUSES}]*(?:\s|[{CJK_STOPS}{CJK_PAUSES}])")
# The opening and closing tags of reasoning, which is never read aloud.
HIDDEN_REASONING = {
    "<think>": "</think>",
    "<thinking>": "</thinking>",
    "<reasoning>": "</reasoning>",
    "<|channel>": "<channel|>",
}
_HIDDEN = HIDDEN_REASONING | {"```": "```", "~~~": "~~~"}
_MARKER = re.compile("(" + "|".join(map(re.escape, sorted({*_HIDDEN, *_HIDDEN.values()}))) + ")")
_EMOJI = re.compile(
    "[\U0001f000-\U0001faff\u2300-\u23ff\u2600-\u27bf\u2b00-\u2bff\ufe0f\u200d\u20e3\U000e0020-\U000e007f]+"
)
_REWRITES = [
    (re.compile(r"\]\([^\s)]*\)"), ""),  # a link keeps its words
    (re.compile(r"<?https?://(?:www\.)?([\w.-]*\w)\S*?([.,;:!?]*)$"), r"\1\2"),
    (re.compile(r"</?(?:a|b|i|u|p|em|br|li|ul|ol|div|span|strong|code|sup|sub|h\d)/?>"), " "),
    (re.compile(r"(?<=\d)\*(?=\d)"), "×"),
    (re.compile(r"\\[()\[\],;!]|\\(?:left|right|text|mathrm|displaystyle)\b"), ""),  # LaTeX that only sets the type
    (re.compile(r"\\(?=[A-Za-z])"), " "),
    (re.compile(r"!?\[|[\]*`\\]|~~|^#+$"), ""),
    (re.compile(r"(?<![^|]):?[-=]{3,}:?(?![^|])"), ""),  # a rule, alone or in a table
    (re.compile(r"[_|\x00-\x1f]+"), " "),
]
_BULLETS = ("-", "+", "•", "*")
_PUNCTUATED = re.compile(rf"[.!?…,;:{CJK_STOPS}{CJK_PAUSES}][\"'”’)]*$")

# A marker between words, where a line break or an emoji ends a sentence that has no punctuation.
BREAK = "\n"


class SpeakableWords:
    def __init__(self) -> None:
        self._unfinished = ""
        self._closer: str | None = None
        self._line_start = True
        self._after_emoji = False
        self._previous = ""

    def feed(self, text: str) -> list[str]:
        self._unfinished += text
        words, at = [], 0
        while match := _WORD.match(self._unfinished, at):
            words += self._read(match.group())
            at = match.end()
        self._unfinished = self._unfinished[at:]
        return words

    def finish(self) -> list[str]:
        return self.feed(" ")

    def _read(self, chunk: str) -> list[str]:
        words = []
        for part in _MARKER.split(chunk.strip()):
            if self._closer:
                self._closer = None if part == self._closer else self._closer
            elif part in _HIDDEN:
                self._closer = _HIDDEN[part]
            elif part and not _MARKER.fullmatch(part):
                words += self._plain(part)
        if chunk.endswith("\n") and not self._closer:
            words.append(BREAK)
            self._line_start = True
        return words

    def _plain(self, word: str) -> list[str]:
        if self._line_start and not word.strip(">"):  # a quoted line starts after its marks
            return []
        line_start, self._line_start = self._line_start, False
        if line_start and word in _BULLETS:
            return []
        if line_start and re.fullmatch(r"\d{1,2}[.)]", word):
            word = word[:-1] + ":"  # a list's number leads into its item
        if word == "*" and self._previous[-1:].isdigit():
            word = "×"
        word = html.unescape(word) if ";" in word else word
        for pattern, replacement in _REWRITES:
            word = pattern.sub(replacement, word)
        words = []
        for index, between_emoji in enumerate(_EMOJI.split(word)):
            self._after_emoji |= index > 0
            for plain in between_emoji.split():
                if self._after_emoji and plain[0].isupper() and not is_punctuated(self._previous):
                    words.append(BREAK)
                words.append(plain)
                self._after_emoji, self._previous = False, plain
        return words


def is_punctuated(word: str) -> bool:
    return bool(_PUNCTUATED.search(word))
