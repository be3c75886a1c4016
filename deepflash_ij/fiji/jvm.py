"""Start ImageJ in this process, in one of three ways that all end in the same `ij.*` classes."""

import atexit
import json
import logging
import os
import re
import shutil
import subprocess
import tempfile
import threading
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import jpype

from deepflash_ij.core.errors import DeepflashError, InputError, SetupError, first_line
from deepflash_ij.core.files import cache_folder, write_bytes, write_text
from deepflash_ij.fiji.folders import FIJI_VARIABLE, find_fiji

IMAGEJ = "net.imagej:ij:1.54p"

_JAR = "{1}-{2}.jar".format(*IMAGEJ.split(":"))
_OLDEST_JAVA, _JAVA_TO_FETCH = 11, "21"
_OPTIONS = (
    "-Xrs",  # leave Ctrl-C and SIGTERM to Python
    "-Djava.awt.headless=true",
    "-Dimagej.updater.disableAutocheck=true",
    "-XX:+UseSerialGC",  # with the next: a small heap, and no collector or compiler threads beside the network's
    "-Xms48m",
    "-XX:TieredStopAtLevel=1",
    "-XX:-UsePerfData",
    "-XX:+IgnoreUnrecognizedVMOptions",  # for the next, which Java 24 needs to stay quiet and Java 11 does not know
    "--enable-native-access=ALL-UNNAMED",
)
_log = logging.getLogger(__name__)
_starting = threading.Lock()
_way = ""


def _installed_java_version() -> int:
    """The major version of the Java in JAVA_HOME or on the path; 0 if there is none."""
    home = os.environ.get("JAVA_HOME")
    program = (home and shutil.which("java", path=Path(home, "bin"))) or shutil.which("java")
    said = subprocess.run([program, "-version"], capture_output=True, check=False).stderr if program else b""
    number = re.search(rb'version "(\d+)', said)
    return int(number[1]) if number else 0


def _java_wanted() -> None:
    """scyjava cannot read a version like conda-forge's '25.0.2-internal', and would download another Java."""
    import scyjava

    if _installed_java_version() >= _OLDEST_JAVA:
        scyjava.config.set_java_constraints(fetch="never", version="")
    else:
        scyjava.config.set_java_constraints(fetch="always", version=_JAVA_TO_FETCH)


def _named_fiji(folder: str) -> Path:
    try:
        return find_fiji(folder)
    except InputError as error:
        raise SetupError(f"{FIJI_VARIABLE}: {error} Or unset the variable.") from None


def _start_fiji(folder: Path) -> None:
    jars = [jar for part in ("jars", "plugins") for jar in sorted((folder / part).rglob("*.jar"))]
    import scyjava

    _java_wanted()
    has_bridge = any(jar.name.startswith("imglib2-imglyb") for jar in jars)
    if has_bridge:
        import imagej
    scyjava.config.endpoints.clear()  # Fiji has every jar: ask no repository
    scyjava.config.add_classpath(*map(str, jars))
    scyjava.start_jvm([*_OPTIONS, "--add-opens=java.base/java.lang=ALL-UNNAMED"])
    if has_bridge:  # pyimagej needs it; without it Fiji's own ij.jar and Bio-Formats still serve
        here = Path.cwd()
        try:
            imagej.init(str(folder), mode="headless")
        finally:
            os.chdir(here)


def _download_imagej(jar: Path) -> None:
    """Resolve it from Maven Central, with the resolver that scyjava uses."""
    import jgo

    _log.info("Downloading ImageJ. Later runs work offline.")
    jar.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:  # runs that start together share nothing
        jgo.build(IMAGEJ, cache_dir=Path(scratch))
        write_bytes(jar, next(Path(scratch).rglob(jar.name)).read_bytes())


def _start_alone() -> None:
    """scyjava finds Java once. Later runs start the one it found, which is sooner."""
    jar, memo = cache_folder() / _JAR, cache_folder() / "java.json"
    java_home = os.environ.get("JAVA_HOME", "")
    try:
        known = json.loads(memo.read_bytes())
    except (OSError, ValueError):
        known = {}
    if jar.is_file() and Path(known.get(java_home, "")).is_file():
        jpype.startJVM(known[java_home], *_OPTIONS, classpath=[str(jar)], interrupt=False)
        return
    import scyjava

    _java_wanted()
    scyjava.config.add_kwargs(interrupt=False)
    if not jar.is_file():
        _download_imagej(jar)
    scyjava.config.endpoints.clear()
    scyjava.config.add_classpath(str(jar))
    scyjava.start_jvm(list(_OPTIONS))
    homes = dict.fromkeys((java_home, os.environ.get("JAVA_HOME", "")), jpype.getDefaultJVMPath())  # scyjava sets it
    with suppress(DeepflashError):
        write_text(memo, json.dumps(known | homes))


def _colour_groups() -> None:
    """Without Fiji's table of group colours, ImageJ looks for it and complains at every ROI that has a group."""
    with suppress(jpype.JException):  # an ImageJ without this field
        table = jpype.JClass("ij.gui.Roi").class_.getDeclaredField("glasbeyLut")
        table.setAccessible(True)
        table.set(None, jpype.JClass("ij.process.LUT").createLutFromColor(jpype.JClass("java.awt.Color").YELLOW))


def _stop_thread_pool() -> None:
    """ImageJ's pool would keep the process alive."""
    if jpype.isJVMStarted():
        jpype.JClass("ij.util.ThreadUtil").threadPoolExecutor.shutdownNow()


def start() -> str:
    """Make sure that ImageJ runs, and say which one it is."""
    global _way
    with _starting:
        if _way:
            return _way
        folder = os.environ.get(FIJI_VARIABLE)
        try:
            if jpype.isJVMStarted():
                jpype.JClass("ij.gui.Roi", initialize=False)
                _way = "the JVM that was already running"
                return _way
            if folder:
                _start_fiji(_named_fiji(folder))
            else:
                _start_alone()
        except DeepflashError:
            raise
        except Exception as error:
            raise SetupError(f"ImageJ cannot be started ({first_line(error)}). {_remedy(error)}") from error
        _colour_groups()
        atexit.register(_stop_thread_pool)
        _way = f"Fiji at {folder}" if folder else "ImageJ alone"
        return _way


def _remedy(error: Exception) -> str:
    if jpype.isJVMStarted():
        return "A JVM without ImageJ runs in this process: call imagej.init() first, or leave the start to us."
    if isinstance(error, OSError) and error.filename:
        return "The first run keeps ImageJ in your home folder: set HOME to a folder that you may write to."
    return (
        "The first run needs the network to download ImageJ, and Java unless version 11 or newer is installed. "
        f"Connect once, or install Java and set {FIJI_VARIABLE} to a Fiji folder."
    )


@cache
def java(name: str) -> Any:
    """A Java class, with ImageJ started."""
    start()
    return jpype.JClass(name)


def versions() -> dict[str, str]:
    return {
        "Java": str(java("java.lang.System").getProperty("java.version")),
        "ImageJ": str(java("ij.IJ").getVersion()),
    }
