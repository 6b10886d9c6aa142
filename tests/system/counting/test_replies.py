"""Replies on TCP. A reply's time is at least what the server thought, and at most what the client's clock saw."""

import os
import signal
import socket
import time
from collections import Counter

import pytest

from lab import eventually, run
from port import BEARER, TOKEN, Port, free_port
from talkers import Talker

THINK_NS = 5_000_000
SECOND = 10**9


@pytest.fixture(scope="module")
def daemon(shared_lab):
    return shared_lab.daemon("--sample-hz", 0)


@pytest.fixture
def pair(lab, request):
    """A client and a server. Their names are the test's, as the daemon lists removed cgroups too."""
    server = Talker(lab, f"{request.node.name}/db")
    return Talker(lab, f"{request.node.name}/api", beside=server), server


def connect(client, server, host="127.0.0.1", **options):
    server.listen(host, **options)
    client.connect(host)
    server.accept()


def exchange(client, server, request=1, reply=1):
    """Returns the time by the client's clock."""
    client.begin("send", request)
    server.receive(request)
    start = client.finish()
    time.sleep(THINK_NS / SECOND)
    server.begin("send", reply)
    end = client.receive(reply)
    server.finish()
    return end - start


def given(seen, cgroup):
    return seen.count(cgroup, "replies"), seen.count(cgroup, "reply_ns")


def peers(seen, talker):
    return {(peer["address"], peer["path"]): (peer["replies"], peer["reply_ns"])
            for peer in seen.by_path[talker.cgroup.path][0].get("peers", []) if peer["replies"] or peer["reply_ns"]}


def both_ends(daemon, client, server, address="127.0.0.1:80"):
    seen = daemon.snapshot()
    awaited = peers(seen, client)
    assert set(awaited) <= {(address, server.cgroup.path)}
    assert given(seen, client.cgroup) == (0, 0) and not peers(seen, server)
    return awaited.get((address, server.cgroup.path), (0, 0)), given(seen, server.cgroup)


def expect(daemon, client, server, count, most_ns, address="127.0.0.1:80", thoughts=None):
    """Closes the connection, by when each end has noticed all."""
    server.close()
    client.close()
    for replies, reply_ns in both_ends(daemon, client, server, address):
        assert replies == count and (count if thoughts is None else thoughts) * THINK_NS <= reply_ns <= most_ns


@pytest.mark.parametrize("host, address", [("127.0.0.1", "127.0.0.1:80"), ("::1", "[::1]:80")], ids=["v4", "v6"])
def test_both_ends_count_each_reply_once(daemon, pair, host, address):
    connect(*pair, host)
    clock_ns = sum(exchange(*pair, *sizes) for sizes in [(1, 1), (300_000, 1), (1, 300_000), (1, 1), (1, 1)])
    expect(daemon, *pair, 5, clock_ns, address)


@pytest.mark.parametrize("style", ["plain", "deferred", "corked"])
def test_a_server_without_keep_alive(daemon, pair, style):
    client, server = pair
    server.listen(deferred=style == "deferred")
    clock_ns = 0
    for _ in range(3):
        client.connect()
        start = client.send()
        server.accept()
        server.receive()
        time.sleep(THINK_NS / SECOND)
        server.send(flags=socket.MSG_MORE * (style == "corked"))
        server.close()
        clock_ns += client.receive() - start
        client.close()
    expect(daemon, *pair, 3, clock_ns)


@pytest.mark.host_only
def test_greetings_pushes_and_idle_time_are_no_replies(daemon, pair):
    client, server = pair
    connect(*pair)
    clock_ns = 0
    for _ in range(4):
        server.send()
        client.receive()
        clock_ns += exchange(*pair)
    time.sleep(1.1)
    daemon.snapshot()
    server.send()
    client.receive()
    expect(daemon, *pair, 4, clock_ns)


@pytest.mark.host_only
def test_a_one_way_stream_has_no_time_even_if_a_push_follows(daemon, pair):
    client, server = pair
    connect(*pair)
    for _ in range(2):
        client.send()
        server.receive()
        time.sleep(1.05)
        daemon.snapshot()
    server.send()
    client.receive()
    expect(daemon, *pair, 0, 0)


