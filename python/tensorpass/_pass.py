"""A pass that runs on arrays."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, TypeAlias, overload

import numpy as np
from numpy.typing import NDArray

from tensorpass import _models, _native
from tensorpass._arguments import StrPath, choose, printable, real_number, whole_number, width_and_height
from tensorpass._arrays import Array, Place, as_array, place_of, to_numpy
from tensorpass._device import DeviceUser
from tensorpass._errors import InputError, UnsupportedError
from tensorpass._images import fill_rgba
from tensorpass._ports import Given, Port, by_name, give_all, is_needed, list_ports, storage_type

Callback: TypeAlias = Callable[[int, list[_native.View], list[_native.View]], None]

_PRECISIONS = (None, "fp16", "fp32")


@dataclass(frozen=True)
class Options:
    """How a pass is compiled."""

    name: str
    backend: str = "auto"
    precision: str | None = None
    gpu: str | None = None
    tune: bool = False
    callback: Callback | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.backend, str):
            raise InputError(f"backend must be text, such as 'cuda,vulkan', and is {self.backend!r}")

    def native(self, name: str | None = None) -> _native.PassOptions:
        precision = choose("precision", self.precision, _PRECISIONS)
        return _native.PassOptions(name or self.name, self.backend, precision, self.tune, self.callback is not None)

    def functions(self, name: str | None = None) -> dict[str, Callback]:
        return {name or self.name: self.callback} if self.callback else {}


@dataclass(frozen=True)
class Timing:
    """A pass's time inside a frame, with its bindings and any split."""

    backend: str
    gpu: str
    frames: int
    median_ms: float
    p99_ms: float
    record_ms: float
    """The CPU's median time to record it."""


class Pass:
    """A network or a chain with its bindings, and one sequence's history. `load` and `live` make one.

    It is compiled when it first runs. Calls from several threads take turns. A pickle of it holds all its files, and
    no history.
    """

    _tensors: _models.TensorNames | None = None  # of a raw pass

    def __init__(self, model: _native.Model, options: Options) -> None:
        self._model = model
        self._options = options
        self._user = DeviceUser(options.gpu)
        self._runner: _native.Runner | None = None
        self._use(model)

    def _use(self, model: _native.Model) -> None:
        self._running = model
        self._runner = None
        self._inputs = list_ports(model, outputs=False)
        self._outputs = list_ports(model, outputs=True)

    def __repr__(self) -> str:
        inputs, outputs = (", ".join(port.name for port in ports) for ports in (self.inputs, self.outputs))
        return f"<tensorpass.Pass {self._options.name}: {inputs} -> {outputs}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (self._tensors, _models.pack(self._model), vars(self._options))

    @property
    def inputs(self) -> tuple[Port, ...]:
        return self._inputs

    @property
    def outputs(self) -> tuple[Port, ...]:
        return self._outputs

    @property
    def backend(self) -> str:
        """The back end that runs it. Compiles it, if need be."""
        with self._user.turn() as device:
            return self._compiled(device).backend

    @overload
    def run(
        self, inputs: Mapping[str, Any], *, jitter: Sequence[float] = ..., reset: bool = ...
    ) -> dict[str, Array]: ...
    @overload
    def run(self, inputs: NDArray[Any], *, jitter: Sequence[float] = ..., reset: bool = ...) -> NDArray[Any]: ...
    @overload
    def run(self, inputs: object, *, jitter: Sequence[float] = ..., reset: bool = ...) -> Array: ...
    def run(self, inputs: Any, *, jitter: Sequence[float] = (0, 0), reset: bool = False) -> Any:
        """Runs the next frame. One array gives the first output, and a mapping of ports' names gives them all.

        An image is (height, width, channels), with colour in linear light. Tensors give tensors on the same device,
        and CUDA tensors never leave the GPU. `jitter` is the sample's offset from the pixel's centre, and `reset`
        forgets history.
        """
        offsets = [real_number("jitter", offset) for offset in to_numpy(as_array(jitter, "jitter")).ravel().tolist()]
        if len(offsets) != 2:
            raise InputError(f"jitter must be (x, y), and is {jitter!r}")
        with self._user.turn() as device:
            given = self._take(inputs)
            place = place_of(each.array for each in given if each.port.kind != "parameter")
            run = self._run_bridged if place.bridge else self._run_on_host
            outputs = run(self._compiled(device), given, place, bool(reset), offsets)
            named = {port.name: output for port, output in zip(self._outputs, outputs, strict=True)}
        return named if isinstance(inputs, Mapping) else outputs[0]

    def bench(self, inputs: Any = None, *, size: tuple[int, int] | None = None, frames: int | None = None) -> Timing:
        """Times frames of these inputs, or else of random ones of `size`, which is (width, height).

        By default that is 1920x1080, and there are 200 frames, or 5 with no GPU. History is left as it is.
        """
        if inputs is not None and size is not None:
            raise InputError("give inputs or a size, not both")
        with self._user.turn() as device:
            count = whole_number("frames", (200 if device.is_gpu else 5) if frames is None else frames, 1, 1000000)
            values = [each.on_host() for each in self._take(self._random_inputs(size) if inputs is None else inputs)]
            runner = _native.Runner(device, self._running, self._options.native())
            times, records = runner.time(list(values), count, self._options.functions())
        p99 = float(np.percentile(times, 99, method="inverted_cdf"))
        return Timing(runner.backend, device.name, count, float(np.median(times)), p99, float(np.median(records or 0)))

    def check(self, *frames: Any, tolerance: float = 0.01) -> dict[str, Any]:
        """Runs a sequence, each frame as for `run`, beside the fp32 reference, and gives `tensorpass check`'s report.

        Its "ok" is false if there is a NaN or an overflow, or an output is off by more than `tolerance` of its peak.
        """
        if self._options.callback:
            raise UnsupportedError(f"{self._options.name}: a live pass has no reference\n  export it, and check that")
        if not frames:
            raise InputError("there is nothing to check\n  give the inputs of at least one frame")
        limit = real_number("tolerance", tolerance, 1e-30, 1e30)
        with self._user.turn() as device:
            values = [[each.on_host() for each in self._take(frame)] for frame in frames]
            text = _native.check(device, self._running, self._options.native(), [list(each) for each in values], limit)
        report: dict[str, Any] = json.loads(text)
        return report

    def _take(self, inputs: Any) -> list[Given]:
        return give_all(self._inputs, inputs)

    def _compiled(self, device: _native.Device) -> _native.Runner:
        if self._runner is None:
            self._runner = _native.Runner(device, self._running, self._options.native())
        return self._runner

    def _keep(self, port: Port, output: Array, given: list[Given], place: Place) -> Array:
        """A copy of what means something in an output. Alpha does not, if it comes from inputs that had none."""
        if port.kind == "image":
            sources = [each.array for each in given if each.port.kind == "image" and each.port.shape[2] == 4]
            is_opaque = bool(sources) and all(source.shape[2] < 4 for source in sources)
            output = output[..., : port.shape[2]][..., : 3 if is_opaque else 4]
        return place.copy(output, port.dtype)

    def _run_on_host(
        self, runner: _native.Runner, given: list[Given], place: Place, reset: bool, jitter: list[float]
    ) -> list[Array]:
        outputs = runner.run([each.on_host() for each in given], reset, jitter, self._options.functions())
        return [self._keep(port, output, given, place) for port, output in zip(self._outputs, outputs, strict=True)]

    def _run_bridged(
        self, runner: _native.Runner, given: list[Given], place: Place, reset: bool, jitter: list[float]
    ) -> list[Array]:
        sent = [Given(each.port, place.adopt(each.array)) for each in given if each.port.kind != "parameter"]
        outputs: list[Array] = []

        def fill(stream: int, _: list[_native.View], views: list[_native.View]) -> None:
            with place.on_stream(stream):
                for each, view in zip(sent, views, strict=True):
                    if each.port.kind == "image":
                        fill_rgba(place.open(view, stream), each.array)
                    else:
                        place.open(view, stream, storage_type(each.port))[...] = each.array

        def take(stream: int, views: list[_native.View], _: list[_native.View]) -> None:
            with place.on_stream(stream):
                for port, view in zip(self._outputs, views, strict=True):
                    outputs.append(self._keep(port, place.open(view, stream, storage_type(port)), given, place))

        values = [each.on_host() if each.port.kind == "parameter" else each.without_data() for each in given]
        runner.run_bridged(
            list(values), reset, jitter, {"<fill>": fill, "<take>": take, **self._options.functions()}, place.bridge
        )
        place.hand_over(outputs)
        return outputs

    def _random_inputs(self, size: tuple[int, int] | None) -> dict[str, NDArray[Any]]:
        """Tensor cores draw less power on zeros, and so run faster: only random data gives honest times."""
        report = json.loads(self._running.inspect(*((0, 0) if size is None else width_and_height(size))))
        generator = np.random.default_rng(0)
        inputs = {}
        for port, found in zip(self._inputs, report["inputs"], strict=True):
            shape = found.get("shape", port.shape)
            if port.kind == "image":
                shape = (found.get("height", report["height"]), found.get("width", report["width"]), 3)
            if None in shape:
                raise InputError(f"the shape of the input {port.name!r} is not known\n  give the inputs")
            if is_needed(port):
                least = -1 if port.content == "normal" else 0
                inputs[port.name] = generator.uniform(least, 1, shape).astype(storage_type(port))
        return inputs


