import base64

import pytest

from backend.errors import BadInput, TooLarge
from backend.media.data_urls import check_size, from_base64, from_data_url, to_data_url

DATA = bytes(range(256))


@pytest.mark.parametrize(
    "text",
    [
        to_data_url(DATA, "audio/webm;codecs=opus"),
        base64.encodebytes(DATA).decode(),
        base64.urlsafe_b64encode(DATA).decode().rstrip("="),
    ],
    ids=["data-url", "wrapped", "url-safe"],
)
def test_base64_is_read_however_it_was_written(text):
    assert from_base64(text, "data") == DATA


@pytest.mark.parametrize("url", ["https://example.invalid/cat.png", "file:///cat.png", "cat.png", ""])
def test_links_and_paths_are_refused(url):
    with pytest.raises(BadInput, match="image_url must be a data: URL"):
        from_data_url(url, "image_url")


@pytest.mark.parametrize("text", ["not base64!", "é", "A"])
def test_broken_base64_names_its_field(text):
    with pytest.raises(BadInput, match="ref_audio is not valid base64"):
        from_base64(text, "ref_audio")


def test_one_byte_over_the_limit_is_too_large():
    check_size(bytes(2**20), 2**20)
    with pytest.raises(TooLarge, match="1 MB"):
        check_size(bytes(2**20 + 1), 2**20)
