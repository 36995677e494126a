"""Taking a TIFF apart into one file for each page, without decoding any."""

import io
import warnings
from collections.abc import Iterator
from typing import BinaryIO

from PIL import TiffImagePlugin as tags
from PIL import TiffTags

from scanledger.schemas.reasons import Reason, Refusal

Directory = tags.ImageFileDirectory_v2

_SUBFILE_TYPE, _REDUCED_OR_MASK = 254, 0b101
_OLD_JPEG = 6
_PIXEL_TAGS = {256, 257, 258, 259, 262, 266, 274, 277, 278, 282, 283, 284, 292, 293, 296, 317, 320}
_PIXEL_TAGS |= {322, 323, 332, 338, 339, 347, 529, 530, 531, 532, tags.ICCPROFILE}


def directories(file: BinaryIO) -> Iterator[tuple[int, Directory]]:
    """Each page's index in the file and its tags. A thumbnail is no page."""
    size = file.seek(0, io.SEEK_END)
    file.seek(0)
    head = file.read(16)
    if len(head) < 16:
        raise Refusal(Reason.TRUNCATED, "the TIFF stops inside its header")
    if head.startswith(b"MM\0+"):
        raise Refusal(Reason.UNUSUAL_CODEC, "a big-endian BigTIFF is not supported")
    header = head if b"+" in head[:4] else head[:8]
    offset, seen = Directory(header).next, set[int]()
    while offset and offset not in seen:
        directory = _load(file, header, offset, size)
        if not seen or not directory.get(_SUBFILE_TYPE, 0) & _REDUCED_OR_MASK:
            yield len(seen), directory
        seen.add(offset)
        offset = directory.next


def _load(file: BinaryIO, header: bytes, offset: int, size: int) -> Directory:
    directory = Directory(header)
    file.seek(min(offset, size))
    with warnings.catch_warnings(record=True) as complaints:  # Pillow only warns of a cut directory
        warnings.simplefilter("always")
        directory.load(file)
    cut = any("Corrupt EXIF" in str(c.message) or "Truncated" in str(c.message) for c in complaints)
    if cut or any(start + length > size for start, length in _blocks(directory)):
        raise Refusal(Reason.TRUNCATED, "the TIFF stops before the end of a page")
    if any(min(block) < 0 for block in _blocks(directory)):  # a tag may be of a signed type
        raise Refusal(Reason.DAMAGED, "a page of the TIFF has a negative offset or length")
    return directory


def _block_tags(directory: Directory) -> tuple[int, int]:
    tiled = tags.TILEOFFSETS in directory
    return (tags.TILEOFFSETS, tags.TILEBYTECOUNTS) if tiled else (tags.STRIPOFFSETS, tags.STRIPBYTECOUNTS)


def _blocks(directory: Directory) -> list[tuple[int, int]]:
    starts, lengths = _block_tags(directory)
    return list(zip(directory.get(starts, ()), directory.get(lengths, ()), strict=False))


def is_separable(directory: Directory) -> bool:
    """Old-style JPEG points into the file from tags of its own, and some writers give no lengths."""
    return directory.get(tags.COMPRESSION) != _OLD_JPEG and any(size for _, size in _blocks(directory))


def page_file(file: BinaryIO, directory: Directory) -> bytes:
    page = Directory(prefix=directory.prefix)
    for tag in _PIXEL_TAGS & directory.keys():
        wide = directory.tagtype[tag] == TiffTags.LONG8
        page.tagtype[tag] = TiffTags.LONG if wide else directory.tagtype[tag]
        page[tag] = directory[tag]
    starts_tag, lengths_tag = _block_tags(directory)
    data, starts, lengths = bytearray(), [], []
    for start, length in _blocks(directory):
        starts.append(len(data))
        lengths.append(length)
        file.seek(start)
        data += file.read(length)
    page.tagtype[starts_tag] = page.tagtype[lengths_tag] = TiffTags.LONG
    page[starts_tag], page[lengths_tag] = tuple(starts), tuple(lengths)
    if starts_tag == tags.TILEOFFSETS:  # Pillow moves strips behind the directory, but not tiles
        behind = 8 + len(page.tobytes(8))
        page[starts_tag] = tuple(start + behind for start in starts)
    out = io.BytesIO()
    page.save(out)
    return out.getvalue() + data


def stored_bytes(directory: Directory) -> int:
    return sum(length for _, length in _blocks(directory))
