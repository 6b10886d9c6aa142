"""Boots a guest under software emulation, runs a shell script in it, and returns what came of it.

The script runs as root under `sh -e`, with cgprofd and the workloads on its PATH. It starts in an empty
directory, and the files that it leaves there come back. No guest has a network or can write to the host.

amd64   sees the host's root, read-only, with the checkout ($ROOT) and $BUILD at their own paths.
        With `systemd`, it has the host's /usr and a fresh /etc instead, and the script runs as a unit.
arm64   has BusyBox, the programs of `make cross-arm64`, and a PMU that counts cycles and instructions.

A sealed guest has all its files in its own memory. If it also has its own time, its clock moves only with its
instructions and skips idle time. A sleep then costs nothing, and a slow or stalled host changes nothing.
Every arm64 guest is such a guest, at 1 ns for each instruction.
"""

import base64
import io
import os
import re
import shlex
import shutil
import socket
import subprocess
import tarfile
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import pytest

import packages
from lab import BUILD, CGPROFD, ROOT, stop

FILES = Path(__file__).resolve().parent / "guest_files"
KERNELS = list(packages.KERNELS)
LOGS = BUILD / "guest"
LOAD_MODULES = "find /run/guest/modules -name '*.ko' | sort | xargs -r -n 1 busybox insmod\n"
# These want hardware, or a writable /usr, or only take time.
MASKED_UNITS = """systemd-udevd.service systemd-udevd-control.socket systemd-udevd-kernel.socket
    systemd-udev-trigger.service systemd-modules-load.service systemd-binfmt.service ldconfig.service
    systemd-firstboot.service systemd-journal-catalog-update.service systemd-hwdb-update.service
    systemd-random-seed.service kmod-static-nodes.service modprobe@.service""".split()
# With fixed addresses, the emulator translates a program and its libraries once, and not for each process.
CMDLINE = "quiet panic=-1 mitigations=off cryptomgr.notests no_timer_check init_on_alloc=0 norandmaps"
MOST_AT_ONCE = 4
DISK = "/dev/nvme0n1"


class HostCpus:
    """A guest keeps one CPU of the host busy, however many it has itself. The costliest that waits goes next."""

    def __init__(self) -> None:
        self.free = sorted(os.sched_getaffinity(0))[:MOST_AT_ONCE]
        self.waiting: list[int] = []
        self.closed = False
        self.changed = threading.Condition()

    @contextmanager
    def claim(self, cost: int) -> Iterator[int]:
        with self.changed:
            self.waiting.append(cost)
            self.changed.wait_for(lambda: self.closed or self.free and cost == max(self.waiting))
            assert not self.closed, "the run has ended"
            self.waiting.remove(cost)
            cpu = self.free.pop()
            self.changed.notify_all()
        try:
            yield cpu
        finally:
            with self.changed:
                self.free.append(cpu)
                self.changed.notify_all()

    def close(self) -> None:
        with self.changed:
            self.closed = True
            self.changed.notify_all()


HOST_CPUS = HostCpus()


@dataclass
class Outcome:
    status: int | None  # the script's; None if the guest crashed or ran out of time
    output: str  # the console: the script's two streams, and the kernel's errors
    files: dict[str, bytes]
    seconds: float

    def text(self, name):
        assert name in self.files, f"the guest left no {name}:\n{self.output}"
        return self.files[name].decode()

    def assert_passed(self):
        assert self.status == 0, f"the guest's verdict is {self.status}:\n{self.output}"


