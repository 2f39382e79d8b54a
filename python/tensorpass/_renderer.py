"""The reference renderer, whose frames come out as named arrays."""

import json
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias, TypedDict, Unpack

from tensorpass import _native
from tensorpass._arguments import StrPath, encode_path, real_number, whole_number, width_and_height
from tensorpass._arrays import Array, Place, as_array, place_named, to_numpy, type_name
from tensorpass._device import DeviceUser
from tensorpass._errors import InputError
from tensorpass._live import live
from tensorpass._pass import Callback, Pass, RawPass

Point: TypeAlias = Literal["after-ao", "before-tone-map", "after-tone-map"]
AnyPass: TypeAlias = Pass | StrPath | Callable[..., Any]

_PATH_SAMPLES = 64
_WHOLE_NUMBERS = {"spp": (1, 1000000), "bounces": (0, 1000), "seed": (0, 2**32 - 1), "ao_rays": (1, 256)}
_REAL_NUMBERS = {
    "ao_radius": (0, 1e15),
    "exposure": (-60, 60),
    "lod_error": (0, 1e6),
    "variant_distance": (0, 1e15),
    "variant_budget": (0, 1e9),
    "env_intensity": (0, 1e9),
    "env_rotation": (-1e9, 1e9),
    "fps": (0.001, 1000),
    "time": (-1e9, 1e9),
    "orbit": (-360, 360),
}


class RenderSettings(TypedDict, total=False):
    """Each is the option of `tensorpass render` that has its name. Only `orbit` has another default, 0."""

    mode: Literal["raster", "path"]
    spp: int
    bounces: int
    seed: int
    env: StrPath
    env_intensity: float
    env_rotation: float
    shadows: bool
    culling: bool
    lod_error: float
    lod_fade: bool
    neural: Literal["load", "sample"]
    materials: Mapping[str | int | None, StrPath]
    """A function for each material's name or index, or for None, which is all of them."""
    ssao: StrPath
    variant_distance: float
    variant_budget: float
    ao: Literal["none", "screen", "traced"]
    ao_radius: float
    ao_rays: int
    reflections: bool
    taa: bool
    jitter: bool
    auto_exposure: bool
    exposure: float
    bloom: bool
    tone_map: Literal["neutral", "aces", "agx", "reinhard", "none"]
    curve: bool
    fps: float
    time: float
    animations: Sequence[str | int]
    camera: "str | int | Camera"
    camera_path: StrPath
    orbit: float


@dataclass(frozen=True)
class Camera:
    """Where one frame is seen from, with +Y up. Angles are in degrees; `fov` is vertical, and `roll` clockwise."""

    position: Sequence[float]
    target: Sequence[float]
    fov: float | None = None
    roll: float | None = None


def _numbers(name: str, value: Any) -> Any:
    return to_numpy(as_array(value, name)).astype(float)


def _camera_path(camera: Camera) -> str:
    key = {
        name: _numbers(f"the camera's {name}", each).tolist() for name, each in vars(camera).items() if each is not None
    }
    return json.dumps({"version": 1, "keys": [key]})


def _check_setting(name: str, value: Any) -> Any:
    if name not in RenderSettings.__annotations__:
        raise InputError(f"there is no setting {name!r}\n  there are {', '.join(RenderSettings.__annotations__)}")
    if name in _WHOLE_NUMBERS:
        return whole_number(name, value, *_WHOLE_NUMBERS[name])
    if name in _REAL_NUMBERS:
        return real_number(name, value, *_REAL_NUMBERS[name])
    if name in ("env", "camera_path", "ssao"):
        return encode_path(value)
    if name == "materials":
        if not isinstance(value, Mapping):
            raise InputError("materials must map each material's name, or None for all, to a file")
        return {"" if material is None else str(material): encode_path(path) for material, path in value.items()}
    if name == "camera" and isinstance(value, Camera):
        return _camera_path(value)
    if name == "animations":
        return [str(each) for each in ([value] if isinstance(value, str | int) else value)] or ["none"]
    if RenderSettings.__annotations__[name] is not bool:
        return str(value)
    if value not in (True, False):
        raise InputError(f"{name} must be True or False, and is {value!r}")
    return bool(value)


def _check_settings(settings: Mapping[str, Any]) -> dict[str, Any]:
    checked = {name: _check_setting(name, value) for name, value in settings.items() if value is not None}
    if checked.keys() >= {"camera", "camera_path"}:
        raise InputError("give a camera or a camera_path, not both")
    if "ssao" in checked:
        checked.setdefault("ao", "screen")
    if checked.get("mode", "").lower() == "path":
        checked.setdefault("spp", _PATH_SAMPLES)
    return checked


