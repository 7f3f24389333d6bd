"""Makes a process's threads take turns in an order that a seed picks, and wait by the episode's clock.

Conditions, events, queues and futures are all built on locks, so to replace the lock is to replace them all.
Locks that were made at import stay real, and hang a second thread. Python 3.11's `cached_property` has one.
"""

import _thread
import itertools
import math
import queue
import threading
import time
from concurrent.futures import Future

from recrawl.alerts import sending


class _Runner:
    def __init__(self):
        self.baton = _thread.allocate_lock()
        self.baton.acquire()
        self.is_ready, self.deadline = lambda: True, math.inf


class Turns:
    """`on_idle` is called whenever all threads wait, and the clock has jumped to the first that wakes."""

    def __init__(self, clock, dice, on_idle):
        self._clock, self._dice, self._on_idle = clock, dice, on_idle
        self._current = _Runner()
        self._runners = [self._current]
        self._of_thread = {}
        self.begin(0.0)

    def begin(self, eagerness):
        """`eagerness` is how likely the turn is drawn anew where a thread could go on."""
        self._eagerness, self._serials = eagerness, itertools.count()

    def take_over(self):
        """For the rest of this process's life."""
        turns = self

        class Lock:
            is_held = False

            def acquire(self, blocking=True, timeout=-1):
                if self.is_held and blocking:
                    turns.wait(lambda: not self.is_held, math.inf if timeout < 0 else timeout)
                was_free, self.is_held = not self.is_held, True
                return was_free

            def release(self, *_):
                self.is_held = False

            def locked(self):
                return self.is_held

            __enter__, __exit__ = acquire, release

        threading.Lock = threading._allocate_lock = Lock
        threading.RLock = threading._PyRLock
        threading.Thread.start = lambda thread: self._start(thread)
        threading.Thread.join = lambda thread: self.wait(lambda: thread not in self._of_thread)
        # Pools keep these in sets, which would else be in the order of their addresses.
        threading.Thread.__hash__ = Future.__hash__ = lambda each: self._serial_of(each)
        queue.SimpleQueue = sending.SimpleQueue = queue._PySimpleQueue
        time.time = time.monotonic = threading._time = queue.time = self._clock.now
        time.sleep = self.sleep

    def wait(self, is_ready, seconds=math.inf):
        me = self._current
        me.is_ready, me.deadline = is_ready, self._clock.now() + seconds
        self._pass_on()
        me.baton.acquire()

    def sleep(self, seconds):
        self.wait(lambda: False, seconds)

    def offer(self):
        if self._dice.random() < self._eagerness:
            self.wait(lambda: True)

    def ready(self):
        now = self._clock.now()
        return [runner for runner in self._runners if runner.is_ready() or runner.deadline <= now]

    def join_all(self):
        self.wait(lambda: len(self._runners) == 1)

    def _serial_of(self, thing):
        if "serial" not in vars(thing):
            thing.serial = next(self._serials)
        return thing.serial

    def _pass_on(self):
        while not (ready := self.ready()):
            first = min(runner.deadline for runner in self._runners)
            # A thread that waits for another process has no deadline.
            self._clock.advance(min(first - self._clock.now(), 1.0) + 1e-5)
            self._on_idle()
        self._current = self._dice.choice(ready)
        self._current.is_ready = lambda: True
        self._current.baton.release()

    def _start(self, thread):
        runner = self._of_thread[thread] = _Runner()
        self._runners.append(runner)

        def run():
            runner.baton.acquire()
            try:
                thread.run()
            finally:
                self._runners.remove(self._of_thread.pop(thread))
                self._pass_on()

        _thread.start_new_thread(run, ())
