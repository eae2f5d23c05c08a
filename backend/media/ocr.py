"""OCR with RapidOCR's detector and recogniser. Only the worker and the documents' reader import this."""

import re
from collections.abc import Generator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path

import cv2
import numpy as np
import rapidocr
from numpy.typing import NDArray
from PIL import Image
from rapidocr.ch_ppocr_det import TextDetector
from rapidocr.ch_ppocr_rec import TextRecInput, TextRecognizer
from rapidocr.utils.log import logger
from rapidocr.utils.parse_parameters import ParseParams

from backend.media.reading import Phrase, Reading, in_lines

Boxes = NDArray[np.float32]  # box, corner, x and y
Pixels = NDArray[np.uint8]

MODEL = "PP-OCRv6-small"
MAX_PHRASES = 600
_FIRST_LOOK_PIXELS, _MAX_PIXELS = 450_000, 2_500_000
_LEGIBLE_HEIGHT = 16  # of a box, in the detector's pixels; in lower ones it joins lines and loses words
_MIN_CONFIDENCE, _SURE_CONFIDENCE = 0.5, 0.93
# Print in a script that the recogniser lacks comes back doubtful, or with too few characters for its length.
_LEGIBLE_CONFIDENCE = 0.85
_CHARACTERS_A_SQUARE = 0.75  # Chinese has about one, and Latin letters two
_LINE_SHAPE = 3  # squares; a shorter box says too little
_MOST_ILLEGIBLE = 0.15  # of the lines' length; a worn receipt has less
_LEADER = re.compile(r"[.·_…-]{3,}")  # the dots that lead from a label to its figure
_TIME_AFTER_A_DATE = re.compile(r"([-/.]\d{2,4})(?=\d\d:\d\d)")  # the recogniser drops the space between them
_PHRASES_A_STEP, _PHRASES_FOR_ORIENTATION = 16, 4


