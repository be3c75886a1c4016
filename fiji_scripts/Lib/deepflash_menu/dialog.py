"""A command's values, from a dialog or from a macro's options.

A field's key is its name in a macro and, with hyphens, its flag. Dialogs remember what was entered.
Macros never see that: what they omit has its default.
"""

from __future__ import unicode_literals

import re
from collections import OrderedDict

from ij import Macro, Prefs
from ij.gui import GenericDialog
from ij.plugin.frame import Recorder
from java.awt import Color, Font, GraphicsEnvironment
from java.io import File

from deepflash_menu.command import Cancelled, Failure, choices, wrapped

_WIDTH = 34
_OPTION = re.compile(r"([^\s=]+)(?:=(?:\[((?:\[[^\[\]]*\]|.)*?)\](?=\s|$)|(\S*)))?")


class Text(object):
    """`memory` names what the field remembers; fields with the same one share it."""

    columns = 12

    def __init__(self, key, label, required=False, memory=None):
        self.key, self.label, self.required, self.memory = key, label, required, memory

    def default(self):
        return ""

    def remembered(self):
        return Prefs.get("deepflash." + self.memory, self.default()) if self.memory else self.default()

    def remember(self, value):
        if self.memory:
            Prefs.set("deepflash." + self.memory, value)

    def add_to(self, dialog):
        """Returns the function that reads the value once the dialog is closed."""
        dialog.addStringField(self.label, self.remembered(), self.columns)
        return _last_text(dialog)


def _last_text(dialog):
    box = dialog.getStringFields().lastElement()
    return lambda: box.getText().strip()


class Number(Text):
    """Shows the default of deepflash-ij itself."""

    def remembered(self):
        return "%g" % choices()["defaults"][self.key]


class Folder(Text):
    def add_to(self, dialog):
        dialog.addDirectoryField(self.label, self.remembered(), _WIDTH)
        return _last_text(dialog)


class Path(Text):
    def add_to(self, dialog):
        dialog.addFileField(self.label, self.remembered(), _WIDTH)
        return _last_text(dialog)


class NewFile(Text):
    """A name and a folder, because ImageJ's Browse button picks only files that exist."""

    def add_to(self, dialog):
        name = Text(self.key, self.label).add_to(dialog)
        folder = Folder(self.key, "in the folder").add_to(dialog)
        return lambda: File(folder(), name()).path if folder() and name() else ""


class Tick(Text):
    def default(self):
        return False

    def add_to(self, dialog):
        dialog.addCheckbox(self.label, bool(self.remembered()))
        return dialog.getCheckboxes().lastElement().getState


class Choice(Text):
    """`options` are pairs of a value and its label. The first is the default."""

    def __init__(self, key, label, options, **rest):
        Text.__init__(self, key, label, **rest)
        self.options = options

    def default(self):
        return self.options[0][0]

    def add_to(self, dialog):
        values, labels = zip(*self.options)  # noqa: B905
        dialog.addChoice(self.label, labels, dict(self.options).get(self.remembered(), labels[0]))
        box = dialog.getChoices().lastElement()
        return lambda: values[box.getSelectedIndex()]


class Model(Text):
    """One of the library's models of this `kind`, or a file. `without` labels the choice of none."""

    def __init__(self, key, label, kind, without=None, memory=None, file_too=True):
        Text.__init__(self, key, label, required=not without, memory=memory)
        self.kind, self.without, self.file_too = kind, without, file_too

    def add_to(self, dialog):
        names = [name for kind in self.kind.split() for name in choices()["models"].get(kind, [])]
        options = ([("", self.without)] if self.without else []) + [(name, name) for name in names]
        last = self.remembered()
        if last and last not in names:
            options.append((last, last if len(last) < 50 else "..." + last[-47:]))
        named = Choice(self.key, self.label, options or [("", "(none)")], memory=self.memory).add_to(dialog)
        own = Path(self.key, "or a model file").add_to(dialog) if self.file_too else lambda: ""
        return lambda: own() or named()


class Class(Text):
    """A class's name and folder, which a macro gives as class=[name=folder]."""

    def add_to(self, dialog):
        name = Text(self.key, self.label).add_to(dialog)
        folder = Folder(self.key, "its ROI folder or number").add_to(dialog)
        return lambda: "%s=%s" % (name(), folder()) if name() or folder() else ""


def by_hand():
    return Macro.getOptions() is None and not GraphicsEnvironment.isHeadless()


def _from_macro(fields):
    given = OrderedDict((field.key, field.default()) for field in fields)
    ticks = [field.key for field in fields if isinstance(field, Tick)]
    seen = set()
    for match in _OPTION.finditer(Macro.getOptions() or ""):
        key, value = match.group(1), match.group(3) if match.group(2) is None else match.group(2)
        if key not in given or key in seen or (value is None) != (key in ticks):
            known = " ".join(name if name in ticks else name + "=" for name in given)
            raise Failure("Error: '%s' is not understood. Give each of these at most once: %s" % (match.group(), known))
        seen.add(key)
        given[key] = True if value is None else value
    return given


def _record(field, value):
    if value is True:
        Recorder.recordOption(field.key)
    elif value and isinstance(field, (Folder, Path, NewFile, Model, Class)):
        Recorder.recordPath(field.key, value)
    elif value or field.default():
        Recorder.recordOption(field.key, value)


def _from_dialog(title, about, fields):
    dialog = GenericDialog(title)
    dialog.setInsets(5, 5, 10)
    dialog.addMessage(wrapped([about]), Font("SansSerif", Font.PLAIN, 12), Color.darkGray)
    readers = [(field, field.add_to(dialog)) for field in fields]
    dialog.showDialog()
    if dialog.wasCanceled():
        raise Cancelled()
    given = OrderedDict()
    for field, read in readers:
        given[field.key] = read()
        field.remember(given[field.key])
        if Recorder.record:
            _record(field, given[field.key])
    return given


def ask(title, about, *fields):
    given = _from_dialog(title, about, fields) if by_hand() else _from_macro(fields)
    for field in fields:
        if field.required and not given[field.key]:
            raise Failure("Error: '%s' is not filled in. Complete it; in a macro, give %s=." % (field.label, field.key))
    return given
