"""Processes that talk on TCP one step at a time, each in its cgroup, and a host that is truly remote."""

import ctypes
import fcntl
import multiprocessing
import os
import select
import socket
import ssl
import struct
import time

from lab import PATIENCE, run
from tun import ACK, PSH, SYN, Segment, open_tun

CLONE_NEWNET = 0x40000000
LIBC = ctypes.CDLL(None, use_errno=True)


class Steps:
    """What a talker can do. It has one listener, and one connection at a time."""

    def join(self, directory):
        with open(f"{directory}/cgroup.procs", "w") as procs:
            procs.write("0")

    def isolate(self, beside=None):
        """Enters a new network namespace, or that of another process."""
        if beside:
            assert LIBC.setns(os.open(f"/proc/{beside}/ns/net", os.O_RDONLY), CLONE_NEWNET) == 0
            return
        assert LIBC.unshare(CLONE_NEWNET) == 0
        with socket.socket() as any_socket:
            fcntl.ioctl(any_socket, 0x8914, struct.pack("16sH22x", b"lo", 1))  # SIOCSIFFLAGS, IFF_UP

    def shell(self, script):
        run("sh", "-ec", script)

    def listen(self, host="127.0.0.1", port=80, backlog=8, deferred=False):
        self.listener = socket.create_server((host, port), family=family_of(host), backlog=backlog)
        self.listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_DEFER_ACCEPT, PATIENCE * deferred)

    def accept(self):
        self.use(self.listener.accept()[0])

    def connect(self, host="127.0.0.1", port=80, wait=True):
        self.use(socket.socket(family_of(host)))
        self.socket.setblocking(wait)
        assert self.socket.connect_ex((host, port)) == 0 or not wait

    def use(self, connection):
        self.socket = connection
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def secure(self, certificate, server):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER if server else ssl.PROTOCOL_TLS_CLIENT)
        context.maximum_version = ssl.TLSVersion.TLSv1_2
        context.check_hostname = False
        (context.load_cert_chain if server else context.load_verify_locations)(certificate)
        self.socket = context.wrap_socket(self.socket, server_side=server)

    def send(self, size=1, flags=0):
        """Returns a time before the first byte left."""
        before = time.monotonic_ns()
        self.socket.sendall(bytes(size), flags)
        return before

    def receive(self, size=1):
        """Returns a time after the last byte came."""
        while size:
            data = self.socket.recv(size)
            assert data
            size -= len(data)
        return time.monotonic_ns()

    def poll(self):
        poller = select.poll()
        poller.register(self.socket, select.POLLIN)
        poller.poll()
        return self.receive()

    def await_end(self):
        assert not self.socket.recv(1)

    def shutdown(self):
        self.socket.shutdown(socket.SHUT_WR)

    def close(self):
        self.socket.close()

    def call_many(self, count):
        """Gets one reply from each of as many addresses, all of which are its own listener."""
        for n in range(count):
            with socket.create_connection((f"127.1.{n // 250}.{n % 250 + 1}", 80)) as client:
                with self.listener.accept()[0] as server:
                    for sender, receiver in (client, server), (server, client):
                        sender.send(b"x")
                        receiver.recv(1)

    def become_remote(self):
        """Stands for all of 192.0.2.0/24 behind a tun device. No socket of this host is at that end."""
        self.tun = open_tun()

    def remote_accept(self):
        self.next_segment(lambda segment: segment.flags & SYN)
        self.sequence = 1000
        self.emit(SYN | ACK)

    def remote_receive(self):
        self.next_segment(lambda segment: segment.size and segment.heard != self.latest.heard)
        self.emit(ACK)

    def remote_send(self):
        self.emit(PSH | ACK, b"x")

    def next_segment(self, is_wanted):
        while not ((segment := Segment.parse(os.read(self.tun, 2000))) and is_wanted(segment)):
            pass
        self.latest = segment

    def emit(self, flags, data=b""):
        os.write(self.tun, self.latest.reply(self.sequence, flags, data))
        self.sequence += len(data) + bool(flags & SYN)


def family_of(host):
    return socket.AF_INET6 if ":" in host else socket.AF_INET


def obey(pipe):
    steps = Steps()
    while True:
        name, arguments, options = pipe.recv()
        pipe.send(getattr(steps, name)(*arguments, **options))


class Talker:
    """Each of the steps is a method, which returns when the step is done. A talker has a network namespace of its
    own, or that of the talker that it is `beside`."""

    def __init__(self, lab, name, beside=None):
        self.cgroup = lab.cgroup(name)
        self.pipe, theirs = multiprocessing.Pipe()
        process = multiprocessing.get_context("fork").Process(target=obey, args=[theirs])
        process.start()
        lab.callback(process.join)
        lab.callback(process.kill)
        theirs.close()
        self.pid = process.pid
        self.join(str(self.cgroup))
        self.isolate(beside and beside.pid)

    def begin(self, step, *arguments, **options):
        self.pipe.send((step, arguments, options))

    def finish(self):
        assert self.pipe.poll(PATIENCE), "a talker hangs"
        return self.pipe.recv()

    def __getattr__(self, step):
        def take(*arguments, **options):
            self.begin(step, *arguments, **options)
            return self.finish()
        return take
