"""`python halting.py HALTS ARGUMENT...`: the dharm command, which stops itself for each fault.

HALTS are steps, with commas between them. It stops a moment after each, in whatever it is doing by
then, and at the latest two steps on. So a fault cannot come too late, however short the run or busy
the machine. With `checkpoint` it stops when its third one is written but not yet published. With
`round` it stops in the seventh step, once it has asked the scheduler which workers there are.
"""

import itertools
import os
import signal
import sys
import threading

from dharm.cli import program
from dharm.parallel.group import WorkerGroup
from dharm.store import checkpoint
from dharm.training.progress import Progress

MOMENT = 0.005  # Seconds: less than a step takes.
halts, timers, saves = sys.argv.pop(1).split(","), {}, itertools.count(1)


def halt():
    os.kill(os.getpid(), signal.SIGSTOP)


def after(self, step, plain=Progress.after):
    if timer := timers.pop(step.number - 2, None):
        timer.join()
    if str(step.number) in halts:
        timers[step.number] = threading.Timer(MOMENT, halt)
        timers[step.number].start()
    if "round" in halts and step.number == 6:
        WorkerGroup._round = next_round
    return plain(self, step)


def next_round(*arguments, plain=WorkerGroup._round):
    WorkerGroup._round = plain
    halt()
    return plain(*arguments)


def write_arrays(*arguments, plain=checkpoint.write_arrays):
    plain(*arguments)
    if "checkpoint" in halts and next(saves) == 3:
        halt()


Progress.after, checkpoint.write_arrays = after, write_arrays
sys.exit(program())
