"""An image source as a row of frames: image files of one page each, checked against the limits."""

import errno
import io
import re
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from typing import BinaryIO

import pillow_heif
from PIL import Image, ImageSequence, TiffImagePlugin

from scanledger.processors.contract import Part
from scanledger.processors.documents import bounds, records, tiff
from scanledger.processors.documents.pdf_parts import SCANS_PER_PART
from scanledger.schemas import media
from scanledger.schemas.limits import Limits
from scanledger.schemas.reasons import Reason, Refusal
from scanledger.schemas.results import Pages

PART_MAGIC = b"scanledger frames\n"
PNG_END = b"\0\0\0\0IEND\xaeB`\x82"

pillow_heif.register_heif_opener(thumbnails=False, depth_images=False, aux_images=False)
Image.MAX_IMAGE_PIXELS = None  # `limits.megapixels` takes its place

_FORMATS = ("JPEG", "PNG", "TIFF", "GIF", "WEBP", "BMP", "HEIF")
_DECODER_ERRORS = (
    OSError,
    ValueError,
    SyntaxError,
    EOFError,
    RuntimeError,
    LookupError,
    ArithmeticError,
    TypeError,
    struct.error,
)
_CUT = re.compile(r"truncat|unexpected end|not enough|beyond|exceeds", re.IGNORECASE)
_UNSUPPORTED = re.compile(r"unsupported|not available|unknown pixel|cannot handle|no decod", re.IGNORECASE)
_JPEG_MARKER = re.compile(rb"\xff([\xc0-\xcf\xd9-\xfe])")


@contextmanager
def decoding() -> Iterator[None]:
    """A decoder's complaints become refusals. They may quote the file, so none is kept."""
    try:
        yield
    except _DECODER_ERRORS as error:
        # A system error is the disk's fault, unless the file has asked for an impossible seek.
        if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):
            raise
        if _UNSUPPORTED.search(str(error)):
            raise Refusal(Reason.UNUSUAL_CODEC, "the image is coded in a way that is not supported") from None
        if _CUT.search(str(error)):
            raise Refusal(Reason.TRUNCATED, "the image stops before its last row") from None
        raise Refusal(Reason.DAMAGED, "the image cannot be decoded") from None


def open_frame(frame: bytes) -> Image.Image:
    if media.sniff(frame) == media.TIFF:  # `Image.open` would not say why it cannot read one
        return TiffImagePlugin.TiffImageFile(io.BytesIO(frame))
    return Image.open(io.BytesIO(frame), formats=_FORMATS)


def write_parts(source: BinaryIO, media_type: str, parts_out: BinaryIO, limits: Limits) -> list[Part]:
    with decoding():
        count = _count(source, media_type, limits)
        if count <= SCANS_PER_PART:
            return [Part(Pages(1, count), 0)]
        parts, frames = [], _frames(source, media_type, limits)
        for first in range(1, count + 1, SCANS_PER_PART):
            pages = Pages(first, min(first + SCANS_PER_PART - 1, count))
            size = parts_out.write(PART_MAGIC)
            for frame in islice(frames, SCANS_PER_PART):
                size += records.write(frame, parts_out)
            parts.append(Part(pages, size))
        return parts


def read_part(part: BinaryIO, media_type: str | None, limits: Limits) -> Iterator[bytes]:
    """The frames of a part, or of a source that is its own part."""
    if media_type is None:
        part.seek(len(PART_MAGIC))
        yield from records.read(part)
    else:
        with decoding():
            yield from _frames(part, media_type, limits)


def _frames(source: BinaryIO, media_type: str, limits: Limits) -> Iterator[bytes]:
    if media_type == media.TIFF:
        for index, directory in tiff.directories(source):
            if tiff.is_separable(directory):
                yield tiff.page_file(source, directory)
            else:
                image = Image.open(source, formats=_FORMATS)
                image.seek(index)
                yield _copy(image)
    elif _pages(image := Image.open(source, formats=_FORMATS)) > 1:
        decoded = 0
        for frame in ImageSequence.Iterator(image):  # any frame may be larger than the first
            bounds.check_pixels(frame.width * frame.height, limits)
            decoded += frame.width * frame.height * len(frame.getbands())
            bounds.check_inflated(decoded, limits)  # the frames of an animation are one stream
            yield _copy(frame)
    else:
        source.seek(0)
        yield source.read()


def _pages(image: Image.Image) -> int:
    # What follows a phone's JPEG is a preview, a depth map or a gain map.
    return 1 if image.format == "MPO" else getattr(image, "n_frames", 1)


