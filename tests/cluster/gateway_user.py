"""What a user of Dask Gateway would run: python gateway_user.py URL TEXTS SETTINGS_AS_JSON."""

import json
import logging
import socket
import sys

from dask_gateway import BasicAuth, Gateway
from distributed.comm import get_address_host_port

import dharm


def can_reach(address):
    try:
        socket.create_connection(get_address_host_port(address), timeout=0.3).close()
    except TimeoutError:
        return False
    return True


def main(url, texts, settings):
    logging.basicConfig(level=logging.INFO)
    settings = json.loads(settings)
    with Gateway(url, auth=BasicAuth("user")).new_cluster() as cluster:
        client = cluster.get_client()
        cluster.adapt(minimum=0, maximum=2)
        assert not client.nthreads()
        dharm.train(texts, "adaptive", scheduler=cluster, **settings)

        cluster.scale(2)
        client.wait_for_workers(2, timeout=120)
        assert [can_reach(address) for address in client.nthreads()] == [False, False]
        dharm.train(texts, "fixed", scheduler=client, log="steps.jsonl", **settings)
        dharm.transform("fixed", texts, "codes.npy", scheduler=client)
        assert client.submit(abs, -1).result() == 1


if __name__ == "__main__":
    main(*sys.argv[1:])
