"""`scheduler=` takes the user's client or cluster, and leaves it as it was."""

import asyncio
import copy
import errno
import inspect
import pickle
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import dask
import distributed
import pytest
from sklearn.base import clone
from threadpoolctl import threadpool_info, threadpool_limits

import dharm
from dharm.parallel import demand, handshake
from dharm.parallel.cluster import connect
from dharm.parallel.internals import Worker
from dharm.parallel.placement import SECONDS_PER_WORKER, Placement
from dharm.parallel.routes import Dialer
from dharm.parallel.threads import single_threaded
from dharm.parallel.tree import FAN_OUT
from dharm.training.pools import Pools
from dharm.training.progress import Progress
from tests import planted
from tests.jobs.rounds import Job
from tests.parallel.processes import OPTIONS, bits, logged_steps, wait_for

PRIVATE = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "dashboard": False}


def threaded_cluster(**options):
    """Its workers are threads of this process, so the tests can look into them."""
    place = {"host": "127.0.0.1"} if "protocol" in options else {}
    quiet = {"dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    workers = {"processes": False, "worker_class": Worker, "memory_limit": 0}  # With no HTTP.
    return distributed.LocalCluster(**workers, **place, **quiet, **options)


@pytest.fixture(scope="module")
def secured():
    """The user's default client, of two workers with three threads each, behind TLS."""
    security = distributed.Security.temporary()
    shape = {"n_workers": 2, "threads_per_worker": 3}
    with (
        threaded_cluster(protocol="tls://", security=security, **shape) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


def after_step(monkeypatch, wanted, action):
    """Have the next training call `action` after its step of this number."""
    actions = {wanted: action}

    def after(self, step, *others, plain=Progress.after):
        actions.pop(step, lambda: None)()
        return plain(self, step, *others)

    monkeypatch.setattr(Progress, "after", after)


def every_function(folder, texts, joined, **where):
    """What each gives. `joined` is called after each."""
    folder.mkdir()
    corpus, model, job = folder / "corpus", folder / "model", Job(folder)
    job.add("first", planted.records(300))
    fields, query = {"category": "label", "time": "date"}, planted.WORDS[0]
    calls = {
        "ingest": lambda: dharm.ingest(texts, corpus, **fields, **where).documents,
        "train": lambda: bits(dharm.train(corpus, model, topics=6, period="year", **where)),
        "Harmonium": lambda: bits(dharm.Harmonium(4, epochs=2, **where).fit(corpus)),
        "transform": lambda: dharm.transform(model, corpus, **where).tobytes(),
        "assign": lambda: dharm.assign(model, corpus, **where),
        "predict": lambda: dharm.predict(model, corpus, field="label", **where),
        "evaluate": lambda: dharm.evaluate(model, corpus, **where),
        "trends": lambda: dharm.trends(model, corpus, **where),
        "search": lambda: dharm.search(model, corpus, query, **where),
        "Searcher": lambda: dharm.Searcher(model, texts, **where).search(query),
        "edit": lambda: bits(dharm.edit(model, corpus, split=0, **where)),
        "run": lambda: (job.run(**where)["outcome"], bits(job.home)),
        "delete": lambda: dharm.delete(corpus, [f"d1-{k}" for k in range(9)], **where),
        "compact": lambda: dharm.compact(corpus, **where)["documents"],
    }
    return {name: (call(), joined(name))[0] for name, call in calls.items()}


def test_every_function_takes_a_secured_client_and_stores_none_of_it(secured, new_texts, tmp_path):
    scheduler, clients = secured.cluster.scheduler, []

    class Watch(distributed.SchedulerPlugin):
        def add_client(self, scheduler, client):
            clients.append(client)

    def joined(name):
        assert clients, f"{name} has not used the cluster"
        clients.clear()

    scheduler.add_plugin(Watch(), name="watch")
    found = every_function(tmp_path / "there", new_texts, joined, scheduler=secured)
    scheduler.remove_plugin("watch")
    assert found == every_function(tmp_path / "here", new_texts, lambda name: None)

    functions = {name: one for name in dharm.__all__ if callable(one := getattr(dharm, name))}
    takers = {name for name, one in functions.items() if "scheduler" in keywords_of(one)}
    assert found.keys() == takers
    files = [path for path in (tmp_path / "there").rglob("*") if path.is_file()]
    stored = b"".join(path.read_bytes() for path in files)
    assert b"PRIVATE KEY" not in stored and b"tls://" not in stored


def keywords_of(function):
    try:
        return inspect.signature(function).parameters
    except ValueError:  # An exception's class.
        return ()


def test_the_cluster_and_its_other_work_are_left_as_they_were(
    secured, counts, undisturbed, monkeypatch, tmp_path
):
    cluster, gate = secured.cluster, distributed.Event(client=secured)

    def state():
        servers = [cluster.scheduler, *cluster.workers.values()]
        return {
            "servers": [(one.status, set(one.handlers), set(one.plugins)) for one in servers],
            "tasks": set(cluster.scheduler.tasks),
            "clients": set(cluster.scheduler.clients),
            "settings": copy.deepcopy(dask.config.config),
            "threads": [pool["num_threads"] for pool in threadpool_info()],
            "client": (distributed.default_client(), secured.status, secured.direct_to_workers),
        }

    kept, running = secured.submit(abs, -1), secured.submit(gate.wait)
    kept.result()
    wait_for(lambda: len(cluster.scheduler.tasks) == 2, "the tasks")
    during = []
    after_step(monkeypatch, 5, lambda: during.append(secured.submit(abs, -2).result(60)))
    with threadpool_limits(2, "blas"):
        before = state()
        model = dharm.train(counts, scheduler=cluster, log=tmp_path / "log", **OPTIONS)
        wait_for(lambda: state()["tasks"] == before["tasks"], "the job's tasks to go")
        wait_for(lambda: state()["clients"] == before["clients"], "the job's client to go")
        assert state() == before
    assert bits(model) == undisturbed
    assert {step["workers"] for step in logged_steps(tmp_path / "log")} == {2}
    assert (during, running.status) == ([2], "pending")
    gate.set()
    assert (kept.result(), running.result()) == (1, True)


def test_an_estimator_shares_its_client_with_clones_and_is_pickled_without_it(secured, counts):
    model = dharm.Harmonium(4, epochs=1, scheduler=secured).fit(counts)
    assert clone(model).scheduler is secured
    loaded = pickle.loads(pickle.dumps(model))
    assert (loaded.scheduler, bits(loaded)) == (None, bits(model))
    assert model.scheduler is secured
    assert pickle.loads(pickle.dumps(dharm.Harmonium(scheduler="head:8786"))).scheduler
    assert b"PRIVATE KEY" not in pickle.dumps(Placement(scheduler=secured))


def test_workers_that_are_threads_of_one_process_share_nothing(counts, undisturbed, monkeypatch):
    users = {}

    def take(self, chunk, plain=Pools.take):
        users.setdefault(self, set()).add(threading.current_thread())
        return plain(self, chunk)

    monkeypatch.setattr(Pools, "take", take)
    with threaded_cluster(n_workers=2, threads_per_worker=1) as cluster:
        assert bits(dharm.train(counts, scheduler=cluster, **OPTIONS)) == undisturbed
    assert len(users) >= 2 and {len(threads) for threads in users.values()} == {1}


def test_a_tree_of_workers_that_only_the_scheduler_reaches_loses_one(
    counts, undisturbed, monkeypatch, tmp_path
):
    shape = {"n_workers": FAN_OUT + 2, "threads_per_worker": 1}
    with threaded_cluster(protocol="tcp://", **shape) as cluster:

        async def call(dialer, address, *delay, plain=Dialer._call, **arguments):
            if address != cluster.scheduler_address:
                raise OSError(errno.EHOSTUNREACH, "No route to host")
            return await plain(dialer, address, 0, **arguments)

        monkeypatch.setattr(Dialer, "_call", call)
        below = sorted(cluster.workers.values(), key=lambda worker: worker.address)[1]
        after_step(monkeypatch, 5, lambda: cluster.sync(below.close))
        model = dharm.train(counts, scheduler=cluster, log=tmp_path / "log", **OPTIONS)
    sizes = {step["workers"] for step in logged_steps(tmp_path / "log")}
    assert sizes == {FAN_OUT + 2, FAN_OUT + 1}
    assert bits(model) == undisturbed


def test_a_limit_on_threads_lasts_until_the_last_task_has_left():
    def limits():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    with (
        ThreadPoolExecutor(1) as one,
        ThreadPoolExecutor(1) as other,
        threadpool_limits(2, "blas"),
    ):
        first, second = single_threaded(), single_threaded()
        one.submit(first.__enter__).result()
        other.submit(second.__enter__).result()
        one.submit(first.__exit__, None, None, None).result()
        assert 1 in other.submit(limits).result()
        other.submit(second.__exit__, None, None, None).result()
        assert limits() == {2}


def test_a_worker_with_another_kind_of_processor_is_named_once(secured, monkeypatch, caplog):
    def libraries():
        is_driver = threading.current_thread() is threading.main_thread()
        return [{"architecture": "Haswell" if is_driver else "SkylakeX"}]

    monkeypatch.setattr("dharm.parallel.threads.threadpool_info", libraries)
    with connect(Placement(scheduler=secured), 0) as cluster:
        assert len(cluster.workers()) == 2
    assert caplog.text.count("another kind of processor (SkylakeX)") == 1


def test_a_refused_worker_leaves_no_greeting_under_way_on_the_others(secured, monkeypatch):
    refused, ended = min(secured.nthreads()), []

    async def check(who, run):
        if who.endswith(refused):
            raise dharm.DharmError("another version")
        await asyncio.sleep(1)
        ended.append(who)

    monkeypatch.setattr(handshake, "_check_version", check)
    with pytest.raises(dharm.DharmError), connect(Placement(scheduler=secured), 0) as cluster:
        cluster.workers()
    assert len(ended) == 2  # The scheduler's, and the other worker's.
    handlers = [name for one in secured.cluster.workers.values() for name in one.handlers]
    assert not any(name.startswith("dharm") for name in handlers)


def test_a_cluster_of_batch_jobs_grows_from_nothing_and_shrinks_only_afterwards(
    counts, undisturbed, monkeypatch, tmp_path, caplog
):
    local = pytest.importorskip("dask_jobqueue.local")
    monkeypatch.setattr(demand, "POLL_SECONDS", 1.0)
    job = {"cores": 1, "memory": "2GB", "nanny": False, "local_directory": str(tmp_path)}
    job["worker_extra_args"] = ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0"]
    keys = {"security": True, "shared_temp_directory": str(tmp_path)}
    with local.LocalCluster(**job, **keys, scheduler_options=PRIVATE) as cluster:
        scheduler = cluster.scheduler
        adaptive = cluster.adapt(minimum=0, maximum=1, interval="100ms", wait_count=3)
        seen = []

        def look_idle():
            seen.append(set(scheduler.workers))
            scheduler.idle_timeout = 0.5
            time.sleep(3)  # Longer than a lease.
            scheduler.idle_timeout = None
            seen.append(set(scheduler.workers))

        after_step(monkeypatch, 5, look_idle)
        assert bits(dharm.train(counts, scheduler=cluster, **OPTIONS)) == undisturbed
        assert len(seen[0]) == 1 and seen[0] == seen[1]
        assert "lost the worker" not in caplog.text
        wait_for(lambda: not scheduler.workers, "the cluster to shrink")
        assert (adaptive.minimum, adaptive.maximum, adaptive.state) == (0, 1, "running")


@pytest.mark.parametrize(("threads", "workers"), [(1, 4), (2, 2)])
def test_an_adaptive_cluster_is_asked_for_what_the_job_can_use(threads, workers):
    with threaded_cluster(n_workers=1, threads_per_worker=threads) as cluster:
        with connect(Placement(scheduler=cluster), 4 * SECONDS_PER_WORKER) as job:
            job.workers()
            wait_for(lambda: cluster.scheduler.adaptive_target() >= workers, "the demand")
            assert cluster.scheduler.adaptive_target() <= workers + 1
        wait_for(lambda: not cluster.scheduler.adaptive_target(), "the demand to end")


def test_the_users_tasks_do_not_wait_for_a_lease(monkeypatch):
    monkeypatch.setattr(demand, "POLL_SECONDS", 1000)
    with (
        threaded_cluster(n_workers=1, threads_per_worker=1) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        lease = client.submit(demand.dharm_is_working)
        wait_for(lambda: cluster.workers[0].state.executing_count, "the lease")
        assert lease.status == "pending"
        assert client.submit(abs, -1).result(60) == 1


def test_what_cannot_be_joined_is_refused(counts):
    def refusal(scheduler):
        with pytest.raises(dharm.InputError) as caught:
            dharm.train(counts, scheduler=scheduler)
        return str(caught.value)

    async def within_its_loop(cluster):
        address = cluster.scheduler_address
        async with distributed.Client(address, asynchronous=True, set_as_default=False) as client:
            return refusal(client)

    assert "a Dask Client or a cluster, not of the type int" in refusal(8786)
    with threaded_cluster(n_workers=0) as cluster:
        assert "asyncio.to_thread" in asyncio.run(within_its_loop(cluster))
        with distributed.Client(cluster, set_as_default=False) as client:
            pass
        assert "the Client given as --scheduler is closed" in refusal(client)
        cluster.scheduler.blocked_handlers = ["run_function"]
        with pytest.raises(dharm.DharmError, match="the scheduler refuses to run a function"):
            dharm.train(counts, scheduler=cluster)
    assert "the LocalCluster given as --scheduler is closed" in refusal(cluster)
