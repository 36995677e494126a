"""The gate's own reading of a source: how many pages it has, and what each looks like."""

import io
import math
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from tempfile import TemporaryFile
from typing import BinaryIO

import cv2
import numpy as np
import pikepdf
import pillow_heif
import pypdfium2 as pdfium
from PIL import ExifTags, Image, ImageCms, TiffImagePlugin, UnidentifiedImageError

from scanledger.processors.gate import pdfs, words
from scanledger.processors.gate.evidence import Box
from scanledger.processors.gate.geometry import Pixels, Size
from scanledger.schemas.reasons import Reason, Refusal

pillow_heif.register_heif_opener()
Image.MAX_IMAGE_PIXELS = None  # Validation has held the source to the configured limit.

IMAGE_FORMATS = ("JPEG", "PNG", "TIFF", "GIF", "BMP", "WEBP", "HEIF")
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

    def fits(self, width: float, height: float) -> bool:
        return math.dist(self._page.get_size(), (width, height)) < 0.5

    def draw(self, size: Size) -> Pixels:
        return pdfs.draw(self._page, size)

    def text(self) -> words.Text:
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
        turns = (EXIF_TURNS.get(orientation), CLOCKWISE.get(rotation))
        self._turns = [turn for turn in turns if turn is not None]
        self._sideways = (orientation in (5, 6, 7, 8)) != (rotation in (90, 270))

    def fits(self, width: float, height: float) -> bool:
        """Only the shape counts, since an image's dpi may be missing or absurd."""
        shape = height / width if self._sideways else width / height
        stretch = shape * self._frame.height / self._frame.width
        allowed = (self._stretch,) if 1 / 4.5 < self._stretch < 4.5 else (self._stretch, 1)
        return any(math.isclose(stretch, value, rel_tol=0.02) for value in allowed)

    def draw(self, size: Size) -> Pixels:
        size = size[::-1] if self._sideways else size
        frame = self._frame
        drafted = frame.draft(None, size)
        image = _plain(frame).resize(size, Image.Resampling.BILINEAR, drafted and drafted[1], reducing_gap=2)
        image = _in_srgb(image, frame.info.get("icc_profile"))
        for turn in self._turns:
            image = image.transpose(turn)
        return np.asarray(image.convert("RGBX"))

    def text(self) -> words.Text:
        return words.Text("", [])

    def annotated(self) -> list[Box]:
        return []

    def close(self) -> None:
        """The frame belongs to its file."""


SourcePage = PdfPage | ImagePage


class Source:
    def __init__(self, document: pdfium.PdfDocument | Image.Image) -> None:
        self._document = document
        self.is_pdf = not isinstance(document, Image.Image)
        self._frames = _frames(document) if isinstance(document, Image.Image) else list(range(len(document)))
        self.pages = len(self._frames)

    def page(self, number: int, rotation: int) -> SourcePage:
        if isinstance(self._document, Image.Image):
            self._document.seek(self._frames[number - 1])
            return ImagePage(self._document, rotation)
        try:
            return PdfPage(self._document[number - 1], rotation)
        except pdfium.PdfiumError:
            raise Refusal(Reason.DAMAGED, f"page {number} of the source cannot be drawn") from None


@contextmanager
def open_source(file: BinaryIO) -> Iterator[Source]:
    file.seek(0)
    try:
        image = Image.open(file, formats=IMAGE_FORMATS)
    except UnidentifiedImageError:
        with _open_pdf(file) as document:
            yield Source(document)
    else:
        with image:
            yield Source(image)


@contextmanager
def _open_pdf(file: BinaryIO) -> Iterator[pdfium.PdfDocument]:
    with ExitStack() as stack:
        try:
            document = pdfs.open_pdf(file)
        except pdfium.PdfiumError:
            document = _repaired(file, stack.enter_context(TemporaryFile()))
        yield stack.enter_context(closing(document))


def _repaired(file: BinaryIO, scratch: BinaryIO) -> pdfium.PdfDocument:
    """qpdf opens some malformed files that pdfium does not."""
    file.seek(0)
    try:
        with pikepdf.open(file) as pdf:
            pdf.save(scratch)
        return pdfs.open_pdf(scratch)
    except (pikepdf.PdfError, pdfium.PdfiumError):
        raise Refusal(Reason.DAMAGED, "the source cannot be opened to compare the copy with it") from None


def _orientation(frame: Image.Image) -> int:
    try:
        return int(frame.getexif().get(ExifTags.Base.Orientation, 1))
    except (SyntaxError, TypeError, ValueError):  # Broken EXIF turns nothing.
        return 1


def _frames(image: Image.Image) -> list[int]:
    """Which frames are pages: not a camera's previews, nor a TIFF's reduced copies and masks."""
    frames = list(range(1 if image.format == "MPO" else getattr(image, "n_frames", 1)))
    if isinstance(image, TiffImagePlugin.TiffImageFile):
        return [frame for frame in frames if frame == 0 or not _is_companion(image, frame)]
    return frames


def _is_companion(image: TiffImagePlugin.TiffImageFile, frame: int) -> bool:
    image.seek(frame)
    return bool(image.tag_v2.get(ExifTags.Base.NewSubfileType, 0) & 0b101)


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


def _in_srgb(image: Image.Image, profile: bytes | None) -> Image.Image:
    if not profile:
        return image
    try:
        srgb = ImageCms.createProfile("sRGB")
        return ImageCms.profileToProfile(image, io.BytesIO(profile), srgb, outputMode="RGB") or image
    except ImageCms.PyCMSError:  # Viewers ignore a profile that is damaged or does not suit the image.
        return image
