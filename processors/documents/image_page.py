"""One frame as a PDF page. Its bytes go in as they are where PDF can hold them, and losslessly otherwise."""

import io
import math
from typing import NamedTuple

import cv2
import img2pdf
import numpy as np
import pikepdf
from pikepdf import Array, Matrix, Name, Pdf
from PIL import ExifTags, Image, ImageChops, TiffImagePlugin

from scanledger.processors.documents import frames, geometry, raster
from scanledger.processors.documents.geometry import Sheet
from scanledger.processors.documents.raster import Raster
from scanledger.schemas.reasons import Reason, Refusal

_EXIF_PLACEMENT = {
    2: Matrix(-1, 0, 0, 1, 1, 0),
    3: Matrix(-1, 0, 0, -1, 1, 1),
    4: Matrix(1, 0, 0, -1, 0, 1),
    5: Matrix(0, -1, -1, 0, 1, 1),
    6: Matrix(0, -1, 1, 0, 0, 1),
    7: Matrix(0, 1, 1, 0, 0, 0),
    8: Matrix(0, 1, -1, 0, 1, 0),
}
_SMALLEST_SIDE, _LARGEST_SIDE = 3, 14_400  # points, as PDF readers demand
_PNG_OPTIONS = (cv2.IMWRITE_PNG_COMPRESSION, 4, cv2.IMWRITE_PNG_FILTER, cv2.IMWRITE_PNG_FILTER_UP)
_COPIED_PIXELS = 50_000_000
_END_OF_JPEG = 0xD9
_HUFFMAN_JPEG = {0xC0, 0xC1, 0xC2}
_ICC_SPACES = {b"GRAY": "/DeviceGray", b"RGB ": "/DeviceRGB", b"CMYK": "/DeviceCMYK"}
_CHANNELS = {"/DeviceGray": 1, "/DeviceRGB": 3, "/DeviceCMYK": 4}


class ImagePage(NamedTuple):
    pdf: Pdf
    sheet: Sheet
    raster: Raster


def build(frame: bytes) -> ImagePage:
    with frames.decoding():
        image = frames.open_frame(frame)
        orientation, (width, height) = _orientation(image), _size_in_points(image)
        profile = image.info.get("icc_profile")
        embedded, pixels = _decode(image, frame)
        pdf = _wrap(embedded)
    placement = _EXIF_PLACEMENT.get(orientation, Matrix())
    if placement.a == 0:
        width, height = height, width
    placement @= Matrix(width, 0, 0, height, 0, 0)
    page = pdf.pages[0].obj
    page.MediaBox = Array([0, 0, width, height])
    page.Contents.write(f"q {geometry.operands(placement)} cm /Im0 Do Q".encode())
    _set_profile(pdf, profile if isinstance(profile, bytes) else b"")
    sheet = Sheet((0, 0, width, height))
    return ImagePage(pdf, sheet, raster.as_displayed(pixels, placement @ sheet.to_display))


def _orientation(image: Image.Image) -> int:
    if image.format == "TIFF":  # Pillow turns these as it decodes them
        return 1
    try:
        return int(image.getexif().get(ExifTags.Base.Orientation, 1))
    except (SyntaxError, TypeError, ValueError):  # viewers show the picture of a file with broken EXIF
        return 1


def _size_in_points(image: Image.Image) -> tuple[float, float]:
    across, down = _resolution(image)
    width, height = image.width / across, image.height / down
    # Cameras and screens claim 72 or 96 dpi whatever they show, and 1 stands for unknown.
    least = min(across, down)
    tiny = least > 600 and max(width, height) < 2
    if tiny or not 30 <= least <= 9600 or (least < 97 and across == down and min(width, height) > 11.7):
        fit = min(least / 150, 8.5 / min(width, height))
        width, height = width * fit, height * fit
    scale = min(72, _LARGEST_SIDE / max(width, height))
    scale = max(scale, _SMALLEST_SIDE / min(width, height))
    return round(min(width * scale, _LARGEST_SIDE), 3), round(min(height * scale, _LARGEST_SIDE), 3)


def _resolution(image: Image.Image) -> tuple[float, float]:
    across, down = map(float, image.info.get("dpi") or image.info.get("resolution") or (1, 1))
    if not (math.isfinite(across * down) and min(across, down) > 0 and 0.2 <= across / down <= 5):
        return 1, 1
    if image.format == "TIFF" and image.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8):
        return down, across
    return across, down


def _decode(image: Image.Image, frame: bytes) -> tuple[bytes, np.ndarray]:
    """A file that img2pdf embeds as it is, and the grey pixels, from one decoding."""
    if image.format in ("JPEG", "MPO"):
        markers = dict(frames.jpeg_segments(frame)).keys()
        if markers & _HUFFMAN_JPEG:
            ended = _END_OF_JPEG in markers
            picture = _first_picture(frame if ended else frame + bytes([0xFF, _END_OF_JPEG]))
            pixels = raster.decode_grey(frames.open_frame(picture))
            if not ended or (pixels[-1] == 128).all():
                _check_filled(picture)
            return picture, pixels
    elif _is_embeddable(image):
        end = frame.find(frames.PNG_END) if image.format == "PNG" else -1  # img2pdf reads on past it
        return frame if end < 0 else frame[: end + 12], raster.grey(image)
    elif deep := _deep_colour(image, frame):
        return deep, raster.grey(image)
    flat = _flatten(image)
    if flat is not image:
        image.close()  # at the pixel limit, each copy is a gigabyte
    return _encode(flat), raster.grey(flat)


