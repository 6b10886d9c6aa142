"""The shipped units, with systemd as PID 1 and Debian's own sysctls. The guest's side is scripts/service."""

import json
import re

import pytest

from lab import BUILD, CGPROFD, ROOT, WORK, Snapshot
from guest_profiles import assert_tenant
from guest import Guest, boots, script

CONTAINER = "c0ffee01" * 8
SCRIPT = f"CONTAINER={CONTAINER}\n" + script("tenants", "service")
TOOLS = "btrfs", "find", "mkfs.btrfs", "mount", "mountpoint", "pgrep", "ps", "setpriv", f"{BUILD}/programs/hang"
FILES = {
    "/usr/bin/cgprofd": CGPROFD,
    "/usr/libexec/work": WORK,
    "/usr/lib/debug/.build-id/de/b0123456789abc.debug": BUILD / "variants/stripped.debug",
    "/usr/lib/sysusers.d/cgprofd.conf": ROOT / "systemd/cgprofd.sysusers",
    "/etc/default/cgprofd": 'CGPROFD_OPTIONS="-e minor-faults --retain 1m"\n',
    "/etc/systemd/system/cgprofd.socket": ROOT / "systemd/cgprofd.socket",
    "/etc/systemd/system/cgprofd.service": ROOT / "systemd/cgprofd.service",
    "/etc/systemd/system/busy.service": "[Service]\nUser=nobody\nExecStart=/usr/libexec/work spin 600000\n",
    "/etc/systemd/system/app.service": "[Service]\nType=exec\nExecStartPre=/usr/libexec/work\n"
                                       "ExecStart=/tmp/app stop\nExecStopPost=/usr/libexec/work\n",
}
SERVICE = Guest("systemd", SCRIPT, systemd=True, sealed=True, own_time=True, instruction_ns=4, tools=TOOLS,
                overlay=FILES, extra_modules="btrfs", cost=90)
CAP_SYS_ADMIN = 1 << 21


@pytest.fixture
def text(outcome):
    outcome.assert_passed()
    return lambda name: outcome.text(name).strip()


@boots(SERVICE)
def test_a_member_activates_it_and_a_stranger_is_refused(outcome, text):
    assert (text("socket"), text("pid-before"), text("user")) == ("660 cgprofd", "0", "cgprofd")
    seen = Snapshot(text("member.json"))
    assert list(seen.events) == ["minor-faults"]
    assert seen.by_path["/system.slice/cgprofd.service"][0]["labels"]["unit"] == "cgprofd.service"
    assert text("stranger.status") == "1" and "join the group cgprofd" in text("stranger.err")


@boots(SERVICE)
def test_the_unit_allows_every_feature(outcome, text):
    assert Snapshot(text("member.json")).document["host_use"].keys() >= {"pressure", "memory", "disks"}
    assert Snapshot(text("member.json")).document["system"].keys() >= {"wait_ns", "blocked_ns", "replies"}
    assert "cannot load the BPF programs" not in text("journal")


@boots(SERVICE)
def test_a_deployment_is_one_restart_and_one_new_program(outcome, text):
    marks = sorted((mark["kind"], mark["pid"], mark["count"]) for mark in json.loads(text("deployed.json"))["marks"])
    assert marks == [("new_program", int(text("app-after")), 1), ("restart", int(text("app-before")), 1)]


@boots(SERVICE)
def test_it_follows_the_hosts_name_and_reads_dockers_files_in_a_home(outcome, text):
    seen = Snapshot(text("renamed.json"))
    assert seen.document["host"] == "renamed"
    assert seen.by_path[f"/docker-{CONTAINER}"][0]["labels"]["container"] == "web"


@boots(SERVICE)
def test_it_has_its_share_and_outlasts_many_failures(outcome, text):
    assert (text("weight"), text("mended")) == ("1000", "active")
    assert "cannot make /var/lib/cgprofd/later/history" in text("journal")


@boots(SERVICE)
def test_another_users_service_has_names_on_stock_debian(outcome, text):
    assert text("paranoid") == "3"
    assert any(";main;" in line and line.startswith("/system.slice/busy.service;work;_start;")
               for line in text("busy.out").splitlines())


@boots(SERVICE)
def test_the_history_outlasts_restarts_and_kills(outcome, text):
    before, *later = (Snapshot(text(f"busy-{when}.json")).rows[0] for when in ("before", "after", "after-kills"))
    assert before["path"] == "/system.slice/busy.service" and before["total"]["cpu_ns"] > 0
    assert [row["total"] for row in later] == [before["total"]] * 2
    losses = Snapshot(text("busy-after-kills.json")).losses
    assert [losses[f"history_{name}"] for name in ("write_failed", "dropped", "damaged")] == [0, 0, 0]


@boots(SERVICE)
def test_the_history_is_for_the_group_alone(outcome, text):
    access = {name: rest for *rest, name in map(str.split, text("history-files").splitlines())}
    assert access.pop("/var/lib/cgprofd") == ["750", "cgprofd", "cgprofd"]
    assert access.pop("/var/lib/cgprofd/lock") == ["600", "cgprofd", "cgprofd"]
    assert {tuple(rest) for rest in access.values()} == {("640", "cgprofd", "cgprofd")}
    assert "/system.slice/busy.service;work;_start;" in text("history-member")
    assert text("history-stranger.status") == "1" and "join the group cgprofd" in text("history-stranger.err")


@boots(SERVICE)
def test_cap_sys_admin_is_dropped_where_it_is_needless(outcome, text):
    assert int(text("capabilities-stock"), 16) - int(text("capabilities-lenient"), 16) == CAP_SYS_ADMIN
    assert json.loads(text("after-watchdog.json"))["profiling_problem"] is None
    assert "do_epoll_wait_[k]" in text("off-cpu")


@boots(SERVICE)
def test_waiting_clients_outlast_a_restart(outcome, text):
    assert text("pid-restarted") != text("pid-stopped")
    assert all(Snapshot(text(f"waiting-{n}.json")).rows for n in (1, 2, 3))


@boots(SERVICE)
def test_the_watchdog_restarts_a_hung_daemon_only(outcome, text):
    assert text("pid-healthy") == text("pid-restarted")
    assert text("journal").count("Watchdog timeout") == 1
    assert Snapshot(text("after-watchdog.json")).rows and text("result") == "success"


@boots(SERVICE)
@pytest.mark.parametrize("tenant", [
    "overlayfs-container", "overlayfs-container-stripped", "btrfs-container", "btrfs-container-stripped",
    "btrfs", "btrfs-stripped", "home", "home-stripped", "tmp"])
def test_tenants_have_whole_named_stacks(outcome, tenant):
    assert_tenant(outcome, tenant)


@boots(SERVICE)
def test_the_memory_of_another_users_runtime_can_be_read(outcome, text):
    assert "does not know that version" in text("vm.err")


@boots(SERVICE)
def test_the_helpers_run_and_are_limited(outcome, text):
    losses = Snapshot(text("tenants.json")).losses
    assert (losses["opener_restarted"], losses["unwinder_restarted"]) == (0, 0)
    assert re.search(rf"Max address space +{2 << 30} +{2 << 30} ", text("unwinder-limits"))


@boots(SERVICE)
def test_a_stuck_opener_holds_up_neither_stop_nor_start(outcome, text):
    asked, stopped = map(int, text("stop-times").split())
    assert text("left-behind") and stopped - asked <= 15
    assert Snapshot(text("after-hang.json")).rows
