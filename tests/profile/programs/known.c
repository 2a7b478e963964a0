/* A program that has never heard of us, and knows what a profile of it must say. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define KEPT __attribute__((noinline, noclone))
#define MS 1000000L

static long cpu_time(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000 * MS + now.tv_nsec;
}

KEPT void compute(long nanos) {
    for (long end = cpu_time() + nanos; cpu_time() < end;)
        for (volatile int i = 0; i < 20000; i++);
}

/* Prints the thread's time in `read` and in `compute`. */
static void kernel_time(void) {
    static char block[1 << 20];
    long reading = 0, computing = 0;
    for (int source = open("/dev/urandom", O_RDONLY); reading < 600 * MS;) {
        long start = cpu_time();
        if (read(source, block, sizeof block) < 0) exit(1);
        long middle = cpu_time();
        compute((middle - start) / 9);
        reading += middle - start;
        computing += cpu_time() - middle;
    }
    printf("%ld %ld\n", reading, computing);
}

static void *short_thread(void *total) {
    compute(MS / 2);
    *(long *)total += cpu_time();
    return NULL;
}

/* Prints the CPU time of all threads. */
static void short_threads(void) {
    long total = 0;
    for (int i = 0; i < 600; i++) {
        pthread_t thread;
        pthread_create(&thread, NULL, short_thread, &total);
        pthread_join(thread, NULL);
    }
    printf("%ld\n", total + cpu_time());
}

static volatile int is_over;

static void *hog(void *unused) {
    while (!is_over);
    return unused;
}

/* Shares one CPU with three busy threads, and prints how long the kernel says it has waited for it. */
static void *starved(void *unused) {
    struct sched_param none = {0};
    prctl(PR_SET_NAME, "starved");
    sched_setscheduler(0, SCHED_BATCH, &none);
    for (int i = 0; i < 60; i++) {
        usleep(5000);
        compute(MS);
    }
    long ran, waited;
    FILE *counts = fopen("/proc/thread-self/schedstat", "r");
    if (fscanf(counts, "%ld %ld", &ran, &waited) != 2) exit(1);
    printf("%ld\n", waited);
    return unused;
}

static void starve(void) {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    sched_setaffinity(0, sizeof one, &one);
    pthread_t threads[4];
    for (int i = 0; i < 4; i++) pthread_create(&threads[i], NULL, i ? hog : starved, NULL);
    pthread_join(threads[0], NULL);
    is_over = 1;
}

KEPT void large_frame(long nanos) {
    volatile char buffer[100 << 10];
    memset((char *)buffer, 1, sizeof buffer);
    compute(nanos);
    buffer[0]++;
}

KEPT int recurse(int depth) {
    volatile char frame[64];
    frame[0] = 1;
    if (depth == 0) compute(200 * MS);
    return depth == 0 ? 0 : recurse(depth - 1) + frame[0];
}

/* The two take turns, and their frames lie at the same addresses. */
KEPT int brief_caller(void) { return large_frame(3 * MS), 1; }
KEPT int other_caller(void) { return large_frame(3 * MS), 2; }

static void *take_turns(void *unused) {
    prctl(PR_SET_NAME, "turns");
    for (int i = 0; i < 30; i++) brief_caller(), other_caller();
    return unused;
}

static void deep_stacks(void) {
    pthread_t thread;
    large_frame(300 * MS);
    recurse(1000);
    pthread_create(&thread, NULL, take_turns, NULL);
    pthread_join(thread, NULL);
}

static void *outlive(void *unused) {
    prctl(PR_SET_NAME, "last");
    compute(50 * MS);
    return unused;
}

KEPT void in_fork(void) { compute(50 * MS); }

/* A fork that executes nothing, and a first thread that is not the last to end. */
static void family(void) {
    pthread_t thread;
    if (fork() == 0) in_fork(), _exit(0);
    wait(NULL);
    pthread_create(&thread, NULL, outlive, NULL);
    pthread_exit(NULL);
}

static void *until_killed(void *unused) {
    for (;;) compute(MS), usleep(1000);
    return unused;
}

/* Has a thread and a child before it is profiled. All end when its input does. */
static void serve(void) {
    pthread_t thread;
    int is_parent = fork() != 0;
    pthread_create(&thread, NULL, until_killed, NULL);
    if (is_parent) puts("ready"), fflush(stdout);
    getchar();
}

/* Prints the parent's resident kilobytes after 2,000 processes, and after 10,000 more. */
static void swarm(void) {
    char path[40];
    sprintf(path, "/proc/%d/statm", getppid());
    for (int i = 1; i <= 12000; i++) {
        if (vfork() == 0) {
            if (i % 20 == 0) execl("/bin/true", "true", NULL);
            _exit(0);
        }
        wait(NULL);
        if (i != 2000 && i != 12000) continue;
        long size, resident, shared;
        FILE *pages = fopen(path, "r");
        if (fscanf(pages, "%ld %ld %ld", &size, &resident, &shared) != 3) exit(1);
        printf("%ld\n", (resident - shared) * (getpagesize() / 1024));
    }
}

int main(int count, char **words) {
    if (!strcmp(words[1], "kernel")) kernel_time();
    if (!strcmp(words[1], "short")) short_threads();
    if (!strcmp(words[1], "starve")) starve();
    if (!strcmp(words[1], "deep")) deep_stacks();
    if (!strcmp(words[1], "family")) family();
    if (!strcmp(words[1], "serve")) serve();
    if (!strcmp(words[1], "swarm")) swarm();
    return 0;
}
