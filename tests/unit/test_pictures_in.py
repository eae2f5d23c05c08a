import numpy as np
import pytest
from PIL import ExifTags, Image, ImageDraw, ImageFile, ImageFont, ImageOps

from backend.errors import BadInput
from backend.media.pictures import decode_picture
from harness.samples import as_seen, picture, picture_bytes, picture_difference

HOUSE = picture("house.png").reduce(4)
# How a camera stores an upright scene under each orientation tag.
STORED_AS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_90,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_270,
}


def seen(data):
    return as_seen(decode_picture(data, 120))


def stored_turned(image, tag, image_format):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = tag
    return picture_bytes(image.transpose(STORED_AS[tag]), image_format, exif=exif.tobytes())


def test_the_measure_of_difference_tells_a_mirrored_or_upturned_picture():
    assert picture_difference(ImageOps.mirror(HOUSE), HOUSE) > 15
    assert picture_difference(HOUSE.rotate(180), HOUSE) > 15


@pytest.mark.parametrize("image_format", ["HEIF", "AVIF", "WEBP", "GIF", "TIFF", "BMP", "PNG", "JPEG"])
def test_any_camera_format_reaches_the_engine_as_jpeg(image_format):
    # https://github.com/gradio-app/gradio/issues/7482
    result = seen(picture_bytes(HOUSE, image_format))
    assert (result.format, result.mode, result.size) == ("JPEG", "RGB", HOUSE.size)
    assert np.abs(np.asarray(result, float) - np.asarray(HOUSE, float)).mean() < 5


@pytest.mark.parametrize("image_format", ["JPEG", "PNG", "WEBP", "TIFF", "HEIF", "AVIF"])
def test_the_pixels_are_upright_under_every_orientation_tag(image_format):
    # https://github.com/gradio-app/gradio/issues/2287
    for tag in STORED_AS:
        result = seen(stored_turned(HOUSE, tag, image_format))
        assert result.size == HOUSE.size, tag
        assert picture_difference(result, HOUSE) < 3, tag
        assert not result.getexif(), "an engine would turn it a second time"


@pytest.mark.parametrize("image_format", ["JPEG", "TIFF"])
def test_a_large_photo_is_both_scaled_down_and_upright(image_format):
    # https://github.com/gradio-app/gradio/issues/2287
    result = seen(stored_turned(HOUSE.resize((4000, 3000), Image.Resampling.NEAREST), 6, image_format))
    assert result.width < 2500
    assert result.width / result.height == pytest.approx(4 / 3, rel=0.01)
    assert picture_difference(result, HOUSE) < 3


@pytest.mark.parametrize("mode", ["RGBA", "LA", "P"])
@pytest.mark.parametrize("ink", ["black", "white", "yellow", "navy"])
def test_lettering_on_a_clear_ground_stays_legible(ink, mode):
    # https://github.com/NousResearch/hermes-agent/issues/64548
    letters = Image.new("1", (320, 100))
    ImageDraw.Draw(letters).text((20, 10), "GATE 12", 1, ImageFont.load_default(70))
    label = Image.new("RGB", letters.size, ink)
    label.putalpha(letters)
    label = label.quantize() if mode == "P" else label.convert(mode)
    brightness, inked = np.asarray(seen(picture_bytes(label, "PNG")).convert("L")), np.asarray(letters)
    assert abs(brightness[inked].mean() - brightness[~inked].mean()) > 150


def test_pixels_under_transparency_stay_hidden():
    # https://github.com/NousResearch/hermes-agent/issues/64548
    hidden = HOUSE.copy()
    hidden.putalpha(0)
    assert np.asarray(seen(picture_bytes(hidden, "PNG"))).std() < 1


def test_sixteen_bit_greys_are_scaled_and_not_clipped():
    deep = Image.fromarray(np.asarray(HOUSE.convert("L"), np.uint16) * 257)
    assert picture_difference(seen(picture_bytes(deep, "PNG")), HOUSE) < 3


def test_where_a_photo_was_taken_is_not_passed_on():
    exif = Image.Exif()
    exif[ExifTags.Base.ImageDescription] = "12 Garden Row"
    photo = picture_bytes(HOUSE, "JPEG", exif=exif, comment="12 Garden Row")
    assert b"Garden Row" not in decode_picture(photo, 120).jpeg


def test_too_many_megapixels_are_refused_before_a_pixel_is_decoded(monkeypatch):
    data = picture_bytes(Image.new("1", (12_000, 11_000)), "PNG")
    monkeypatch.setattr(ImageFile.ImageFile, "load", lambda _: pytest.fail("the picture was decoded"))
    with pytest.raises(BadInput, match="132 megapixels, and the limit is 120"):
        decode_picture(data, 120)


@pytest.mark.parametrize("image_format", ["JPEG", "PNG", "WEBP", "HEIF", "AVIF", "GIF"])
def test_half_a_picture_is_refused(image_format):
    whole = picture_bytes(HOUSE, image_format)
    with pytest.raises(BadInput, match="cut off"):
        decode_picture(whole[: len(whole) // 2], 120)


@pytest.mark.parametrize(
    "data",
    [b"", b"<svg xmlns='http://www.w3.org/2000/svg'/>", picture_bytes(HOUSE, "EPS"), picture_bytes(HOUSE, "PDF")],
    ids=["empty", "svg", "eps", "pdf"],
)
def test_other_kinds_of_file_are_refused(data):
    with pytest.raises(BadInput, match="Try JPEG, PNG"):
        decode_picture(data, 120)