@pytest.mark.host_only
def test_a_pause_in_a_request_is_not_the_servers_time(daemon, pair):
    client, server = pair
    connect(*pair)
    client.send()
    server.receive()
    time.sleep(0.1)
    expect(daemon, *pair, 1, exchange(*pair))


@pytest.mark.host_only
def test_pipelined_requests_have_one_reply(daemon, pair):
    client, server = pair
    connect(*pair)
    start = client.send()
    time.sleep(THINK_NS / SECOND)
    client.send()
    server.receive(2)
    time.sleep(THINK_NS / SECOND)
    server.send()
    end = client.receive()
    server.send()
    client.receive()
    expect(daemon, *pair, 1, end - start, thoughts=1)


@pytest.mark.host_only
def test_the_round_trips_of_a_tls_handshake_are_replies(lab, daemon, pair):
    client, server = pair
    run("openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=db", "-keyout", pem := lab.tmp / "pem",
        "-out", pem)
    connect(*pair)
    start = time.monotonic_ns()
    server.begin("secure", pem, server=True)
    client.secure(pem, server=False)
    server.finish()
    clock_ns = time.monotonic_ns() - start + exchange(*pair) + exchange(*pair)
    expect(daemon, *pair, 4, clock_ns, thoughts=2)


def test_a_stall_shows_while_it_lasts_and_is_counted_once(daemon, pair):
    client, server = pair
    connect(*pair)
    clock_ns = sum(exchange(*pair) for _ in range(3))
    start = client.send()
    eventually(lambda: all(ns > clock_ns + SECOND for _, ns in both_ends(daemon, *pair)), "the stall to show")
    assert [replies for replies, _ in both_ends(daemon, *pair)] == [3, 3]
    server.receive()
    server.send()
    expect(daemon, *pair, 4, clock_ns + client.receive() - start)


@pytest.mark.host_only
def test_requests_that_pile_up_unread_are_timed_from_the_first(daemon, pair):
    client, server = pair
    connect(*pair)
    clock_ns = sum(exchange(*pair) for _ in range(3))
    start, requests = client.send(), [1]

    def shows():
        requests.append(client.send())
        return all(ns > clock_ns + SECOND for _, ns in both_ends(daemon, *pair))

    eventually(shows, "the stall to show")
    server.receive(len(requests))
    server.send()
    expect(daemon, *pair, 4, clock_ns + client.receive() - start)


@pytest.mark.host_only
def test_a_request_that_its_client_abandons_has_time_and_no_reply(daemon, pair):
    client, server = pair
    connect(*pair)
    start = time.monotonic_ns()
    exchange(*pair)
    server.close()
    client.connect()
    client.send()
    server.accept()
    server.receive()
    time.sleep(20 * THINK_NS / SECOND)
    client.close()
    server.await_end()
    expect(daemon, *pair, 1, time.monotonic_ns() - start, thoughts=21)


@pytest.mark.host_only
def test_a_reply_after_a_half_close_is_given_and_is_a_loss_to_its_client(daemon, pair):
    client, server = pair
    connect(*pair)
    lost = daemon.snapshot().losses["reply_untimed"]
    start = client.send()
    client.shutdown()
    server.receive()
    server.await_end()
    time.sleep(THINK_NS / SECOND)
    server.send()
    server.close()
    end = client.receive()
    client.await_end()
    eventually(lambda: daemon.snapshot().losses["reply_untimed"] > lost, "the loss")
    awaited, (replies, reply_ns) = both_ends(daemon, *pair)
    assert awaited == (0, 0) and replies == 1 and THINK_NS <= reply_ns <= end - start


def test_a_socket_belongs_to_the_cgroup_that_reads_it(lab, daemon, pair):
    client, server = pair
    server.join(str(systemd := lab.cgroup("init.scope")))
    server.listen()
    Talker(lab, "init.scope")
    server.join(str(server.cgroup))
    client.connect()
    server.accept()
    expect(daemon, *pair, 2, exchange(*pair) + exchange(*pair))
    assert given(daemon.snapshot(), systemd) == (0, 0)


