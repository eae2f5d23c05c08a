"""How well the app hears and sees, beside the stock models: `python -m benchmarks.accuracy [--url URL]`.

The app is asked through its HTTP API. The stock models run here, in plain transformers and float32.
Both are scored by the same code, and the exit status is 1 if the app misses a target.
"""

import argparse
import csv
import json
import mimetypes
import re
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import jiwer
import soundfile
import soxr
import torch
from openai import OpenAI
from PIL import Image, ImageOps
from transformers import AutoModelForImageTextToText, AutoModelForSpeechSeq2Seq, AutoProcessor, AutoTokenizer

from backend.media.data_urls import to_data_url

STOCK_LISTENER = "openai/whisper-base"
STOCK_VIEWER = "HuggingFaceTB/SmolVLM-500M-Instruct"
LONGEST_EDGE = 1024
ANSWER_TOKENS = 64
WER_ALLOWANCE = 1.5  # points
DEFAULT_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"

Row = dict[str, str]


def read_table(path: Path) -> list[Row]:
    """Its rows, each with the "path" of its file."""
    with path.open(encoding="utf-8", newline="") as file:
        rows = csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE)
        return [row | {"path": str(path.parent / row["file"])} for row in rows]


def app_transcripts(client: OpenAI, clips: list[Row]) -> Iterator[str]:
    for clip in clips:
        yield client.audio.transcriptions.create(model="default", file=Path(clip["path"])).text


def app_answers(client: OpenAI, questions: list[Row]) -> Iterator[str]:
    for question in questions:
        url = to_data_url(Path(question["path"]).read_bytes(), mimetypes.guess_type(question["path"])[0] or "")
        content = [{"type": "image_url", "image_url": {"url": url}}, {"type": "text", "text": question["question"]}]
        reply = client.chat.completions.create(
            model="default", messages=[{"role": "user", "content": content}], temperature=0, max_tokens=ANSWER_TOKENS
        )
        yield reply.choices[0].message.content or ""


def stock_transcripts(clips: list[Row]) -> Iterator[str]:
    processor = AutoProcessor.from_pretrained(STOCK_LISTENER)
    model = AutoModelForSpeechSeq2Seq.from_pretrained(STOCK_LISTENER, dtype=torch.float32)
    rate = processor.feature_extractor.sampling_rate
    for clip in clips:
        channels, file_rate = soundfile.read(clip["path"], dtype="float32", always_2d=True)
        samples = soxr.resample(channels.mean(axis=1), file_rate, rate)
        inputs = processor(samples, sampling_rate=rate, return_tensors="pt", return_attention_mask=True)
        tokens = model.generate(**inputs, task="transcribe", num_beams=1, do_sample=False)
        yield processor.decode(tokens[0], skip_special_tokens=True).strip()


def stock_answers(questions: list[Row]) -> Iterator[str]:
    processor = AutoProcessor.from_pretrained(STOCK_VIEWER, size={"longest_edge": LONGEST_EDGE})
    model = AutoModelForImageTextToText.from_pretrained(STOCK_VIEWER, dtype=torch.float32)
    for question in questions:
        picture = ImageOps.exif_transpose(Image.open(question["path"])).convert("RGB")
        content = [{"type": "image"}, {"type": "text", "text": question["question"]}]
        prompt = processor.apply_chat_template([{"role": "user", "content": content}], add_generation_prompt=True)
        inputs = processor(text=prompt, images=[picture], return_tensors="pt")
        tokens = model.generate(**inputs, max_new_tokens=ANSWER_TOKENS, do_sample=False)
        yield processor.decode(tokens[0, inputs["input_ids"].shape[1] :], skip_special_tokens=True).strip()


def word_errors(clips: list[Row], transcripts: list[str]) -> list[tuple[int, int]]:
    """For each clip, its errors and the words of its reference, after Whisper's own normalisers."""
    tokenizer = AutoTokenizer.from_pretrained(STOCK_LISTENER)

    def words(text: str, language: str) -> str:
        plain = tokenizer.normalize(text) if language == "en" else tokenizer.basic_normalize(text)
        # Chinese has no spaces, so each character counts as a word.
        return " ".join(re.sub(r"[\u4e00-\u9fff]", r" \g<0> ", plain).split())

    counts = []
    for clip, transcript in zip(clips, transcripts, strict=True):
        reference = words(clip["text"], clip["language"])
        edits = jiwer.process_words(reference, words(transcript, clip["language"]))
        counts.append((edits.substitutions + edits.deletions + edits.insertions, len(reference.split())))
    return counts


