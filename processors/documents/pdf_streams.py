"""Codecs, pixels and inflation of a PDF's streams, judged without decoding more than it takes."""

import math
import zlib
from collections.abc import Iterable, Iterator

import pikepdf
from pikepdf import Name, Pdf, Stream

from scanledger.processors.documents import bounds
from scanledger.processors.documents.objects import is_image, listed, pixels
from scanledger.processors.documents.pdf_source import COMPLAINTS
from scanledger.schemas.limits import Limits
from scanledger.schemas.reasons import Reason, Refusal

_FLATE = {b"/FlateDecode", b"/Fl"}
_GREATEST_RATIO = {
    **dict.fromkeys(_FLATE, 1032),
    **dict.fromkeys((b"/LZWDecode", b"/LZW"), 2730),
    **dict.fromkeys((b"/RunLengthDecode", b"/RL"), 64),
    **dict.fromkeys((b"/ASCII85Decode", b"/A85"), 4),
    **dict.fromkeys((b"/ASCIIHexDecode", b"/AHx", b"/Crypt"), 1),
}
_IMAGE_CODECS = {b"/DCTDecode", b"/DCT", b"/CCITTFaxDecode", b"/CCF", b"/JBIG2Decode", b"/JPXDecode"}
_WIDEST_PIXEL = 8  # bytes: CMYK at 16 bits


def check(pdf: Pdf, limits: Limits) -> None:
    for stream in pdf.objects:
        if isinstance(stream, Stream):
            _check_stream(stream, limits)


def _check_stream(stream: Stream, limits: Limits) -> None:
    filters = [name.unparse(resolved=True) for name in listed(stream, "/Filter") if isinstance(name, Name)]
    if not {*filters} <= {*_GREATEST_RATIO, *_IMAGE_CODECS}:
        raise Refusal(Reason.UNUSUAL_CODEC, "a stream uses a filter that PDF does not define")
    length = stream.get_int("/Length", 0) or len(stream.get_raw_stream_buffer())
    greatest = length * math.prod(_GREATEST_RATIO.get(name, 1) for name in filters)
    if is_image(stream):
        bounds.check_pixels(pixels(stream), limits)
        if len(filters) == 1 and length <= pixels(stream) * _WIDEST_PIXEL:
            # Readers stop at an image's last row, so an ordinary scan need not be inflated here.
            greatest = min(greatest, pixels(stream) * _WIDEST_PIXEL)
    if greatest > limits.decompressed_megabytes * bounds.MEGABYTE:
        _measure(stream, [name for name in filters if name not in _IMAGE_CODECS], limits)


def _measure(stream: Stream, filters: list[bytes], limits: Limits) -> None:
    try:
        size = 0
        for chunk in _decoded(stream, filters):
            size += len(chunk)
            bounds.check_inflated(size, limits)
    except MemoryError:
        raise bounds.inflation_refusal(limits) from None
    except (zlib.error, RuntimeError, *COMPLAINTS) as error:
        # Any other fault ends the stream below the limit. Whether a page needs it shows when that is drawn.
        if "memory limit" in str(error) or "bad_alloc" in str(error):
            raise bounds.inflation_refusal(limits) from None


def _decoded(stream: Stream, filters: list[bytes]) -> Iterable[bytes | memoryview]:
    if not {*filters} <= _FLATE:
        return [memoryview(stream.get_stream_buffer(pikepdf.StreamDecodeLevel.specialized))]
    raw = memoryview(stream.get_raw_stream_buffer())
    chunks: Iterable[bytes | memoryview] = (raw[at : at + 65536] for at in range(0, len(raw), 65536))
    for _ in filters:
        chunks = _inflate(chunks)
    return chunks


def _inflate(chunks: Iterable[bytes | memoryview]) -> Iterator[bytes]:
    inflater = zlib.decompressobj()
    for chunk in chunks:
        while chunk and not inflater.eof:
            yield inflater.decompress(chunk, bounds.MEGABYTE)
            chunk = inflater.unconsumed_tail
