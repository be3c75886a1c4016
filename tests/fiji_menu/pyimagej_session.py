"""A user's session with a display, in which ImageJ runs before deepflash-ij is used: FOLDER IMAGE OUT."""

import os
import sys
from pathlib import Path

import deepflash_ij
import scyjava


def start_offline(home):
    """Start the JVM on the jars in `home`, so that `imagej.init` needs no network. Says whether it is a Fiji."""
    has_gateway = any(home.glob("jars/imagej-legacy*.jar"))
    if has_gateway:
        import imagej  # noqa: F401
    scyjava.config.endpoints.clear()
    scyjava.config.set_java_constraints(fetch="never")
    scyjava.config.add_classpath(*map(str, home.glob("jars/**/*.jar" if has_gateway else "jars/ij-*.jar")))
    scyjava.start_jvm(["--add-opens=java.base/java.lang=ALL-UNNAMED", "-Dimagej.updater.disableAutocheck=true"])
    return has_gateway


if __name__ == "__main__":
    home, path, out = map(Path, sys.argv[1:])
    ij = None
    if start_offline(home):
        import imagej

        ij = imagej.init(str(home), mode="interactive")
    image = scyjava.jimport("ij.IJ").openImage(str(path))
    found = deepflash_ij.predict(image, "cfos", out=out / "image_plus").rois()
    if ij:
        dataset = ij.py.to_dataset(image)
        size = float(image.getCalibration().pixelWidth)
        deepflash_ij.predict(dataset, "cfos", out=out / "dataset")
        deepflash_ij.predict(ij.py.from_java(dataset), "cfos", out=out / "xarray", pixel_size=size)
        deepflash_ij.predict(ij.py.from_java(image).values, "cfos", out=out / "numpy", pixel_size=size)
    manager = scyjava.jimport("ij.plugin.frame.RoiManager").getRoiManager()
    manager.addRoi(scyjava.jimport("ij.gui.OvalRoi")(1, 1, 9, 9))
    deepflash_ij.to_roi_manager(found)
    assert deepflash_ij.measure(image, manager).count == len(found) + 1
    manager.save(str(out / "manager.zip"))
    os._exit(0)  # open windows keep the JVM alive
