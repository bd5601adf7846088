"""Each undocumented part of Dask that dharm uses is still where internals.py expects it."""

import asyncio
import inspect
import operator
import re
from pathlib import Path

import distributed
import pytest
from distributed.comm import connect

import dharm
from dharm.parallel import internals

MOVED = f"distributed {distributed.__version__} lacks {{}}; adapt dharm/parallel/internals.py"
NAMES = [
    "client.status",
    "client.connection_args",
    "client.direct_to_workers",
    "client.scheduler.address",
    "scheduler.connection_args",
    "scheduler.handlers",
    "scheduler.workers",
    "worker.scheduler.address",
    "worker.connection_args",
    "worker.handlers",
    "worker.status.name",
    "worker.state.executing_count",
    "worker.state.constrained",
    "worker.state.nthreads",
    "worker.state.ready",
    "Scheduler.start_http_server",
    "Worker.start_http_server",
    "dask.config.defaults",
    "dask_serialize.dispatch",
    "dask_serialize.register",
]


@pytest.fixture(scope="module")
def client():
    worker = {"cls": internals.Worker, "options": {"nthreads": 1}}
    scheduler = {
        "cls": internals.Scheduler,
        "options": {"protocol": "inproc://", "dashboard": False},
    }
    with (
        distributed.SpecCluster({0: worker}, scheduler) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def worker(client):
    return client.cluster.workers[0]


@pytest.mark.parametrize("name", NAMES)
def test_a_name_is_there(client, worker, name):
    roots = vars(internals) | vars(distributed) | {"client": client, "worker": worker}
    roots["scheduler"] = client.cluster.scheduler
    root, path = name.split(".", 1)
    try:
        operator.attrgetter(path)(roots[root])
    except AttributeError:
        pytest.fail(MOVED.format(name))


def test_the_names_mean_what_they_did(client, worker):
    assert internals.is_connected(client), MOVED.format("the status 'running'")
    assert "paused" in type(worker.status).__members__, MOVED.format("the status 'paused'")
    assert internals.default_settings()["scheduler"]["idle-timeout"] is None
    for node in (distributed.Scheduler, distributed.Worker):
        assert "self.start_http_server(" in inspect.getsource(node), MOVED.format("that call")


def test_a_handler_is_given_the_connection(client, worker):
    async def answer(comm, word):
        await comm.write(word)

    async def call():
        comm = await connect(worker.address, **internals.connection_args(client))
        await internals.call_handler(comm, "answer", word="heard")
        try:
            return await asyncio.wait_for(comm.read(), 30)
        finally:
            comm.abort()

    internals.add_handler(worker, "answer", answer)
    assert client.sync(call) == "heard", MOVED.format("handlers that take a connection")


def test_a_tcp_connection_can_be_rebuilt_on_its_socket():
    async def echo(comm):
        await comm.write(await comm.read())
        await comm.close()

    async def call():
        async with distributed.comm.listen("tcp://127.0.0.1:0", echo) as listener:
            comm = internals.without_tls(await connect(listener.contact_address))
            await comm.write("heard")
            answer = await comm.read()
            await comm.close()
            return answer

    try:
        assert asyncio.run(call()) == "heard"
    except (AttributeError, TypeError) as error:
        pytest.fail(MOVED.format(f"a part of its TCP connections ({error})"))


def test_no_other_module_uses_these_names():
    private = re.compile(
        r"dask_worker\.\w|client\.(status|loop|scheduler|connection_args)\b|comm\.stream"
        r"|distributed\.comm\.tcp|dask_serialize|config\.defaults"
    )
    sources = Path(dharm.__file__).parent.rglob("*.py")
    users = [path.name for path in sources if private.search(path.read_text(encoding="utf-8"))]
    assert users == ["internals.py"]