class RawPass(Pass):
    """Takes the network's own tensors, and is compiled for their shapes."""

    def __init__(self, model: _native.Model, tensors: _models.TensorNames, options: Options) -> None:
        self._tensors = inputs, outputs = tensors
        self._open = partial(_models.open_raw, _models.package_name(options.name), _models.pack(model), outputs=outputs)
        self._shapes: dict[str, tuple[int, ...]] = dict.fromkeys(inputs, ())
        super().__init__(self._open(self._shapes), options)
        self._model = model

    def _take(self, inputs: Any) -> list[Given]:
        arrays = {name: as_array(value, f"the input {name!r}") for name, value in by_name(self._inputs, inputs).items()}
        shapes = {name: tuple(array.shape) for name, array in arrays.items()}
        if shapes != self._shapes:
            self._use(self._open(shapes))
            self._shapes = shapes
        return super()._take(arrays)


def _unpickle(tensors: _models.TensorNames | None, package: bytes, options: dict[str, Any]) -> Pass:
    model = _models.unpack(options["name"], package)
    return RawPass(model, tensors, Options(**options)) if tensors else Pass(model, Options(**options))


def load(
    path: StrPath,
    *,
    backend: str = "auto",
    precision: Literal["fp16", "fp32"] | None = None,
    gpu: str | None = None,
    tune: bool = False,
    raw: bool = False,
) -> Pass:
    """Reads an ONNX file, a pass file or a package. This opens no device.

    `backend` lists back ends in order of preference, such as "cuda,vulkan". `gpu` is part of a Vulkan device's name.
    `tune` times a few tilings of each kernel. With `raw`, no binding is applied: the ports are the network's tensors.
    """
    choose("precision", precision, _PRECISIONS)
    options = Options(printable(path), backend, precision, gpu, bool(tune))
    return RawPass(*_models.open_unbound(path), options) if raw else Pass(_models.open_model(path), options)
