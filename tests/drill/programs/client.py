"""An open-loop client: requests arrive at random, whether or not earlier ones were answered.

Each is timed from when it was due. On SIGTERM, the client still awaits the replies to what it has sent.
"""

import argparse
import asyncio
import math
import random
import signal
import time

TIMEOUT = 30
# The ratio of the highest rate to the lowest, and the seconds from one peak to the next.
SWING, PERIOD = (2, 3), (150, 400)


async def status_of(port, route):
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    try:
        writer.write(f"GET {route} HTTP/1.0\r\nHost: shop\r\n\r\n".encode())
        return int((await reader.read())[9:12])
    finally:
        writer.close()


async def ask(log, port, route, due):
    try:
        status = await asyncio.wait_for(status_of(port, route), TIMEOUT)
    except (OSError, ValueError, TimeoutError):
        status = 0
    print(f"{due:.4f} {time.time() - due:.5f} {status} {route}", file=log, flush=True)


async def main(options):
    draw, due, ended = random.Random(options.seed), time.time(), asyncio.Event()
    swing, period = 1 if options.steady else draw.uniform(*SWING), draw.uniform(*PERIOD)
    origin = due - draw.uniform(0, period)
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, ended.set)
    with open(options.log, "a") as log:
        async with asyncio.TaskGroup() as requests:
            while not ended.is_set():
                due += draw.expovariate(options.rate * swing ** (math.sin(math.tau * (due - origin) / period) / 2))
                await asyncio.sleep(due - time.time())
                requests.create_task(ask(log, options.port, draw.choice(options.routes), due))


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("log")
parser.add_argument("seed")
parser.add_argument("port", type=int)
parser.add_argument("rate", type=float, help="requests a second, around which the load swings slowly")
parser.add_argument("routes", nargs="+", help="one that is given twice gets twice the requests")
parser.add_argument("--steady", action="store_true", help="do not swing")
asyncio.run(main(parser.parse_args()))
