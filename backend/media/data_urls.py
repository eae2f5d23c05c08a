"""Encodes and decodes base64 and data: URLs. The app never fetches a link or opens a path that a request names."""

import binascii
from base64 import b64encode

from backend.errors import BadInput, TooLarge

_URL_SAFE = bytes.maketrans(b"-_", b"+/")


def to_base64(data: bytes) -> str:
    return b64encode(data).decode()


def to_data_url(data: bytes, media_type: str) -> str:
    return f"data:{media_type};base64,{to_base64(data)}"


def from_data_url(url: str, param: str) -> bytes:
    if not url[:5].lower().startswith("data:"):
        raise BadInput(f"{param} must be a data: URL. Links and paths are never opened.", param=param)
    return from_base64(url, param)


def from_base64(text: str, param: str) -> bytes:
    """Decode base64 leniently: bare or in a data: URL, wrapped in lines, with or without padding."""
    try:
        body = text.rpartition(",")[2].encode("ascii").translate(_URL_SAFE, b" \t\r\n")
        return binascii.a2b_base64(body + b"=" * (-len(body) % 4), strict_mode=True)
    except (binascii.Error, ValueError) as error:
        raise BadInput(
            f"{param} is not valid base64. Encode the file's bytes and send it again.", param=param
        ) from error


def check_size(data: bytes, max_bytes: int) -> None:
    if len(data) > max_bytes:
        raise TooLarge(f"This file is larger than {max_bytes // 2**20} MB. Send a smaller or shorter one.")
