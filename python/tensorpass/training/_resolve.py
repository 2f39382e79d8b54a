"""Fills in what bindings leave out, by the rules of docs/pass-files.md and, for images' names, docs/renderer.md."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

from tensorpass._bindings import channels_of, words_of
from tensorpass._errors import InputError

Table = Mapping[str, Any]

TRANSFERS = ("linear", "srgb", "log", "reinhard", "pu", "pq")
UNITS = ("pixels", "uv", "ndc")
DATA_WORDS = {"albedo", "alb", "ao", "depth", "motion", "flow", "mask", "material", "roughness", "metalness"}
COLOR_WORDS = {"color", "colour", "radiance"}
ENCODING_KEYS = ("image", "content", "channels", "transfer", "scale", "offset", "layout")


@dataclass(frozen=True)
class Encoding:
    content: str
    channels: str
    transfer: str
    scale: tuple[float, ...]
    offset: tuple[float, ...]


@dataclass(frozen=True)
class Warp:
    units: str
    forward: bool
    flip_y: bool
    jitter: str
    cubic: bool
    zero_outside: bool


@dataclass(frozen=True)
class Depth:
    reversed: bool
    near: float
    far: float
    limit: float


@dataclass(frozen=True)
class Source:
    """An image, as part of a tensor."""

    port: str
    step: int  # -1 is the frame before
    encoding: Encoding
    exposure: float | None  # None is automatic
    depth: Depth | None
    motion: tuple[str, str] | None  # the image's unit and the tensor's
    warp: Warp | None
    resample: bool


@dataclass(frozen=True)
class History:
    """An output of the last frame, as part of a tensor."""

    output: str
    warp: Warp | None


@dataclass(frozen=True)
class Input:
    """Made of `parts` if it is a picture, and else a parameter or history of a fixed shape."""

    parts: tuple[Source | History, ...] = ()
    zoom: Fraction = Fraction(1)
    channels_last: bool = False
    shape: tuple[int, ...] | None = None
    value: tuple[float, ...] | None = None  # a parameter with none is the jitter


@dataclass(frozen=True)
class Output:
    port: str
    encoding: Encoding
    source: Source | None
    clamp: bool
    channels_last: bool

    def shares_exposure(self) -> bool:
        own, its = self.encoding, self.source.encoding if self.source else self.encoding
        return own.content == "color" or (own.content, len(own.channels)) == (its.content, len(its.channels))


@dataclass(frozen=True)
class Resolved:
    inputs: dict[str, Input]
    outputs: dict[str, Output]  # those that are images

    def sources(self) -> list[Source]:
        return [part for each in self.inputs.values() for part in each.parts if isinstance(part, Source)]


def keyed(table: Any, allowed: Sequence[str]) -> Table:
    if not isinstance(table, Mapping):
        raise InputError(f"{table!r} must be a table, with keys among: {', '.join(allowed)}")
    if unknown := sorted(table.keys() - allowed):
        raise InputError(f"training does not take the key '{unknown[0]}' here\n  the keys are: {', '.join(allowed)}")
    return table


def choice(table: Table, key: str, choices: Sequence[str], default: str | None = None) -> str:
    chosen = str(table.get(key, default or choices[0])).lower()
    if chosen not in choices:
        raise InputError(f"'{key}' cannot be '{chosen}'\n  use one of: {', '.join(choices)}")
    return chosen


def listed(value: Any) -> tuple[Any, ...]:
    return tuple(value) if isinstance(value, list | tuple) else (value,)


def usual_encoding(content: str, count: int) -> Encoding:
    half = content == "normal"
    channels = "y" if content == "color" and count == 1 else "rgba"[:count]
    return Encoding(content, channels, "srgb" if content == "color" else "linear", (0.5 if half else 1,), (half / 2,))


def content_by_name(name: str, count: int) -> str | None:
    """None if it would depend on the order of the model's inputs."""
    if count >= 3 and words_of(name) & {"normal", "normals", "nrm"}:
        return "normal"
    if count == 2 or words_of(name) & DATA_WORDS:
        return "data"
    return "color" if count >= 3 else None


def read_encoding(table: Table, usual: Encoding | None, count: int) -> Encoding:
    letters = table.get("channels", "").lower()
    if letters != "y" and (set(letters) - set("rgba") or len(set(letters)) != len(letters)):
        raise InputError(f"'channels' cannot be '{letters}'\n  use r, g, b and a, each at most once, or y for luma")
    implied = "color" if letters == "y" else usual.content if usual else None
    if implied is None and "content" not in table:
        raise InputError("one channel could be colour or data\n  set 'content'")
    content = choice(table, "content", ("color", "normal", "data"), implied)
    if usual is None or content != usual.content:
        usual = usual_encoding(content, count)
    return Encoding(
        content,
        letters or usual.channels,
        choice(table, "transfer", TRANSFERS, usual.transfer),
        listed(table.get("scale", usual.scale)),
        listed(table.get("offset", usual.offset)),
    )


def read_warp(setting: str | Table | None) -> Warp | None:
    if setting is None:
        return None
    keys = ("image", "units", "direction", "flip_y", "jitter", "filter", "outside")
    table = keyed({"image": setting} if isinstance(setting, str) else setting, keys)
    if "motion" not in table.get("image", "").lower():
        raise InputError("a capture's vectors are in the image 'motion'\n  warp by that")
    return Warp(
        choice(table, "units", UNITS),
        choice(table, "direction", ("backward", "forward")) == "forward",
        bool(table.get("flip_y")),
        choice(table, "jitter", ("ignore", "add", "remove")),
        choice(table, "filter", ("linear", "cubic")) == "cubic",
        choice(table, "outside", ("edge", "zero")) == "zero",
    )


