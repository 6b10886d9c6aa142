"""An open-loop client: client.py LOG SEED PORT REQUESTS_A_SECOND ROUTE...

Requests arrive at random, whether or not earlier ones were answered, at a rate that swings slowly. Each is timed from
when it was due. A route that is given twice gets twice the requests.
"""

import asyncio
import math
import random
import sys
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


async def main(path, seed, port, rate, *routes):
    draw, due = random.Random(seed), time.time()
    swing, period = draw.uniform(*SWING), draw.uniform(*PERIOD)
    origin = due - draw.uniform(0, period)
    with open(path, "w") as log:
        async with asyncio.TaskGroup() as requests:
            while True:
                due += draw.expovariate(float(rate) * swing ** (math.sin(math.tau * (due - origin) / period) / 2))
                await asyncio.sleep(due - time.time())
                requests.create_task(ask(log, int(port), draw.choice(routes), due))


asyncio.run(main(*sys.argv[1:]))
