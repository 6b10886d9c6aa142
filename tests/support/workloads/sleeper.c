/* sleeper SCENE VICTIM CULPRIT: a process in the cgroup VICTIM sleeps in a known way, until one in
 * CULPRIT lets it go, which that does when the input ends.
 *
 * The victim prints its pid and the time before it begins, the culprit the time before it lets go,
 * and the victim the time after it has woken. */
#include <err.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/sem.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/memory.h"

#define CROWD 1500
#define SMALL_STACK (128 << 10)

static struct {
	pthread_mutex_t mutex;
	pthread_cond_t condition;
	sem_t semaphore, is_ready;
	pid_t victim, culprit;
	int words[8];
} * shared;

static const char *culprit_cgroup;
static int file, pipe_ends[2], pair[2], listener, peer, semaphores;
static struct sockaddr_un address = { AF_UNIX };
static char data[1 << 20];

static long must(long result)
{
	if (result < 0)
		err(1, "a call of the scene");
	return result;
}

static void join(const char *directory)
{
	int cgroup = (int)must(open(directory, O_PATH));

	must(write(openat(cgroup, "cgroup.procs", O_WRONLY), "0", 1));
}

static void say_time(void)
{
	dprintf(STDOUT_FILENO, "%llu\n", (unsigned long long)now_ns());
}

static void await_end_of_input(void)
{
	while (must(read(STDIN_FILENO, data, 1)))
		;
	say_time();
}

static void await_sleep_of(pid_t pid)
{
	char path[64], status[256] = {};

	snprintf(path, sizeof(path), "/proc/%d/wchan", pid);
	for (; !*status || *status == '0'; usleep(1000)) {
		AUTO_CLOSE int fd = (int)must(open(path, O_RDONLY));

		must(read(fd, status, sizeof(status) - 1));
	}
}

/* A lock of flock() belongs to the open file, so each process needs its own. */
static int own_file(void)
{
	static int own, owner;
	char path[64];

	if (owner == getpid())
		return own;
	snprintf(path, sizeof(path), "/proc/self/fd/%d", file);
	own = (int)must(open(path, O_RDWR));
	owner = getpid();
	return own;
}

static void take_flock(void)
{
	flock(own_file(), LOCK_EX);
}

static void give_flock(void)
{
	must(flock(own_file(), LOCK_UN));
}

/* As a script does with flock(1). */
static void take_flock_in_child(void)
{
	int own = own_file();

	if (!must(fork()))
		_exit(flock(own, LOCK_EX));
	must(wait(NULL));
}

static void *take_flock_in_thread(void *unused)
{
	take_flock();
	return NULL;
}

static void take_flock_as_crowd(void)
{
	pthread_attr_t small;
	pthread_t thread;

	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, SMALL_STACK);
	own_file();
	for (int i = 1; i < CROWD; i++)
		must(-pthread_create(&thread, &small, take_flock_in_thread, NULL));
	take_flock();
}

#ifdef __x86_64__
static void take_flock_as_32_bit(void)
{
	long number = 143;

	asm volatile("int $0x80"
		     : "+a"(number)
		     : "b"(own_file()), "c"(LOCK_EX)
		     : "r8", "r9", "r10", "r11", "memory");
}
#endif

static void ignore(int number)
{
}

static void take_flock_until_signal(void)
{
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = ignore }, NULL);
	take_flock();
}

/* The lock is the parent's, in the cgroup that this program was started in. */
static void send_signal(void)
{
	must(kill(shared->victim, SIGUSR1));
}

static void lock_range(int command, short type, off_t start)
{
	must(fcntl(own_file(), command,
		   &(struct flock){ .l_type = type, .l_start = start, .l_len = 1 }));
}

static void take_range(void)
{
	lock_range(F_SETLKW, F_WRLCK, 0);
}

static void give_range(void)
{
	lock_range(F_SETLK, F_UNLCK, 0);
}

