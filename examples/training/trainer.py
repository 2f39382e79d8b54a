"""The training loop that the recipes share. Under torchrun, each process takes its share of the clips."""

import argparse
import math
import os
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from speed import Replayed, Tensors, compiled
from torch import Tensor, distributed, nn
from torch.nn import functional
from torch.utils.data import default_collate
from tqdm import tqdm

import tensorpass
from tensorpass.training import CaptureDataset, Clip, Unrolled

LEARNING_RATE = 2e-3
WARM_UP = 0.03  # of the run
FLICKER_WEIGHT = 0.5
LARGEST_GRADIENT = 0.05  # its norm


@dataclass(frozen=True)
class Recipe:
    network: Callable[[], nn.Module]
    bindings: dict[str, Any]
    history: dict[str, int]  # the channels of each output that is fed back
    augment: Callable[[Clip], None]  # changes a batch in place
    crop: int
    knee: float  # errors below it count squared, and larger ones in proportion


def parse_options(description: str | None, crop: int) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("captures", nargs="+", type=Path, help="folders that 'tensorpass capture' wrote")
    parser.add_argument("-o", "--output", type=Path, required=True, help="the ONNX file; a .pt file goes beside it")
    parser.add_argument("--seconds", type=float, default=300, help="how long to train, once compiled")
    parser.add_argument("--batch", type=int, default=32, help="clips at a time, in each process")
    parser.add_argument("--frames", type=int, default=32, help="of a clip")
    parser.add_argument("--reach", type=int, default=8, help="frames that gradients pass through")
    parser.add_argument("--crop", type=int, default=crop, help="the side of a patch")
    parser.add_argument("--start-from", type=Path, help="a .pt file of an earlier run")
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda" if torch.cuda.is_available() else "cpu")
    parser.add_argument("--cache", choices=["device", "cpu", "none"], default="device", help="where clips are kept")
    options = parser.parse_args()
    if min(options.seconds, options.batch, options.frames, options.reach) <= 0 or options.frames % options.reach:
        parser.error("--seconds, --batch and --reach must be above 0, and --frames a multiple of --reach")
    return options


def join_processes(kind: str) -> tuple[torch.device, int, int]:
    """This process's device, its rank, and the number of processes."""
    device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0))) if kind == "cuda" else torch.device("cpu")
    if kind == "cuda":
        torch.cuda.set_device(device)
        torch.backends.cudnn.benchmark = True
    if "RANK" not in os.environ:
        return device, 0, 1
    distributed.init_process_group("nccl" if kind == "cuda" else "gloo")
    return device, distributed.get_rank(), distributed.get_world_size()


def map_clips(clips: Clip, change: Callable[[Tensor], Tensor]) -> Clip:
    def each(tensors: Tensors) -> Tensors:
        return {name: change(tensor) for name, tensor in tensors.items()}

    return Clip(inputs=each(clips["inputs"]), targets=each(clips["targets"]), moves=each(clips["moves"]))


def frames_of(clips: Clip, start: int, count: int) -> Clip:
    return map_clips(clips, lambda tensor: tensor[:, start : start + count])


def random_batches(dataset: CaptureDataset, own: range, size: int, device: torch.device) -> Iterator[Clip]:
    while True:
        picks = torch.randint(len(own), (size,)).tolist()
        yield map_clips(default_collate([dataset[own[pick]] for pick in picks]), lambda tensor: tensor.to(device))


def loss_of(outputs: Tensors, targets: Tensors, knee: float) -> Tensor:
    """The error, and its change from frame to frame, which is flicker."""
    total = torch.zeros(())
    for name, target in targets.items():
        error = outputs[name] - target
        for weight, values in ((1, error), (FLICKER_WEIGHT, error.diff(dim=1))):
            if values.numel() > 0:
                total = total + weight * functional.smooth_l1_loss(values, torch.zeros_like(values), beta=knee)
    return total