@dataclass(eq=False)
class Guest:
    name: str
    script: str
    arch: str = "amd64"
    kernel: str = "6.1"
    cpus: int = 1
    cmdline: str = "cgroup_no_v1=all"  # without this word, mounting cgroups is left to the script
    systemd: bool = False
    # With systemd: paths below /etc and /usr, each with its text, or with a Path (file or tree) to copy.
    overlay: dict[str, str | Path] = field(default_factory=dict)
    extra_modules: str | None = None  # a key of packages.EXTRA_MODULES, or one of its modules
    # On arm64: a tree for /programs, or a function that fills the directory that it is given. They get the
    # libraries that they need.
    programs: Path | Callable[[Path], None] | None = None
    cost: int = 30  # roughly the host's CPU-seconds; the costliest guests start first
    timeout: int = 1800  # only ends a hang
    memory: str = "1024M"
    # On amd64: while the guest is busy, its clock moves only with its instructions. Programs then meet their
    # own deadlines however slow the host is. A CPU that spins without `pause` can keep QEMU from running
    # any other, and Linux 6.1 does so when it starts a second one.
    own_time: bool = False
    instruction_ns: int = 1  # a power of two; more makes spinning cheaper, and periodic work costlier
    # On amd64: of the host's root it gets only BusyBox, a shell, cgprofd, the workloads, `tools` and `shared`,
    # and systemd if it boots that.
    sealed: bool = False
    tools: tuple[str, ...] = ()
    # With systemd: returns directories of the host, by the paths at which the guest sees them. One for
    # /usr is laid over the host's. Unlike `overlay`, they are made only if the guest runs.
    shared: Callable[[], dict[str, Path]] = dict
    prepare: Callable[[], object] = tuple  # runs on the host before the guest boots
    disk: Path | None = None  # on amd64: a tree, of which the guest gets a copy as an ext4 on DISK
    disk_limits: dict[str, int] = field(default_factory=dict)  # QEMU's, such as {"iops-total": 200}

    def __str__(self):
        return f"{self.name}-{self.arch}-{self.kernel}"

    def run(self):
        """Downloads and packs first, and only then waits for a CPU."""
        self.prepare()
        kernel = packages.kernel(self.arch, self.kernel)
        shared = {path: directory.resolve() for path, directory in self.shared().items()}
        LOGS.mkdir(parents=True, exist_ok=True)
        log = LOGS / f"{self}.log"
        with ExitStack() as stack:
            scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="cgprofd-guest-")))
            self._pack(scratch / "tree", kernel, shared, scratch / "initrd")
            machine = self._machine(stack, scratch, shared, stack.enter_context(HOST_CPUS.claim(self.cost)))
            console = stack.enter_context(log.open("w"))
            started = time.monotonic()
            serial = "ttyAMA0" if self.arch == "arm64" else "ttyS0"
            qemu = subprocess.Popen(
                [*machine, "-accel", "tcg,thread=single", "-smp", str(self.cpus), "-m", self.memory,
                 "-nic", "none", "-display", "none", "-monitor", "none", "-serial", "stdio", "-no-reboot",
                 "-kernel", kernel / "vmlinuz", "-initrd", scratch / "initrd",
                 "-append", f"console={serial} {CMDLINE} {self.cmdline}"],
                stdin=subprocess.DEVNULL, stdout=console, stderr=console)
            stack.callback(stop, qemu)
            try:
                qemu.wait(self.timeout)
            except subprocess.TimeoutExpired:
                print(f"\nstopped after {self.timeout} s", file=console)
        return read_console(log.read_text(errors="replace"), time.monotonic() - started)

    def _machine(self, stack, scratch, shared, cpu):
        if self.arch == "arm64":
            # This CPU model is one that libpfm4 knows.
            return "qemu-system-aarch64 -M virt,gic-version=3 -cpu cortex-a57 -icount shift=0,sleep=off".split()
        machine = "qemu-system-x86_64 -M q35,sata=off,smbus=off -cpu qemu64 -vga none".split()
        if self.own_time:
            shift = self.instruction_ns.bit_length() - 1
            machine += ["-icount", f"shift={shift},sleep={'off' if self.sealed else 'on'}"]
        if self.disk:
            machine += make_disk(scratch / "disk", self.disk, self.disk_limits)
        if self.sealed:
            return machine
        # With one thread for its CPUs, QEMU leaves out the guest's memory barriers. A virtiofsd on another
        # CPU and the guest can then miss each other's notification, and the share hangs for good.
        on_one_cpu = ["taskset", "--cpu-list", str(cpu)]
        return [*on_one_cpu, *machine, *share_host(stack, scratch, self.memory, shared.values(), on_one_cpu)]

    def _pack(self, tree, kernel, shared, initrd):
        shutil.copytree(FILES / "boot", tree / "guest")
        (tree / "guest/init").rename(tree / "init")
        settings = {"MODE": "systemd" if self.systemd else self.arch, "ROOT": ROOT, "BUILD": BUILD,
                    "VARIANTS": "/variants" if self.arch == "arm64" else BUILD / "variants"}
        (tree / "guest/settings").write_text("".join(f"export {name}={shlex.quote(str(value))}\n"
                                                     for name, value in settings.items()))
        (tree / "guest/script").write_text((LOAD_MODULES if self.extra_modules else "") + self.script)
        if self.extra_modules in packages.EXTRA_MODULES:
            put(tree, "/guest/modules", kernel / self.extra_modules)
        elif self.extra_modules:
            put(tree, "/guest/modules/only.ko", next(kernel.glob(f"*/*-{self.extra_modules}.ko")))
        if self.arch == "arm64":
            add_arm64_programs(tree, self.programs)
        else:
            put(tree, "/bin/busybox", Path("/bin/busybox"))
            put(tree, "/modules", kernel / "modules")
            if self.sealed:
                add_host_programs(tree / "host", self.tools, self.systemd, shared.values())
        if self.systemd:
            add_fresh_etc(tree / "overlay")
            put(tree, "/guest/shared", "".join(f"{path} {directory}\n" for path, directory in shared.items()))
            for path, content in self.overlay.items():
                put(tree / "overlay", path, content)
        with initrd.open("wb") as archive:
            subprocess.run(["cpio", "--quiet", "--null", "-o", "-H", "newc", "-R", "0:0"], cwd=tree, stdout=archive,
                           input=b"\0".join(bytes(path.relative_to(tree)) for path in sorted(tree.rglob("*"))),
                           check=True)
        shutil.rmtree(tree)


