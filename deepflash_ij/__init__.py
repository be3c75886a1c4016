"""Count fluorescently labelled cells with a U-net that learns from experts' ImageJ ROIs.

Every name here loads on first use, so importing the package starts neither TensorFlow nor Java.
"""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

_HOMES = {
    "DeepflashError": "core.errors",
    "Model": "core.model",
    "Results": "workflows.results",
    "Roi": "core.rois",
    "RoiSet": "core.rois",
    "add_model": "workflows.models",
    "classify_predict": "workflows.classify.predict",
    "classify_train": "workflows.classify.train",
    "compare": "workflows.compare",
    "install_fiji": "workflows.install_fiji",
    "load_model": "workflows.models",
    "models": "workflows.models",
    "recount": "workflows.recount",
    "remove_model": "workflows.models",
    "stats": "workflows.stats",
    "study_init": "workflows.study.init",
    "study_run": "workflows.study.run",
    "to_overlay": "fiji.exchange",
    "to_roi_manager": "fiji.exchange",
    "validate": "workflows.validate",
    "demo": "workflows.demo",
    "doctor": "workflows.doctor",
    "measure": "workflows.measure",
    "predict": "workflows.predict",
    "read_image": "workflows.inputs",
    "read_rois": "workflows.coders",
    "threshold": "workflows.threshold",
    "train": "workflows.train",
    "write_rois": "workflows.coders",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
