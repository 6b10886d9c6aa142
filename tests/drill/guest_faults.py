"""The faults that need the controllers of cgroup v2, or a slow disk. Each states its truth above its code."""

from faults import between
from guest_stack import API, MIB
from incidents import fault
from lab import eventually

FAULTS = {}


@fault(FAULTS, API, ["throttled"], API)
def api_quota(stack, strength):
    with stack.quota(API, between(1.3, 0.8, strength)):
        yield


@fault(FAULTS, "postgres", ["throttled"], "postgres")
def database_quota(stack, strength):
    with stack.quota("postgres", between(1.3, 0.8, strength)):
        yield


@fault(FAULTS, API, ["blocked/disk"], API)
def api_io_limit(stack, strength):
    with stack.io_limit(API, "riops", between(20, 10, strength)):
        yield


@fault(FAULTS, "postgres", ["blocked/disk"], "postgres")
def database_io_limit(stack, strength):
    with stack.io_limit("postgres", "wbps", between(32768, 16384, strength)):
        yield


def squeeze(stack, name, file, cache_mib):
    with stack.limit(name, file, stack.unevictable_bytes(name) + round(cache_mib * MIB)):
        yield
    stack.fill_caches()


@fault(FAULTS, API, ["blocked/memory"], API)
def api_memory_max(stack, strength):
    yield from squeeze(stack, API, "memory.max", between(10, 5, strength))


@fault(FAULTS, "postgres", ["blocked/memory"], "postgres")
def database_memory_high(stack, strength):
    yield from squeeze(stack, "postgres", "memory.high", between(10, 6, strength))


@fault(FAULTS, API, ["blocked/memory"], "pod/indexer", function="build_index")
def neighbour_grows(stack, strength):
    room = stack.number("pod", "memory.max") - stack.unevictable_bytes("pod")
    # What is left is for the job's interpreter too.
    stack.job("pod/indexer", "build_index", round(room / MIB - between(15, 11, strength)))
    yield
    stack.end("pod/indexer")
    stack.fill_caches()


# On its way to the limit, a leak pushes out the cache. Either of the two harms may be the larger.
@fault(FAULTS, API, ["killed", "blocked/memory"], API, function="remember_request")
def leak_until_killed(stack, strength):
    def kills():
        return stack.number(API, "memory.events", "oom_kill")
    before = kills()
    with stack.setting("leak_bytes", between(1.5, 2.5, strength) * MIB):
        yield
        eventually(lambda: kills() > before, "the OOM killer", pause=0.5)
    stack.await_api()
    stack.fill_caches()


@fault(FAULTS, API, ["blocked/disk"], "scrubber", function="verify_volume")
def scrub_floods_slow_disk(stack, strength):
    """It reads, as QEMU has one queue for reads and another for writes."""
    stack.job("scrubber", "flood", "verify_volume", "volume", round(between(1, 3, strength)))
    yield
    stack.end("scrubber")
