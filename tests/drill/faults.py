"""The faults that need nothing of the host but a scratch cgroup. Each states its truth above its code."""

import signal
import time

from incidents import fault
from lab import PATIENCE
from stack import API_CPU, DATABASE_CPU, INDEX, NICE, REMOTE

FAULTS = {}
# A service that does more work for each request, and one whose threads also queue for its own CPU.
BUSY = ["slow_replies", "more_cpu"]
OVERLOADED = [*BUSY, "delayed"]


def between(low, high, strength):
    """Equal steps of strength are equal factors."""
    return low * (high / low) ** strength


@fault(FAULTS, "api", ["delayed"], "transcoder", function="encode_video")
def hog_beside_api(stack, strength):
    for _ in range(round(between(2, 4, strength))):
        stack.job("transcoder", "encode_video", cpu=API_CPU, nice=NICE - 4)
    yield
    stack.end("transcoder")


@fault(FAULTS, "postgres", ["delayed"], "trainer", function="train_model")
def hog_beside_database(stack, strength):
    for _ in range(round(between(6, 16, strength))):
        stack.job("trainer", "train_model", cpu=DATABASE_CPU, nice=NICE - 5)
    yield
    stack.end("trainer")


@fault(FAULTS, "postgres", ["blocked/disk"], "backup", function="copy_volume")
def backup_floods_disk(stack, strength):
    stack.job("backup", "flood", "copy_volume", "volume", round(between(3, 16, strength)))
    yield
    stack.end("backup")


@fault(FAULTS, "api", ["blocked/disk"], "scrubber", function="verify_volume")
def scrub_floods_disk(stack, strength):
    stack.job("scrubber", "flood", "verify_volume", "volume", round(between(3, 16, strength)))
    yield
    stack.end("scrubber")


@fault(FAULTS, "postgres", BUSY, "postgres")
def dropped_index(stack, strength):
    stack.sql("DROP INDEX by_customer")
    yield
    stack.sql(f"CREATE {INDEX}")


def keep_running(stack, name, statement, clients=1):
    (script := stack.lab.tmp / f"{name}.sql").write_text(statement)
    stack.start(name, *stack.postgres.client("pgbench", "-n", "-f", script, "-c", clients, "--time=600"))
    yield
    stack.end(name)


@fault(FAULTS, "postgres", ["slow_replies"], "postgres", function="Lock|ProcSleep", instigator="migration")
def table_lock(stack, strength):
    yield from keep_running(stack, "migration", "BEGIN;\nLOCK orders;\n"
                            f"\\sleep {between(300, 10_000, strength):.0f} ms\nCOMMIT;\n\\sleep 200 ms\n")


@fault(FAULTS, "postgres", OVERLOADED, "postgres", instigator="analytics")
def noisy_database_client(stack, strength):
    yield from keep_running(stack, "analytics", "SELECT sum(sqrt(customer * total)) FROM orders;",
                            round(between(40, 80, strength)))


def keep_sending(stack, name, *command):
    stack.start(name, stack.redis.programs / "redis-cli", "-r", -1, "-i", 0.2, *command)
    yield
    stack.end(name)


@fault(FAULTS, "redis", BUSY, "redis", instigator="cleanup")
def slow_redis_script(stack, strength):
    yield from keep_sending(stack, "cleanup", "EVAL", f"for n = 1, {between(2e7, 1e8, strength):.0f} do end", 0)


@fault(FAULTS, "redis", ["slow_replies"], "redis", function="debugCommand", instigator="console")
def redis_sleeps(stack, strength):
    yield from keep_sending(stack, "console", "DEBUG", "SLEEP", between(0.15, 1, strength))


@fault(FAULTS, "redis", ["blocked/stopped"], "redis")
def redis_stopped(stack, strength):
    stack.processes["redis"].send_signal(signal.SIGSTOP)
    yield
    stack.processes["redis"].send_signal(signal.SIGCONT)


@fault(FAULTS, "redis", ["crashed"], "redis")
def redis_killed(stack, strength):
    stack.kill("redis")
    yield
    stack.start_redis()


@fault(FAULTS, "api", ["blocked/lock"], "cron", function="reconcile")
def file_lock(stack, strength):
    stack.job("cron", "close_books", "ledger", between(0.3, 5, strength))
    yield
    stack.end("cron")


@fault(FAULTS, "api", ["blocked/peer"], "logger", function="ship_batch")
def full_log_pipe(stack, strength):
    with stack.setting("ship_wait", between(0.3, 1, strength)):
        yield


@fault(FAULTS, "api", BUSY, "api", function="audit_prices")
def slow_python_release(stack, strength):
    stack.deploy_api(round(between(200_000, 500_000, strength)))
    yield
    stack.deploy_api(0)


@fault(FAULTS, "catalog", BUSY, "catalog", function="convertCurrencies")
def slow_go_release(stack, strength):
    with stack.setting("conversion", between(0.03, 0.06, strength)):
        stack.end("catalog")
        stack.start_catalog(2)
        yield
        stack.end("catalog")
        stack.start_catalog(1)


@fault(FAULTS, "storefront", ["crashed"], "storefront")
def crash_loop(stack, strength):
    def supervise():
        if stack.processes["storefront"].poll() is not None:
            time.sleep(0.5)
            # It may crash again before anyone sees it listen.
            stack.start_storefront(wait=False)
    with stack.repeating(supervise, 0.1), stack.setting("crash_chance", between(0.05, 0.3, strength)):
        yield
    time.sleep(0.2)
    supervise()
    stack.await_listener("storefront")


@fault(FAULTS, "api", OVERLOADED, "api", function="render|genexpr|report", instigator="client")
def traffic_surge(stack, strength):
    crowd = stack.ask(strength, between(30, 42, strength), "/report", "--steady")
    yield
    crowd.terminate()
    crowd.wait(PATIENCE)


@fault(FAULTS, "storefront", BUSY, "storefront", function="validateCoupons")
def blocked_event_loop(stack, strength):
    with stack.setting("coupon_check", between(0.05, 0.11, strength)):
        yield


@fault(FAULTS, "catalog", BUSY, "catalog", function="rebuildIndex")
def go_mutex(stack, strength):
    with stack.setting("index_rebuild", between(0.15, 0.8, strength)):
        yield


@fault(FAULTS, "ranking", ["slow_replies"], "ranking", function=r"Ranking\.(rank|reloadModel)")
def java_monitor(stack, strength):
    with stack.setting("model_reload", between(0.25, 1, strength)):
        yield


@fault(FAULTS, "ranking", BUSY, "ranking")
def gc_storm(stack, strength):
    with stack.setting("cache_share", between(0.76, 0.84, strength)):
        yield


@fault(FAULTS, "ranking", ["blocked/stopped"], "ranking")
def frozen_service(stack, strength):
    (freezer := stack.lab.cgroup("ranking").file("cgroup.freeze")).write_text("1")
    yield
    freezer.write_text("0")


@fault(FAULTS, "api", ["slow_replies"], "api", function="wait_for_quota")
def sleep_in_handler(stack, strength):
    with stack.setting("quota_wait", between(0.05, 0.25, strength)):
        yield


@fault(FAULTS, "api", ["blocked/peer"], address=REMOTE)
def slow_remote_peer(stack, strength):
    with stack.setting("payment_wait", between(0.08, 0.4, strength)):
        yield
