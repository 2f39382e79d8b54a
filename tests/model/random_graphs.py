"""Seeded random networks: image networks of open size, and tensor programs of any rank."""

import math

import numpy as np
from graphs import Net


class Chooser:
    def __init__(self, seed):
        self.net = Net(19, seed)
        self.rng = self.net.rng

    def pick(self, options):
        return options[self.rng.integers(len(options))]

    def between(self, low, high):
        return int(self.rng.integers(low, high + 1))

    def activation(self, x):
        net = self.net
        return self.pick([net.Relu, net.Tanh, net.Sigmoid, net.LeakyRelu, net.Abs, net.HardSwish, net.Neg])(x)


class ImageNetwork(Chooser):
    """A value is a tensor and how often it has been halved. Sizes must be multiples of 4."""

    def __init__(self, seed):
        super().__init__(seed)
        self.values = [(self.net.image(self.pick([1, 3, 4, 9]), self.pick([1, 1, 1, 2])), 0)]
        steps = [self.conv] * 4 + [
            self.pointwise,
            self.combine,
            self.join,
            self.shrink,
            self.grow,
            self.rearrange,
            self.gate,
        ]
        unread = []
        for _ in range(self.between(3, 9)):
            value = self.pick(self.values[-2:])
            unread = [each for each in unread if each != value]
            self.values.append(self.pick(steps)(*value))
            unread.append(self.values[-1])
        self.model = self.net.model([x for x, _ in unread[-3:]])

    def channels(self):
        return self.pick([1, 3, 4, 8, 12, 16, 17, 24, 32, 40])

    def peer(self, level):
        return self.pick([x for x, other in self.values if other == level])

    def conv(self, x, level):
        kind = self.between(0, 6)
        if kind == 0:
            return self.net.conv(x, x.channels, self.pick([3, 5]), group=x.channels), level
        if kind == 1:
            padded = self.net.pad(x, 1, self.pick(["edge", "reflect", "wrap"]))
            return self.net.conv(padded, self.channels(), pads=[0] * 4), level
        y = self.net.conv(x, self.channels(), self.pick([1, 3, 3, 3, 5, (1, 3), 2]), dilation=self.pick([1, 1, 1, 2]))
        return self.activation(y) if kind > 3 else y, level

    def pointwise(self, x, level):
        return self.pick([self.activation, self.net.prelu])(x) + self.net.random(x.channels, 1, 1, scale=0.3), level

    def combine(self, x, level):
        other = self.peer(level)
        if other.channels not in (1, x.channels):
            other = self.net.conv(other, x.channels, 1)
        return self.pick([x + other, x * self.net.Sigmoid(other), self.net.Max(x, other)]), level

    def join(self, x, level):
        return self.net.concat(
            *self.rng.permutation([x, *(self.peer(level) for _ in range(self.between(1, 2)))])
        ), level

    def shrink(self, x, level):
        if level >= 2:
            return self.grow(x, level)
        net = self.net
        ways = [
            lambda: net.pool(x, self.pick(["MaxPool", "AveragePool"])),
            lambda: net.pool(x, size=3, pads=[1] * 4),
            lambda: net.conv(x, self.channels(), stride=2),
            lambda: net.SpaceToDepth(x, blocksize=2, channels=4 * x.channels),
            lambda: net.Slice(x, [1, 0], [2**40, 2**40], [2, 3], [2, 2]),
        ]
        return self.pick(ways)(), level + 1

    def grow(self, x, level):
        if level < 0:
            return self.shrink(x, level)
        net = self.net
        ways = [
            lambda: net.resize(x, 2, self.pick(["nearest", "nearest", "linear"])),
            lambda: net.shuffle(net.conv(x, 4 * self.pick([1, 3, 8])), 2, self.pick(["CRD", "DCR"])),
            lambda: net.deconv(x, self.channels(), 4, 2, pads=[1] * 4),
        ]
        return self.pick(ways)(), level - 1

    def rearrange(self, x, level):
        net = self.net
        first, made = self.between(0, x.channels - 1), self.channels()
        ways = [
            lambda: net.Slice(x, [first], [x.channels], [1], channels=x.channels - first),
            lambda: net.Gather(x, self.rng.integers(0, x.channels, made), axis=1, channels=made),
            lambda: net.Slice(x, [-1], [-(2**40)], [self.between(1, 3)], [-1]),
            lambda: net.Slice(net.pad(x, 2, "constant"), [1, 3], [-3, -1], [2, 3]),
            lambda: net.Transpose(
                self.activation(net.linear(net.Transpose(x, perm=[0, 2, 3, 1]), x.channels, made)),
                perm=[0, 3, 1, 2],
                channels=made,
            ),
        ]
        return self.pick(ways)(), level

    def gate(self, x, level):
        summary = self.pick([self.net.ReduceMean, self.net.ReduceMax])(x, self.pick([[1], [2, 3], [3]]))
        return x * self.net.Sigmoid(summary), level

    def inputs(self):
        return [self.net.random_inputs(4 * self.between(2, 5), 4 * self.between(2, 10)) for _ in range(2)]


