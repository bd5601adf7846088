"""A run that cannot fit is refused before it starts, with a setting under which it does fit."""

import re

import pytest
from distributed import LocalCluster

import dharm
from dharm.parallel import memory as checking
from dharm.system import memory
from tests import planted

OPTIONS = {"topics": 3, "units": 6, "epochs": 1}


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    location = tmp_path_factory.mktemp("memory") / "corpus"
    return dharm.ingest(planted.counts(300)[0], location, vocab=planted.WORDS)


@pytest.fixture
def weighty(monkeypatch):
    """Each word costs 10 MB a process, as if there were millions."""
    monkeypatch.setattr("dharm.training.memory.STATE_BYTES", 1e7)
    return 1e7 * len(planted.WORDS)


def suggested_words(refusal):
    return int(re.search(r"--max-words (\d+)", str(refusal.value))[1])


@pytest.mark.parametrize(
    ("listing", "files"),
    [
        ("0::/job/step", {"job/memory.max": "5000", "job/step/memory.max": "max"}),
        ("0::/", {"memory.max": "5000"}),
        (
            "5:cpu,cpuacct:/\n4:memory:/job/step\n0::/",
            {
                "memory/job/step/memory.limit_in_bytes": "5000",
                "memory/memory.limit_in_bytes": str(2**63 - 4096),
                "memory/other/memory.limit_in_bytes": "10",
            },
        ),
    ],
)
def test_the_limit_is_the_least_of_a_process_s_control_groups(
    tmp_path, monkeypatch, listing, files
):
    monkeypatch.setattr(memory, "ROOT", tmp_path)
    assert memory.memory_limit() > 1e8  # With no groups, it is the machine's.
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (files | {"proc/self/cgroup": listing}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert memory.memory_limit() == 5000


def test_too_many_words_for_the_machine(corpus, weighty, monkeypatch, tmp_path):
    monkeypatch.setattr(checking, "memory_limit", lambda: checking.PROCESS + weighty / 2)
    with pytest.raises(dharm.InputError, match=r"needs about .* GB of memory") as refusal:
        dharm.train(corpus, tmp_path / "model", **OPTIONS)
    assert not list(tmp_path.iterdir())
    most = suggested_words(refusal)
    assert 0.4 < most / len(planted.WORDS) <= 0.5
    assert len(dharm.train(corpus, max_words=most, **OPTIONS).weights_) == most


def test_too_many_local_workers(corpus, weighty, monkeypatch):
    monkeypatch.setattr(checking, "memory_limit", lambda: 2.5 * (checking.PROCESS + weighty))
    with pytest.raises(dharm.InputError, match=r"with 2 local workers.*pass --workers 1, or"):
        dharm.train(corpus, workers=2, **OPTIONS)


def test_workers_whose_limit_is_too_low(corpus, weighty, monkeypatch):
    # The worker shares this process's memory, and must not be paused.
    monkeypatch.setattr("dharm.training.memory.PROCESS", 8e9)
    monkeypatch.setattr(checking, "memory_limit", lambda: 1e12)
    monkeypatch.setattr("distributed.system.MEMORY_LIMIT", 1e12)
    limit = int((8e9 + weighty / 2) / checking.USABLE)
    options = {"processes": False, "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(n_workers=1, memory_limit=limit, **options) as cluster:
        with pytest.raises(dharm.InputError, match="workers with a --memory-limit of") as refusal:
            dharm.train(corpus, scheduler=cluster, **OPTIONS)
        model = dharm.train(
            corpus, scheduler=cluster, max_words=suggested_words(refusal), **OPTIONS
        )
        monkeypatch.setattr("dharm.analysis.coding.STATE_BYTES", 1e9)
        with pytest.raises(dharm.InputError, match="coding needs workers with a --memory-limit"):
            dharm.transform(model, corpus, scheduler=cluster)
