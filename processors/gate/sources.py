"""The gate's own reading of a source: how many pages it has, and what each looks like."""

import errno
import io
import math
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import reduce
from itertools import islice
from tempfile import TemporaryFile
from typing import BinaryIO

import cv2
import numpy as np
import pikepdf
import pillow_heif
import pypdfium2 as pdfium
from PIL import ExifTags, Image, ImageCms, ImageSequence, TiffImagePlugin

from scanledger.processors.gate import pdfs, words
from scanledger.processors.gate.evidence import Box
from scanledger.processors.gate.geometry import Pixels, Size
from scanledger.schemas import media
from scanledger.schemas.reasons import Reason, Refusal

pillow_heif.register_heif_opener()
Image.MAX_IMAGE_PIXELS = None  # Validation has held the source to the configured limit.

IMAGE_FORMATS = ("JPEG", "PNG", "TIFF", "GIF", "BMP", "WEBP", "HEIF")
END_OF_JPEG = b"\xff\xd9"
Turn = Image.Transpose
EXIF_TURNS = {
    2: Turn.FLIP_LEFT_RIGHT,
    3: Turn.ROTATE_180,
    4: Turn.FLIP_TOP_BOTTOM,
    5: Turn.TRANSPOSE,
    6: Turn.ROTATE_270,
    7: Turn.TRANSVERSE,
    8: Turn.ROTATE_90,
}
CLOCKWISE = {90: Turn.ROTATE_270, 180: Turn.ROTATE_180, 270: Turn.ROTATE_90}


class PdfPage:
    """A page of a PDF source, turned as the output claims to have turned it."""

    pixels = math.inf
    colour_is_defined = True

    def __init__(self, page: pdfium.PdfPage, rotation: int) -> None:
        self._page = page
        if rotation:
            page.set_rotation((page.get_rotation() + rotation) % 360)

    def shape(self) -> tuple[float, float]:
        width, height = self._page.get_size()
        return width, height

    def fits(self, width: float, height: float) -> bool:
        return math.dist(self.shape(), (width, height)) < 0.5

    def draw(self, size: Size) -> Pixels:
        return pdfs.draw(self._page, size)

    def text(self, visible_only: bool) -> words.Text:
        if visible_only:
            words.hide_invisible(self._page)
        return words.extract(self._page)

    def annotated(self) -> list[Box]:
        return words.annotated(self._page)

    def close(self) -> None:
        self._page.close()


class ImagePage:
    """A frame of an image source, turned by its EXIF tag and then as the output claims."""

    def __init__(self, frame: Image.Image, rotation: int) -> None:
        self._frame = frame
        self.pixels = frame.width * frame.height
        # Every viewer has its own idea of what unprofiled inks look like.
        self.colour_is_defined = frame.mode not in ("CMYK", "LAB")
        orientation = _orientation(frame)
        across, down = (
            float(value) for value in frame.info.get("dpi") or frame.info.get("resolution") or (1, 1)
        )
        self._stretch = down / across if across > 0 and down > 0 else 1
        if frame.format == "TIFF":  # Pillow turns these by itself, but leaves their dpi as stored.
            self._stretch **= -1 if orientation in (5, 6, 7, 8) else 1
            orientation = 1
        self._stretch_is_credible = 1 / 4.5 < self._stretch < 4.5
        turns = (EXIF_TURNS.get(orientation), CLOCKWISE.get(rotation))
        self._turns = [turn for turn in turns if turn is not None]
        self._sideways = (orientation in (5, 6, 7, 8)) != (rotation in (90, 270))

    def shape(self) -> tuple[float, float]:
        width = self._frame.width * (self._stretch if self._stretch_is_credible else 1)
        return (self._frame.height, width) if self._sideways else (width, self._frame.height)

    def fits(self, width: float, height: float) -> bool:
        """Only the shape counts, since an image's dpi may be missing or absurd."""
        shape = height / width if self._sideways else width / height
        stretch = shape * self._frame.height / self._frame.width
        allowed = (self._stretch,) if self._stretch_is_credible else (self._stretch, 1)
        return any(math.isclose(stretch, value, rel_tol=0.02) for value in allowed)

    def draw(self, size: Size) -> Pixels:
        size = size[::-1] if self._sideways else size
        frame = self._frame
        with _decoding():
            drafted = frame.draft(None, size)
            image = _plain(frame)
            image.load()
        pixels = _resized(image, drafted[1][2:] if drafted else image.size, size)
        profile = frame.info.get("icc_profile")
        if profile or self._turns or image.mode == "CMYK":
            image = _in_srgb(Image.frombytes(image.mode, size, pixels.tobytes()), profile)
            pixels = np.asarray(reduce(Image.Image.transpose, self._turns, image.convert("RGB")))
        return cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGBA if pixels.ndim == 2 else cv2.COLOR_RGB2RGBA)

    def text(self, visible_only: bool) -> words.Text:
        return words.Text("", [])

    def annotated(self) -> list[Box]:
        return []

    def close(self) -> None:
        """The frame belongs to its file."""


SourcePage = PdfPage | ImagePage


class PdfSource:
    def __init__(self, file: BinaryIO) -> None:
        self._file, self._document = file, pdfs.open_pdf(file)
        self.pages = len(self._document)

    def page(self, number: int, rotation: int) -> PdfPage:
        with _decoding():
            return PdfPage(self._document[number - 1], rotation)

    def forget(self) -> None:
        """Frees what its pages have loaded so far."""
        self._document.close()
        self._document = pdfs.open_pdf(self._file)

    def close(self) -> None:
        self._document.close()