class Trainer:
    def __init__(self, unrolled: Unrolled, knee: float, device: torch.device) -> None:
        self.unrolled, self.knee, self.device, self.steps = unrolled, knee, device, 0
        self.on_gpu = device.type == "cuda"
        self.weights = list(unrolled.parameters())
        self.optimizer = torch.optim.Adam(self.weights, betas=(0.9, 0.99), fused=self.on_gpu)
        self.work = Replayed(self.differentiate) if self.on_gpu else self.differentiate
        if self.on_gpu:
            unrolled.step = compiled(unrolled.step)  # type: ignore[method-assign,assignment]

    def differentiate(
        self, inputs: Tensors, targets: Tensors, moves: Tensors, history: Tensors
    ) -> tuple[Tensor, Tensor, Tensors]:
        """The loss, its gradient as one vector, and the history that later frames go on with."""
        with torch.autocast(self.device.type, torch.bfloat16, enabled=self.on_gpu, cache_enabled=False):
            outputs, history = self.unrolled(Clip(inputs=inputs, targets=targets, moves=moves), history)
        loss = loss_of(outputs, targets, self.knee)
        gradient = torch.cat([each.flatten() for each in torch.autograd.grad(loss, self.weights)])
        return loss.detach(), gradient, {name: tensor.detach().clone() for name, tensor in history.items()}

    def descend(self, gradient: Tensor) -> None:
        if distributed.is_initialized():
            distributed.all_reduce(gradient)
            gradient /= distributed.get_world_size()
        gradient *= (LARGEST_GRADIENT / gradient.norm()).clamp(max=1)
        for weight, part in zip(self.weights, gradient.split([each.numel() for each in self.weights]), strict=True):
            weight.grad = part.view_as(weight)
        self.optimizer.step()
        self.steps += 1

    def train_on(self, clips: Clip, reach: int, progress: float) -> Tensor:
        """One step for each `reach` frames. History carries on between them, so the network learns to last."""
        for group in self.optimizer.param_groups:
            group["lr"] = LEARNING_RATE * min(0.05 + progress / WARM_UP, (1 + math.cos(math.pi * progress)) / 2)
        history = self.unrolled.no_history(clips)
        for start in range(0, next(iter(clips["inputs"].values())).shape[1], reach):
            part = frames_of(clips, start, reach)
            loss, gradient, history = self.work(part["inputs"], part["targets"], part["moves"], history)
            self.descend(gradient)
        return loss

    def agreed(self, value: float) -> float:
        """The first process's, so that all stop together."""
        if not distributed.is_initialized():
            return value
        shared = torch.tensor(value, device=self.device)
        distributed.broadcast(shared, 0)
        return float(shared)


def export(network: nn.Module, recipe: Recipe, clips: Clip, path: Path) -> None:
    """The example is a real frame, with the history that the frames before it left."""
    examples: list[tuple[Tensor, ...]] = []
    hook = network.register_forward_pre_hook(lambda _, tensors: examples.append(tensors))
    with torch.no_grad():
        Unrolled(network, recipe.bindings, recipe.history)(map_clips(clips, lambda tensor: tensor[:1, :4].cpu()))
    hook.remove()
    tensorpass.export(network, examples[-1], recipe.bindings, path)


def main(description: str | None, recipe: Recipe) -> None:
    options = parse_options(description, recipe.crop)
    device, rank, processes = join_processes(options.device)
    cache = {"device": device, "cpu": torch.device("cpu"), "none": None}[options.cache]
    dataset = CaptureDataset(options.captures, recipe.bindings, frames=options.frames, crop=options.crop, cache=cache)
    if len(dataset) < processes:
        raise SystemExit(f"error: {len(dataset)} clips are too few for {processes} processes")
    own = range(rank, len(dataset), processes)
    if cache is not None:
        with ThreadPoolExecutor() as pool:
            list(tqdm(pool.map(dataset.__getitem__, own), "reading", len(own), unit="clip", disable=rank > 0))

    torch.manual_seed(0)  # all processes start from the same weights, and draw different clips
    network = recipe.network()
    torch.manual_seed(1 + rank)
    if options.start_from:
        network.load_state_dict(torch.load(options.start_from))
    trainer = Trainer(Unrolled(network, recipe.bindings, recipe.history).to(device), recipe.knee, device)
    batches = random_batches(dataset, own, options.batch, device)
    clips, started, progress = next(batches), None, 0.0
    with tqdm(desc="training", total=100, unit="%", disable=rank > 0, mininterval=5) as bar:
        while progress < 1:
            recipe.augment(clips)
            pending = trainer.train_on(clips, options.reach, progress)
            clips = next(batches)  # while the GPU works
            loss = float(pending)
            if not math.isfinite(loss):
                raise SystemExit(f"error: the loss is {loss} after {trainer.steps} steps")
            started = started or time.monotonic()
            progress = trainer.agreed((time.monotonic() - started) / options.seconds)
            bar.set_postfix(loss=f"{loss:.5f}", steps=trainer.steps, refresh=False)
            bar.update(min(int(progress * 100), 100) - bar.n)

    if distributed.is_initialized():
        distributed.destroy_process_group()
    if rank == 0:
        options.output.parent.mkdir(parents=True, exist_ok=True)
        torch.save(network.cpu().state_dict(), options.output.with_suffix(".pt"))
        export(network.eval(), recipe, clips, options.output)
        print(f"{options.output}: {trainer.steps} steps of {options.batch * processes} clips")
