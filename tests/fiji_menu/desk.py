"""Real JVMs for the tests: bare ImageJ with Jython, and the Fiji that DEEPFLASH_IJ_FIJI names."""

import json
import os
import subprocess
import threading
from contextlib import contextmanager
from pathlib import Path

from deepflash_ij.core.files import cache_folder
from deepflash_ij.fiji.folders import FIJI_VARIABLE

JYTHON = "org.python:jython-standalone:2.7.4"
DRIVER = Path(__file__).with_name("driver.py")
PATIENCE_S = 300


def jar(coordinates):
    import jgo

    built = jgo.build(coordinates, cache_dir=cache_folder() / "jgo")
    return next(built.path.rglob("{1}-{2}.jar".format(*coordinates.split(":"))))


def without_fiji():
    return {name: value for name, value in os.environ.items() if name != FIJI_VARIABLE}


def java(home, *, headless):
    """The start of a command line for the ImageJ in `home`, with preferences of its own."""
    from deepflash_ij.fiji.jvm import java as java_class

    program = Path(str(java_class("java.lang.System").getProperty("java.home")), "bin", "java")
    folders = ("plugins.dir", "imagej.dir", "imagej2.dir", "ij.dir", "fiji.dir", "user.home")
    opened = ("java.base/java.lang", "java.base/java.util", "java.desktop/sun.awt", "java.desktop/sun.awt.X11")
    return [
        str(program),
        *("-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Dpython.cachedir.skip=true"),
        *(f"-Djava.awt.headless={str(headless).lower()}", "-Dimagej.updater.disableAutocheck=true"),
        *(f"-D{name}={home}" for name in folders),
        *(f"--add-opens={package}=ALL-UNNAMED" for package in opened),
        *("-cp", os.pathsep.join(map(str, sorted(home.glob("jars/**/*.jar"))))),
    ]


def is_full(home):
    return any(home.glob("jars/imagej-legacy*.jar"))


def batch(home, macro, options, *, env=None, cwd=None):
    """Run a macro file as `fiji --headless -batch` or `java -jar ij.jar -batch` does."""
    main = ["net.imagej.Main", "--forbid-single-instance", "--headless"] if is_full(home) else ["ij.ImageJ"]
    line = [*java(home, headless=True), *main, "-batch", str(macro), options]
    done = subprocess.run(line, env=env or without_fiji(), cwd=cwd, capture_output=True, text=True, timeout=PATIENCE_S)
    return done.returncode, done.stdout + done.stderr


class Desk:
    """Call it with a Jython expression over the names in driver.py."""

    def __init__(self, process):
        self.process, self.output = process, []

    def __call__(self, expression, **values):
        print(json.dumps([expression, values], default=str), file=self.process.stdin, flush=True)
        watchdog = threading.Timer(PATIENCE_S, self.process.kill)
        watchdog.start()
        try:
            for line in self.process.stdout:
                if line.startswith("result "):
                    result = json.loads(line.removeprefix("result "))
                    assert "error" not in result, result["error"]
                    return result["value"]
                self.output.append(line)
        finally:
            watchdog.cancel()
        raise EOFError("".join(self.output))

    def run(self, name, options=None, *answers):
        """Run a menu command. Returns the text of the dialogs that it showed."""
        return " ".join(self("run(name, options, answers)", name=name, options=options, answers=answers))


@contextmanager
def desk_in(home, display):
    if is_full(home):
        main = ["-Ddriver.fiji=true", "net.imagej.Main", "--forbid-single-instance"]
        main += ["--run", str(DRIVER)] if display else ["--headless", "--run", str(DRIVER)]
    else:
        main = ["org.python.util.jython", str(DRIVER)]
    with subprocess.Popen(
        [*java(home, headless=not display), *main],
        env=without_fiji() | {"DISPLAY": display or ""},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ) as process:
        try:
            yield Desk(process)
        finally:
            process.kill()