class ImageSource:
    def __init__(self, image: Image.Image, most: int | None) -> None:
        self._image, self._frames = image, list(islice(_frames(image), most))
        self.pages = len(self._frames)

    def page(self, number: int, rotation: int) -> ImagePage:
        with _decoding():
            self._image.seek(self._frames[number - 1])
            return ImagePage(self._image, rotation)

    def forget(self) -> None:
        """It holds only one frame at a time."""


Source = PdfSource | ImageSource


@contextmanager
def open_source(file: BinaryIO, last_needed: int | None = None) -> Iterator[Source]:
    """Frames can only be found one after another, so those past `last_needed` are not counted."""
    file.seek(0)
    media_type = media.sniff(file.read(media.HEAD_BYTES))
    file.seek(0)
    if media_type == media.JPEG:  # Some cameras leave out the end marker, and a second one does no harm.
        file = io.BytesIO(file.read() + END_OF_JPEG)
    source: Source
    with ExitStack() as stack:
        with _decoding():
            if media_type == media.PDF:
                source = stack.enter_context(closing(_open_pdf(file, stack.enter_context(TemporaryFile()))))
            else:
                source = ImageSource(
                    stack.enter_context(Image.open(file, formats=IMAGE_FORMATS)), last_needed
                )
        yield source


def _open_pdf(file: BinaryIO, scratch: BinaryIO) -> PdfSource:
    """pdfium believes the page count that a file states, and opens fewer malformed files than qpdf."""
    with pikepdf.open(file, inherit_page_attributes=False) as pdf:
        with suppress(pdfium.PdfiumError):
            source = PdfSource(file)
            if source.pages == len(pdf.pages):
                return source
            source.close()
        len(pdf.pages)  # Counting them makes qpdf mend the tree.
        pdf.save(scratch, compress_streams=False, stream_decode_level=pikepdf.StreamDecodeLevel.none)
        return PdfSource(scratch)


@contextmanager
def _decoding() -> Iterator[None]:
    """A source that was copied but cannot be compared is for a person to look at. Errors may quote it."""
    try:
        yield
    except Exception as error:  # Decoders raise errors of many types at a malformed file.
        of_the_disk = isinstance(error, OSError) and error.errno not in (None, errno.EINVAL)
        if of_the_disk or isinstance(error, MemoryError):
            raise
        raise Refusal(
            Reason.UNUSUAL_CODEC, "the source cannot be drawn to compare the copy with it"
        ) from None


def _orientation(frame: Image.Image) -> int:
    try:
        return int(frame.getexif().get(ExifTags.Base.Orientation, 1))
    except (SyntaxError, TypeError, ValueError):  # Broken EXIF turns nothing.
        return 1


def _frames(image: Image.Image) -> Iterator[int]:
    """Which frames are pages: not a camera's previews, nor a TIFF's reduced copies and masks."""
    if not isinstance(image, TiffImagePlugin.TiffImageFile):
        yield from range(1 if image.format == "MPO" else getattr(image, "n_frames", 1))
        return
    for frame, _ in enumerate(ImageSequence.Iterator(image)):
        if frame == 0 or not image.tag_v2.get(ExifTags.Base.NewSubfileType, 0) & 0b101:
            yield frame


def _plain(image: Image.Image) -> Image.Image:
    """Eight bits a channel, on white paper."""
    if image.mode.startswith("I;16"):
        return Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if image.mode in ("I", "F"):  # These have no fixed white, so the brightest sample stands for it.
        samples = np.nan_to_num(np.asarray(image, np.float32)).clip(0)
        return Image.fromarray(cv2.convertScaleAbs(samples, alpha=255 / float(samples.max() or 1)))
    if image.has_transparency_data:
        clear = image if image.mode in ("LA", "RGBA") else image.convert("RGBA")
        paper = Image.new(clear.mode[:-1], clear.size, "white")
        paper.paste(clear, mask=clear)
        return paper
    if image.mode in ("L", "RGB", "CMYK"):
        return image
    return image.convert("L" if image.mode == "1" else "RGB")


def _resized(image: Image.Image, extent: tuple[float, float], size: Size) -> Pixels:
    """By area, as pdfium does, or halftones would differ. `extent` may end inside a pixel."""
    if extent == size:
        return np.asarray(image)[: size[1], : size[0]]
    if size[0] > extent[0] or size[1] > extent[1]:  # OpenCV would then not go by area in either direction.
        return np.asarray(image.resize(size, Image.Resampling.BILINEAR, (0, 0, *extent), reducing_gap=2))
    across, down = (max(1, int(have / want / 1.5)) for have, want in zip(extent, size, strict=True))
    pixels = np.asarray(image.reduce((across, down)) if across * down > 1 else image)
    across_by, down_by = size[0] * across / extent[0], size[1] * down / extent[1]
    small = cv2.resize(pixels, None, fx=across_by, fy=down_by, interpolation=cv2.INTER_AREA)
    return small[: size[1], : size[0]]


def _in_srgb(image: Image.Image, profile: object) -> Image.Image:
    if not profile or not isinstance(profile, bytes):  # A TIFF's tag may be of any type.
        return image
    try:
        srgb = ImageCms.createProfile("sRGB")
        return ImageCms.profileToProfile(image, io.BytesIO(profile), srgb, outputMode="RGB") or image
    except ImageCms.PyCMSError:  # Viewers ignore a profile that is damaged or does not suit the image.
        return image
