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


def after(self, step, *others, plain=Progress.after):
    if timer := timers.pop(step - 2, None):
        timer.join()
    if str(step) in halts:
        timers[step] = threading.Timer(MOMENT, halt)
        timers[step].start()
    if "round" in halts and step == 6:
        WorkerGroup._step = next_step
    return plain(self, step, *others)


def next_step(*arguments, plain=WorkerGroup._step):
    WorkerGroup._step = plain
    halt()
    return plain(*arguments)


def write_arrays(*arguments, plain=checkpoint.write_arrays):
    plain(*arguments)
    if "checkpoint" in halts and next(saves) == 3:
        halt()


Progress.after, checkpoint.write_arrays = after, write_arrays
sys.exit(program())
