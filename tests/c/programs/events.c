/* Every macro, in what C and C++ have in common. The trace's path is in TRACKEVENT. */

#define _POSIX_C_SOURCE 200809L
#include "check.h"
#include <errno.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdbool.h>
#include <string.h>
#include <time.h>
#include <trackevent.h>

#ifdef __cplusplus
#define NOTHING nullptr
#else
#define NOTHING NULL
#endif

static int evaluated;

static int number(void) { return ++evaluated; }
static const char *word(const char *text) { return ++evaluated, text; }

static void arguments_are_evaluated(int times) {
    evaluated = 0;
    {
        TRACKEVENT_SCOPE(word("lazy"), word("lazy scope"), word("key"), number());
        TRACKEVENT_INSTANT("lazy", TRACKEVENT_FORMAT("lazy %d", number() > 0), "n", evaluated++);
        TRACKEVENT_COUNTER("lazy", "lazy counter", number());
        TRACKEVENT_BEGIN("lazy", word("lazy begin"), "n", number());
        TRACKEVENT_END();
    }
    CHECK(evaluated == times);
}

static void load(void) {
    TRACKEVENT_FUNCTION("io");
    TRACKEVENT_SCOPE("io", "read");
    TRACKEVENT_INSTANT("io", "miss");
}

static void values(void) {
    struct { unsigned small : 3; int negative : 5; } bits = {5, -3};
    enum { RED, GREEN } colour = GREEN;
    const bool yes = true;
    const char *absent = NOTHING;
    const uint64_t largest = UINT64_MAX;
    char array[8] = "array";
    TRACKEVENT_FUNCTION("values", "a", -1, "b", largest, "c", 1.5f, "d", 2.5, "e", yes, "f", "text", "g", array,
                        "h", absent, "i", bits.small + 0u, "j", bits.negative, "k", -GREEN,
                        "l", TRACKEVENT_TEXT("sized text", 5), "m", TRACKEVENT_FORMAT("%03d", 7), "n", 3.5L,
                        "o", "caf\xe9", "p", INT64_MIN);
    TRACKEVENT_INSTANT("values", "pointer", "address", &evaluated, "small", bits.small, "colour", colour);
    TRACKEVENT_INSTANT("values", "long", "a", TRACKEVENT_FORMAT("%127d", 1), "b", TRACKEVENT_FORMAT("%128d", 2),
                       "c", TRACKEVENT_FORMAT("%5000d", 3));
}

/* Once this is inlined its parameters are constants, but its one site must not keep them. */
static inline __attribute__((always_inline)) void chosen(const char *category, const char *name, const char *key) {
    TRACKEVENT_SCOPE(category, name);
    TRACKEVENT_INSTANT("names", "keyed", key, 1);
}

static void names(void) {
    static char buffer[] = "buffer 0";
    const char *absent = NOTHING;
    int i;
    chosen("first", "one", "x");
    chosen("second", "two", "y");
    for (i = 0; i < 2; i++) {
        buffer[7]++;
        TRACKEVENT_INSTANT("names", buffer);
        TRACKEVENT_INSTANT(TRACKEVENT_FORMAT("layer%d", i), i ? "odd" : "even");
    }
    TRACKEVENT_INSTANT(absent, absent, absent, absent, TRACKEVENT_TRACK(absent));
    TRACKEVENT_INSTANT("\xff", "bad \xff", "\xfe", 1);
}

static void phases(void) {
    TRACKEVENT_NAMED_SCOPE(query, "phases", "query", "table", "users");
    TRACKEVENT_BEGIN("phases", "lex");
    TRACKEVENT_NEXT("phases", "parse", "bytes", 12);
    TRACKEVENT_BEGIN("hidden", "filtered");
    TRACKEVENT_NEXT("hidden", "filtered too");
    TRACKEVENT_END("hidden");
    TRACKEVENT_INSTANT("phases", "still parsing");
    TRACKEVENT_END("nodes", 3);
    TRACKEVENT_END_SCOPE(query, "rows", 2);
    TRACKEVENT_INSTANT("phases", "after the query");
}

