"""`view`: its real window on a virtual screen, with real input and with validation on."""

import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from display import Screen, Window
from samples import read_picture, write_exr

ERROR_COLOR, DIVIDER_COLOR = (122, 30, 36), (235, 238, 243)
PANEL_WIDTH = 330
SLIDER_HEIGHT = 217  # of the first pass's first parameter
GREEN, BLUE, BLACK = (0, 255, 0), (0, 0, 255), (0, 0, 0)

PASS_FILE = """
kernel = "paint.comp"
inputs = ["color"]
outputs.result.image = "color"
parameters.level = { value = 1, min = 0, max = 1 }
"""


def write_kernel(color):
    Path("paint.comp").write_text(f"void pixel(Pass pass, int x, int y) {{\n  store(pass.result, x, y, {color});\n}}\n")


def write_square(name, color):
    Path(f"{name}.mtl").write_text(f"newmtl m\nKd {color}\n")
    corners = "v -1 -1 0\nv 1 -1 0\nv 1 1 0\nv -1 1 0\n"
    Path(f"{name}.obj").write_text(f"mtllib {name}.mtl\nusemtl m\n{corners}f 1 2 3 4\n")
    return f"{name}.obj"


def share(pixels, color):
    return np.mean(np.all(pixels == color, axis=-1))


def tinted(pixels, channel):
    """Where one channel outshines the others."""
    return pixels[..., channel] > 2 * np.delete(pixels, channel, -1).max(-1) + 20


def is_all(color, rows=slice(70, 130), columns=slice(5, 150)):
    return lambda pixels: share(pixels[rows, columns], color) == 1


@pytest.fixture
def view(on_vulkan):
    if not (shutil.which("Xvfb") and shutil.which("xdotool")):
        pytest.skip("Xvfb and xdotool are not on PATH")
    screen = Screen()
    yield lambda *arguments: Window(screen, [on_vulkan.path, "view", *arguments], on_vulkan.environment)
    screen.close()


