"""Makes the one-click examples in assets/examples: `python -m benchmarks.make_examples`.

The questions are spoken by Piper voices that were trained on public-domain recordings. The pictures are
drawn here, and their lettering needs the DejaVu fonts.
"""

import math
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import soundfile
from huggingface_hub import hf_hub_download
from PIL import Image, ImageDraw, ImageFont
from piper import PiperVoice, SynthesisConfig

from assets import ASSETS
from backend.media.audio import LISTEN_RATE, resample
from backend.media.output import SYNTHETIC_TAG

ROOT, EXAMPLES = ASSETS.parent, ASSETS / "examples"
QUESTIONS = {
    "capital.flac": ("john", "What is the capital of France?"),
    "sky.flac": ("ljspeech", "Why is the sky blue?"),
    "bridge.flac": ("john", "Tell me about the Golden Gate Bridge."),
    "order.flac": ("john", "Could I have two large coffees and a slice of lemon cake, please?"),
    "colour.flac": ("john", "What color is the house?"),
}
WIDTH, HEIGHT = 1024, 768
OVERSAMPLING = 3  # Pillow does not smooth the edges of shapes
SANS, SANS_BOLD = "DejaVuSans.ttf", "DejaVuSans-Bold.ttf"
SERIF, SERIF_BOLD = "DejaVuSerif.ttf", "DejaVuSerif-Bold.ttf"


def voiced(speaker: str, text: str, pace: float = 1.1) -> np.ndarray:
    model = f"en/en_US/{speaker}/medium/en_US-{speaker}-medium.onnx"
    voice = PiperVoice.load(*(hf_hub_download("rhasspy/piper-voices", name) for name in (model, f"{model}.json")))
    unhurried = SynthesisConfig(length_scale=pace, noise_scale=0.4, noise_w_scale=0.4, volume=0.8)
    sound = np.concatenate([chunk.audio_float_array for chunk in voice.synthesize(text, unhurried)])
    return resample(sound, voice.config.sample_rate, LISTEN_RATE)


