"""The `doctor` command: try each part for real, and name the fix for what fails."""

import platform
import sys
from collections.abc import Callable
from dataclasses import dataclass

from deepflash_ij import __version__
from deepflash_ij.core.errors import DeepflashError, SetupError, first_line

_REINSTALL = "Install deepflash-ij again in a fresh environment."


@dataclass(frozen=True)
class Check:
    name: str
    ok: bool
    detail: str
    """What was found or, if not `ok`, the cause and the fix."""


def _python() -> str:
    return f"{platform.python_version()} at {sys.executable}, deepflash-ij {__version__}"


def _java() -> str:
    from deepflash_ij.fiji.jvm import versions

    return versions()["Java"]


def _imagej() -> str:
    import numpy as np

    from deepflash_ij.fiji.jvm import start, versions
    from deepflash_ij.fiji.particles import particles

    plane = np.zeros((20, 20), np.uint8)
    plane[2:6, 2:6] = plane[10:15, 10:15] = 200
    areas = [roi.area_px for roi in particles(plane, lowest=100, min_area_px=1)]
    if areas != [16, 25]:
        raise SetupError(f"The Particle Analyzer measured {areas} in place of [16, 25]. Update Fiji.")
    return f"{versions()['ImageJ']} ({start()}); the Particle Analyzer finds 2 of 2 particles"


def _tensorflow() -> str:
    from deepflash_ij.nets.device import self_test

    return self_test()


def _prediction() -> str:
    import numpy as np

    from deepflash_ij.pixels.simulate import PIXEL_SIZE_UM, simulate_field
    from deepflash_ij.workflows.predict import predict

    field = simulate_field(np.random.default_rng(0), cells=10, faintest=1.5)
    count = predict(field.pixels, "cfos", pixel_size=PIXEL_SIZE_UM).count
    if abs(count - 10) > 1:
        raise SetupError(f"The bundled model found {count} of 10 simulated cells. {_REINSTALL}")
    return f"the bundled model finds {count} of 10 simulated cells"


def _check(name: str, probe: Callable[[], str]) -> Check:
    try:
        return Check(name, True, probe())
    except DeepflashError as error:
        return Check(name, False, str(error))
    except Exception as error:
        return Check(name, False, f"{type(error).__name__}: {first_line(error)}. {_REINSTALL}")


def doctor() -> list[Check]:
    """Check Python, Java, ImageJ, TensorFlow, the device and a whole prediction."""
    probes = {"Python": _python, "Java": _java, "ImageJ": _imagej, "TensorFlow": _tensorflow, "Prediction": _prediction}
    return [_check(name, probe) for name, probe in probes.items()]
