"""Training in PyTorch on what `tensorpass capture` wrote, with the tensors that a frame will give the network."""

from tensorpass.training._clips import Clip
from tensorpass.training._dataset import CaptureDataset
from tensorpass.training._unrolled import Unrolled

__all__ = ["CaptureDataset", "Clip", "Unrolled"]
