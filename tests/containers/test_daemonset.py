"""The manifest before a real kube-apiserver, which has etcd behind it and no nodes."""

import json
import secrets
import socket
import subprocess
from contextlib import ExitStack

import pytest
import yaml

import conda
from lab import eventually, run, stop
from manifest import MANIFEST, documents

PACKAGES = "kubernetes-server=1.34", "kubernetes-client=1.34", "etcd"


def free_ports(count):
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


@pytest.fixture(scope="module")
def kubectl(tmp_path_factory):
    """Runs kubectl against a cluster to which the manifest has been applied."""
    programs, home = conda.environment(*PACKAGES) / "bin", tmp_path_factory.mktemp("cluster")
    store, peers, api = free_ports(3)
    token = secrets.token_hex()
    (home / "tokens").write_text(f"{token},admin,admin,system:masters\n")
    run("openssl", "ecparam", "-genkey", "-name", "prime256v1", "-noout", "-out", home / "accounts.key")
    command = [programs / "kubectl", f"--server=https://127.0.0.1:{api}", f"--token={token}",
               f"--certificate-authority={home}/apiserver.crt"]

    def call(*words, given=(), **options):
        return run(*command, *words, env={"HOME": str(home)}, input=yaml.safe_dump_all(given), **options)

    def listens(port):
        assert all(server.poll() is None for server in servers), (home / "log").read_text()[-3000:]
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", port)) == 0

    def is_ready():
        return listens(api) and not subprocess.run([*command, "get", "--raw", "/readyz"], env={"HOME": str(home)},
                                                   capture_output=True).returncode

    with ExitStack() as stack:
        log, servers = stack.enter_context((home / "log").open("w")), []

        def serve(name, *flags):
            servers.append(subprocess.Popen([programs / name, *flags], cwd=home, env={}, stdout=log, stderr=log))
            stack.callback(stop, servers[-1])

        serve("etcd", f"--listen-client-urls=http://127.0.0.1:{store}",
              f"--advertise-client-urls=http://127.0.0.1:{store}", f"--listen-peer-urls=http://127.0.0.1:{peers}",
              "--heartbeat-interval=10", "--election-timeout=100")
        eventually(lambda: listens(store), "etcd")
        serve("kube-apiserver", f"--etcd-servers=http://127.0.0.1:{store}", "--bind-address=127.0.0.1",
              f"--secure-port={api}", "--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none",
              f"--cert-dir={home}", "--token-auth-file=tokens", "--service-cluster-ip-range=192.0.2.0/24",
              "--service-account-issuer=https://localhost", "--service-account-key-file=accounts.key",
              "--service-account-signing-key-file=accounts.key")
        eventually(is_ready, "the API server", seconds=120)
        call("apply", "--validate=strict", "--warnings-as-errors", "-f", MANIFEST)
        # The controller manager would make this one.
        call("create", "serviceaccount", "default", "--namespace", "cgprofd")
        yield call


def pod_in(namespace):
    """What the DaemonSet's controller would create."""
    template = documents()[1]["spec"]["template"]
    template["metadata"] |= {"name": "cgprofd-abcde", "namespace": namespace}
    return {"apiVersion": "v1", "kind": "Pod"} | template


def includes(whole, part):
    if isinstance(part, dict):
        return all(key in whole and includes(whole[key], value) for key, value in part.items())
    if isinstance(part, list):
        return len(whole) == len(part) and all(map(includes, whole, part))
    return whole == part


def test_the_server_keeps_every_field(kubectl):
    """It drops those of a feature that is switched off, and says nothing."""
    stored = json.loads(kubectl("get", "-f", MANIFEST, "-o", "json").stdout)["items"]
    assert includes(stored, documents()), stored


def test_the_pod_is_admitted_and_gets_no_token(kubectl):
    pod = pod_in("cgprofd")
    made = json.loads(kubectl("create", "--warnings-as-errors", "-o", "json", "-f", "-", given=[pod]).stdout)
    assert includes(made["spec"], pod["spec"]), made


def test_the_baseline_level_would_refuse_the_pod(kubectl):
    namespace = documents()[0]
    namespace["metadata"]["name"] = "baseline"
    namespace["metadata"]["labels"]["pod-security.kubernetes.io/enforce"] = "baseline"
    account = {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "default", "namespace": "baseline"}}
    said = kubectl("create", "-f", "-", given=[namespace, account, pod_in("baseline")], status=1).stderr
    assert 'violates PodSecurity "baseline' in said and "hostPID=true" in said and "privileged (" not in said


@pytest.mark.parametrize("good, bad, message", [
    ("readOnlyRootFilesystem", "readOnlyRootFileSystem", "unknown field"),
    ("{name: history, mountPath", "{name: past, mountPath", 'Not found: "past"')])
def test_a_broken_copy_is_refused(kubectl, good, bad, message):
    [_, broken] = yaml.safe_load_all(MANIFEST.read_text().replace(good, bad))
    broken["metadata"]["name"] = "broken"
    assert message in kubectl("create", "--validate=strict", "-f", "-", given=[broken], status=1).stderr
