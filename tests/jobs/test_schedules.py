"""The files in jobs/, each before its own validator. Slurm's is run in tests/cluster."""

import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from dharm.cli.parser import build_parser
from dharm.jobs.file import read_job
from dharm.parallel.placement import Placement

JOBS = Path(__file__).parents[2] / "jobs"


def validator(program, *arguments):
    if not shutil.which(program):
        pytest.skip(f"{program} is not installed; .ci/services installs it")
    done = subprocess.run([program, *map(str, arguments)], capture_output=True, text=True)
    return done.returncode, done.stderr


def assert_is_a_round(command):
    assert Path(command[0]).name == "dharm"
    assert build_parser().parse_args(command[1:]).job.endswith(".toml")


@pytest.mark.parametrize("name", ["news.toml", "tickets.toml", "archive.toml"])
def test_job_files_are_accepted(name):
    assert read_job(JOBS / name, Placement()).home.endswith(name.removesuffix(".toml"))


def test_cron(tmp_path):
    table = (JOBS / "cron/dharm.cron").read_text()
    assert validator("crontab", "-n", JOBS / "cron/dharm.cron")[0] == 0
    (tmp_path / "wrong").write_text(table.replace("17 3", "77 3"))
    assert validator("crontab", "-n", tmp_path / "wrong")[0] != 0
    # With no MAILTO line, cron mails the table's owner.
    (entry,) = (line for line in table.splitlines() if not line.startswith("#"))
    assert_is_a_round(shlex.split(entry)[5:])


def test_systemd(tmp_path):
    def verify(old, new):
        for unit in (JOBS / "systemd").iterdir():
            text = unit.read_text().replace("/opt/dharm/bin", str(Path(sys.executable).parent))
            (tmp_path / unit.name).write_text(text.replace(old, new))
        status, messages = validator("systemd-analyze", "verify", *tmp_path.iterdir())
        return status == 0 and "dharm-news" not in messages

    assert verify("", "")
    assert not verify("Mon *", "Mno *")
    assert not verify("KillMode", "KilMode")
    service = (JOBS / "systemd/dharm-news.service").read_text()
    assert_is_a_round(shlex.split(service.split("ExecStart=")[1].splitlines()[0]))


def test_kubernetes(tmp_path):
    schemas = pytest.importorskip("kubernetes_validate.utils")
    files, schedule = yaml.safe_load_all((JOBS / "kubernetes/cronjob.yaml").read_text())
    for resource in (files, schedule):
        schemas.validate(resource, "1.31", strict=True)
    with pytest.raises(schemas.ValidationError):
        schemas.validate({**schedule, "spec": {**schedule["spec"], "shedule": ""}}, "1.31", True)
    (container,) = schedule["spec"]["jobTemplate"]["spec"]["template"]["spec"]["containers"]
    assert_is_a_round(container["command"])
    (tmp_path / "job.toml").write_text(files["data"][Path(container["command"][-1]).name])
    assert read_job(tmp_path / "job.toml", Placement()).home.startswith("s3://")
