"""Run deepflash-ij, with its progress in the status bar and its messages in the Log window."""

from __future__ import unicode_literals

import json
import re
import textwrap
import time
from contextlib import contextmanager

from ij import IJ, Prefs
from ij.macro import Interpreter
from java.awt import GraphicsEnvironment
from java.io import ByteArrayOutputStream, File, FileInputStream, IOException
from java.lang import InterruptedException, ProcessBuilder, System
from java.net import URLDecoder
from java.nio.file import Files
from java.util.concurrent import TimeUnit

_PROGRESS = re.compile(r"\[ *(\d+)%\] (.*)")
_CHOICES = "deepflash.choices"
_SECONDS_TO_STOP = 30  # training saves its weights first


class Failure(Exception):
    """Something to tell the user."""


class Cancelled(Exception):
    pass


def log(text):
    IJ.log("DeepFLaSH: " + text)


def wrapped(lines):
    return "\n".join(textwrap.fill(line, 90, break_on_hyphens=False) for line in lines)


@contextmanager
def menu_command():
    """Show a failure, and stop the macro that called. Without a display, end with exit status 1."""
    try:
        yield
    except (Cancelled, InterruptedException):
        IJ.showStatus("DeepFLaSH: cancelled")
        if IJ.isMacro():
            Interpreter.abort()
    except Failure as failure:
        if IJ.isMacro():
            Interpreter.abort()
        if not GraphicsEnvironment.isHeadless():
            IJ.showMessage("DeepFLaSH", wrapped(failure.args[0].splitlines()))
            return
        System.err.println(failure.args[0])
        if "jpype" not in System.getProperty("java.class.path"):  # which would end the user's Python
            System.exit(1)


@contextmanager
def scratch_folder():
    folder = new_scratch_folder()
    try:
        yield folder
    finally:
        delete(folder)


def new_scratch_folder():
    return Files.createTempDirectory("deepflash-ij-").toFile()


def delete(path):
    for inner in path.listFiles() or ():
        delete(inner)
    path.delete()


def _program():
    home = File(IJ.getDirectory("imagej") or Prefs.getImageJDir(), "macros/DeepFLaSH")
    record = File(home, "python.txt")
    if not record.isFile():
        return ["deepflash-ij"]
    return [URLDecoder.decode(IJ.openAsString(record.path).strip(), "UTF-8"), File(home, "launch.py").path]


def arguments(command, given):
    """The command line for a dialog's values. The key 'rois_2' repeats --rois, and 'input' has no flag."""
    words, inputs = command.split(), []
    for key, value in given.items():
        flag = "--" + re.sub(r"_\d+$", "", key).replace("_", "-")
        if value is True:
            words.append(flag)
        elif value and key == "input":
            inputs.append(value)
        elif value:
            words.append("%s=%s" % ("--out" if key == "output" else flag, value))
    return words + (["--"] + inputs if inputs else [])


class Running(object):
    """A started command. It writes to a file, which unlike a pipe never fills and outlives a stop."""

    def __init__(self, words, reword=None):
        self.said, self._reword = [], reword or (lambda line: line)
        self._file = Files.createTempFile("deepflash-ij-", ".log").toFile()
        self._line = ByteArrayOutputStream()
        builder = ProcessBuilder(_program() + words).redirectErrorStream(True).redirectOutput(self._file)
        builder.environment().putAll({"PYTHONIOENCODING": "utf-8", "PYTHONUNBUFFERED": "1"})
        try:
            self._process = builder.start()
        except IOException as error:
            self._file.delete()
            raise Failure("Error: %s\nRun 'deepflash-ij install-fiji' in a terminal again." % error.getMessage())
        self._output = FileInputStream(self._file)

    def _new_lines(self):
        for byte in iter(self._output.read, -1):
            if byte == ord("\n"):
                line = self._line.toString("UTF-8").rstrip()
                self._line.reset()
                yield line
            else:
                self._line.write(byte)

    def _hear(self, line):
        line = self._reword(line)
        progress = _PROGRESS.match(line)
        if progress:
            IJ.showProgress(int(progress.group(1)), 101)
            IJ.showStatus("DeepFLaSH: %s (Esc cancels)" % progress.group(2))
        elif line:
            self.said.append(line)
            log(line)

    def _cause(self):
        start = next((index for index, line in enumerate(self.said) if line.startswith("Error: ")), None)
        if start is None:
            return ["deepflash-ij ended with exit status %d." % self._process.exitValue()] + self.said[-12:]
        lines = [line for line in self.said[start:] if not line.startswith("Warning: ")]
        return lines if len(lines) <= 9 else lines[:8] + ["The Log window has %d more lines." % (len(lines) - 8)]

    def wait(self):
        """The command's next answer, or None once it has ended well."""
        IJ.resetEscape()
        IJ.showStatus("DeepFLaSH: working (Esc cancels)")
        try:
            while not IJ.escapePressed():
                ended = not self._process.isAlive()
                for line in self._new_lines():
                    if line.startswith("answer "):
                        return json.loads(line.partition(" ")[2])
                    self._hear(line)
                if ended and self._process.exitValue():
                    raise Failure("\n".join(self._cause()))
                if ended:
                    return None
                time.sleep(0.05)
            raise Cancelled()
        except KeyboardInterrupt:  # Jython's name for the interrupt that Esc sends
            raise Cancelled()
        finally:
            IJ.showProgress(1.0)
            IJ.showStatus("")

    def ask(self):
        try:
            self._process.getOutputStream().write(ord("\n"))
            self._process.getOutputStream().flush()
        except IOException:  # it has ended, and wait() says how
            pass
        return self.wait()

    def stop(self, quietly=False):
        if self._process.isAlive():
            self._process.destroy()
            if not self._process.waitFor(_SECONDS_TO_STOP, TimeUnit.SECONDS):
                self._process.destroyForcibly()
            for line in () if quietly else self._new_lines():
                self._hear(line)
            IJ.showProgress(1.0)
        self._output.close()
        self._file.delete()


def call(command, given=None, reword=None):
    """Run a command to its end. Returns the lines that it printed, each passed through `reword`."""
    running = Running(arguments(command, given or {}), reword)
    try:
        running.wait()
    finally:
        running.stop()
    return running.said


def choices():
    """The library's models and the commands' defaults. ImageJ keeps them, as each script imports us anew."""
    if not IJ.getProperty(_CHOICES):
        running = Running(["fiji", "choices"])
        try:
            IJ.setProperty(_CHOICES, json.dumps(running.wait()))
        finally:
            running.stop(quietly=True)
    return json.loads(IJ.getProperty(_CHOICES))


def forget_choices():
    IJ.setProperty(_CHOICES, None)
