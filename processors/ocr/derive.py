"""Writes the tuned models: `python -m scanledger.processors.ocr.derive FOLDER BITS`."""

import json
import sys
from collections.abc import Callable
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

import numpy as np

from scanledger.processors.ocr import calibration
from scanledger.processors.ocr.models import CAREFUL, DETECTOR, QUICK, STRIPS, WHOLE
from scanledger.processors.ocr.quantise import quantise
from scanledger.processors.ocr.runtime import constant, core, ops, ov, simplify

_LATIN_END = "\u0180"
_COMMON = "ȘșȚțƏə–—‘’“”†‡•…€™₹₺₽₩≤≥"  # noqa: RUF001


def derive(folder: Path, bits: int) -> None:
    ov.save_model(_grey(_original("det", [1, 3, -1, -1]), [1, 1, -1, -1]), folder / f"{DETECTOR}.xml")
    quick, careful = (_recogniser(*STRIPS[name], bits) for name in (QUICK, CAREFUL))
    original = _original("rec", [1, 3, 48, 64])
    alphabet = ["", *original.get_rt_info(["framework", "character"]).astype(str).split("\n"), " "]
    _save(quick, alphabet, _is_latin, folder / QUICK)
    _save(careful.clone(), alphabet, _is_common, folder / CAREFUL)
    _save(careful, alphabet, lambda _: True, folder / WHOLE)


def _save(model: Any, alphabet: list[str], wanted: Callable[[str], bool], stem: Path) -> None:
    """Each letter costs time in the last layer, so a recogniser keeps only those that it needs."""
    kept = [index for index, letter in enumerate(alphabet) if wanted(letter)]
    _keep_outputs(model, kept, len(alphabet))
    ov.save_model(model, stem.with_suffix(".xml"), compress_to_fp16=False)
    stem.with_suffix(".json").write_text(json.dumps([alphabet[index] for index in kept]))


def _is_latin(letter: str) -> bool:
    return letter < _LATIN_END or letter in _COMMON


def _is_common(letter: str) -> bool:
    """The 3,755 commonest Chinese letters are enough to tell that print is Chinese or Japanese."""
    return not "\u3400" <= letter <= "\u9fff" or b"\xb0" <= letter.encode("gb2312", "ignore") < b"\xd8"


def _original(kind: str, shape: list[int]) -> Any:
    path = distribution("rapidocr").locate_file(f"rapidocr/models/PP-OCRv6_{kind}_small.onnx")
    model = core().read_model(str(path))
    model.reshape(shape)
    simplify(model)
    return model


def _nodes(model: Any, kind: str) -> list[Any]:
    return [node for node in model.get_ordered_ops() if node.get_type_name() == kind]


def _grey(model: Any, shape: list[int]) -> Any:
    """Takes one channel of bytes, where the original takes three of floats."""
    pixels = ops.parameter(shape, np.uint8)
    first = _nodes(model, "Convolution")[0]
    scaled = ops.add(ops.multiply(ops.convert(pixels, "f32"), constant(1 / 127.5)), constant(-1))
    first.set_argument(0, scaled.output(0))
    first.set_argument(1, constant(first.input_value(1).get_node().data.sum(1, keepdims=True)).output(0))
    grey = ov.Model(model.get_results(), [pixels])
    grey.validate_nodes_and_infer_types()
    return grey


def _recogniser(height: int, width: int, bits: int) -> Any:
    model = _original("rec", [1, 3, 48, width])
    # Only this pooling ties the network to lines 48 pixels high.
    (pool,) = _nodes(model, "AvgPool")
    window = [height // 16, 2]
    pool.output(0).replace(ops.avg_pool(pool.input_value(0), window, [0, 0], [0, 0], window, True).output(0))
    model = _grey(model, [1, 1, height, width])
    quantise(model, (strip[None, None] for strip in calibration.strips(height, width, count=40)), bits)
    _mask_attention(model)
    return model


def _mask_attention(model: Any) -> None:
    """Adds an input that is added to the attention which each frame pays to each other."""
    frames = model.output().shape[1]
    mask = ops.parameter([1, 1, frames, frames], np.float32)
    for attention in _nodes(model, "ScaledDotProductAttention"):
        attention.set_argument(3, mask.output(0))
    model.add_parameters([mask])
    model.validate_nodes_and_infer_types()


def _keep_outputs(model: Any, kept: list[int], classes: int) -> None:
    for layer in (_nodes(model, "MatMul")[-1], _nodes(model, "Add")[-1]):
        values = layer.input_value(1).get_node().data
        layer.set_argument(1, constant(values.take(kept, axis=values.shape.index(classes))).output(0))
    model.validate_nodes_and_infer_types()


if __name__ == "__main__":
    derive(Path(sys.argv[1]), int(sys.argv[2]))