def read_depth(setting: Table) -> Depth:
    table = keyed(setting, ("range", "near", "far", "limit"))
    if "near" not in table or not table.keys() & {"far", "limit"}:
        raise InputError("'depth' needs 'near', and 'far' or 'limit'")
    far = table.get("far", float("inf"))
    return Depth(
        choice(table, "range", ("standard", "reversed")) == "reversed", table["near"], far, table.get("limit", far)
    )


def read_source(table: Table, image: str) -> Source:
    timed = re.fullmatch(r"(.+)@([-+]\d+)", image)
    port, step = (timed[1], int(timed[2])) if timed else (image, 0)
    count = channels_of(table, port)
    content = "data" if table.keys() & {"depth", "motion"} else content_by_name(port, count)
    units = keyed(table["motion"], ("from", "to")) if "motion" in table else None
    exposure = table.get("exposure", 1)
    if isinstance(exposure, str):
        choice(table, "exposure", ("auto",))
    return Source(
        port,
        step,
        read_encoding(table, usual_encoding(content, count) if content else None, count),
        None if isinstance(exposure, str) else exposure,
        read_depth(table["depth"]) if "depth" in table else None,
        None if units is None else (choice(units, "from", UNITS), choice(units, "to", UNITS)),
        read_warp(table.get("warp")) if step < 0 else None,
        bool(table.get("resample")),
    )


def read_parameter(tensor: str, setting: Table) -> Input:
    table = keyed(setting, ("parameter", "value", "min", "max", "shape"))
    if "value" not in table and table.get("parameter", tensor) != "jitter":
        raise InputError("a capture has no parameter but 'jitter'\n  give it a 'value'")
    is_jitter = table.get("parameter", tensor) == "jitter"
    shape = tuple(map(abs, listed(table["shape"]))) if "shape" in table else None  # an open extent is 1
    return Input(shape=shape, value=None if is_jitter else listed(table["value"]))


def read_input(tensor: str, setting: Table | Sequence[Table]) -> Input:
    given = listed(setting)
    first = given[0]
    if first.keys() & {"parameter", "value"} or (tensor == "jitter" and not first):
        return read_parameter(tensor, first)
    if "history" in first and "shape" in first:
        return Input((History(keyed(first, ("history", "shape"))["history"], None),), shape=listed(first["shape"]))
    parts: list[Source | History] = []
    for each in given:
        table = keyed(each, (*ENCODING_KEYS, "exposure", "depth", "motion", "resample", "warp", "history", "zoom"))
        if "history" in table:
            parts.append(History(table["history"], read_warp(table.get("warp"))))
        else:
            parts += [read_source(table, image) for image in listed(table.get("image", tensor))]
    zoom = first.get("zoom", 1)
    return Input(
        tuple(parts),
        Fraction(round(zoom)) if zoom >= 1 else Fraction(1, round(1 / zoom)),
        choice(first, "layout", ("nchw", "nhwc")) == "nhwc",
    )


def find_source(table: Table, port: str, sources: list[Source]) -> Source | None:
    present = [source for source in sources if source.step == 0]
    named = [source for source in present if source.port == table.get("source", port)]
    if "source" in table and not named:
        raise InputError(f"no input image is called '{table['source']}'")
    colors = [source for source in present if source.encoding.content == "color"]
    return next(iter(named + colors + present), None)


def read_output(tensor: str, setting: Table, sources: list[Source]) -> Output:
    table = keyed(setting, (*ENCODING_KEYS, "source", "clamp", "alpha", "export"))
    port = table.get("image", tensor)
    source = find_source(table, port, sources)
    from_color = source is not None and source.encoding.content == "color"
    count = channels_of(table, port)
    if source is not None and from_color and count == 3 and "channels" not in table:
        count = len(source.encoding.channels)
    usual = usual_encoding("color" if count >= 3 else "data", count)
    name = "" if source is not None and source.port == port else port  # its own name says more than its source
    takes_after = from_color or count < 3 or not words_of(name) & COLOR_WORDS
    if "normal" in (content_by_name(tensor, count), content_by_name(name, count)):
        usual = usual_encoding("normal", count)
    elif source and takes_after and len(source.encoding.channels) == count and not (source.depth or source.motion):
        usual = source.encoding
    elif source is not None and from_color and count >= 3:
        taken = source.encoding
        usual = replace(
            usual,
            transfer=taken.transfer,
            scale=taken.scale if len(taken.scale) == 1 else usual.scale,
            offset=taken.offset if len(taken.offset) == 1 else usual.offset,
        )
    is_last = choice(table, "layout", ("nchw", "nhwc")) == "nhwc"
    return Output(port, read_encoding(table, usual, count), source, bool(table.get("clamp")), is_last)


def resolve(bindings: Table) -> Resolved:
    """Takes what read_bindings gives. An error names its tensor."""
    place = "the bindings"
    resolved = Resolved({}, {})
    try:
        keyed(bindings.get("frame", {}), ("padding", "border", "multiple"))
        if not bindings["inputs"]:
            raise InputError("list every input under 'inputs'")
        for tensor, setting in bindings["inputs"].items():
            place = f"inputs.{tensor}"
            resolved.inputs[tensor] = read_input(tensor, setting)
        for tensor, setting in bindings["outputs"].items():
            place = f"outputs.{tensor}"
            if "buffer" not in setting:
                resolved.outputs[tensor] = read_output(tensor, setting, resolved.sources())
    except InputError as error:
        raise InputError(f"{place}: {error}") from None
    except (ArithmeticError, AttributeError, TypeError) as error:
        raise InputError(f"{place}: a value is of the wrong kind, or out of range: {error}") from None
    return resolved