def speak(speaker: str, text: str, target: Path) -> None:
    kind = {"format": "OGG", "subtype": "OPUS"} if target.suffix == ".opus" else {"subtype": "PCM_16"}
    with soundfile.SoundFile(target, "w", LISTEN_RATE, 1, **kind) as file:
        file.title, file.comment = text, SYNTHETIC_TAG
        file.write(np.pad(voiced(speaker, text), LISTEN_RATE * 3 // 10))


def make_babble_and_clips() -> None:
    """Six talkers at once, each at another pitch and pace; and the clips that examples/clips/clips.tsv lists."""
    talk = (ROOT / "benchmarks/documents/manual.md").read_text()
    sentences, talkers = re.findall(r"(?m)(?:^|(?<=\. ))[A-Z][a-z ,]{40,}\.", talk), []
    for at, pitch in enumerate((0.9, 0.92, 1, 1, 1.1, 1.08)):
        sound = voiced(("john", "ljspeech")[at % 2], " ".join(sentences[at::6][:8]), pitch)
        sound = np.resize(resample(sound, round(LISTEN_RATE * pitch), LISTEN_RATE), 20 * LISTEN_RATE)
        talkers.append(sound / sound.std())
    babble = np.sum(talkers, axis=0)
    soundfile.write(EXAMPLES / "babble.opus", 0.8 * babble / abs(babble).max(), LISTEN_RATE, "OPUS", format="OGG")
    for at, line in enumerate((ROOT / "examples/clips/clips.tsv").read_text().splitlines()[1:]):
        name, text = line.split("\t")
        speak(("john", "ljspeech")[at % 2], text, ROOT / "examples/clips" / name)


class Canvas:
    """Takes positions in the pixels of the finished picture."""

    def __init__(self, background: str) -> None:
        self._image = Image.new("RGB", (WIDTH * OVERSAMPLING, HEIGHT * OVERSAMPLING), background)
        self._draw = ImageDraw.Draw(self._image)

    def box(self, corners: Sequence[float], colour: str, radius: int = 0) -> None:
        self._draw.rounded_rectangle(_enlarged(corners), radius * OVERSAMPLING, colour)

    def oval(self, corners: Sequence[float], colour: str) -> None:
        self._draw.ellipse(_enlarged(corners), colour)

    def disc(self, x: float, y: float, radius: float, colour: str) -> None:
        self.oval((x - radius, y - radius, x + radius, y + radius), colour)

    def shape(self, points: Sequence[float], colour: str) -> None:
        self._draw.polygon(_enlarged(points), colour)

    def line(self, points: Sequence[float], colour: str, width: int) -> None:
        self._draw.line(_enlarged(points), colour, width * OVERSAMPLING)
        for x, y in zip(points[::2], points[1::2], strict=True):
            self.disc(x, y, width / 2, colour)

    def text(self, x: float, y: float, words: str, colour: str, font: str, size: int, anchor: str = "mm") -> None:
        self._draw.text(_enlarged((x, y)), words, colour, ImageFont.truetype(font, size * OVERSAMPLING), anchor)

    def save(self, target: Path) -> None:
        self._image.reduce(OVERSAMPLING).save(target, optimize=True)


def _enlarged(numbers: Sequence[float]) -> list[int]:
    return [round(number * OVERSAMPLING) for number in numbers]


def draw_house() -> Canvas:
    canvas = Canvas("#5fb6f2")
    for y in range(560):
        canvas.box((0, y, WIDTH, y + 1), f"hsl(204, 88%, {63 + y / 28:.1f}%)")
    for ray in range(12):
        across, down = math.cos(ray * math.pi / 6), math.sin(ray * math.pi / 6)
        canvas.line((140 + 76 * across, 135 + 76 * down, 140 + 100 * across, 135 + 100 * down), "#ffd84a", 10)
    canvas.disc(140, 135, 58, "#ffd23c")
    for x, y in ((690, 110), (40, 370)):
        canvas.box((x, y, x + 170, y + 46), "white", 23)
        canvas.disc(x + 58, y + 6, 30, "white")
        canvas.disc(x + 106, y, 40, "white")
    canvas.oval((-350, 480, 600, 900), "#9bd67f")
    canvas.oval((420, 455, 1400, 900), "#88cc70")
    canvas.oval((-500, 570, 1524, 1100), "#66b95a")
    canvas.shape((408, 640, 482, 640, 560, HEIGHT, 370, HEIGHT), "#efdcb2")

    canvas.box((545, 225, 593, 340), "#a92a26")
    canvas.box((537, 213, 601, 233), "#3b4257", 4)
    canvas.shape((240, 640, 240, 400, 445, 228, 650, 400, 650, 640), "#e03a32")
    for y in range(430, 630, 30):
        canvas.box((240, y, 650, y + 1), "#cd312b")
    canvas.line((212, 416, 445, 220, 678, 416), "#3b4257", 30)
    canvas.box((230, 630, 660, 648), "#d9d4cb", 5)
    canvas.box((400, 482, 490, 630), "white", 6)
    canvas.box((409, 491, 481, 630), "#7a4a2c", 3)
    canvas.disc(467, 564, 5, "#ffd23c")
    for x, y in ((320, 510), (570, 510), (445, 365)):
        canvas.box((x - 42, y - 42, x + 42, y + 42), "white", 6)
        for left in (x - 34, x + 3):
            for top in (y - 34, y + 3):
                canvas.box((left, top, left + 31, top + 31), "#bfe4fb", 2)

    canvas.oval((765, 648, 925, 678), "#56a74d")
    canvas.box((826, 470, 864, 666), "#7a4a2c", 8)
    for x, y, radius in ((778, 455, 68), (912, 455, 68), (845, 460, 72), (845, 375, 88)):
        canvas.disc(x, y, radius, "#2f8f4a")
    canvas.disc(822, 362, 50, "#3fa358")
    canvas.disc(768, 444, 36, "#3fa358")
    for x, y in ((90, 690), (160, 724), (250, 700), (660, 716), (740, 734), (960, 716)):
        for petal in range(5):
            canvas.disc(x + 8 * math.cos(petal * math.tau / 5), y + 8 * math.sin(petal * math.tau / 5), 6, "white")
        canvas.disc(x, y, 5, "#ffd23c")
    return canvas


def draw_chart() -> Canvas:
    canvas = Canvas("white")
    floor, pixels_a_scoop = 660, 4.7
    canvas.text(WIDTH / 2, 68, "Ice cream sales", "#1f2637", SANS_BOLD, 54)
    canvas.text(WIDTH / 2, 124, "Scoops a day", "#667085", SANS, 26)
    for scoops in range(0, 101, 25):
        y = floor - scoops * pixels_a_scoop
        canvas.line((120, y, 960, y), "#e4e7ec", 2)
        canvas.text(102, y, str(scoops), "#667085", SANS, 24, "rm")
    bars = (("Vanilla", 40, "#e9d49a"), ("Chocolate", 55, "#7b4b34"), ("Mango", 90, "#ffa41b"), ("Mint", 30, "#6fd0ad"))
    for place, (flavour, scoops, colour) in enumerate(bars):
        x, top = 225 + 210 * place, floor - scoops * pixels_a_scoop
        canvas.box((x - 70, top, x + 70, floor), colour, 12)
        canvas.box((x - 70, floor - 20, x + 70, floor), colour)
        canvas.text(x, top - 24, str(scoops), "#1f2637", SANS_BOLD, 30)
        canvas.text(x, floor + 42, flavour, "#1f2637", SANS_BOLD, 31)
    canvas.line((120, floor, 960, floor), "#1f2637", 3)
    return canvas


def draw_menu() -> Canvas:
    chalk, gold, slate = "#f7f3e8", "#f5c563", "#22312d"
    canvas = Canvas("#f0e4d0")
    canvas.box((44, 36, 980, 732), "#a9713f", 26)
    canvas.box((68, 60, 956, 708), slate, 12)
    canvas.disc(262, 172, 22, chalk)
    canvas.disc(262, 172, 13, slate)
    canvas.box((168, 142, 256, 208), chalk, 26)
    canvas.box((168, 142, 256, 172), chalk, 4)
    canvas.line((156, 218, 270, 218), chalk, 7)
    for x in (192, 212, 232):
        canvas.line([n for y in range(96, 130) for n in (x + 4 * math.sin(y / 5), y)], gold, 4)
    canvas.text(590, 168, "Café Menu", chalk, SERIF_BOLD, 84)
    canvas.line((156, 264, 868, 264), gold, 3)
    items = (("Coffee", "$3.50"), ("Tea", "$2.75"), ("Croissant", "$4.00"), ("Sandwich", "$7.25"))
    for place, (item, price) in enumerate(items):
        y = 356 + 96 * place
        canvas.text(156, y, item, chalk, SERIF, 56, "ls")
        canvas.text(868, y, price, gold, SERIF_BOLD, 56, "rs")
        for x in range(670, 176 + round(ImageFont.truetype(SERIF, 56).getlength(item)), -18):
            canvas.disc(x, y - 3, 2, "#7d8d87")
    return canvas


def main() -> None:
    EXAMPLES.mkdir(exist_ok=True)
    for name, draw in (("house.png", draw_house), ("chart.png", draw_chart), ("menu.png", draw_menu)):
        draw().save(EXAMPLES / name)
    for name, (speaker, text) in QUESTIONS.items():
        speak(speaker, text, EXAMPLES / name)


if __name__ == "__main__":
    main()
    make_babble_and_clips()