static void take_other_range(void)
{
	lock_range(F_SETLK, F_WRLCK, 1);
}

static void take_open_range(void)
{
	lock_range(F_OFD_SETLKW, F_WRLCK, 0);
}

static void give_open_range(void)
{
	lock_range(F_OFD_SETLK, F_UNLCK, 0);
}

static void make_mutex(int sharing, int protocol)
{
	pthread_mutexattr_t attributes;

	pthread_mutexattr_init(&attributes);
	pthread_mutexattr_setpshared(&attributes, sharing);
	pthread_mutexattr_setprotocol(&attributes, protocol);
	pthread_mutex_init(&shared->mutex, &attributes);
}

static void make_shared_mutex(void)
{
	make_mutex(PTHREAD_PROCESS_SHARED, PTHREAD_PRIO_NONE);
}

static void make_inheriting_mutex(void)
{
	make_mutex(PTHREAD_PROCESS_SHARED, PTHREAD_PRIO_INHERIT);
}

static void take_mutex(void)
{
	pthread_mutex_lock(&shared->mutex);
}

static void give_mutex(void)
{
	pthread_mutex_unlock(&shared->mutex);
}

static void await_semaphore(void)
{
	must(sem_wait(&shared->semaphore));
}

static void post_semaphore(void)
{
	must(sem_post(&shared->semaphore));
}

static void *hold_mutex(void *is_held)
{
	take_mutex();
	sem_post(is_held);
	await_semaphore();
	give_mutex();
	pause();
	return NULL;
}

static void take_private_mutex(void)
{
	pthread_t thread;

	must(-pthread_create(&thread, NULL, hold_mutex, &shared->is_ready));
	sem_wait(&shared->is_ready);
	take_mutex();
}

static void await_condition(void)
{
	pthread_condattr_t attributes;

	pthread_condattr_init(&attributes);
	pthread_condattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
	pthread_cond_init(&shared->condition, &attributes);
	take_mutex();
	pthread_cond_wait(&shared->condition, &shared->mutex);
}

static void signal_condition(void)
{
	pthread_cond_signal(&shared->condition);
}

/* As musl's condition variables do, it waits for the value that glibc's mutexes have. */
static void await_word(void)
{
	shared->words[0] = 2;
	must(syscall(SYS_futex, shared->words, FUTEX_WAIT, 2, NULL));
}

static void wake_word(void)
{
	must(syscall(SYS_futex, shared->words, FUTEX_WAKE, 1));
}

static void make_semaphores(void)
{
	semaphores = (int)must(semget(IPC_PRIVATE, 1, 0600));
}

static void take_semaphores(void)
{
	semop(semaphores, &(struct sembuf){ .sem_op = -1 }, 1);
}

static void remove_semaphores(void)
{
	must(semctl(semaphores, 0, IPC_RMID));
}

/* Each ends by a timer's interrupt, which hits whoever runs then. */
static void time_out_often(void)
{
	struct timespec limit = { .tv_nsec = MILLISECOND };

	while (semtimedop(semaphores, &(struct sembuf){ .sem_op = -1 }, 1, &limit) < 0 &&
	       !shared->words[0])
		;
}

static void spin_until_end_of_input(void)
{
	while (!poll(&(struct pollfd){ STDIN_FILENO, POLLIN }, 1, 0))
		;
}

static void end_timeouts(void)
{
	shared->words[0] = 1;
	remove_semaphores();
}

static void *splice_into_pipe(void *tid)
{
	*(pid_t *)tid = gettid();
	must(splice(pair[0], NULL, pipe_ends[1], NULL, 1, 0));
	pause();
	return NULL;
}

/* The kernel holds the pipe's mutex while it waits for the socket. */
static void take_pipes_mutex(void)
{
	volatile pid_t tid = 0;
	pthread_t thread;

	must(-pthread_create(&thread, NULL, splice_into_pipe, (void *)&tid));
	while (!tid)
		sched_yield();
	await_sleep_of(tid);
}

