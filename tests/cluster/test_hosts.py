"""cluster/hosts, on three hosts joined by a bridge. They share only the file system."""

import contextlib
import os
import signal

import pytest

from tests.cluster.machines import CLUSTER, Host, Machine, require, start_cluster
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
    home = tmp_path_factory.mktemp("home")
    # Settings that the user has for other clusters, which would end this one at once.
    (home / ".config/dask").mkdir(parents=True)
    (home / ".config/dask/mine.yaml").write_text("distributed: {scheduler: {idle-timeout: 1ms}}")
    with contextlib.ExitStack() as stack:

        def host():
            made = Host(tmp_path_factory.mktemp("host"), HOME=str(home))
            return stack.enter_context(contextlib.closing(made))

        head, workers = host(), [host() for _ in WORKERS]
        head.run("ip", "link", "add", "bridge0", "up", "type", "bridge")
        head.run("ip", "address", "add", f"{HEAD}/24", "dev", "bridge0")
        for worker, address in zip(workers, WORKERS, strict=True):
            head.plug(worker, "bridge0")
            worker.run("ip", "address", "add", f"{address}/24", "dev", "eth0")
            worker.run("nft", FIREWALL)
        scheduler = start_cluster(head, f"{HEAD}:8786", [(worker, []) for worker in workers])
        head.environment["DASK_CONFIG"] = str(home / ".config/dharm/tls")  # For the drivers.
        yield head, workers, scheduler


def test_with_no_set_up_the_scripts_use_tls_and_serve_no_http(network):
    head, workers, scheduler = network
    assert scheduler == f"tls://{HEAD}:8786"
    assert [host.ports() for host in (head, *workers)] == [[8786], [9000, 9500], [9000, 9500]]


def test_a_worker_for_each_core_and_a_dashboard_when_asked_for(tmp_path):
    with contextlib.closing(Host(tmp_path, OMP_NUM_THREADS="2")) as host:
        host.environment["DASK_CONFIG"] = "certificates"
        asked = ["--dashboard-address", "127.0.0.1:8787"]
        scheduler = host.start(CLUSTER / "hosts/scheduler.sh", "127.0.0.1:8786", *asked)
        scheduler.until(lambda: "Scheduler at:" in scheduler.output)
        one_core = ["taskset", "--cpu-list", min(os.sched_getaffinity(0))]
        worker = host.start(*one_core, CLUSTER / "hosts/worker.sh", "127.0.0.1:8786")
        worker.until(lambda: "Registered to:" in worker.output)
        assert host.ports() == [8786, 8787, 9000, 9500]


def test_a_worker_without_certificates_says_so(tmp_path):
    with contextlib.closing(Machine(tmp_path)) as machine:
        worker = machine.start(CLUSTER / "hosts/worker.sh", "127.0.0.1:0")
        assert worker.wait() == 2
        assert f"no TLS settings in {tmp_path}/.config/dharm/tls" in worker.output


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
    assert f"lost the worker at tls://{WORKERS[1]}:" in output
    assert "Traceback" not in output
    reference.assert_same_bits(tmp_path / "model")
