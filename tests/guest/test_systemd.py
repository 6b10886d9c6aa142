"""systemd as PID 1."""

from lab import CGPROFD, Snapshot
from runner import Guest, boots

SERVICE = Guest("systemd", systemd=True, script="""
    systemctl start counter.service
    until cgprofd --dump --socket /run/counter.sock --format json >snapshot.json; do
        systemctl is-active --quiet counter.service
        sleep 1
    done
""", overlay={
    "/usr/libexec/counter": CGPROFD,
    "/etc/systemd/system/counter.service": "[Service]\nExecStart=/usr/libexec/counter --socket /run/counter.sock\n",
})


@boots(SERVICE)
def test_a_service_is_counted_under_its_unit(outcome):
    outcome.assert_passed()
    [row] = Snapshot(outcome.text("snapshot.json")).by_path["/system.slice/counter.service"]
    assert row["labels"]["unit"] == "counter.service" and row["self"]["cpu_ns"] > 0