class Ocr:
    def __init__(self, threads: int) -> None:
        cv2.setNumThreads(0)
        package = Path(rapidocr.__file__).parent
        config = ParseParams.load(package / "config.yaml")
        engine = config.EngineConfig.onnxruntime
        # The models are in the wheel. Naming them keeps the library from looking for them on the network.
        config.Det.model_path = str(package / "models" / "PP-OCRv6_det_small.onnx")
        config.Rec.model_path = str(package / "models" / "PP-OCRv6_rec_small.onnx")
        config.Det.limit_type, config.Det.limit_side_len = "max", 2**14
        config.Rec.rec_img_shape, config.Rec.font_path = [3, 48, 48], None  # by default a short word is padded to 320
        logger.setLevel("ERROR")
        engine.intra_op_num_threads = threads
        config.Det.engine_cfg = engine
        self._detector = TextDetector(config.Det)
        engine.intra_op_num_threads = 1  # a phrase is too small to share out, so each thread takes its own
        config.Rec.engine_cfg = engine
        self._recogniser, self._threads = TextRecognizer(config.Rec), ThreadPoolExecutor(threads)

    def read(self, image: Image.Image) -> Reading:
        steps = self.read_in_steps(image)
        while True:
            try:
                next(steps)
            except StopIteration as end:
                return end.value  # type: ignore[no-any-return]

    def read_in_steps(self, image: Image.Image) -> Generator[None, None, Reading]:
        """Reads a picture that may be tilted, sideways or upside down. It yields often, so that others get a turn."""
        pixels = np.ascontiguousarray(np.asarray(image.convert("RGB"))[..., ::-1])
        if not len(boxes := self._detect(pixels)):
            return Reading()
        yield
        angle = self._upright(pixels, boxes, _direction(boxes))
        boxes = _from_the_top_left(boxes, angle)
        level = _turned(boxes, angle)
        order, found = iter(np.argsort(level[:, 0, 1])[:MAX_PHRASES]), list[tuple[int, str, float]]()
        while batch := list(islice(order, _PHRASES_A_STEP)):
            yield
            found += [(at, *read) for at, read in zip(batch, self._recognise(pixels, boxes[batch]), strict=True)]
        illegible, phrases = _illegible(found, _squares(boxes)), []
        for at, read, confidence in found:
            text = " ".join(_TIME_AFTER_A_DATE.sub(r"\1 ", _LEADER.sub(" ", read)).split())
            least = _MIN_CONFIDENCE if len(text) > 3 else 0.8  # shapes pass for a letter
            if text and confidence > least and at not in illegible:
                xs, ys = level[at].T.tolist()
                corners = tuple((round(x / image.width, 4), round(y / image.height, 4)) for x, y in boxes[at].tolist())
                phrases.append(Phrase(text, min(xs), (ys[0] + ys[1]) / 2, max(xs), (ys[2] + ys[3]) / 2, corners))
        return Reading(in_lines(phrases), len(boxes) <= MAX_PHRASES, not illegible)

    def _detect(self, pixels: Pixels) -> Boxes:
        """Looks at a small copy, which is enough for most photos, and closer only if it has small print."""
        height, width = pixels.shape[:2]
        most = min(2, (_MAX_PIXELS / (height * width)) ** 0.5)
        screens = max(1, max(height, width) / min(height, width) / 2)  # of a long screenshot
        scale = min(1, most, (screens * _FIRST_LOOK_PIXELS / (height * width)) ** 0.5)
        if len(boxes := self._detect_at(pixels, scale)):
            wanted = min(most, _LEGIBLE_HEIGHT / float(np.median(_sides(boxes).min(axis=1))))
            return self._detect_at(pixels, wanted) if wanted > 1.15 * scale else boxes
        return boxes

    def _detect_at(self, pixels: Pixels, scale: float) -> Boxes:
        size = np.array(pixels.shape[1::-1])
        scaled = np.maximum(1, np.round(size * scale / 32)).astype(int) * 32
        how = cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC
        boxes = self._detector(cv2.resize(pixels, scaled.tolist(), interpolation=how)).boxes
        return np.zeros((0, 4, 2), np.float32) if boxes is None else (boxes * size / scaled).astype(np.float32)

    def _upright(self, pixels: Pixels, boxes: Boxes, angle: float) -> float:
        """Returns the angle, or its opposite if a few middling phrases read better that way round."""
        by_length = np.argsort(_squares(boxes))
        first = max(0, min(len(boxes) * 2 // 3, len(boxes) - _PHRASES_FOR_ORIENTATION))
        sample = boxes[by_length[first:][:_PHRASES_FOR_ORIENTATION]]

        def confidence(at: float) -> float:
            # The fourth power makes one sure line count for more than several in a script that it cannot read.
            found = zip(self._recognise(pixels, _from_the_top_left(sample, at)), _squares(sample), strict=True)
            return float(np.mean([0 if _is_sparse(text, squares) else sure**4 for (text, sure), squares in found]))

        as_it_is = confidence(angle)
        return angle if as_it_is > _SURE_CONFIDENCE**4 or as_it_is >= confidence(angle + np.pi) else angle + np.pi

    def _recognise(self, pixels: Pixels, boxes: Boxes) -> list[tuple[str, float]]:
        def recognise(box: Boxes) -> tuple[str, float]:
            width, height = np.maximum(2, _sides(box[None])[0]).astype(int).tolist()
            square = np.array([[0, 0], [width, 0], [width, height], [0, height]], np.float32)
            crop = cv2.warpPerspective(
                pixels, cv2.getPerspectiveTransform(box, square), (width, height), borderMode=cv2.BORDER_REPLICATE
            )
            is_upended = height > 2.5 * width  # as the label of a chart's axis is
            found = self._recogniser(
                TextRecInput([np.rot90(crop, turns) for turns in ((1, 3) if is_upended else (0,))])
            )
            confidence, text = max(zip(found.scores, found.txts or (), strict=True))
            return text, confidence

        return list(self._threads.map(recognise, boxes))


def _illegible(found: list[tuple[int, str, float]], squares: Boxes) -> set[int]:
    """Returns every doubtful box if more than the odd smudge could not be read, and otherwise none."""

    def below(least: float) -> list[int]:
        return [at for at, text, confidence in found if confidence < least or _is_sparse(text, squares[at])]

    unread = sum(squares[at] for at in below(_LEGIBLE_CONFIDENCE) if squares[at] > _LINE_SHAPE)
    return set(below(_SURE_CONFIDENCE)) if unread > _MOST_ILLEGIBLE * sum(squares[at] for at, *_ in found) else set()


def _is_sparse(text: str, squares: float) -> bool:
    return squares > _LINE_SHAPE and len(text) < _CHARACTERS_A_SQUARE * squares


def _squares(boxes: Boxes) -> Boxes:
    """Returns how many times as long as high each box is."""
    return np.asarray(_sides(boxes).max(axis=1) / _sides(boxes).min(axis=1))


def _sides(boxes: Boxes) -> Boxes:
    return np.asarray(np.linalg.norm(boxes[:, [1, 3]] - boxes[:, :1], axis=2))


def _direction(boxes: Boxes) -> float:
    """Returns the angle at which most of the text runs, between a quarter turn either way."""
    sides = _sides(boxes)
    along = (boxes[:, [1, 3]] - boxes[:, :1])[np.arange(len(boxes)), sides.argmax(axis=1)]
    # Doubling an angle makes opposite ones alike. A box that is nearly square says little.
    doubled = np.exp(2j * np.arctan2(along[:, 1], along[:, 0]))
    weights = np.maximum(0, sides.max(axis=1) - 1.5 * sides.min(axis=1))
    return float(np.angle((doubled * weights).sum())) / 2


def _turned(boxes: Boxes, angle: float) -> Boxes:
    cosine, sine = np.cos(angle), np.sin(angle)
    return boxes @ np.array([[cosine, -sine], [sine, cosine]], np.float32)


def _from_the_top_left(boxes: Boxes, angle: float) -> Boxes:
    """Orders each box's corners clockwise, from the one that is top left to a reader."""
    first = _turned(boxes, angle).sum(axis=2).argmin(axis=1)
    return np.take_along_axis(boxes, ((first[:, None] + np.arange(4)) % 4)[..., None], axis=1)
