"""A shop of real servers, each in a cgroup of its own.

    client -> nginx -> api (gunicorn) -> postgres, redis, catalog, a remote host, the disk, and a pipe to logger
                    -> catalog (Go) -> redis
                    -> storefront (Node.js) -> api, catalog, ranking (Java)
"""

import ctypes
import os
import resource
import signal
import struct
import subprocess
import sys
import threading
from contextlib import contextmanager, suppress
from pathlib import Path

from lab import BUILD, LAST_CPU, ROOT, eventually, run
from services import Network, Postgres, Redis, unpacked

PROGRAMS, BUILT = Path(__file__).resolve().parent / "programs", BUILD / "drill"
PYTHON = sys.executable, "-B"
CLIENTS = "python3-psycopg2 python3-redis python3-async-timeout python3-packaging".split()
PORTS = {"nginx": 8000, "api": 8001, "catalog": 8002, "storefront": 8003, "ranking": 8004}
REMOTE = "192.0.2.9:443"
REQUESTS_A_SECOND, API_WORKERS = 40, 4
ROUTES = (4 * ["/orders"] + 3 * ["/checkout", "/search", "/product"] + 2 * ["/image", "/prices", "/account"]
          + ["/report"])
# These two stay on one CPU each, so that a neighbour can be beside either.
API_CPU, DATABASE_CPU = LAST_CPU, 0
# The shop comes before whatever else the host runs, which would otherwise cause incidents that nobody planted.
NICE, SLICE_NS = -15, 600_000
SCHED_SETATTR = {"x86_64": 314, "aarch64": 274}
# The master has the libraries loaded, so that a deployment is over in a moment.
GUNICORN = "import flask, psycopg2, redis, gunicorn.app.wsgiapp as server; server.run()"
NGINX = """
daemon off; master_process off; pid {tmp}/nginx.pid; error_log stderr emerg;
events {{ worker_connections 8192; }}
http {{
    access_log off;
    client_body_temp_path {tmp}; proxy_temp_path {tmp}; fastcgi_temp_path {tmp};
    uwsgi_temp_path {tmp}; scgi_temp_path {tmp};
    server {{
        listen 127.0.0.1:{nginx};
        location / {{ proxy_pass http://127.0.0.1:{api}; }}
        location /prices {{ proxy_pass http://127.0.0.1:{catalog}; }}
        location ~ ^/(search|product|account) {{ proxy_pass http://127.0.0.1:{storefront}; }}
    }}
}}
"""
INDEX = "INDEX CONCURRENTLY by_customer ON orders (customer)"
TABLES = ["CREATE TABLE orders AS SELECT n id, n % 50000 customer, n % 97 total FROM generate_series(1, 400000) n",
          "CREATE TABLE purchases (customer int)", f"CREATE {INDEX}", "VACUUM ANALYZE", "CHECKPOINT"]


def set_session_nice(pid, nice):
    """With autogroups, a task's own nice value counts only within its session."""
    with suppress(FileNotFoundError, ProcessLookupError):
        Path(f"/proc/{pid}/autogroup").write_text(str(nice))


def prefix(cpu=None, nice=NICE):
    """Runs a command in a session of its own, with the same weight whether or not the kernel has autogroups."""
    script = f'[ ! -e /proc/self/autogroup ] || echo {nice} >/proc/self/autogroup; exec "$@"'
    return *(() if cpu is None else ("taskset", "-c", cpu)), "setsid", "nice", "-n", nice, "sh", "-c", script, "-"


def shorten_slices():
    """From Linux 6.12, a task that wakes takes the CPU at once from one with a longer slice. Children inherit it."""
    attributes = struct.pack("IIQiIQQQ", 48, os.SCHED_OTHER, 0, os.nice(0), 0, SLICE_NS, 0, 0)
    ctypes.CDLL(None).syscall(SCHED_SETATTR[os.uname().machine], 0, attributes, 0)