def is_right(answer: str, accepted_answers: str) -> bool:
    """Whether an accepted answer appears in it as whole words, in any letter case."""
    return any(re.search(rf"(?i)(?<!\w){re.escape(one)}(?!\w)", answer) for one in accepted_answers.split("|"))


def report_speech(clips: list[Row], app: list[str], stock: list[str]) -> bool:
    groups: dict[str, Callable[[Row], bool]] = {
        "English": lambda clip: clip["language"] == "en",
        "Other languages": lambda clip: clip["language"] != "en",
        "All": lambda clip: True,
    }
    scores = list(zip(clips, word_errors(clips, app), word_errors(clips, stock), strict=True))
    for (clip, ours, theirs), our_text, their_text in zip(scores, app, stock, strict=True):
        if ours != theirs:
            print(f"{clip['file']}\n  app   ({ours[0]} wrong) {our_text}\n  stock ({theirs[0]} wrong) {their_text}")
    print("\n| Speech | Clips | Words | App WER | Stock WER |\n|---|---|---|---|---|")
    gaps = {}
    for name, belongs in groups.items():
        if group := [(ours[0], theirs[0], ours[1]) for clip, ours, theirs in scores if belongs(clip)]:
            our_errors, their_errors, words = map(sum, zip(*group, strict=True))
            gaps[name] = 100 * (our_errors - their_errors) / words
            print(f"| {name} | {len(group)} | {words} | {our_errors / words:.1%} | {their_errors / words:.1%} |")
    # The other languages have too few words to be judged alone: one of them is worth a point.
    return max(gaps["All"], gaps.get("English", 0)) <= WER_ALLOWANCE


def report_pictures(questions: list[Row], app: list[str], stock: list[str]) -> bool:
    groups: dict[str, list[tuple[bool, bool]]] = {}
    for question, our_text, their_text in zip(questions, app, stock, strict=True):
        ours, theirs = (is_right(text, question["accepted_answers"]) for text in (our_text, their_text))
        name = "One photo in eight orientations" if question["file"].startswith("exif-") else "Distinct pictures"
        groups.setdefault(name, []).append((ours, theirs))
        if ours != theirs:
            print(f"{question['file']}: {question['question']} ({question['accepted_answers']})")
            print(f"  app   {our_text!r}\n  stock {their_text!r}")
    print("\n| Pictures | Questions | App right | Stock right |\n|---|---|---|---|")
    totals = {name: tuple(map(sum, zip(*group, strict=True))) for name, group in groups.items()}
    for name, (ours, theirs) in totals.items():
        print(f"| {name} | {len(groups[name])} | {ours} | {theirs} |")
    return all(ours >= theirs for ours, theirs in totals.values())


def kept(folder: Path | None, name: str, outputs: Iterator[str]) -> list[str]:
    """The outputs, from the folder if an earlier run left them there."""
    if folder is None:
        return list(outputs)
    file = folder / f"{name}.json"
    if not file.exists():
        folder.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps(list(outputs), indent=0))
    return json.loads(file.read_text())


@contextmanager
def app_url(given: str | None) -> Iterator[str]:
    if given:
        yield given.rstrip("/").removesuffix("/v1")
        return
    from harness.servers import running_app  # only a checkout has it

    with tempfile.TemporaryDirectory() as data_dir, running_app("cpu", Path(data_dir)) as app:
        yield app.url


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--url", help="a running app; without it, one is started on the cpu profile")
    parser.add_argument("--data", type=Path, default=DEFAULT_DATA, help="the folder that holds speech/ and images/")
    parser.add_argument("--only", choices=("speech", "pictures"))
    parser.add_argument("--keep-stock", type=Path, metavar="DIR", help="save the stock outputs here, and reuse them")
    options = parser.parse_args()
    try:
        clips = read_table(options.data / "speech" / "transcripts.tsv")
        questions = read_table(options.data / "images" / "questions.tsv")
    except FileNotFoundError as error:
        parser.error(f"{error.filename} is missing. Name the folder of the test data with --data.")

    parts = {
        "speech": (clips, app_transcripts, stock_transcripts, report_speech),
        "pictures": (questions, app_answers, stock_answers, report_pictures),
    }
    missed = []
    with app_url(options.url) as url:
        client = OpenAI(base_url=f"{url}/v1", api_key="benchmark", max_retries=0)
        for name in [options.only] if options.only else parts:
            rows, ask_app, ask_stock, report = parts[name]
            print(f"\nMeasuring {name}: {len(rows)} requests to the app, and as many to the stock model.", flush=True)
            if not report(rows, list(ask_app(client, rows)), kept(options.keep_stock, name, ask_stock(rows))):
                missed.append(name)
    print(f"\nTarget missed: {', '.join(missed)}." if missed else "\nTargets met.")
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
