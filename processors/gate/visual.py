"""The visual check: is an output page the same to the eye as its source?"""

import cv2
import numpy as np

from scanledger.processors.gate.evidence import Fault
from scanledger.processors.gate.geometry import Pixels, blobs, block, size_of, to_boxes
from scanledger.schemas.checks import Check

THUMBNAIL = (32, 32)
NOISE = 12
"""Grey levels by which two decoders may differ on flat paper. Faint thermal print is stronger."""
EDGE_NOISE = 0.25
"""Two resamplers differ at an edge by up to this share of its contrast."""
COLOUR_NOISE = 40


def grey(pixels: Pixels) -> Pixels:
    return cv2.cvtColor(pixels, cv2.COLOR_RGBA2GRAY)


def thumbnail(greys: Pixels) -> bytes:
    # Whole-number shrinking is several times faster, so get to a multiple first.
    even = cv2.resize(greys, (THUMBNAIL[0] * 24, THUMBNAIL[1] * 24))
    return cv2.resize(even, THUMBNAIL, interpolation=cv2.INTER_AREA).tobytes()


def is_blank(greys: Pixels) -> bool:
    """Even paper, but for specks and a scanner's shadow along the edges."""
    margin = min(greys.shape) // 40
    inner = greys[margin : greys.shape[0] - margin, margin : greys.shape[1] - margin]
    marked = cv2.compare(cv2.morphologyEx(inner, cv2.MORPH_GRADIENT, block(5, 5)), 28, cv2.CMP_GT)  # type: ignore[call-overload]
    if cv2.countNonZero(marked) > 0.005 * marked.size or np.ptp(inner[::8, ::8].mean(axis=0)) > 64:
        return False
    rects = blobs(marked)
    return not (rects[:, 2:] - rects[:, :2] > 12).any()


def compare(source: Pixels, output: Pixels, *, fits: bool, exact_colour: bool) -> tuple[float, Fault | None]:
    """The share of the page that changed, and what the change amounts to."""
    if cv2.norm(source, output, cv2.NORM_INF) == 0:
        return 0, None if fits else Fault(Check.PAGE_RESIZED)
    changes = _changes(source, output, exact_colour)
    changed = cv2.countNonZero(changes) / changes.size
    if fits and not changed:
        return 0, None
    areas = to_boxes(blobs(cv2.dilate(changes, block(15, 9))), size_of(changes))
    return changed, Fault(_diagnose(grey(source), grey(output), fits), areas)


def _changes(source: Pixels, output: Pixels, exact_colour: bool) -> Pixels:
    before, after = (cv2.GaussianBlur(grey(pixels), (5, 5), 0) for pixels in (source, output))
    contrast = cv2.max(*(cv2.morphologyEx(side, cv2.MORPH_GRADIENT, block(5, 5)) for side in (before, after)))
    tolerance = cv2.convertScaleAbs(contrast, alpha=EDGE_NOISE, beta=NOISE if exact_colour else 5 * NOISE)
    changes = cv2.compare(cv2.absdiff(before, after), tolerance, cv2.CMP_GT)
    if exact_colour:
        return cv2.bitwise_or(changes, _recoloured(source, output))
    return changes


def _recoloured(source: Pixels, output: Pixels) -> Pixels:
    before, after = (cv2.cvtColor(cv2.pyrDown(side), cv2.COLOR_RGB2YCrCb) for side in (source, output))
    same = cv2.inRange(cv2.absdiff(before, after), np.zeros(3), np.array([255.0, COLOUR_NOISE, COLOUR_NOISE]))
    return cv2.resize(cv2.bitwise_not(same), size_of(source), interpolation=cv2.INTER_NEAREST)


def _diagnose(source: Pixels, output: Pixels, fits: bool) -> Check:
    if is_blank(output) and not is_blank(source):
        return Check.PAGE_BLANKED
    before, after = (np.frombuffer(thumbnail(side), np.uint8).reshape(THUMBNAIL) for side in (source, output))
    errors = [np.abs(np.rot90(before, turns).astype(int) - after).sum() for turns in range(4)]
    if min(errors[1:]) < errors[0] / 3:
        return Check.PAGE_ROTATED
    return Check.PAGE_DIFFERS if fits else Check.PAGE_RESIZED