def boots(*guests):
    """Runs a test once for each guest, with the fixture `outcome`. Tests that name one guest share its boot."""
    return pytest.mark.parametrize("outcome", guests, indirect=True, ids=str)


def script(*names):
    return "\n".join((FILES / "scripts" / name).read_text() for name in ("common", *names))


def put(tree, path, content):
    target = tree / path.lstrip("/")
    target.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, str):
        target.write_text(content)
    elif content.is_dir():
        shutil.copytree(content, target, symlinks=True, dirs_exist_ok=True)
    else:
        shutil.copy(content, target)


def is_elf(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(4) == b"\x7fELF"


def add_host_programs(root: Path, tools: tuple[str, ...], systemd: bool, directories: Iterable[Path]) -> None:
    """Each file keeps the path that it has on the host."""
    for name in "bin", "sbin", "lib", "lib64":
        (root / "usr" / name).mkdir(parents=True)
        (root / name).symlink_to(f"usr/{name}")
    (root / ROOT.relative_to("/")).mkdir(parents=True)
    files = [CGPROFD, *(BUILD / "workloads").iterdir(), *(BUILD / "variants").iterdir(),
             *(Path(shutil.which(tool) or tool) for tool in ("busybox", "sh", *tools))]
    for directory in Path("/usr/lib/locale/C.utf8"), *directories:
        files += directory.rglob("*")
    if systemd:
        listed = packages.output_of("dpkg", "--listfiles", "systemd")
        files += map(Path, re.findall(r"^(?:/usr)?/(?:bin|lib)/.*", listed, re.M))
        files += Path("/usr/lib/sysctl.d").iterdir()
    needs = subprocess.run(["ldd", *filter(is_elf, files)], capture_output=True, text=True).stdout
    for path in {*files, *map(Path, re.findall(r"(/\S+) \(0x", needs))}:
        if path.is_symlink() and not is_elf(path):
            (link := root / path.relative_to("/")).parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(path.readlink())
        elif not path.is_dir():
            put(root, str(path), path)
    for applet in packages.output_of("busybox", "--list").split():
        if not (root / "bin" / applet).exists():
            (root / "bin" / applet).symlink_to("busybox")


def add_arm64_programs(tree, programs):
    sysroot = packages.sysroot()
    pending = [sysroot / "bin/busybox", BUILD / "arm64/cgprofd", *(BUILD / "arm64/workloads").iterdir()]
    for program in pending:
        put(tree, f"/bin/{program.name}", program)
    put(tree, "/variants", BUILD / "arm64/variants")
    if callable(programs):
        (tree / "programs").mkdir()
        programs(tree / "programs")
    elif programs:
        put(tree, "/programs", programs)
    if programs:
        programs = tree / "programs"
        pending += [path for path in programs.rglob("*") if is_elf(path)]
    while pending:
        for name in re.findall(r"\(NEEDED\).*\[(.*)\]", packages.output_of("readelf", "-d", pending.pop())):
            if not (tree / "lib" / name).exists() and not (programs and any(programs.rglob(name))):
                pending.append(next(path for prefix in ("lib", "usr/lib")
                                    if (path := sysroot / prefix / "aarch64-linux-gnu" / name).exists()))
                put(tree, f"/lib/{name}", pending[-1])


def add_fresh_etc(tree):
    for name in "passwd", "group":
        put(tree, f"/etc/{name}", Path(f"/usr/share/base-passwd/{name}.master"))
    for name in "ld.so.cache", "os-release", "alternatives":
        put(tree, f"/etc/{name}", Path("/etc", name))
    put(tree, "/etc/machine-id", "1" * 32 + "\n")
    put(tree, "/etc/.updated", "")
    put(tree, "/etc/systemd/system/guest.service", FILES / "boot/guest.service")
    for unit in MASKED_UNITS:
        (tree / "etc/systemd/system" / unit).symlink_to("/dev/null")
    (tree / "usr").mkdir()


def make_disk(image, tree, limits):
    """Returns QEMU's options for it. It is NVMe, which both kernels have built in. The guest's flushes stop at QEMU,
    so the host's own disk has no part in its speed."""
    packages.output_of("/usr/sbin/mkfs.ext4", "-q", "-E", "lazy_itable_init=0,lazy_journal_init=0", "-d", tree,
                       image, "1G")
    throttling = "".join(f",throttling.{name}={limit}" for name, limit in limits.items())
    return ["-drive", f"file={image},format=raw,if=none,id=disk,cache=unsafe{throttling}",
            "-device", "nvme,drive=disk,serial=disk"]


def share_host(stack, scratch, memory, others, on_one_cpu):
    """Serves the host's root, and returns QEMU's options for it.

    virtiofsd has no read-only switch, so it gets read-only bind mounts in a namespace of its own. They
    are not recursive: of the other file systems, it sees those that hold /usr, the checkout, the build
    or one of `others`.
    """
    mounts = sorted({directory for path in (Path("/usr"), ROOT, BUILD.resolve(), *others)
                     for directory in (path, *path.parents) if os.path.ismount(directory) or directory == path})
    (share := scratch / "share").mkdir()
    bind = "".join(f"mount --bind -o ro {shlex.quote(str(mount))} {shlex.quote(f'{share}{mount}')}; "
                   for mount in mounts)
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(scratch / "socket"))
        listener.listen()
        server = subprocess.Popen(
            [*on_one_cpu, "unshare", "--mount", "sh", "-ec", bind + 'exec "$@"', "sh", "/usr/lib/qemu/virtiofsd",
             f"--fd={listener.fileno()}", "-o", f"source={share},cache=always,sandbox=chroot,log_level=err"],
            pass_fds=[listener.fileno()], stdin=subprocess.DEVNULL)
    stack.callback(stop, server)
    return ["-object", f"memory-backend-memfd,id=mem,size={memory},share=on", "-machine", "memory-backend=mem",
            "-chardev", f"socket,id=fs,path={scratch}/socket", "-device", "vhost-user-fs-pci,chardev=fs,tag=host"]


def read_console(text, seconds):
    """QEMU's exit status is not the guest's, so the verdict and the files come over the console."""
    verdict = re.search(r"^@verdict (\d+)$", text, re.M)
    files = {}
    if verdict:
        packed = base64.b64decode("".join(re.findall(r"^@files (.*)$", text, re.M)))
        with tarfile.open(fileobj=io.BytesIO(packed)) as archive:
            files = {os.path.normpath(member.name): archive.extractfile(member).read()
                     for member in archive if member.isfile()}
    return Outcome(verdict and int(verdict[1]), re.sub(r"^@(files|verdict) .*\n", "", text, flags=re.M), files, seconds)
