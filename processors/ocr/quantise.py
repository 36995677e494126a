"""Turns a model's convolutions into integer ones, which run about twice as fast."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from scanledger.processors.ocr.runtime import constant, load, ops, ov

_HEADROOM = 1.15
"""Real print drives a layer a little further than the calibration lines do."""


def quantise(model: Any, samples: Iterable[np.ndarray], bits: int) -> None:
    layers = [node for node in model.get_ordered_ops() if _is_heavy(node)]
    probe = ov.Model([layer.input_value(0) for layer in layers], model.get_parameters())
    request = load(probe, INFERENCE_PRECISION_HINT="f32")
    seen = [[_measure(values) for values in request.infer(sample).to_tuple()] for sample in samples]
    for layer, measures in zip(layers, zip(*seen, strict=True), strict=True):
        low, high, mean = np.stack(measures, axis=1)
        _rewrite(layer, low.min(0) * _HEADROOM, high.max(0) * _HEADROOM, mean.mean(0), bits)
    model.validate_nodes_and_infer_types()


def _is_heavy(node: Any) -> bool:
    """The first layer, the channel gates and the layers after pooling are cheap, and touchy."""
    return bool(node.get_type_name() == "Convolution" and min(node.input_value(0).shape[1:3]) > 1)


def _measure(values: np.ndarray) -> np.ndarray:
    axes = (0, 2, 3)
    return np.stack([values.min(axes), values.max(axes), values.mean(axes)])


def _rewrite(layer: Any, low: np.ndarray, high: np.ndarray, mean: np.ndarray, bits: int) -> None:
    """Each input channel gets its own range, and the weights and bias take up the difference."""
    weights = layer.input_value(1).get_node().data
    low, span = _ranges(low, high, padded=weights.shape[2] > 1)
    low, step, mean = (channel.reshape(1, -1, 1, 1) for channel in (low, span / 255, mean))
    scale = np.abs(weights * step).max((1, 2, 3), keepdims=True) / (2 ** (bits - 1) - 1) + 1e-20
    whole = np.round(weights * step / scale)
    # Chosen so that the average input gives exactly the output that it gave before.
    bias = (weights * mean - whole * scale * (mean - low) / step).sum((1, 2, 3))

    limits = map(constant, (low, low + 255 * step, 0, 255))
    layer.set_argument(0, ops.fake_quantize(layer.input_value(0), *limits, 256).output(0))
    stored = ops.convert(ops.constant(whole.astype(np.int8)), "f32")
    layer.set_argument(1, ops.multiply(stored, constant(scale)).output(0))
    (add,) = (target.get_node() for target in layer.output(0).get_target_inputs())
    add.set_argument(1, constant(add.input_value(1).get_node().data + bias.reshape(1, -1, 1, 1)).output(0))


def _ranges(low: np.ndarray, high: np.ndarray, padded: bool) -> tuple[np.ndarray, np.ndarray]:
    """Widens quiet channels part of the way to the loudest, as other print may wake them."""
    span = np.maximum(high - low, 1e-3)
    wider = span**0.7 * span.max() ** 0.3
    if padded:  # Padding must stay zero, and these layers follow a ReLU.
        return np.zeros_like(low), wider
    return low - (wider - span) * np.clip(-low / span, 0, 1), wider
