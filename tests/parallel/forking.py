"""Dask's commands, forked from a process that has loaded the libraries: seconds sooner for each.

Drivers, local workers and all of tests/cluster still start from nothing.
"""

import multiprocessing
import os
import runpy
import subprocess
import sys

import dask

from tests.parallel.processes import Processes

_forks = multiprocessing.get_context("forkserver")
_forks.set_forkserver_preload(["tests.parallel.preloaded"])


def _run_dask(arguments, folder, errors):
    with errors.open("a") as file:
        os.dup2(file.fileno(), 1)
        os.dup2(file.fileno(), 2)
    os.chdir(folder)
    dask.config.set({"temporary-directory": str(folder)})
    sys.argv[1:] = arguments
    runpy.run_module("dask", run_name="__main__")


class _Forked(_forks.Process):
    """With what the tests use of `subprocess.Popen`."""

    def wait(self, timeout=None):
        self.join(timeout)
        if self.exitcode is None:
            raise subprocess.TimeoutExpired(self.name, timeout)
        return self.exitcode

    def send_signal(self, number):
        os.kill(self.pid, number)


class Forking(Processes):
    def _launch(self, arguments, errors, env):
        if env or arguments[:2] != ["-m", "dask"]:
            return super()._launch(arguments, errors, env)
        process = _Forked(target=_run_dask, args=(arguments[2:], self.folder, errors))
        process.start()
        return process