def _copy(frame: Image.Image) -> bytes:
    out = io.BytesIO()
    kept = {key: frame.info[key] for key in ("dpi", "exif") if frame.info.get(key)}
    frame.copy().save(out, "TIFF" if frame.mode == "CMYK" else "PNG", compress_level=1, **kept)
    return out.getvalue()


def _count(source: BinaryIO, media_type: str, limits: Limits) -> int:
    if media_type == media.TIFF:
        return _count_tiff(source, limits)
    source.seek(0)
    _check_ending(source.read(), media_type)
    image = Image.open(source, formats=_FORMATS)
    _check_frame(image.width * image.height, len(image.getbands()) * (1 if image.mode == "1" else 8), limits)
    count = _pages(image)
    image.verify()  # a PNG has checksums, which decoding skips
    bounds.check_pages(count, limits)
    return count


def _count_tiff(source: BinaryIO, limits: Limits) -> int:
    count, stored, size = 0, 0, source.seek(0, io.SEEK_END)
    for count, (_, directory) in enumerate(tiff.directories(source), 1):
        bounds.check_pages(count, limits)
        pixels = directory[TiffImagePlugin.IMAGEWIDTH] * directory[TiffImagePlugin.IMAGELENGTH]
        _check_frame(pixels, sum(directory.get(TiffImagePlugin.BITSPERSAMPLE, (1,))), limits)
        if directory.get(TiffImagePlugin.COMPRESSION, 1) not in TiffImagePlugin.COMPRESSION_INFO:
            raise Refusal(Reason.UNUSUAL_CODEC, f"page {count} has a TIFF compression that is not supported")
        stored += tiff.stored_bytes(directory)
        bounds.check_inflated(stored - size, limits)  # strips may all point at the same bytes
    if count == 0:
        raise Refusal(Reason.DAMAGED, "the TIFF lists no page")
    return count


def _check_frame(pixels: int, bits: int, limits: Limits) -> None:
    bounds.check_pixels(pixels, limits)
    bounds.check_inflated(pixels * bits // 8, limits)


def _check_ending(data: bytes, media_type: str) -> None:
    """Decoders fill in what is missing, or stop at an earlier frame, and say nothing."""
    if not _IS_WHOLE.get(media_type, bool)(data):
        raise Refusal(Reason.TRUNCATED, "the image stops before its end")


def jpeg_segments(data: bytes) -> Iterator[tuple[int, int]]:
    """The markers of the first picture, each with the offset that follows it."""
    at = 2
    while found := _JPEG_MARKER.search(data, at):
        marker, at = found[1][0], found.end()
        yield marker, at
        if marker == 0xD9:
            return
        at += int.from_bytes(data[at : at + 2])


def _jpeg_is_whole(data: bytes) -> bool:
    segments = dict(jpeg_segments(data))
    if 0xDA in segments and any(data[segments[m] + 2] != 8 for m in (0xC1, 0xC2, 0xC3) if m in segments):
        raise Refusal(Reason.UNUSUAL_CODEC, "the JPEG has more than 8 bits a sample")
    if 0xD9 in segments:
        return True
    # Some cameras leave out only the end marker, and then decoding tells. It would take padding for pixels.
    return 0xDA in segments and 0xC2 not in segments and any(data[-64:])


def _boxes_are_whole(data: bytes) -> bool:
    at = 0
    while at + 8 <= len(data) and data[at + 4 : at + 8].isalnum():
        size = int.from_bytes(data[at : at + 4])
        size = int.from_bytes(data[at + 8 : at + 16]) if size == 1 else size
        at += max(size, 8) if size else len(data)
    return at <= len(data)


def _gif_is_whole(data: bytes) -> bool:
    def after_palette(flags: int, end: int) -> int:
        return end + (6 << (flags & 7) if flags & 0x80 else 0)

    try:
        at = after_palette(data[10], 13)
        while data[at] in b",!":
            at = after_palette(data[at + 9], at + 11) if data[at] == ord(",") else at + 2
            while data[at]:
                at += data[at] + 1
            at += 1
    except IndexError:
        return False
    return True


_IS_WHOLE = {
    media.JPEG: _jpeg_is_whole,
    media.PNG: lambda data: PNG_END in data,
    media.WEBP: lambda data: int.from_bytes(data[4:8], "little") + 8 <= len(data) + 1,
    media.HEIC: _boxes_are_whole,
    media.GIF: _gif_is_whole,
}
