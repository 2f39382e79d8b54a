"""examples/ray, on a cluster of this machine alone."""

import os
import tempfile
from pathlib import Path

import numpy as np
import pytest
from conftest import ROOT, random_image, run_python

import tensorpass

# Before Ray is imported: it then listens on loopback only, and reports nothing to its makers.
os.environ |= {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0"}


@pytest.fixture
def cluster(monkeypatch):
    # Ray gives its agents a few seconds to start, which on a busy machine is too short to compile its modules.
    monkeypatch.setattr("sys.dont_write_bytecode", False)
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    ray = pytest.importorskip("ray")
    # Even with no dashboard and no usage reports, that process asks the clouds' metadata servers where it is.
    monkeypatch.setattr("ray._private.node.Node.start_api_server", lambda node, **_: setattr(node, "_webui_url", ""))
    with tempfile.TemporaryDirectory() as folder:  # a short path, since it holds sockets
        monkeypatch.setenv("HOME", folder)  # where Ray keeps the cluster's token
        started = ray.init(
            "local",
            num_cpus=2,
            num_gpus=0,
            include_dashboard=False,
            object_store_memory=100 << 20,
            _node_ip_address="127.0.0.1",
            _temp_dir=folder,
        )
        yield started.address_info["address"]
        ray.shutdown()


def test_the_workers_together_give_one_runs_frames(torch, cluster):
    assert cluster.startswith("127.0.0.1:")
    bindings = {"inputs": {"before": {"image": "color@-1"}}}
    example = torch.zeros(1, 3, 4, 4)
    path = tensorpass.export(lambda color, before: 0.75 * color + 0.25 * before, (example, example), bindings, "m.onnx")
    alone = tensorpass.load(path)
    Path("in").mkdir()
    expected = []
    for frame in range(7):
        tensorpass.write_image(f"in/{frame}.exr", random_image(4, 6, seed=frame))
        expected.append(alone.run(random_image(4, 6, seed=frame)))

    options = ["-i", "color=in", "-o", "out", "--run", 3, "--settle", 1, "--address", cluster]
    run_python(ROOT / "examples/ray/run_sequence.py", "m.onnx", *options)  # the workers start in another folder
    np.testing.assert_array_equal([tensorpass.read_image(path) for path in sorted(Path("out").iterdir())], expected)
