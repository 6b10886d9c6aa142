"""The shop's neighbours: jobs.py FUNCTION ARGUMENT... Each goes on until it is killed."""

import fcntl
import mmap
import os
import sys
import threading
import time

from settings import setting

CHUNK = 4 << 20


def encode_video():
    pixel = 1
    while True:
        pixel = (pixel * 31 + 7) % 65521


def train_model():
    weight = 0.5
    while True:
        weight = 3.9 * weight * (1 - weight)


def copy_volume(file, chunk, offsets):
    while True:
        for offset in offsets:
            os.pwrite(file, chunk, offset)


def verify_volume(file, chunk, offsets):
    while True:
        for offset in offsets:
            os.preadv(file, [chunk], offset)


def flood(function, path, threads):
    file, threads = os.open(path, os.O_RDWR | os.O_DIRECT), int(threads)
    for n in range(threads):
        offsets = range(n * CHUNK, os.fstat(file).st_size, threads * CHUNK)
        threading.Thread(target=globals()[function], args=[file, mmap.mmap(-1, CHUNK), offsets]).start()


def build_index(mib):
    pages = [b"." * (1 << 20) for _ in range(int(mib))]
    while pages:
        time.sleep(1)


def reconcile(seconds):
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        sum(range(20_000))
        time.sleep(0.002)


def close_books(path, seconds):
    while True:
        with open(path, "a") as ledger:
            fcntl.flock(ledger, fcntl.LOCK_EX)
            reconcile(float(seconds))
        time.sleep(0.3)


def ship_batch():
    if seconds := setting("ship_wait"):
        time.sleep(seconds)


def collect_logs(path):
    # As it is a writer too, the pipe does not end when the API restarts.
    pipe = os.open(path, os.O_RDWR)
    while os.read(pipe, 16384):
        ship_batch()


globals()[sys.argv[1]](*sys.argv[2:])