class TensorProgram(Chooser):
    """A chain of index maps, reductions and products, on fixed shapes."""

    def __init__(self, seed):
        super().__init__(seed)
        shape = [self.between(1, 7) for _ in range(self.between(1, 5))]
        x = self.net.input(*shape)
        steps = [self.transpose, self.reshape, self.slice, self.pad, self.concat, self.gather, self.reduce]
        for _ in range(self.between(3, 8)):
            step = self.pick([*steps, self.matmul, self.broadcast]) if math.prod(shape) < 4000 else self.reduce
            x, shape = step(x, shape, self.between(0, len(shape) - 1))
        self.model = self.net.model(x)

    @staticmethod
    def resized(shape, axis, extent):
        return [*shape[:axis], extent, *shape[axis + 1 :]]

    def transpose(self, x, shape, _axis):
        order = self.rng.permutation(len(shape)).tolist()
        return self.net.Transpose(x, perm=order), [shape[i] for i in order]

    def reshape(self, x, shape, _axis):
        left, extents = math.prod(shape), []
        for _ in range(self.between(0, 4)):
            extents.append(self.pick([d for d in range(1, 13) if left % d == 0]))
            left //= extents[-1]
        return self.net.Reshape(x, [*extents, -1]), [*extents, left]

    def slice(self, x, shape, axis):
        start, step = self.between(-shape[axis], shape[axis] - 1), self.pick([1, 1, 2, 3, -1, -2])
        end = 2**40 * int(np.sign(step))
        return self.net.Slice(x, [start], [end], [axis], [step]), self.resized(
            shape, axis, len(range(shape[axis])[start:end:step])
        )

    def pad(self, x, shape, axis):
        pads = [self.between(0, min(2, shape[axis] - 1)) for _ in range(2)]
        mode = self.pick(["constant", "edge", "reflect"])
        return self.net.Pad(x, pads, 0.5, [axis], mode=mode), self.resized(shape, axis, shape[axis] + sum(pads))

    def concat(self, x, shape, axis):
        parts = [x, self.activation(x), self.net.random(*self.resized(shape, axis, 2))]
        return self.net.Concat(*(parts[i] for i in self.rng.permutation(3)), axis=axis), self.resized(
            shape, axis, 2 * shape[axis] + 2
        )

    def gather(self, x, shape, axis):
        indices = self.rng.integers(-shape[axis], shape[axis], self.between(1, 5))
        return self.net.Gather(x, indices, axis=axis), self.resized(shape, axis, len(indices))

    def reduce(self, x, shape, axis):
        if self.between(0, 3) == 0:
            return self.net.Softmax(x, axis=axis), shape
        return self.pick([self.net.ReduceMean, self.net.ReduceMax, self.net.ReduceMin])(x, [axis]), self.resized(
            shape, axis, 1
        )

    def matmul(self, x, shape, _axis):
        if len(shape) > 1 and shape[-2] < 40 and self.between(0, 1):
            other = self.net.Transpose(x, perm=[*range(len(shape) - 2), len(shape) - 1, len(shape) - 2])
            return self.net.MatMul(x, self.net.Tanh(other)) / float(shape[-1]), [*shape[:-1], shape[-2]]
        made = self.between(1, 20)
        return self.net.linear(x, shape[-1], made), [*shape[:-1], made]

    def broadcast(self, x, shape, axis):
        other = [self.pick([1, extent]) if extent > 1 else self.between(1, 3) for extent in shape[axis:]]
        return self.activation(x) + self.net.random(*other), list(np.broadcast_shapes(shape, other))

    def inputs(self):
        return [self.net.random_inputs(0, 0)]