@pytest.mark.host_only
def test_a_socket_may_go_to_another_cgroup_and_back(lab, daemon, pair):
    client, server = pair
    connect(*pair)
    worker = lab.cgroup("borrower")
    for cgroup in server.cgroup, worker, server.cgroup:
        server.join(str(cgroup))
        exchange(*pair)
    server.close()
    seen = daemon.snapshot()
    assert [given(seen, cgroup)[0] for cgroup in (server.cgroup, worker)] == [2, 1]
    assert [peers(seen, client)["127.0.0.1:80", cgroup.path][0] for cgroup in (server.cgroup, worker)] == [2, 1]


@pytest.mark.host_only
@pytest.mark.parametrize("backlog", [0, 8])
def test_a_connection_may_be_older_than_the_daemon(lab, pair, backlog):
    connect(*pair, backlog=backlog)
    exchange(*pair)
    daemon = lab.daemon("--sample-hz", 0)
    expect(daemon, *pair, 2, exchange(*pair) + exchange(*pair))


@pytest.mark.host_only
def test_one_address_in_two_namespaces_is_two_peers(lab, daemon):
    servers = [Talker(lab, f"twins/db{n}") for n in range(2)]
    for count, server in enumerate(servers, 1):
        client = Talker(lab, "twins/api", beside=server)
        connect(client, server)
        for _ in range(count):
            exchange(client, server)
    assert {key: replies for key, (replies, _) in peers(daemon.snapshot(), client).items()} == {
        ("127.0.0.1:80", server.cgroup.path): count for count, server in enumerate(servers, 1)}


@pytest.mark.host_only
def test_a_container_behind_veth_and_nat(lab, daemon):
    client, server = Talker(lab, "nat/api"), Talker(lab, "nat/db")
    client.shell(f"ip link add near type veth peer name far netns {server.pid}; ip address add 10.0.0.1/24 dev near;"
                 "ip link set near up; ip route add default dev near;"
                 "iptables -t nat -A OUTPUT -p tcp -d 10.96.0.1 -j DNAT --to 10.0.0.2:80;"
                 "iptables -t nat -A POSTROUTING -p tcp -j SNAT --to 10.0.0.1:999")
    server.shell("ip address add 10.0.0.2/24 dev far; ip link set far up")
    server.listen("10.0.0.2")
    start = time.monotonic_ns()
    client.connect("10.96.0.1", 443)
    server.accept()
    clock_ns = time.monotonic_ns() - start + exchange(client, server) + exchange(client, server)
    expect(daemon, client, server, 2, clock_ns, "10.96.0.1:443")


@pytest.mark.host_only
def test_a_remote_peer_has_only_its_address(daemon, pair):
    client, remote = pair
    remote.become_remote()
    start = time.monotonic_ns()
    client.begin("connect", "192.0.2.7", 5432)
    remote.remote_accept()
    client.finish()
    for _ in range(3):
        client.send()
        remote.remote_receive()
        time.sleep(THINK_NS / SECOND)
        remote.remote_send()
        clock_ns = client.receive() - start
    (key, (replies, reply_ns)), = peers(daemon.snapshot(), client).items()
    assert key == ("192.0.2.7:5432", None) and replies == 3 and 3 * THINK_NS <= reply_ns <= clock_ns

    client.send()
    eventually(lambda: peers(daemon.snapshot(), client)[key][1] > reply_ns + SECOND, "the silence to show")
    assert peers(daemon.snapshot(), client)[key][0] == 3


@pytest.mark.host_only
def test_the_metrics_name_an_address_only_to_those_who_may_read_all(lab, pair):
    (token := lab.tmp / "token").write_text(TOKEN)
    ports = [Port(free_port()) for _ in range(3)]
    guards = [(), ("--token-file", token, "--listen-metrics-only"), ("--token-file", token)]
    daemons = [lab.daemon("--sample-hz", 0, "--no-waits", "--listen", port, *flags)
               for port, flags in zip(ports, guards)]
    client, remote = pair
    remote.become_remote()
    client.begin("connect", "192.0.2.7", 5432)
    remote.remote_accept()
    client.finish()
    client.send()
    remote.remote_receive()
    remote.remote_send()
    client.receive()
    client.close()
    series = f'cgprofd_cgroup_peer_replies_total{{cgroup="{client.cgroup.path}",kind="address"'
    named = f'{series},address="192.0.2.7:5432"}} 1\n'
    for route in "/metrics", "/metrics?once=1":
        anonymous, scraper, reader = (port.request(route, BEARER)[1].decode() for port in ports)
        assert all(f"{series}}} 1\n" in text and "192.0.2.7" not in text for text in (anonymous, scraper))
        assert named in reader and named in daemons[0].get(route).decode()


