"""cluster/slurm, on a one-node Slurm. Its daemons listen everywhere, so it has its own host."""

import contextlib
import re
import shutil
import time

import pytest
import yaml

from tests import planted
from tests.cluster.machines import CLUSTER, PATIENCE, Host, require
from tests.jobs.rounds import Job

# Whatever the machine has, the node fits the driver and one worker job. A second stays queued.
CONFIGURATION = """
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
AuthInfo=socket={folder}/munge,cred_expire=5
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
MailProg=/bin/true
MpiDefault=none
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
NodeName=localhost NodeAddr=127.0.0.1 CPUs=3 RealMemory=65536
PartitionName=all Nodes=ALL Default=YES State=UP
PartitionName=other Nodes=ALL State=UP
"""


class Slurm:
    def __init__(self, host):
        self.host = host
        folder = host.folder
        # Slurm resolves no address, not even loopback's, on a host that has no other.
        host.run("ip", "link", "add", "bridge0", "up", "type", "bridge")
        host.run("ip", "address", "add", "10.77.0.1/24", "dev", "bridge0")
        (folder / "slurm.conf").write_text(CONFIGURATION.format(folder=folder))
        host.environment["SLURM_CONF"] = str(folder / "slurm.conf")
        host.run("mungekey", "--create", f"--keyfile={folder}/munge.key")
        files = [f"--{name}-file={folder}/munge.{name}" for name in ("key", "pid", "seed")]
        munged = host.start("munged", "--foreground", "--force", f"--socket={folder}/munge", *files)
        munged.until((folder / "munge").exists)
        host.start("slurmctld", "-D")
        host.start("slurmd", "-D")
        self.until(lambda: host.run("sinfo", "--noheader", "--format=%T").strip() == "idle")

    def submit(self, *arguments):
        return self.host.run("sbatch", "--parsable", "train.sbatch", *arguments).strip()

    def job(self, number):
        return dict(re.findall(r"(\w+)=(\S*)", self.host.run("scontrol", "show", "job", number)))

    def queue(self):
        return self.host.run("squeue", "--noheader", "--format=%i").split()

    def logs(self):
        files = [*self.host.folder.glob("*-slurm*.log"), *self.host.folder.glob("**/dharm-*.*")]
        return "\n".join(f"{path}:\n{path.read_text()[-3000:]}" for path in files if path.is_file())

    def until(self, condition, pause=0.3):
        deadline = time.monotonic() + PATIENCE
        while not condition():
            assert time.monotonic() < deadline, self.logs()
            time.sleep(pause)


@pytest.fixture(scope="module")
def slurm(tmp_path_factory):
    pytest.importorskip("dask_jobqueue")
    require("slurmctld", "slurmd", "sbatch", "munged")
    folder = tmp_path_factory.mktemp("slurm")
    shutil.copytree(CLUSTER / "slurm", folder, dirs_exist_ok=True)
    settings = yaml.safe_load((folder / "jobqueue.yaml").read_text())
    settings["jobqueue"]["slurm"] |= {"cores": 1, "processes": 1, "interface": "lo"}
    (folder / "jobqueue.yaml").write_text(yaml.safe_dump(settings))
    # A setting that the user has for other clusters, which would end these at once.
    with contextlib.closing(Host(folder, DASK_DISTRIBUTED__SCHEDULER__IDLE_TIMEOUT="1ms")) as host:
        yield Slurm(host)


def test_a_job_out_of_time_requeues_itself_and_ends_in_the_same_bits(
    slurm, lengthy, steps_in, tmp_path
):
    log = tmp_path / "steps.jsonl"
    options = [*lengthy.options, "--log", log]
    job = slurm.submit(2, lengthy.corpus, "-o", tmp_path / "model", *options)
    slurm.until(lambda: len(slurm.queue()) == 3)
    slurm.until(lambda: steps_in(log), pause=0.02)
    assert len(slurm.host.ports()) == 3  # The scheduler, a worker and its nanny: no HTTP.

    # The signal that Slurm sends before the time limit.
    assert "--signal=B:USR1@" in (CLUSTER / "slurm/train.sbatch").read_text()
    slurm.host.run("scancel", "--batch", "--signal=USR1", job)
    slurm.until(lambda: slurm.job(job)["JobState"] not in ("RUNNING", "COMPLETING"))
    assert slurm.job(job)["JobState"] == "PENDING", slurm.logs()
    assert (tmp_path / "model.checkpoint").exists()

    slurm.until(lambda: job not in slurm.queue())
    ended = slurm.job(job)
    assert (ended["JobState"], ended["Restarts"]) == ("COMPLETED", "1"), slurm.logs()
    lengthy.assert_same_bits(tmp_path / "model")
    steps = steps_in(log)
    assert steps == sorted(set(steps))  # None was done twice.

    slurm.until(lambda: not slurm.queue())
    workers = [path.read_text() for path in slurm.host.folder.glob("logs/*.err")]
    assert any(re.search(r"Registered to: +tls://", text) for text in workers)
    assert not list(slurm.host.folder.glob(".dask-jobqueue*"))  # The job's key is gone.


def test_a_mistake_fails_the_job_once_and_leaves_no_worker(slurm, tmp_path):
    job = slurm.submit(1, tmp_path / "missing", "-o", tmp_path / "model")
    slurm.until(lambda: not slurm.queue())
    ended = slurm.job(job)
    assert (ended["JobState"], ended["ExitCode"], ended["Restarts"]) == ("FAILED", "2:0", "0")
    output = (slurm.host.folder / f"dharm-{job}.out").read_text()
    assert "dharm: error:" in output
    assert "Traceback" not in output


@pytest.mark.parametrize(
    ("memory", "field"),
    [("--mem", "MinMemoryNode"), ("--mem-per-cpu", "MinMemoryCPU")],
)
def test_a_scheduled_round_queues_the_next(slurm, tmp_path, memory, field):
    rounds = Job(tmp_path)
    rounds.add("first", planted.records(300))
    script = tmp_path / "retrain.sbatch"
    shipped = (CLUSTER.parent / "jobs/slurm/retrain.sbatch").read_text()
    script.write_text(shipped.replace("#SBATCH --mem=", f"#SBATCH {memory}="))
    options = ["--parsable", "--cpus-per-task=1", "--partition=other", f"{memory}=3G"]
    job = slurm.host.run("sbatch", *options, script, rounds.file).strip()
    slurm.until(lambda: job not in slurm.queue())
    assert (slurm.job(job)["JobState"], rounds.live) == ("COMPLETED", 1), slurm.logs()
    (following,) = slurm.queue()
    waiting = slurm.job(following)
    slurm.host.run("scancel", following)
    expected = {
        "JobState": "PENDING",
        "Command": str(script),
        "Partition": "other",
        "NumCPUs": "1",
        "TimeLimit": "04:00:00",
        field: "3G",
    }
    assert {name: waiting[name] for name in expected} == expected
    assert waiting["EligibleTime"] > waiting["SubmitTime"]
