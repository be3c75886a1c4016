"""The buttons beside an image that is being annotated or reviewed."""

from __future__ import unicode_literals

import textwrap
import threading

from ij.gui import GUI, MultiLineLabel
from ij.plugin.frame import RoiManager
from java.awt import BorderLayout, Button, Font, Frame, Label
from java.awt import Panel as Row

_STEPS = (("Save and Next", "save"), ("No Cells Here", "no_cells"), ("Skip", "skip"), ("Finish", "finish"))
_ADD = "To add a cell, outline it and press T."
_REMOVE = "To remove one, tick Labels in the ROI Manager,\nclick its number on the image, then Delete."
_DOUBTFUL = "Magenta cells are doubtful."


class Panel(object):
    def __init__(self, session, review):
        self._session, self._hints = session, [_DOUBTFUL] * review + [_ADD, _REMOVE]
        self._frame = Frame("DeepFLaSH review" if review else "DeepFLaSH annotation")
        self._frame.windowClosing = self._action("finish")
        self._title = Label("", font=Font("SansSerif", Font.BOLD, 13), alignment=Label.CENTER)
        self._text, buttons = MultiLineLabel("\n".join(self._hints)), Row()
        for label, name in _STEPS:
            buttons.add(Button(label, actionPerformed=self._action(name)))
        self._frame.add(self._title, BorderLayout.NORTH)
        self._frame.add(self._text, BorderLayout.CENTER)
        self._frame.add(buttons, BorderLayout.SOUTH)

    def _action(self, name):
        return lambda event: threading.Thread(target=self._session.step, args=(name,)).start()

    def describe(self, title, note, image):
        if image.getWindow() is None:  # a macro's batch mode
            return
        self._title.setText(title)
        self._text.setText("\n".join(textwrap.wrap(note, 50) + self._hints))
        self._frame.pack()
        if not self._frame.isVisible():  # in the screen's corner, clear of the image and above the manager
            screen = GUI.getMaxWindowBounds(image.getWindow())
            right = screen.x + screen.width
            self._frame.setLocation(right - self._frame.width, screen.y + 130)
            self._frame.setVisible(True)
            manager = RoiManager.getInstance()
            if any(manager.getBounds().intersects(other.getBounds()) for other in (self._frame, image.getWindow())):
                manager.setLocation(right - manager.width, self._frame.y + self._frame.height + 10)
        image.getWindow().toFront()

    def dispose(self):
        self._frame.dispose()