static void write_to_pair(void)
{
	must(write(pair[1], data, 1));
}

static void write_to_pipe(void)
{
	must(write(pipe_ends[1], data, 1));
}

static void read_from_pipe(void)
{
	must(read(pipe_ends[0], data, 1));
}

/* Its first byte wakes the reader. */
static void overfill_pipe(void)
{
	await_sleep_of(shared->culprit);
	must(write(pipe_ends[1], data, sizeof(data)));
}

static void drain(int fd)
{
	for (long left = sizeof(data) - 1; left > 0;)
		left -= must(read(fd, data, left));
}

static void drain_pipe(void)
{
	drain(pipe_ends[0]);
}

static void start_listening(void)
{
	must(listen(listener, 1));
}

static void connect_to_listener(void)
{
	peer = (int)must(socket(AF_UNIX, SOCK_STREAM, 0));
	must(connect(peer, (struct sockaddr *)&address, sizeof(address)));
}

static void accept_peer(void)
{
	peer = (int)must(accept(listener, NULL, NULL));
}

static void read_from_peer(void)
{
	must(read(peer, data, 1));
}

static void write_to_peer(void)
{
	must(write(peer, data, 1));
}

static void take_request(void)
{
	accept_peer();
	shared->words[0] = 1;
	read_from_peer();
}

static void connect_to_sleeping_server(void)
{
	connect_to_listener();
	while (!*(volatile int *)shared->words)
		usleep(1000);
	await_sleep_of(shared->culprit);
}

static void ask(void)
{
	connect_to_sleeping_server();
	write_to_peer();
	read_from_peer();
}

static void ask_and_poll(void)
{
	connect_to_sleeping_server();
	write_to_peer();
	must(poll(&(struct pollfd){ peer, POLLIN }, 1, -1));
}

static void tell_and_idle(void)
{
	connect_to_sleeping_server();
	write_to_peer();
	must(poll((struct pollfd[]){ { pipe_ends[0], POLLIN }, { peer, POLLIN } }, 2, -1));
}

static void ask_busy_server(void)
{
	connect_to_listener();
	write_to_peer();
	read_from_peer();
}

static void answer_late(void)
{
	take_request();
	write_to_peer();
}

static void subscribe(void)
{
	connect_to_listener();
	read_from_peer();
}

static void overfill_socket(void)
{
	connect_to_sleeping_server();
	must(write(peer, data, sizeof(data)));
}

static void drain_socket(void)
{
	drain(peer);
}

static void serve(void)
{
	accept_peer();
	read_from_peer();
	write_to_peer();
	read_from_peer();
}

static void await_event(void)
{
	int events = epoll_create1(0);

	must(epoll_ctl(events, EPOLL_CTL_ADD, pipe_ends[0], &(struct epoll_event){ EPOLLIN }));
	must(epoll_wait(events, &(struct epoll_event){}, 1, -1));
}

static void nap_until_signal(void)
{
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = ignore }, NULL);
	sleep(3600);
}

static int be_slow_child(void *unused)
{
	join(culprit_cgroup);
	await_semaphore();
	return 0;
}

static void await_child_of_vfork(void)
{
	must(clone(be_slow_child, data + sizeof(data), CLONE_VFORK | SIGCHLD, NULL));
}

typedef void action(void);