@pytest.mark.host_only
def test_a_connect_that_hangs_shows(daemon, pair):
    client, remote = pair
    remote.become_remote()
    start = time.monotonic_ns()
    client.connect("192.0.2.7", wait=False)
    (key, (replies, reply_ns)), = eventually(lambda: peers(daemon.snapshot(), client), "the connect to show").items()
    assert key == ("192.0.2.7:80", None) and replies == 0 and SECOND <= reply_ns <= time.monotonic_ns() - start


@pytest.mark.host_only
def test_too_many_peers_fold_and_still_add_up(lab):
    daemon = lab.daemon("--sample-hz", 0)
    scanner = Talker(lab, "scanner")
    scanner.listen("0.0.0.0")
    count = max(4096, 512 * os.cpu_count()) + 500
    daemon.process.send_signal(signal.SIGSTOP)
    scanner.call_many(count)
    daemon.process.send_signal(signal.SIGCONT)
    seen = daemon.snapshot()
    listed = peers(seen, scanner)
    assert sum(replies for replies, _ in listed.values()) == count == given(seen, scanner.cgroup)[0]
    assert len(listed) <= 64 and seen.losses["peer_folded"] >= count - 64


@pytest.mark.host_only
def test_no_replies(lab, pair):
    daemon = lab.daemon("--sample-hz", 0, "--no-replies")
    connect(*pair)
    exchange(*pair)
    seen = daemon.snapshot()
    assert seen.document["system"].get("replies") is None and not peers(seen, pair[0])


def blocked_on(daemon, talker):
    entries = daemon.snapshot().by_path[talker.cgroup.path][0]["blocked_by"]
    return Counter({entry.get("address") or entry["path"] or entry["kind"]: entry["blocked_ns"]
                    for entry in entries if entry["reason"] == "peer"})


def await_block(daemon, talker, culprit, before=Counter()):
    """The block has not ended, and all of it is the culprit's."""
    eventually(lambda: (blocked_on(daemon, talker) - before)[culprit] > 10 * THINK_NS, "the block to show")
    assert list(blocked_on(daemon, talker) - before) == [culprit]


@pytest.mark.parametrize("step", ["receive", "poll"])
def test_a_client_is_blocked_on_its_server(daemon, pair, step):
    client, server = pair
    connect(*pair)
    # Even on loopback a connect blocks, if the kernel leaves the segments to its threads.
    before = blocked_on(daemon, client)
    start = client.send()
    server.receive()
    client.begin(step)
    await_block(daemon, client, server.cgroup.path, before)
    server.send()
    end = client.finish()
    assert (blocked_on(daemon, client) - before)[server.cgroup.path] <= end - start


@pytest.mark.host_only
def test_a_server_is_blocked_on_a_client_that_does_not_read(daemon, pair):
    client, server = pair
    connect(*pair)
    server.begin("send", 64 << 20)
    await_block(daemon, server, client.cgroup.path)


@pytest.mark.host_only
def test_a_listening_subscriber_and_an_idle_server_are_not_blocked(daemon, pair):
    client, server = pair
    connect(*pair)
    client.send()
    server.receive()
    server.send()
    client.receive()
    before = blocked_on(daemon, client)
    for talker in pair:
        talker.begin("receive")
    time.sleep(0.1)
    assert blocked_on(daemon, client) == before and not blocked_on(daemon, server)


@pytest.mark.host_only
def test_a_client_is_blocked_on_a_remote_address(daemon, pair):
    client, remote = pair
    remote.become_remote()
    client.begin("connect", "192.0.2.7", 5432)
    await_block(daemon, client, "192.0.2.7:5432")
    remote.remote_accept()
    client.finish()
    connecting_ns = blocked_on(daemon, client)["192.0.2.7:5432"]
    client.send()
    client.begin("receive")
    eventually(lambda: blocked_on(daemon, client)["192.0.2.7:5432"] > connecting_ns, "the second block")
