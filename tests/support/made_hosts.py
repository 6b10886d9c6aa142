"""Prefixes for a command, under which the host seems to be set up otherwise."""

from pathlib import Path

from lab import BUILD, WORK


def write(path, content):
    """A dictionary is a directory's files."""
    if isinstance(content, dict):
        path.mkdir()
        for name, text in content.items():
            write(path / name, text)
    else:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else f"{content}\n".encode())


def host_with(lab, mounts, shim=None, **environment):
    """A prefix for a command, which finds these contents at these paths. They lie in lab.tmp, by their last names."""
    for place, content in mounts.items():
        write(lab.tmp / Path(place).name, content)
    script = "".join(f"mount --bind {lab.tmp / Path(place).name} {place}; " for place in mounts) + 'exec "$@"'
    if shim:
        environment["LD_PRELOAD"] = BUILD / f"shims/{shim}.so"
    return ("unshare", "--mount", "sh", "-ec", script, "sh", "env",
            *(f"{name}={value}" for name, value in environment.items()))


def in_cgroup_namespace(cgroup):
    remount = f'umount -l {cgroup.mount}; mount -t cgroup2 none {cgroup.mount}; exec "$@"'
    return WORK, "join", cgroup, "exec", "unshare", "-Cm", "sh", "-c", remount, "sh"
