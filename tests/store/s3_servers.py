"""S3 servers on the loopback address. Each takes the key and the secret "dummy"."""

import contextlib
import json
import logging
import socket
from pathlib import Path

import pytest

from tests.cluster.machines import PATH, Process, require

LOOPBACK = "127.0.0.1"


@contextlib.contextmanager
def moto(folder):
    server = pytest.importorskip("moto.server").ThreadedMotoServer(LOOPBACK, 0, verbose=False)
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server.start()
    try:
        yield f"http://{LOOPBACK}:{server.get_host_and_port()[1]}"
    finally:
        server.stop()


@contextlib.contextmanager
def seaweed(folder):
    require("weed")
    user = {"name": "tests", "credentials": [{"accessKey": "dummy", "secretKey": "dummy"}]}
    (folder / "s3.json").write_text(json.dumps({"identities": [{**user, "actions": ["Admin"]}]}))
    parts = ("master", "volume", "filer", "s3")
    ports = _free_ports([f"{part}.port{kind}" for part in parts for kind in ("", ".grpc")])
    options = {
        **ports,
        "ip": LOOPBACK,
        "ip.bind": LOOPBACK,
        "dir": ".",
        "master.telemetry": "false",
        "master.peers": "none",
        "master.volumeSizeLimitMB": 64,
        "volume.max": 100,
        "volume.minFreeSpace": 0,
        "filer.localSocket": "filer.sock",
        "s3": "true",
        "s3.config": "s3.json",
        "s3.localSocket": "s3.sock",
        "s3.port.iceberg": 0,
    }
    command = ["weed", "server", *(f"-{name}={value}" for name, value in options.items())]
    # A new master would wait 15 seconds before it gave a bucket a second volume.
    settings = {"PATH": PATH, "HOME": str(folder), "WEED_MASTER_VOLUME_GROWTH_COPY_1": "1"}
    server = Process(command, folder / "log", cwd=folder, env=settings)
    try:
        server.until(lambda: _listens(ports["s3.port"]))
        yield f"http://{LOOPBACK}:{ports['s3.port']}"
    finally:
        server.kill()
        for part in parts:  # No option moves these.
            Path(f"/tmp/seaweedfs-{part}-grpc-{ports[f'{part}.port.grpc']}.sock").unlink(True)


def _free_ports(names):
    with contextlib.ExitStack() as stack:
        held = {name: stack.enter_context(socket.create_server((LOOPBACK, 0))) for name in names}
        return {name: one.getsockname()[1] for name, one in held.items()}


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex((LOOPBACK, port)) == 0
