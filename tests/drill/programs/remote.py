"""A payment provider at 192.0.2.9, behind a tun device. It speaks just enough TCP to answer each segment with one.

So no socket of this host is at its end, and cgprofd knows it only by its address.
"""

import asyncio
import os

from settings import setting
from tun import ACK, FIN, PSH, RST, SYN, Segment, open_tun

USUAL_SECONDS = 0.004


def answer(loop, tun):
    if not (segment := Segment.parse(os.read(tun, 2000))):
        return
    if segment.flags & SYN:
        os.write(tun, segment.reply(1000, SYN | ACK))
    elif segment.flags & FIN:
        os.write(tun, segment.reply(segment.acknowledged, RST | ACK))
    elif segment.size:
        os.write(tun, segment.reply(segment.acknowledged, ACK))
        loop.call_later(USUAL_SECONDS + setting("payment_wait"), os.write, tun,
                        segment.reply(segment.acknowledged, PSH | ACK, b"paid\n"))


loop, tun = asyncio.new_event_loop(), open_tun()
loop.add_reader(tun, answer, loop, tun)
loop.run_forever()