static const struct scene {
	const char *name;
	action *sleep, *release;
	action *before;	   /* the culprit's, before the victim begins */
	action *meanwhile; /* the culprit's, as it begins */
	action *prepare;   /* the parent's, which belongs to neither cgroup */
} scenes[] = {
	{ "flock", take_flock, give_flock, take_flock },
	{ "inherited_flock", take_flock, give_flock, take_flock_in_child },
	{ "flock_crowd", take_flock_as_crowd, give_flock, take_flock },
#ifdef __x86_64__
	{ "flock_32_bit", take_flock_as_32_bit, give_flock, take_flock },
#endif
	{ "flock_ended_by_signal", take_flock_until_signal, send_signal, .prepare = take_flock },
	{ "range", take_range, give_range, take_range, .prepare = take_other_range },
	{ "open_range", take_open_range, give_open_range, take_open_range },
	{ "shared_mutex", take_mutex, give_mutex, take_mutex, .prepare = make_shared_mutex },
	{ "inheriting_mutex", take_mutex, give_mutex, take_mutex, NULL, make_inheriting_mutex },
	{ "private_mutex", take_private_mutex, post_semaphore },
	{ "semop", take_semaphores, remove_semaphores, .prepare = make_semaphores },
	{ "timeouts", time_out_often, end_timeouts, NULL, spin_until_end_of_input,
	  make_semaphores },
	{ "kernel_mutex", write_to_pipe, write_to_pair, take_pipes_mutex },
	{ "full_pipe", overfill_pipe, drain_pipe, NULL, read_from_pipe },
	{ "full_socket", overfill_socket, drain_socket, start_listening, take_request },
	{ "reply", ask, write_to_peer, start_listening, take_request },
	{ "polled_reply", ask_and_poll, write_to_peer, start_listening, take_request },
	{ "unread_request", ask_busy_server, answer_late, start_listening },
	{ "inherited_listener", ask, write_to_peer, NULL, take_request, start_listening },
	{ "vfork", await_child_of_vfork, post_semaphore },
	{ "timer", nap_until_signal, send_signal },
	{ "empty_pipe", read_from_pipe, write_to_pipe },
	{ "epoll", await_event, write_to_pipe },
	{ "condition", await_condition, signal_condition, .prepare = make_shared_mutex },
	{ "pool", await_semaphore, post_semaphore },
	{ "mutex_look_alike", await_word, wake_word },
	{ "accept", accept_peer, connect_to_listener, start_listening },
	{ "next_request", serve, write_to_peer, start_listening, ask_busy_server },
	{ "bus_service", tell_and_idle, write_to_peer, start_listening, take_request },
	{ "subscriber", subscribe, write_to_peer, start_listening, accept_peer },
};

static void perform(action *step)
{
	if (step)
		step();
}

static void set_stage(void)
{
	cpu_set_t cpus = {};

	shared = mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1,
		      0);
	sem_init(&shared->semaphore, true, 0);
	sem_init(&shared->is_ready, true, 0);
	file = (int)must(memfd_create("lock", 0));
	must(pipe(pipe_ends));
	must(socketpair(AF_UNIX, SOCK_STREAM, 0, pair));
	snprintf(address.sun_path + 1, sizeof(address.sun_path) - 1, "sleeper-%d", getpid());
	listener = (int)must(socket(AF_UNIX, SOCK_STREAM, 0));
	must(bind(listener, (struct sockaddr *)&address, sizeof(address)));
	/* Both processes get one CPU, so that the interrupts that wake one hit the other. */
	CPU_SET(sched_getcpu(), &cpus);
	must(sched_setaffinity(0, sizeof(cpus), &cpus));
}

int main(int count, char **words)
{
	const struct scene *scene = scenes;

	while (count == 4 && scene < scenes + LENGTH(scenes) && strcmp(scene->name, words[1]) != 0)
		scene++;
	if (count != 4 || scene == scenes + LENGTH(scenes))
		errx(2, "usage: sleeper SCENE VICTIM CULPRIT");
	culprit_cgroup = words[3];
	set_stage();
	perform(scene->prepare);
	if (!must(fork())) {
		shared->culprit = getpid();
		join(culprit_cgroup);
		perform(scene->before);
		sem_post(&shared->is_ready);
		perform(scene->meanwhile);
		await_end_of_input();
		scene->release();
	} else if (!must(fork())) {
		shared->victim = getpid();
		sem_wait(&shared->is_ready);
		dprintf(STDOUT_FILENO, "%d\n", getpid());
		say_time();
		join(words[2]);
		scene->sleep();
		say_time();
	}
	for (;;)
		pause();
}
