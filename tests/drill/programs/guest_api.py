"""The shop's API, with the routes that make it feel limits on memory, and its database limits on CPU time and IO."""

import gc
import mmap
import os
import random

from api import CUSTOMERS, app, database, render, save_purchase
from settings import setting

stock = mmap.mmap(os.open("stock", os.O_RDONLY), 0, prot=mmap.PROT_READ)
remembered = []


def look_up_stock():
    count = 0
    for _ in range(100):
        count += stock[random.randrange(len(stock))] > 127
    return count


def sum_orders(customers):
    database().execute("SELECT sum(total) FROM orders WHERE customer = ANY(%s)", [customers])
    return database().fetchone()


@app.before_request
def remember_request():
    if size := setting("leak_bytes"):
        remembered.append(b"." * int(size))
    else:
        remembered.clear()


@app.get("/stock")
def in_stock():
    return render(look_up_stock())


@app.get("/totals")
def totals():
    sum_orders(random.sample(range(CUSTOMERS), 5))
    return render(100)


@app.get("/buy")
def buy():
    save_purchase(random.randrange(CUSTOMERS))
    return render(100)


# The workers are forked from this process. Each would copy all its objects at the first full collection.
gc.freeze()
