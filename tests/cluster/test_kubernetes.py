"""cluster/kubernetes, checked without a cluster: schemas, commands, and how the parts fit."""

import copy
import shlex

import pytest
import yaml
from distributed.cli import dask_scheduler, dask_worker
from distributed.utils import import_term

from dharm.cli.parser import build_parser
from dharm.parallel import internals
from tests.cluster.machines import CLUSTER

FOLDER = CLUSTER / "kubernetes"
KUSTOMIZATION = yaml.safe_load((FOLDER / "kustomization.yaml").read_text())
RESOURCES = {
    f"{resource['kind']}/{resource['metadata']['name']}": resource
    for name in KUSTOMIZATION["resources"]
    for resource in yaml.safe_load_all((FOLDER / name).read_text())
}
PODS = {
    template["metadata"]["labels"]["app.kubernetes.io/component"]: template
    for resource in RESOURCES.values()
    if (template := resource["spec"].get("template"))
}
OLDEST = "1.31"  # The first with a stable podFailurePolicy.


@pytest.fixture(scope="module")
def schemas():
    return pytest.importorskip("kubernetes_validate.utils")


def container(role):
    (only,) = PODS[role]["spec"]["containers"]
    return only


def dask_options(role, command):
    assert container(role)["command"] == ["dask", role]
    return command.main.make_context(role, list(container(role)["args"])).params


def selects(labels, role):
    return labels.items() <= PODS[role]["metadata"]["labels"].items()


def test_every_manifest_is_applied():
    files = {path.name for path in FOLDER.glob("*.yaml")}
    assert files == {"kustomization.yaml", *KUSTOMIZATION["resources"]}


@pytest.mark.parametrize("name", RESOURCES)
def test_a_manifest_fits_its_schema(schemas, name):
    for version in OLDEST, schemas.major_minor(schemas.latest_version()):
        assert schemas.validate(RESOURCES[name], version, strict=True) == version


@pytest.mark.parametrize("mistake", [{"imagePulPolicy": "Always"}, {"args": "--resume"}])
def test_the_schema_rejects_a_broken_manifest(schemas, mistake):
    job = copy.deepcopy(RESOURCES["Job/dharm-train"])
    job["spec"]["template"]["spec"]["containers"][0] |= mistake
    with pytest.raises(schemas.ValidationError):
        schemas.validate(job, OLDEST, strict=True)


def test_the_commands_parse_and_find_one_another():
    scheduler = dask_options("scheduler", dask_scheduler)
    worker = dask_options("worker", dask_worker)
    program, *arguments = container("train")["command"] + container("train")["args"]
    train = build_parser().parse_args(arguments)
    service = RESOURCES["Service/dharm-scheduler"]
    (port,) = service["spec"]["ports"]
    address = f"{scheduler['protocol']}://{service['metadata']['name']}:{port['port']}"
    assert (program, train.command, train.resume) == ("dharm", "train", True)
    assert train.scheduler == worker["scheduler"] == address
    assert int(scheduler["port"]) == port["port"]
    assert [role for role in PODS if selects(service["spec"]["selector"], role)] == ["scheduler"]
    assert worker["nthreads"] == 1
    # What keeps the hosts of test_hosts.py from serving HTTP.
    assert import_term(worker["worker_class"]) is internals.Worker
    assert list(scheduler["preload"]) == ["dharm.parallel.no_http"]


def test_the_policy_admits_only_these_pods_to_the_ports_in_use():
    policy = RESOURCES["NetworkPolicy/dharm"]["spec"]
    (rule,) = policy["ingress"]
    assert rule["from"] == [{"podSelector": policy["podSelector"]}]
    assert all(selects(policy["podSelector"]["matchLabels"], role) for role in PODS)
    assert {str(port["port"]) for port in rule["ports"]} == {
        dask_options("scheduler", dask_scheduler)["port"],
        dask_options("worker", dask_worker)["worker_port"],
    }


@pytest.mark.parametrize("role", PODS)
def test_a_pod_runs_as_the_images_user_and_has_the_certificates(role):
    security = PODS[role]["spec"]["securityContext"]
    assert security["runAsNonRoot"]
    assert f"\nUSER {security['runAsUser']}\n" in (FOLDER / "Dockerfile").read_text()
    assert container(role)["image"] == KUSTOMIZATION["images"][0]["name"]
    mounts = {mount["name"]: mount["mountPath"] for mount in container(role)["volumeMounts"]}
    assert mounts.keys() == {volume["name"] for volume in PODS[role]["spec"]["volumes"]}
    assert f"ca-file: {mounts['tls']}/ca.pem" in (CLUSTER / "tls/tls.yaml").read_text()


def test_the_dockerfile_copies_files_that_exist():
    lines = (FOLDER / "Dockerfile").read_text().splitlines()
    sources = [
        name for line in lines if line.startswith("COPY") for name in shlex.split(line)[1:-1]
    ]
    assert {"pyproject.toml", "dharm"} <= set(sources)
    assert all((CLUSTER.parent / name).exists() for name in sources)