class Renderer:
    """Renders a scene's frames, one after another, through passes. Calls from several threads take turns."""

    def __init__(
        self,
        scene: StrPath,
        size: tuple[int, int] = (1280, 720),
        passes: Iterable[AnyPass | tuple[Point, AnyPass]] = (),
        *,
        gpu: str | None = None,
        **settings: Unpack[RenderSettings],
    ) -> None:
        """`scene` is a file or "builtin:courtyard", and `size` is (width, height) before the passes.

        Each pass is a `Pass`, a path or a function for `live`, alone or after its point. It has a history
        of its own here.
        """
        width, height = width_and_height(size)
        options = {**_check_settings(settings), "scene": encode_path(scene), "width": width, "height": height}
        self._seen_from = options.pop("camera") if isinstance(settings.get("camera"), Camera) else ""
        self._functions: dict[str, Callback] = {}
        self._names: list[str] = []
        if isinstance(passes, str | os.PathLike | Pass) or callable(passes):
            raise InputError("passes must be a list\n  put the one pass in brackets")
        entries = [self._add(each) for each in passes]
        self._user = DeviceUser(gpu)
        with self._user.turn() as device:
            self._renderer = _native.Renderer(device, options, entries)
        self._channels = self._renderer.channels()
        self._next_frame = 0
        self._times: dict[str, float] = {}
        self._jitter = (0.0, 0.0)

    def _add(self, given: AnyPass | tuple[Point, AnyPass]) -> dict[str, Any]:
        if isinstance(given, tuple):
            if len(given) != 2:
                raise InputError(
                    f"a point and a pass are a pair, and this has {len(given)} parts\n  give each pass its own"
                )
            return {"point": str(given[0]), **self._add(given[1])}
        if isinstance(given, str | os.PathLike):
            return {"path": encode_path(given)}
        if isinstance(given, RawPass):
            raise InputError("a raw pass takes tensors, and the renderer has only images\n  load it without raw=True")
        made = given if isinstance(given, Pass) else live(given)
        name = made._options.name
        self._names.append(name)
        name += f" ({count})" if (count := self._names.count(name)) > 1 else ""
        self._functions |= made._options.functions(name)
        return {"model": made._model, "options": made._options.native(name)}

    def __reduce__(self) -> tuple[Any, ...]:
        raise TypeError("a Renderer cannot be pickled\n  make one in each worker; its passes can be sent")

    @property
    def images(self) -> tuple[str, ...]:
        """The names of a frame's images, among them the passes' outputs."""
        return tuple(self._channels)

    @property
    def times(self) -> dict[str, float]:
        """The GPU's milliseconds in each pass of the latest frame, the renderer's own among them, in order."""
        return dict(self._times)

    @property
    def jitter(self) -> tuple[float, float]:
        """The latest frame's, as `Pass.run` takes it."""
        return self._jitter

    def render(
        self,
        images: str | Iterable[str] = "color",
        *,
        frame: int | None = None,
        camera: Camera | None = None,
        parameters: Mapping[str, Any] | None = None,
        reset: bool = False,
        device: Any = None,
    ) -> dict[str, Array]:
        """Renders the next frame, and gives the named images as float32 (height, width, channels).

        They are NumPy arrays, or tensors on PyTorch's `device`; for "cuda" they never leave the GPU. `frame` goes to
        another frame, which is a cut, as `reset` is. `parameters` of the passes keep their values for later frames.
        """
        names = [images] if isinstance(images, str) else list(images)
        place = place_named(device)
        arrays: list[Array] = []

        def take(stream: int, views: list[_native.View], _: list[_native.View]) -> None:
            with place.on_stream(stream):
                arrays.extend(
                    self._keep(name, place.open(view, stream), place) for name, view in zip(names, views, strict=True)
                )

        with self._user.turn():
            number = self._next_frame if frame is None else whole_number("frame", frame, 0, 2**53)
            for name, value in (parameters or {}).items():
                self._renderer.set_parameter(name, _numbers(f"the parameter {name!r}", value).ravel().tolist())
            is_cut = bool(reset) or number != self._next_frame
            seen_from = _camera_path(camera) if camera else self._seen_from
            functions = {"<take>": take, **self._functions}
            downloaded, times, self._jitter = self._renderer.render(
                number, is_cut, seen_from, names, place.bridge, functions
            )
            self._next_frame = number + 1
            self._times = {}
            for name, milliseconds in times:
                self._times[name] = self._times.get(name, 0) + milliseconds
        place.hand_over(arrays)
        arrays.extend(self._keep(name, rgba, place) for name, rgba in zip(names, downloaded, strict=False))
        return dict(zip(names, arrays, strict=True))

    def _keep(self, name: str, texels: Array, place: Place) -> Array:
        """A copy of the channels that mean something. As in files, there is no alpha."""
        kept = place.copy(texels[..., : min(self._channels[name], 3)], "float32")
        return kept / 255 if type_name(texels) == "uint8" else kept
