"""A virtual X11 screen, and a program's window on it, driven as a user would."""

import os
import subprocess
import time
from pathlib import Path

import numpy as np
import Xlib.display
from PIL import Image
from Xlib.protocol import event as events
from Xlib.X import AnyPropertyType, ClientMessage, CurrentTime, SelectionNotify, SelectionRequest, ZPixmap

PATIENCE_SECONDS = 120


def wait_for(condition, what):
    """The condition's first true value."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.1)
    return value


class Screen:
    def __init__(self, width=1000, height=700):
        reader, writer = os.pipe()
        command = ["Xvfb", "-displayfd", str(writer), "-nolisten", "tcp", "-screen", "0", f"{width}x{height}x24"]
        self.server = subprocess.Popen(command, pass_fds=[writer])
        os.close(writer)
        with open(reader) as pipe:
            number = pipe.readline().strip()
        assert number, "Xvfb did not start"
        self.name = f":{number}"
        self.x = Xlib.display.Display(self.name)
        self.own = self.x.screen().root.create_window(0, 0, 1, 1, 0, 0)  # the other end of a paste or a drop

    def close(self):
        self.x.close()
        self.server.terminate()
        self.server.wait()

    def next_event(self, kind):
        def take():
            while self.x.pending_events():
                if (event := self.x.next_event()).type == kind:
                    return event

        return wait_for(take, f"the X event {kind}")

    def text(self, window, name):
        found = window.get_full_property(self.x.get_atom(name), AnyPropertyType)
        return found.value.decode() if found else ""

    def clipboard(self):
        atom = self.x.get_atom
        self.own.convert_selection(atom("CLIPBOARD"), atom("UTF8_STRING"), atom("PASTED"), CurrentTime)
        return self.text(self.own, "PASTED") if self.next_event(SelectionNotify).property else ""


class Window:
    def __init__(self, screen, command, environment):
        self.screen = screen
        self.environment = environment | {"DISPLAY": screen.name, "XDG_SESSION_TYPE": "x11"}
        self.log_path = Path("window.log").resolve()
        with self.log_path.open("w") as log:
            self.process = subprocess.Popen(list(map(str, command)), stderr=log, env=self.environment)

    def __enter__(self):
        def find():
            children = self.screen.x.screen().root.query_tree().children
            return [child for child in children if self.screen.text(child, "_NET_WM_NAME").count("tensorpass")]

        try:
            self.window = self.until(find, "the window")[0]
            self.until(lambda: " - " in self.title or "error" in self.log, "a scene")
            self.do("windowfocus", "--sync", self.window.id)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, failure=None, *_):
        if failure and self.process.poll() is None:
            Image.fromarray(self.pixels().astype(np.uint8)).save("failure.png")
        self.process.kill()
        self.process.wait()
        print(self.log)

    @property
    def log(self):
        return self.log_path.read_text()

    @property
    def title(self):
        return self.screen.text(self.window, "_NET_WM_NAME")

    def until(self, condition, what):
        def check():
            assert self.process.poll() is None, f"it ended with {self.process.returncode}:\n{self.log}"
            return condition()

        return wait_for(check, what)

    def until_shown(self, condition, what):
        """The window's pixels, once they meet the condition and nothing is left to do."""
        self.until(lambda: condition(self.pixels()) and "working" not in self.title, what)
        return self.pixels()

    def pixels(self):
        """As [height, width, RGB]."""
        size = self.window.get_geometry()
        data = self.screen.x.screen().root.get_image(size.x, size.y, size.width, size.height, ZPixmap, 0xFFFFFFFF).data
        return np.frombuffer(data, np.uint8).reshape(size.height, size.width, 4)[..., 2::-1].astype(int)

    def do(self, *arguments):
        subprocess.run(["xdotool", *map(str, arguments)], check=True, env=self.environment, timeout=PATIENCE_SECONDS)

    def key(self, *keys):
        self.do("key", *keys)

    def point(self, x, y):
        self.do("mousemove", "--window", self.window.id, x, y)

    def click(self, x, y, button=1):
        self.point(x, y)
        self.do("sleep", 0.2, "click", button)

    def drag(self, start, end):
        self.point(*start)
        self.do("sleep", 0.2, "mousedown", 1)
        self.point(*end)
        self.do("mouseup", 1)

    def resize(self, width, height):
        self.do("windowsize", "--sync", self.window.id, width, height)

    def copied(self, wanted):
        """What Ctrl+C gives, once it has `wanted` in it."""

        def copy():
            self.key("ctrl+c")
            return wanted in (text := self.screen.clipboard()) and text

        return self.until(copy, f"'{wanted}' on the clipboard")

    def tell(self, kind, *words):
        data = (32, [*words, 0, 0, 0, 0][:5])
        kind = self.screen.x.get_atom(kind)
        self.window.send_event(events.ClientMessage(window=self.window, client_type=kind, data=data))
        self.screen.x.flush()

    def drop(self, *paths):
        """Plays a file manager's part in the XDND protocol."""
        own, atom = self.screen.own, self.screen.x.get_atom
        own.set_selection_owner(atom("XdndSelection"), CurrentTime)
        self.tell("XdndEnter", own.id, 5 << 24, atom("text/uri-list"))
        self.tell("XdndDrop", own.id)
        asked = self.screen.next_event(SelectionRequest)
        uris = "".join(Path(path).resolve().as_uri() + "\r\n" for path in paths)
        asked.requestor.change_property(asked.property, asked.target, 8, uris.encode())
        fields = {name: getattr(asked, name) for name in ("time", "requestor", "selection", "target", "property")}
        asked.requestor.send_event(events.SelectionNotify(**fields))
        self.screen.next_event(ClientMessage)

    def close(self):
        """As the title bar's button does. Gives the exit status."""
        self.tell("WM_PROTOCOLS", self.screen.x.get_atom("WM_DELETE_WINDOW"))
        return self.process.wait(PATIENCE_SECONDS)
