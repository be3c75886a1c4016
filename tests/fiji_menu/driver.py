"""Runs under Jython inside ImageJ, and evaluates what the tests send. It stands in for the user's hands."""

import json
import sys
import threading
import time
import traceback

from ij import IJ, Executer, ImageJ, Macro, Menus, WindowManager
from ij.gui import MultiLineLabel, OvalRoi, Roi
from ij.plugin.frame import Recorder, RoiManager
from java.awt import Button, Checkbox, Choice, Container, Dialog, GraphicsEnvironment, Label, Menu, TextField, Window
from java.awt.event import ActionEvent, KeyEvent
from java.io import BufferedReader, File, InputStreamReader
from java.lang import System, Thread
from javax.script import ScriptEngineManager

HOME = System.getProperty("plugins.dir")
IS_FIJI = System.getProperty("driver.fiji") == "true"
HEADLESS = GraphicsEnvironment.isHeadless()
PANELS = ("DeepFLaSH annotation", "DeepFLaSH review")
crashes = []


def scripts(folder=None):
    found = {}
    for path in (folder or File(HOME, "scripts/Plugins/DeepFLaSH")).listFiles():
        found.update(scripts(path) if path.isDirectory() else {path.name[:-3].replace("_", " "): path.path})
    return found


def evaluate(name, options):
    """What Fiji does with a script of the menu."""
    Thread.currentThread().setName("Run$_" + name)
    Macro.setOptions(options)
    try:
        ScriptEngineManager().getEngineByName("jython").eval(IJ.openAsString(scripts()[name]))
    except:  # noqa: E722
        crashes.append(traceback.format_exc() + str(sys.exc_info()[1]))
    finally:
        Macro.setOptions(None)


def parts(container):
    for part in container.getComponents():
        yield part
        for inner in parts(part) if isinstance(part, Container) else ():
            yield inner


def text_of(window):
    lines = MultiLineLabel.getDeclaredField("lines")
    lines.setAccessible(True)
    texts = [" ".join(lines.get(part)) for part in parts(window) if isinstance(part, MultiLineLabel)]
    return " ".join(texts + [part.getText() for part in parts(window) if isinstance(part, Label)])


def press(window, label):
    button = next(part for part in parts(window) if isinstance(part, Button) and part.label.strip() == label)
    button.dispatchEvent(ActionEvent(button, ActionEvent.ACTION_PERFORMED, label))


def fill(dialog, values):
    label = None
    for part in parts(dialog):
        if isinstance(part, Label):
            label = part.getText().strip()
        elif isinstance(part, Checkbox) and part.label in values:
            part.setState(values.pop(part.label))
        elif isinstance(part, (TextField, Choice)) and label in values:
            (part.setText if isinstance(part, TextField) else part.select)(values.pop(label))
    assert not values, values


def attend(busy, answers):
    """Answer each dialog, by default with its last button, until the work is done. Returns their texts."""
    seen, answers = [], list(answers)
    while busy():
        for window in () if HEADLESS else Window.getWindows():
            if isinstance(window, Dialog) and window.isShowing():
                time.sleep(0.1)
                seen.append(text_of(window))
                values = dict(answers.pop(0)) if answers else {}
                labels = [part.label.strip() for part in parts(window) if isinstance(part, Button)]
                button = values.pop("press", next(label for label in ("Close", "OK", "Cancel") if label in labels))
                fill(window, values)
                press(window, button)
        time.sleep(0.05)
    assert not crashes, crashes.pop()
    return seen


def start(name, options=None):
    if not IS_FIJI:
        work = threading.Thread(target=evaluate, args=(name, options))
    elif options is None:
        work = threading.Thread(target=Executer(name).run)
    else:
        work = threading.Thread(target=IJ.runMacro, args=('run("%s", getArgument());' % name, options))
    work.start()
    return work


def run(name, options=None, answers=()):
    """With options as a macro would, and without them as by hand."""
    return attend(start(name, options).isAlive, answers)


def run_macro(code):
    work = threading.Thread(target=IJ.runMacro, args=(code,))
    work.start()
    return attend(work.isAlive, ())


def escape_once(path, name, options):
    """Press Esc as soon as `path` exists."""
    work = start(name, options)
    while work.isAlive() and not File(path).exists():
        time.sleep(0.05)
    IJ.getInstance().keyPressed(KeyEvent(IJ.getInstance(), KeyEvent.KEY_PRESSED, 0, 0, KeyEvent.VK_ESCAPE, "\x1b"))
    return attend(work.isAlive, ())


def menu_item(*path):
    item = next(menu for menu in map(Menus.getMenuBar().getMenu, range(8)) if menu.label == path[0])
    for label in path[1:]:
        item = next(inner for inner in map(item.getItem, range(item.getItemCount())) if inner.label == label)
    return item


def menu_labels(menu):
    items = map(menu.getItem, range(menu.getItemCount()))
    return [label for item in items for label in (menu_labels(item) if isinstance(item, Menu) else [item.label])]


def click(path, answers):
    """Choose a menu item, and wait for ROIs in the manager."""
    item = menu_item(*path)
    item.dispatchEvent(ActionEvent(item, ActionEvent.ACTION_PERFORMED, item.label))
    return attend(lambda: "cells in" not in (IJ.getLog() or ""), answers)


def panel():
    return next((w for w in Window.getWindows() if w.isShowing() and w.title in PANELS), None)


def press_on_panel(label):
    """Returns once another image is in front."""
    before = WindowManager.getCurrentImage()
    press(panel(), label)
    busy = IJ.getProperty("deepflash.session")._busy
    return attend(lambda: WindowManager.getCurrentImage() == before or busy.locked(), ())


def manager():
    return RoiManager.getRoiManager()


def describe(rois):
    return [[roi.name] + [getattr(roi.bounds, side) for side in ("x", "y", "width", "height")] for roi in rois]


def rois():
    return describe(manager().getRoisAsArray())


def draw(x, y):
    IJ.getImage().setRoi(OvalRoi(x, y, 12, 12))
    manager().runCommand("Add")


def select(*box):
    IJ.getImage().setRoi(Roi(*box))


def show(path):
    image = IJ.openImage(path)
    WindowManager.setTempCurrentImage(image) if HEADLESS else image.show()


def recorded(name, answers):
    recorder = Recorder()
    Recorder.setCommand(name)
    run(name, None, answers)
    Recorder.saveCommand()
    text = recorder.getText()
    recorder.close()
    return text


def tidy():
    if IJ.getProperty("deepflash.session"):
        IJ.getProperty("deepflash.session")._end(quietly=True)
    for image in map(WindowManager.getImage, WindowManager.getIDList() or ()):
        image.changes = False
        image.close()
    if not HEADLESS:
        manager().reset()
        IJ.log("\\Clear")


def serve():
    while IS_FIJI and not HEADLESS and not (IJ.getInstance() and IJ.getInstance().isVisible()):
        time.sleep(0.2)
    for line in iter(BufferedReader(InputStreamReader(getattr(System, "in"))).readLine, None):
        expression, values = json.loads(line)
        try:
            result = {"value": eval(expression, dict(NAMES, **values))}
        except:  # noqa: E722
            result = {"error": traceback.format_exc()}
        System.out.println("\nresult " + json.dumps(result, default=str))
    System.exit(0)


NAMES = {name: globals()[name] for name in dir()}
if IS_FIJI and not HEADLESS:
    threading.Thread(target=serve).start()  # Fiji builds its menus once this script has returned
else:
    if not HEADLESS:
        ImageJ(ImageJ.EMBEDDED)
    serve()