class Stack:
    front = "nginx"
    services = ["nginx", "api", "postgres", "redis", "catalog", "storefront", "ranking"]

    def __init__(self, lab):
        self.lab, self.redis, self.postgres, self.processes = lab, Redis(), Postgres(lab), {}
        self.network = Network(lab, self.redis.tree, self.postgres.tree)
        self.settings = lab.history.with_name("settings")
        self.settings.mkdir()
        modules = unpacked("python-clients", CLIENTS) / "usr/lib/python3/dist-packages"
        self.environment = os.environ | {"SETTINGS": str(self.settings),
                                         "PYTHONPATH": f"{PROGRAMS}:{ROOT}/tests/support:{modules}"}
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_NOFILE, 2 * resource.getrlimit(resource.RLIMIT_NOFILE)[1:])
        shorten_slices()
        self.make_files()
        self.start_servers()

    def start_servers(self):
        self.start_postgres()
        self.start_redis()
        self.start("elsewhere", *PYTHON, PROGRAMS / "remote.py")
        self.job("logger", "collect_logs", "log.pipe")
        self.start_catalog(1)
        self.start_storefront()
        self.serve("ranking", "java", "-Xms128m", "-Xmx128m", "-Xmn16m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1",
                   "-Dsun.net.httpserver.nodelay=true", "-cp", BUILT, "Ranking")
        self.write_api(0)
        self.serve("api", *PYTHON, "-c", GUNICORN, "--log-level=error", f"--workers={API_WORKERS}",
                   "--timeout=120", f"--bind=127.0.0.1:{PORTS['api']}", "release:app", cpu=API_CPU)
        self.await_workers(set())
        self.serve("nginx", "/usr/sbin/nginx", "-c", self.lab.tmp / "nginx.conf")

    def make_files(self):
        (self.lab.tmp / "nginx.conf").write_text(NGINX.format(tmp=self.lab.tmp, **PORTS))
        os.mkfifo(self.lab.tmp / "log.pipe")
        for name, mib in ("images", 32), ("volume", 256):
            run("dd", "if=/dev/zero", f"of={self.lab.tmp / name}", "bs=1M", f"count={mib}", "oflag=direct",
                "conv=fsync")

    def start(self, name, *command, cpu=None, nice=NICE, **options):
        self.processes[name] = self.network.start(name, *prefix(cpu, nice), *command, cwd=self.lab.tmp,
                                                  env=self.environment, **options)
        return self.processes[name]

    def job(self, name, *words, **options):
        return self.start(name, *PYTHON, PROGRAMS / "jobs.py", *words, **options)

    def serve(self, name, *command, wait=True, **options):
        self.start(name, *command, **options)
        if wait:
            self.await_listener(name)

    def await_listener(self, name):
        listener = f":{PORTS[Path(name).name]:04X} ", " 0A "
        eventually(lambda: any(all(part in line for part in listener) for table in ("tcp", "tcp6") for line in
                               Path(f"/proc/{self.network.pid}/net/{table}").read_text().splitlines()), name)

    def pids(self, name):
        return set(map(int, self.lab.cgroup(name).file("cgroup.procs").read_text().split()))

    def kill(self, name):
        self.lab.cgroup(name).file("cgroup.kill").write_text("1")
        eventually(lambda: not self.pids(name), f"{name} to end")

    def end(self, name):
        """As a job ends, with no signal that would be a crash."""
        for pid in self.pids(name):
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGTERM)
        eventually(lambda: not self.pids(name), f"{name} to end")

    @contextmanager
    def setting(self, name, value):
        (draft := self.settings / "draft").write_text(str(value))
        draft.rename(self.settings / name)
        yield
        (self.settings / name).unlink()

    @contextmanager
    def repeating(self, action, pause):
        done = threading.Event()

        def repeat():
            while not done.wait(pause):
                action()
        (thread := threading.Thread(target=repeat)).start()
        try:
            yield
        finally:
            done.set()
            thread.join()

    def psql(self, *statements):
        return self.postgres.client("psql", "-Xq", "-vON_ERROR_STOP=1", *(f"--command={text}" for text in statements))

    def sql(self, *statements):
        run(*self.network.enter, *self.psql(*statements))

    def start_postgres(self):
        self.postgres.start(self.network, "--max_parallel_workers_per_gather=0", "--checkpoint_timeout=1d",
                            "--max_parallel_maintenance_workers=0", "--client_connection_check_interval=100",
                            prefix=prefix(DATABASE_CPU))
        self.lab.enter_context(self.repeating(self.favour_backends, 0.5))
        self.sql(*TABLES)

    def favour_backends(self):
        """Each of PostgreSQL's children makes a session of its own."""
        for pid in self.pids("postgres"):
            with suppress(ProcessLookupError):
                if os.getsid(pid) == pid:
                    set_session_nice(pid, NICE)

    def start_redis(self):
        self.processes["redis"] = self.redis.start(self.network, "--enable-debug-command", "local", prefix=prefix())

    def start_catalog(self, release):
        (link := self.lab.tmp / "catalog").unlink(missing_ok=True)
        link.symlink_to(BUILT / f"catalog-{release}/catalog")
        self.serve("catalog", link)

    def start_storefront(self, wait=True):
        self.serve("storefront", "node", PROGRAMS / "storefront.js", wait=wait, stderr=subprocess.DEVNULL)

    def write_api(self, audit_rounds):
        source = (PROGRAMS / "api.py").read_text().replace("AUDIT_ROUNDS = 0", f"AUDIT_ROUNDS = {audit_rounds}")
        (self.lab.tmp / "release.py").write_text(source)

    def await_workers(self, old):
        """A worker is ready once it has the application's files open."""
        def is_ready(pid):
            with suppress(OSError):
                return any(link.readlink().name == "images" for link in Path(f"/proc/{pid}/fd").iterdir())
        eventually(lambda: sum(map(bool, map(is_ready, self.pids("api") - old))) == API_WORKERS, "the API's workers")

    def deploy_api(self, audit_rounds):
        old = self.pids("api")
        self.write_api(audit_rounds)
        self.processes["api"].send_signal(signal.SIGHUP)
        self.await_workers(old)

    def ask(self, seed, rate, *routes):
        return self.start("client", *PYTHON, PROGRAMS / "client.py", self.log, seed, PORTS["nginx"], rate, *routes)

    def start_client(self, log, seed):
        self.log = log.resolve()
        return self.ask(seed, REQUESTS_A_SECOND, *ROUTES)
