"""`python halting.py STEPS ARGUMENT...`: the dharm command, which stops itself for each fault.

It stops a moment after each of the comma-separated STEPS, in whatever it is doing by then, and at
the latest two steps on. So a fault cannot come too late, however short the run or busy the machine.
"""

import os
import random
import signal
import sys
import threading

from dharm.cli import program
from dharm.training.progress import Progress

halts = [int(number) for number in sys.argv.pop(1).split(",") if number]
timers = {}


def after(self, step, plain=Progress.after):
    if timer := timers.pop(step.number - 2, None):
        timer.join()
    if step.number in halts:
        delay = random.Random(step.number).uniform(0, 0.02)
        timers[step.number] = threading.Timer(delay, os.kill, (os.getpid(), signal.SIGSTOP))
        timers[step.number].start()
    return plain(self, step)


Progress.after = after
sys.exit(program())