static void device(void) {
    static const trackevent_track gpu = {"GPU", 0, NOTHING};
    const trackevent_track queue = {"Queue", 2, &gpu};
    const uint64_t flow = trackevent_new_flow(), start = trackevent_now();
    trackevent_clock *ticks = trackevent_clock_new(250, start, 10.0, 8);
    struct timespec monotonic;
    uint64_t nanos;

    TRACKEVENT_INSTANT("gpu", "submit", TRACKEVENT_FLOW(flow), TRACKEVENT_AT(start));
    trackevent_clock_sync(ticks, 94, start + 2000);
    TRACKEVENT_SLICE("gpu", "draw", trackevent_clock_at(ticks, 4), trackevent_clock_at(ticks, 54),
                     TRACKEVENT_TRACK(&queue), TRACKEVENT_FLOW_END(flow), "triangles", 9);
    trackevent_clock_free(ticks);

    TRACKEVENT_BEGIN("gpu", "upload", TRACKEVENT_TRACK("Copies"), TRACKEVENT_AT(start + 10));
    TRACKEVENT_BEGIN("hidden", "filtered", TRACKEVENT_TRACK("Copies"));
    TRACKEVENT_END(TRACKEVENT_TRACK("Copies"));
    TRACKEVENT_END("gpu", TRACKEVENT_TRACK("Copies"), TRACKEVENT_AT(start + 40));
    {
        TRACKEVENT_SCOPE("gpu", "present", TRACKEVENT_TRACK(TRACKEVENT_FORMAT("Display %d", 1)));
    }
    TRACKEVENT_COUNTER("gpu", "depth", 3);
    TRACKEVENT_COUNTER("gpu", "load", 0.5, TRACKEVENT_UNIT("%"));
    TRACKEVENT_COUNTER("gpu", "VRAM", 4096u, TRACKEVENT_TRACK(&gpu), TRACKEVENT_UNIT("bytes"));

    clock_gettime(CLOCK_MONOTONIC, &monotonic);
    nanos = 1000000000u;
    nanos *= monotonic.tv_sec & INT64_MAX;
    nanos += monotonic.tv_nsec & INT32_MAX;
    TRACKEVENT_INSTANT("gpu", "vblank", TRACKEVENT_TRACK(&gpu), TRACKEVENT_AT(trackevent_from_monotonic(nanos)));
}

static jmp_buf recovery;

static __attribute__((noinline, noreturn)) void fail(void) {
    TRACKEVENT_SCOPE("jump", "abandoned");
    longjmp(recovery, 1);
}

static __attribute__((noinline)) void attempt(void) {
    if (!setjmp(recovery)) fail();
}

static void jump(void) {
    {
        TRACKEVENT_SCOPE("jump", "protected");
        attempt();
    }
    TRACKEVENT_INSTANT("jump", "recovered");
}

static void *work(void *unused) {
    int i;
    trackevent_set_thread_name("worker");
    for (i = 0; i < 2000; i++) {
        errno = EDOM;
        {
            TRACKEVENT_SCOPE("threads", "job");
            TRACKEVENT_INSTANT("threads", "step", "i", i, TRACKEVENT_TRACK("Steps"));
        }
        CHECK(errno == EDOM);
    }
    return unused;
}

int main(void) {
    trackevent_report report;
    pthread_t threads[3];
    int i;

    arguments_are_evaluated(0);
    CHECK(!TRACKEVENT_ENABLED("io"));
    CHECK(trackevent_start_from_env() == TRACKEVENT_OK);
    CHECK(trackevent_set_filter("-hidden,-lazy") == TRACKEVENT_OK);
#ifndef TRACKEVENT_DISABLED
    /* Only the category that is chosen at run time. */
    arguments_are_evaluated(1);
    CHECK(trackevent_set_filter("-hidden") == TRACKEVENT_OK);
    arguments_are_evaluated(9);
    CHECK(TRACKEVENT_ENABLED("io") && !TRACKEVENT_ENABLED("hidden") && !TRACKEVENT_ENABLED(word("hidden")));
#endif
    load();
    load();
    values();
    names();
    phases();
    device();
    jump();
    for (i = 0; i < 3; i++) CHECK(pthread_create(&threads[i], NOTHING, work, NOTHING) == 0);
    CHECK(trackevent_flush() == TRACKEVENT_OK);
    for (i = 0; i < 3; i++) CHECK(pthread_join(threads[i], NOTHING) == 0);
    trackevent_trigger("done \xff");

    CHECK(trackevent_finish_with_report(&report) == TRACKEVENT_OK);
    CHECK(report.dropped_events == 0 && report.cut_events == 0 && strcmp(report.warnings, "") == 0);
#ifndef TRACKEVENT_DISABLED
    CHECK(report.adjusted_slices == 1);
#endif
    arguments_are_evaluated(0);
    return 0;
}