def _first_picture(jpeg: bytes) -> bytes:
    """Without what phones append (previews, depth maps, video), or the index that makes it an MPO."""
    picture = bytearray(jpeg)
    for marker, at in reversed(list(frames.jpeg_segments(jpeg))):
        if marker == _END_OF_JPEG:
            del picture[at:]
        elif marker == 0xE2 and jpeg.startswith((b"MPF\0", b"ICC_PROFILE\0"), at + 2):
            del picture[at - 2 : at + int.from_bytes(jpeg[at : at + 2])]  # the profile goes in the PDF
    return bytes(picture)


def _check_filled(jpeg: bytes) -> None:
    """Pillow ends a cut JPEG in plain grey if an end marker was put back. qpdf's decoder objects."""
    with pikepdf.new() as pdf:
        try:
            pdf.make_stream(jpeg, Filter=Name.DCTDecode).get_stream_buffer(pikepdf.StreamDecodeLevel.all)
        except (pikepdf.PikepdfError, RuntimeError):
            raise Refusal(Reason.TRUNCATED, "the image stops before its last row") from None


def _is_embeddable(image: Image.Image) -> bool:
    if isinstance(image, TiffImagePlugin.TiffImageFile):
        tags = image.tag_v2
        plain = tags.get(ExifTags.Base.Orientation, 1) == 1 and "icc_profile" not in image.info
        one_strip = len(tags.get(TiffImagePlugin.STRIPOFFSETS, ())) == 1
        return plain and one_strip and image.info["compression"] == "group4"
    return image.format == "PNG" and not image.has_transparency_data and not image.info.get("interlace")


def _deep_colour(image: Image.Image, frame: bytes) -> bytes | None:
    """Pillow keeps only 8 bits of a colour sample."""
    if not isinstance(image, TiffImagePlugin.TiffImageFile):
        return None
    if image.mode != "RGB" or image.tag_v2.get(TiffImagePlugin.BITSPERSAMPLE) != (16, 16, 16):
        return None
    samples = cv2.imdecode(np.frombuffer(frame, np.uint8), cv2.IMREAD_ANYDEPTH | cv2.IMREAD_COLOR)
    return None if samples is None else cv2.imencode(".png", samples, _PNG_OPTIONS)[1].tobytes()


def _flatten(image: Image.Image) -> Image.Image:
    """On white paper, in the fewest channels that lose nothing."""
    profile = image.info.get("icc_profile") or b"sRGB"
    if image.mode in ("I", "F"):
        samples = np.nan_to_num(np.asarray(image, np.float32)).clip(0)
        return Image.fromarray((samples * (65535 / (samples.max() or 1))).astype(np.uint16))
    if image.mode.startswith("I;16"):
        return Image.fromarray(np.asarray(image).astype(np.uint16))
    if image.has_transparency_data:
        image = _on_white(image if image.mode in ("LA", "RGBA") else image.convert("RGBA"))
    if image.mode not in ("1", "L", "P", "RGB", "CMYK"):
        image = image.convert("RGB")
    if image.mode == "RGB" and (b"sRGB" in profile or b"\0s\0R\0G\0B" in profile):
        red = image.getchannel("R")
        if not any(ImageChops.difference(red, image.getchannel(band)).getbbox() for band in "GB"):
            return red
    return image


def _on_white(image: Image.Image) -> Image.Image:
    alpha = image.getchannel("A")
    if alpha.getextrema() == (255, 255):
        return image.convert(image.mode[:-1])
    paper = Image.new(image.mode[:-1], image.size, "white")
    paper.paste(image, mask=alpha)
    return paper


def _encode(image: Image.Image) -> bytes:
    # OpenCV is twice as fast as Pillow, which tries every filter, but it needs copies of the pixels.
    if image.mode in ("L", "RGB", "I;16") and image.width * image.height <= _COPIED_PIXELS:
        samples = np.asarray(image)
        samples = cv2.cvtColor(samples, cv2.COLOR_RGB2BGR) if image.mode == "RGB" else samples
        return cv2.imencode(".png", samples, _PNG_OPTIONS)[1].tobytes()
    out = io.BytesIO()
    if image.mode == "1":
        bare = image.copy()  # a TIFF would pass on its tags
        bare.save(out, "TIFF", compression="group4", strip_size=2**31, icc_profile=None)
    elif image.mode == "CMYK":
        image.copy().save(out, "TIFF", compression="raw", icc_profile=None)
    else:
        image.save(out, "PNG", compress_level=3, icc_profile=None)
    return out.getvalue()


def _wrap(embedded: bytes) -> Pdf:
    out = io.BytesIO()
    img2pdf.convert(
        io.BytesIO(embedded),
        outputstream=out,
        engine=img2pdf.Engine.internal,
        layout_fun=lambda *_: (72, 72, 72, 72),
        rotation=img2pdf.Rotation.none,
        nodate=True,
    )
    return pikepdf.open(out)


def _set_profile(pdf: Pdf, profile: bytes) -> None:
    """A profile for other channels than the image has is common, and viewers ignore it."""
    image = pdf.pages[0].obj.Resources.XObject.Im0
    if isinstance(image.ColorSpace, Array) and image.ColorSpace[0] == Name.ICCBased:
        image.ColorSpace = image.ColorSpace[1].Alternate
    space = _ICC_SPACES.get(profile[16:20])
    if space and image.ColorSpace == Name(space):
        image.ColorSpace = Array([Name.ICCBased, pdf.make_stream(profile, N=_CHANNELS[space])])