def check_resizing(window):
    window.key("h")
    for width, height in ((401, 233), (320, 240)):
        window.resize(width, height)
        window.until_shown(is_all(DIVIDER_COLOR, slice(70, 100), width // 2), "the wipe in the middle")
        window.until_shown(is_all(GREEN, slice(70, height - 60), slice(width // 2 + 20, width)), "B at the edge")
    window.key("F12")
    window.until(Path("tensorpass-0001-b.png").exists, "the screenshot")
    assert read_picture("tensorpass-0001.png").shape == (240, 320, 3)


def check_comparing(window, tensorpass):
    """The figures and the heat map are those of `compare`."""
    figures = tensorpass("compare", "tensorpass-0001-a.png", "tensorpass-0001-b.png", "-o", "map.png").stdout
    assert window.copied("PSNR").split() == figures.split()
    clear = slice(70, 170)  # of the labels
    window.key("4")
    window.until_shown(lambda pixels: (pixels[clear] == read_picture("map.png")[clear]).all(), "the heat map")
    window.key("3")
    window.until_shown(is_all(GREEN), "B in the flip")
    window.key("Tab")
    window.until_shown(lambda pixels: (pixels[clear] == read_picture("tensorpass-0001-a.png")[clear]).all(), "A")
    window.point(160, 20)
    window.key("m")
    window.until_shown(lambda pixels: share(pixels, GREEN) > 0.05, "B in the magnifier")
    window.key("m", "Tab", "2")
    window.drag((160, 80), (40, 80))
    pixels = window.until_shown(is_all(GREEN, columns=slice(60, 320)), "the wipe to move")
    assert share(pixels[:, :38], GREEN) == 0


def check_reloading(window):
    window.key("1")
    write_kernel("vec4(0, 0, pas.level, 1)")
    pixels = window.until_shown(lambda pixels: share(pixels, ERROR_COLOR) > 0.05, "the error")
    assert re.search(r"paint\.comp:2:.*'pas'", window.copied("paint.comp"))
    assert share(pixels[170:190], GREEN) == 1, "the last good kernel goes on"
    write_kernel("vec4(0, 0, pass.level, 1)")
    pixels = window.until_shown(is_all(BLUE), "the mended kernel")
    assert share(pixels, ERROR_COLOR) == 0


def check_slider(window):
    window.key("h")
    window.resize(660, 300)
    window.until_shown(is_all(BLUE, slice(70, 250), slice(0, 660 - PANEL_WIDTH)), "the panel")
    window.drag((560, SLIDER_HEIGHT), (400, SLIDER_HEIGHT))
    window.until_shown(is_all(BLACK), "the parameter to reach 0")
    window.click(560, SLIDER_HEIGHT, button=3)
    window.until_shown(is_all(BLUE), "the parameter's default")


def check_dropping(window):
    window.key("Tab")
    window.drop(write_square("blue square", "0 0 1"))
    window.until_shown(lambda pixels: "blue square.obj" in window.title and tinted(pixels, 2)[150, 165], "the scene")
    window.drop(write_exr("sky.exr", np.full((8, 16, 3), (0, 1, 0))))
    window.until_shown(lambda pixels: tinted(pixels, 1)[150, 2], "the environment")
    Path("cut.onnx").write_bytes(b"\x08")
    window.drop("cut.onnx", "paint.comp")
    assert "paint.comp: the viewer does not open" in window.copied("cut.onnx")
    window.drop("paint.toml")
    pixels = window.until_shown(is_all(BLUE, columns=slice(0, 30)), "the pass, on A")
    assert share(pixels, ERROR_COLOR) == 0


def check_cameras(window):
    def area(pixels):
        return tinted(pixels[:, :330], 0).sum()

    window.key("1")
    home = window.until_shown(lambda pixels: share(pixels, GREEN) == 0, "A alone")
    window.drag((200, 150), (120, 150))
    window.until_shown(lambda pixels: 0 < area(pixels) < 0.7 * area(home), "an orbit")
    window.key("Home")
    window.until_shown(lambda pixels: area(pixels) == area(home), "the first view")
    window.do("key", "f", "keydown", "s")
    window.until(lambda: 0 < area(window.pixels()) < 0.7 * area(home), "a flight backwards")
    window.do("keyup", "s", "key", "Home", "f", "Tab", "2")


def test_a_sitting(view, tensorpass):
    Path("paint.toml").write_text(PASS_FILE)
    write_kernel("vec4(0, pass.level, 0, 1)")
    scene = write_square("red", "1 0 0")
    with view(scene, "--pass", "paint.toml", "--window", "660x300", "--no-shadows") as window:
        pixels = window.until_shown(is_all(GREEN, columns=slice(185, 330)), "B, on the right")
        assert tinted(pixels, 0)[150, 140] and window.title == "red.obj - tensorpass"
        window.key("Tab")
        check_cameras(window)
        check_resizing(window)
        check_comparing(window, tensorpass)
        check_reloading(window)
        check_slider(window)
        check_dropping(window)
        assert window.close() == 0
        assert "alidation" not in window.log and window.log.count("error: ") == 3


def test_the_program_needs_no_window_system(tensorpass):
    libraries = subprocess.run(["ldd", tensorpass.path], check=True, capture_output=True, text=True).stdout
    assert "libtensorpass" in libraries and not re.search("X11|xcb|libGL|glfw|imgui|SDL|wayland", libraries)
    assert "the viewer's window" in tensorpass.using(TENSORPASS_VIEWER_LIBRARY="./none.so")("view", status=1).stderr


def test_refusals(tensorpass):
    headless = tensorpass.using(DISPLAY="", WAYLAND_DISPLAY="", XDG_SESSION_TYPE="", XDG_RUNTIME_DIR=str(Path.cwd()))
    assert "the viewer needs a display" in headless("view", status=1).stderr
    assert "none.glb: there is no such file" in headless.refusal("view", "none.glb")
    assert "none.onnx: there is no such file" in headless.refusal("view", "--pass", "none.onnx")
