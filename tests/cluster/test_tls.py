"""cluster/tls, on loopback. With five workers, one is reached only through another."""

import contextlib

import numpy as np
import pytest
import yaml

import dharm
from dharm.parallel.tree import FAN_OUT
from tests.cluster.machines import CLUSTER, Machine, require, start_cluster
from tests.parallel.processes import is_greeted, trusting

WORKERS = FAN_OUT + 1


def make_certificates(machine, name):
    folder = machine.folder / name
    machine.run(CLUSTER / "tls/make-certificates.sh", folder, 1, folder)
    return folder / "tls.yaml"


@pytest.fixture(scope="module")
def machine(tmp_path_factory):
    require("openssl")
    with contextlib.closing(Machine(tmp_path_factory.mktemp("tls"))) as machine:
        machine.environment["DASK_CONFIG"] = str(make_certificates(machine, "ours"))
        yield machine


@pytest.fixture(scope="module")
def scheduler(machine):
    place = ["--host", "127.0.0.1"]
    workers = [(machine, place), *[(machine, [*place, "--no-nanny"])] * (WORKERS - 1)]
    return start_cluster(machine, "127.0.0.1:0", workers)


@pytest.fixture(scope="module", autouse=True)
def outsiders(machine, scheduler, reference):
    """Clients that lack the certificate. They start early, since some wait out a timeout."""
    theirs = make_certificates(machine, "theirs").parent
    foreign = {"cert": str(theirs / "member.pem"), "key": str(theirs / "member.key")}
    trust = {"ca-file": str(machine.folder / "ours/ca.pem")}
    cases = {
        "plain TCP": (scheduler.replace("tls://", "tcp://"), {}),
        "foreign certificate": (scheduler, {"tls": trust | {"client": foreign}}),
        "no certificate": (scheduler, {"tls": trust}),
        "no settings": (scheduler, {}),
    }
    clients = {}
    for case, (address, comm) in cases.items():
        settings = machine.folder / f"{case}.yaml"
        settings.write_text(yaml.safe_dump({"distributed": {"comm": comm}}))
        job = [reference.corpus, "-o", machine.folder / case, "--scheduler", address]
        clients[case] = machine.start("dharm", "train", *job, DASK_CONFIG=str(settings))
    return clients


def test_no_key_is_left_for_others(machine):
    modes = {path.name: path.stat().st_mode & 0o077 for path in (machine.folder / "ours").iterdir()}
    assert modes == dict.fromkeys(["ca.pem", "member.key", "member.pem", "tls.yaml"], 0)


def test_ingest_train_and_transform(machine, scheduler, reference, tmp_path):
    assert scheduler.startswith("tls://")
    corpus, model, codes = (tmp_path / name for name in ("corpus", "model", "codes.npy"))
    there = ["--scheduler", scheduler]
    machine.run("dharm", "ingest", reference.texts, "-o", corpus, *there)
    output = machine.run("dharm", "train", corpus, "-o", model, *reference.options, *there)
    machine.run("dharm", "transform", model, corpus, "-o", codes, *there)
    assert "lost the worker" not in output
    reference.assert_same_bits(model)
    np.testing.assert_array_equal(np.load(codes), dharm.transform(reference.model, corpus))


@pytest.mark.parametrize(
    "case", ["plain TCP", "foreign certificate", "no certificate", "no settings"]
)
def test_a_client_without_the_certificate_is_refused(machine, outsiders, case):
    client = outsiders[case]
    client.until(lambda: "Traceback" in client.output or "dharm: error:" in client.output)
    assert "Traceback" not in client.output
    assert client.wait() in (1, 2)
    (message,) = client.output.splitlines()
    assert message.startswith("dharm: error:") and "TLS" in message
    assert not (machine.folder / case).exists()


def test_every_port_demands_the_certificate(machine, scheduler):
    """dharm refuses to call without one, so this caller is a bare socket."""
    ours, theirs = (
        trusting(machine.folder / name / "member.pem", machine.folder / name / "member.key")
        for name in ("ours", "theirs")
    )
    addresses = machine.listeners()
    assert len(addresses) == 1 + WORKERS + 1  # The scheduler, the workers and one nanny.
    for address in addresses:
        callers = (ours, theirs, trusting(), None)
        assert [is_greeted(address, caller) for caller in callers] == [True, False, False, False]
