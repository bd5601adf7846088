"""cluster/hosts, on three hosts joined by a bridge. They share only the file system."""

import contextlib
import signal

import pytest

from tests.cluster.machines import Host, require, start_cluster
from tests.parallel.processes import IMPATIENT, halting, has_halted

HEAD, *WORKERS = "10.77.0.1", "10.77.0.2", "10.77.0.3"
# What docs/cluster.md says must reach a worker, and nothing else.
FIREWALL = """
table inet firewall {
    chain input {
        type filter hook input priority 0; policy drop
        iif lo accept
        ct state established accept
        tcp dport 9000-9999 accept
    }
}
"""
CUT = """
table inet cut {
    chain input { type filter hook input priority 0; iifname eth0 drop; }
    chain output { type filter hook output priority 0; oifname eth0 drop; }
}
"""


@pytest.fixture(scope="module")
def network(tmp_path_factory):
    require("nft")
    with contextlib.ExitStack() as stack:

        def host():
            return stack.enter_context(contextlib.closing(Host(tmp_path_factory.mktemp("host"))))

        head, workers = host(), [host() for _ in WORKERS]
        head.run("ip", "link", "add", "bridge0", "up", "type", "bridge")
        head.run("ip", "address", "add", f"{HEAD}/24", "dev", "bridge0")
        for worker, address in zip(workers, WORKERS, strict=True):
            head.plug(worker, "bridge0")
            worker.run("ip", "address", "add", f"{address}/24", "dev", "eth0")
            worker.run("nft", FIREWALL)
        scheduler = start_cluster(head, f"{HEAD}:8786", [(worker, []) for worker in workers])
        yield head, workers, scheduler


def test_three_hosts_give_the_bits_of_one_process(network, reference, tmp_path):
    head, workers, scheduler = network
    job = [reference.texts, "-o", tmp_path / "model", *reference.options]
    head.run("dharm", "train", *job, "--scheduler", scheduler)
    reference.assert_same_bits(tmp_path / "model")
    # The weights went to each worker, step after step.
    assert min(worker.bytes_received("eth0") for worker in workers) > 300_000


def test_a_link_lost_in_mid_run_changes_no_bit(network, reference, tmp_path):
    head, workers, scheduler = network
    job = [reference.corpus, "-o", tmp_path / "model", *reference.options, "--scheduler", scheduler]
    driver = head.start("python", *halting(6), "train", *job, **IMPATIENT)
    driver.until(lambda: has_halted(driver.popen))  # nsenter stops and goes on with its child.
    workers[1].run("nft", CUT)
    driver.popen.send_signal(signal.SIGCONT)
    try:
        output = driver.finish()
    finally:
        workers[1].run("nft", "delete table inet cut")
    assert f"lost the worker at tcp://{WORKERS[1]}:" in output
    assert "Traceback" not in output
    reference.assert_same_bits(tmp_path / "model")
