"""The one place that imports OpenVINO, which is kept to one thread and from reporting its use."""

import sys
from functools import cache
from typing import Any

import numpy as np

from scanledger.processors.ocr.cpu import float_type

# `import openvino` pulls in its model converter, which writes an id to ~/intel and sends it to an
# analytics service. The runtime does without the converter when that import fails, so make it fail.
sys.modules.setdefault("openvino.tools.ovc", None)  # type: ignore[arg-type]

import openvino as ov  # noqa: E402
import openvino.opset13 as ops  # noqa: E402
from openvino._offline_transformations import apply_moc_transformations  # noqa: E402

__all__ = ["constant", "core", "load", "ops", "ov", "simplify"]


@cache
def core() -> Any:
    return ov.Core()


def load(model: Any, **settings: Any) -> Any:
    """Compiles a model for this process, and gives the request that runs it."""
    single = {"INFERENCE_NUM_THREADS": 1, "NUM_STREAMS": 1, "ENABLE_CPU_PINNING": False}
    settings = single | {"INFERENCE_PRECISION_HINT": float_type()} | settings
    return core().compile_model(model, "CPU", settings).create_infer_request()


def simplify(model: Any) -> None:
    """Folds constants and fuses the exporter's long-hand, as the converter would."""
    apply_moc_transformations(model, cf=False)


def constant(values: Any) -> Any:
    return ops.constant(np.array(values, np.float32))
