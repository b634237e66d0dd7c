"""Tests that need Ray. It looks for cloud services when it starts, so it gets a network with nothing but loopback.

    @on_ray
    def test_something(tmp_path):
        assert len(list(tf.data.Dataset.range(4).workers(2, on="ray"))) == 4

The body runs in another process, which has joined a cluster of one node with four CPUs. All tests share that cluster.
Arguments are pickled, so `tmp_path` and parameters work, but `monkeypatch` does not, and a server has to be started
in the body. Linux only: it needs `unshare` and `ip`.
"""

import atexit
import functools
import multiprocessing.connection
import os
import pathlib
import shutil
import socket
import subprocess
import sys
import tempfile
import traceback

import cloudpickle
import pytest

ROOT = pathlib.Path(__file__).resolve().parents[2]
# With process ids of its own, all that Ray has started ends with the first process.
WITH_LOOPBACK_ONLY = [
    *("unshare", "--map-root-user", "--net", "--pid", "--mount-proc", "--kill-child"),
    *("sh", "-c", 'ip link set lo up && "$@"', "sh"),
]


def on_ray(test):
    @functools.wraps(test)
    def in_the_driver(*args, **kwargs):
        line = _driver()
        line.send_bytes(cloudpickle.dumps((test, args, kwargs)))
        if failure := line.recv():
            pytest.fail(failure, pytrace=False)

    return pytest.mark.skipif(sys.platform != "linux", reason="needs a network namespace")(in_the_driver)


@functools.cache
def cluster():
    """In a test's body: the `ray.cluster_utils.Cluster`, for adding and removing nodes."""
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "Ray must see nothing but loopback"
    import ray.cluster_utils

    head = {"num_cpus": 4, "include_dashboard": False, "object_store_memory": 200 << 20}
    return ray.cluster_utils.Cluster(initialize_head=True, connect=True, head_node_args=head)


@functools.cache
def _driver():
    ours, theirs = multiprocessing.Pipe()
    folder = tempfile.mkdtemp()  # Clusters that start together in one folder would take each other's sockets.
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    environment = os.environ | {
        "RAY_TMPDIR": folder,
        "PYTHONPATH": str(ROOT),
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # Makes 127.0.0.1 the address of every node.
        "RAY_enable_worker_prestart": "0",
    }
    program = f"from tests.support.ray_cluster import _serve; _serve({theirs.fileno()})"
    with theirs:
        command = [*WITH_LOOPBACK_ONLY, sys.executable, "-c", program]
        process = subprocess.Popen(command, env=environment, pass_fds=[theirs.fileno()])
    atexit.register(lambda: (process.kill(), process.wait()))
    return ours


def _serve(descriptor):
    import torchtfdata as tf

    os.set_inheritable(descriptor, False)
    line = multiprocessing.connection.Connection(descriptor)
    cluster()
    while True:
        request = line.recv_bytes()
        try:
            test, args, kwargs = cloudpickle.loads(request)
            tf.random.set_seed(None)
            test(*args, **kwargs)
            line.send(None)
        except BaseException:  # `pytest.raises` fails with one.
            line.send(traceback.format_exc())
