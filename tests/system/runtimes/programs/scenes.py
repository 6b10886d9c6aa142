"""scenes.py SCENE [REHEARSALS]: stays under calls that the tests know. See interpreter.py."""

import ctypes
import functools
import gc
import itertools
import os
import select
import sys
import threading
import time

REHEARSALS = int(sys.argv[2]) if sys.argv[2:] else 100
CALLS = itertools.count()


def spin():
    """It returns at first, so that the interpreter specialises its callers."""
    if next(CALLS) < REHEARSALS:
        return
    os.write(1, b"0")  # at: entering
    for _ in range(2**62): pass  # noqa: E701, at: spin


def step():
    os.write(1, b"0")
    while not select.select([0], [], [], 0)[0]:
        for _ in range(5000): pass  # noqa: E701
    os.read(0, 1)


def repeat(action):
    while True:
        action()  # at: repeat


class Base:
    def price(self, item):
        spin()  # at: price
        return item

    @property
    def total(self):
        return [self.price(item) for item in range(3)]

    @classmethod
    def open(cls):
        cls().checkout()  # at: open


class Shop(Base):
    def checkout(self):
        sorted(range(5), key=self.price)  # at: checkout


def calls():
    repeat(Shop.open)  # at: calls


def closures():
    repeat(lambda: Shop().total)


def through_c():
    """The C library calls back."""
    @ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)
    def compare(left, right):
        spin()
        return 0

    repeat(functools.partial(ctypes.CDLL(None).qsort, (ctypes.c_int * 8)(), 8, 4, compare))


def with_gil():
    repeat(spin)


def without_gil():
    """ctypes lets go of the lock for a call. Nothing else calls this function."""
    memory = ctypes.create_string_buffer(4 << 20)
    frob = ctypes.CDLL(None).memfrob
    os.write(1, b"0")
    while True:
        frob(memory, len(memory))


def threads():
    idle = threading.Event()
    for _ in range(50):
        threading.Thread(target=idle.wait, daemon=True).start()
    for target in with_gil, without_gil:
        threading.Thread(target=target).start()


def produce():
    while True:
        spin()
        yield


def relay():
    yield from produce()


def generators():
    repeat(functools.partial(next, relay()))


async def query(asyncio):
    await asyncio.sleep(0)
    spin()


async def handle(asyncio):
    while True:
        await query(asyncio)


def coroutines():
    """The import takes too long for the other scenes."""
    import asyncio
    asyncio.run(handle(asyncio))


def worker():
    repeat(spin)


def forked():
    if not os.fork():
        worker()
    os.wait()


def descend(depth):
    return descend(depth - 1) if depth else repeat(spin)


def deep():
    descend(300)


def bottomless():
    descend(900)


def names():
    """Names of each width, in a file whose name is not UTF-8."""
    scope = {"spin": spin}
    exec(compile("def größe(): 価格()\ndef 価格(): 𠮷()\ndef 𠮷(): spin()", "caf\udce9;.py", "exec"), scope)
    repeat(scope["größe"])


def reused():
    """Each function is freed before the next is made, mostly at the same address."""
    def once(number):
        scope = {"step": step}
        exec(f"def outer_{number}(): inner_{number}()\ndef inner_{number}(): step()", scope)
        scope[f"outer_{number}"]()
        scope.clear()

    for number in itertools.count():
        once(number)


def scribbled():
    """Puts other things than code into its caller's frame, and mends that before it returns."""
    def victim():
        frame = ctypes.cast(id(sys._getframe()), ctypes.POINTER(ctypes.c_size_t))
        if sys.version_info >= (3, 11):
            frame = ctypes.cast(frame[object.__basicsize__ // 8 + 1], ctypes.POINTER(ctypes.c_size_t))
        place = next(n for n in range(8) if frame[n] & ~3 == id(victim.__code__))
        scribble(frame, place)

    def scribble(frame, place):
        sound = frame[place]
        for junk in 0, 8, 2**64 - 8, id("text"), id(victim), ctypes.addressof(frame.contents):
            frame[place] = junk
            step()
        frame[place] = sound

    gc.disable()
    repeat(victim)


def waiting():
    os.write(1, b"held\n")
    os.read(0, 1)


def napping():
    while True:
        time.sleep(0.01)


def hoard():
    return b"x" * (40 << 20)


def hoarding():
    while hoard():
        time.sleep(0.05)


def blocked():
    waiting()
    (thread := threading.Thread(target=napping)).start()
    thread.join()


globals()[sys.argv[1]]()  # at: module
