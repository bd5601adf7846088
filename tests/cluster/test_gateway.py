"""A real Dask Gateway, on the loopback of its own host, where the user reaches only its proxy."""

import contextlib
import json
import os
from pathlib import Path

import numpy as np
import pytest

import dharm
from tests.cluster.machines import Host, require
from tests.parallel.processes import logged_steps

PROXY = "127.0.0.1:8000"
# Gateway passes on few variables, and these may choose kernels that round differently.
BLAS = {name: value for name, value in os.environ.items() if name.startswith("OPENBLAS_")}
SETTINGS = f"""
c.DaskGateway.backend_class = "dask_gateway_server.backends.local.UnsafeLocalBackend"
c.DaskGateway.address = "127.0.0.1:8001"
c.Proxy.address = "{PROXY}"
c.ClusterConfig.scheduler_cmd = ["dask", "scheduler", "--no-dashboard"]
c.ClusterConfig.worker_cmd = ["dask", "worker", "--no-dashboard", "--no-nanny"]
c.ClusterConfig.worker_cores = 2
c.ClusterConfig.environment = {BLAS}
c.ClusterConfig.adaptive_period = 0.5
"""
USERS = 4242  # A group.
FIREWALL = f"""
table inet firewall {{
    chain output {{
        type filter hook output priority 0
        meta skgid {USERS} tcp dport != 8000 drop
    }}
}}
"""


@pytest.fixture
def host(tmp_path):
    pytest.importorskip("dask_gateway_server")
    require("nft", "setpriv")
    with contextlib.closing(Host(tmp_path)) as host:
        host.run("nft", FIREWALL)
        (tmp_path / "gateway.py").write_text(SETTINGS)
        server = host.start("dask-gateway-server", "--config", "gateway.py")
        server.until(lambda: 8000 in host.ports() and "server started" in server.output)
        yield host


def test_behind_the_proxy_the_bits_are_those_of_one_process(host, reference):
    user = ["setpriv", f"--regid={USERS}", "--keep-groups", "python", "-P"]
    script = Path(__file__).with_name("gateway_user.py")
    job = [f"http://{PROXY}", reference.texts, json.dumps(reference.settings)]
    output = host.run(*user, script, *job)
    assert "workers are reached through the scheduler" in output
    assert "WARNING:dharm" not in output and "Traceback" not in output, output
    reference.assert_same_bits(host.folder / "adaptive")
    reference.assert_same_bits(host.folder / "fixed")
    assert {step["workers"] for step in logged_steps(host.folder / "steps.jsonl")} == {2}
    codes = np.load(host.folder / "codes.npy")
    np.testing.assert_array_equal(codes, dharm.transform(reference.model, reference.texts))
