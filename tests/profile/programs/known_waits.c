/* A program that has never heard of us, and waits in many ways whose stacks and wakers are known.
 *
 * For each case, a thread named after it blocks in `CASE_wait`, under `inner` and `outer`. A thread
 * named `waker` ends that in `CASE_wake`. The argument is the number of rounds. */
#define _GNU_SOURCE
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

#define KEPT __attribute__((noinline, noclone))
#define LENGTH_MICROS 25000

static atomic_int may_wait, is_waiting;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
static sem_t semaphore;
static int ends[2];
static char byte;
/* Setting it after a call keeps the compiler from making that a tail call. */
static const char *volatile last;

static void hold(void) {
    may_wait = 1;
    while (!is_waiting) sched_yield();
    usleep(LENGTH_MICROS);
}

static void *sleeper(void *unused) {
    prctl(PR_SET_NAME, "waker");
    usleep(LENGTH_MICROS);
    return unused;
}

#define LOCKED(action) pthread_mutex_lock(&mutex); action; pthread_mutex_unlock(&mutex)
#define CASES(X) \
    X(mutex, LOCKED(), LOCKED(hold())) \
    X(signal, LOCKED(pthread_cond_wait(&condition, &mutex)), hold(); pthread_cond_signal(&condition)) \
    X(broadcast, LOCKED(pthread_cond_wait(&condition, &mutex)), hold(); pthread_cond_broadcast(&condition)) \
    X(join, pthread_t it; pthread_create(&it, 0, sleeper, 0); pthread_join(it, 0), hold()) \
    X(rwlock, pthread_rwlock_rdlock(&rwlock); pthread_rwlock_unlock(&rwlock), \
      pthread_rwlock_wrlock(&rwlock); hold(); pthread_rwlock_unlock(&rwlock)) \
    X(semaphore, sem_wait(&semaphore), hold(); sem_post(&semaphore)) \
    X(pipe, if (read(ends[0], &byte, 1) < 0) abort(), hold(); if (write(ends[1], "", 1) < 0) abort()) \
    X(poll, poll(0, 0, LENGTH_MICROS / 1000), hold()) \
    X(sleep, usleep(LENGTH_MICROS), hold())

#define DEFINE(name, wait, wake) \
    KEPT void name##_wait(void) { wait; last = #name; } \
    KEPT void name##_wake(void) { wake; last = #name " is woken"; }
CASES(DEFINE)

#define LIST(name, wait, wake) {#name, name##_wait, name##_wake},
static struct Case {
    const char *name;
    void (*wait)(void), (*wake)(void);
} cases[] = {CASES(LIST)};

KEPT void inner(struct Case *it) {
    is_waiting = 1;
    it->wait();
    last = "inner";
}

KEPT void *outer(void *it) {
    prctl(PR_SET_NAME, ((struct Case *)it)->name);
    while (!may_wait) sched_yield();
    inner(it);
    return 0;
}

static void *waker(void *it) {
    prctl(PR_SET_NAME, "waker");
    ((struct Case *)it)->wake();
    return 0;
}

int main(int count, char **arguments) {
    if (count != 2 || pipe(ends) || sem_init(&semaphore, 0, 0)) return 1;
    for (int rounds = atoi(arguments[1]); rounds > 0; rounds--)
        for (struct Case *it = cases; it < cases + sizeof cases / sizeof *cases; it++) {
            pthread_t threads[2];
            may_wait = is_waiting = 0;
            pthread_create(&threads[0], 0, outer, it);
            pthread_create(&threads[1], 0, waker, it);
            pthread_join(threads[0], 0);
            pthread_join(threads[1], 0);
        }
}
