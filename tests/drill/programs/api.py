"""The shop's API. It runs in a directory that has its files."""

import fcntl
import functools
import http.client
import json
import mmap
import os
import random
import socket
import time

import flask
import psycopg2
import redis
from settings import setting

CUSTOMERS, BLOCK = 50_000, 65536
# A release with a slow function differs in this line.
AUDIT_ROUNDS = 0

app = flask.Flask(__name__)
cache = redis.Redis("127.0.0.1")
log = os.open("log.pipe", os.O_WRONLY)
images, block = os.open("images", os.O_RDONLY | os.O_DIRECT), mmap.mmap(-1, BLOCK)


@functools.cache
def database():
    connection = psycopg2.connect(host="127.0.0.1", user="postgres")
    connection.autocommit = True
    return connection.cursor()


@functools.cache
def payments():
    return socket.create_connection(("192.0.2.9", 443))


def load_session(customer):
    for pause in 0.02, 0.05:
        try:
            return cache.get(f"session:{customer}")
        except redis.ConnectionError:
            time.sleep(pause)
    flask.abort(503)


def fetch_orders(customer):
    database().execute("SELECT total, count(*) FROM orders WHERE customer BETWEEN %s AND %s GROUP BY total",
                       [customer, customer + 400])
    return database().fetchall()


def save_purchase(customer):
    database().execute("INSERT INTO purchases VALUES (%s)", [customer])


def fetch_prices():
    connection = http.client.HTTPConnection("127.0.0.1", 8002)
    connection.request("GET", "/prices")
    connection.getresponse().read()
    connection.close()


def charge_card():
    payments().sendall(b"charge\n")
    payments().recv(100)


def update_ledger():
    with open("ledger", "a") as ledger:
        fcntl.flock(ledger, fcntl.LOCK_EX)


def read_image():
    """It bypasses the page cache, as if there were more images than memory."""
    for _ in range(4):
        os.preadv(images, [block], random.randrange(os.fstat(images).st_size // BLOCK) * BLOCK)


def render(rows):
    return "".join(f"<tr><td>{row}</td><td>{row * 1.19:.2f}</td></tr>" for row in range(rows))[:2000]


def audit_prices():
    total = 0
    for n in range(AUDIT_ROUNDS):
        total += n * n % 7
    return total


def wait_for_quota():
    if seconds := setting("quota_wait"):
        time.sleep(seconds)


@app.errorhandler(ConnectionError)
def bad_gateway(error):
    return "", 502


@app.after_request
def write_log(response):
    os.write(log, json.dumps({"path": flask.request.path, "trace": "." * 3000}).encode() + b"\n")
    return response


@app.get("/orders")
def orders():
    load_session(customer := random.randrange(CUSTOMERS))
    wait_for_quota()
    audit_prices()
    return render(1000 + len(fetch_orders(customer)))


@app.get("/checkout")
def checkout():
    fetch_prices()
    charge_card()
    update_ledger()
    save_purchase(random.randrange(CUSTOMERS))
    return render(500)


@app.get("/image")
def image():
    read_image()
    return render(100)


@app.get("/report")
def report():
    """It takes a time, and not a number of rows, so that a rate of reports is the same load on any machine."""
    end = time.thread_time() + 0.02
    while time.thread_time() < end:
        page = render(500)
    return page
