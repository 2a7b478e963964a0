/* Starts, errors, forks and signals. It runs in an empty folder, with TRACKEVENT unset. */

#define _POSIX_C_SOURCE 200809L
#include "check.h"
#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <trackevent.h>
#include <unistd.h>

#define OK(call) CHECK((call) == TRACKEVENT_OK && strcmp(trackevent_error_message(), "") == 0)
#define FAILS(call, status, words) CHECK((call) == (status) && strstr(trackevent_error_message(), words))

static void errors(void) {
    OK(trackevent_finish());
    OK(trackevent_flush());
    FAILS(trackevent_snapshot("none"), TRACKEVENT_ERROR_BAD_SETTING, "needs a recording");
    FAILS(trackevent_set_filter("io"), TRACKEVENT_ERROR_BAD_SETTING, "needs a recording");
    FAILS(trackevent_start(NULL), TRACKEVENT_ERROR_BAD_SETTING, "null");
    errno = EDOM;
    FAILS(trackevent_start("/dev/null/trace"), TRACKEVENT_ERROR_IO, "/dev/null/trace");
    CHECK(errno == EDOM);

    setenv("TRACKEVENT", "unused", 1);
    setenv("TRACKEVENT_OUTPUT", "rong", 1);
    FAILS(trackevent_start_from_env(), TRACKEVENT_ERROR_BAD_SETTING, "`rong`");
    unsetenv("TRACKEVENT");
    unsetenv("TRACKEVENT_OUTPUT");
}

static void odd_input(void) {
    trackevent_track circle = {"circle", 0, &circle};
    trackevent_report report;
    OK(trackevent_start("caf\xe9"));
    FAILS(trackevent_start("second"), TRACKEVENT_ERROR_ALREADY_RECORDING, "already");

    /* A library that is asked for nothing leaves the program's recording alone. */
    OK(trackevent_start_from_env());
    FAILS(trackevent_snapshot("none"), TRACKEVENT_ERROR_BAD_SETTING, "ring");
    OK(trackevent_finish());

    OK(trackevent_set_filter(NULL));
    trackevent_set_thread_name(NULL);
    trackevent_trigger(NULL);
    trackevent_clock_sync(NULL, 0, 0);
    trackevent_clock_free(NULL);
    TRACKEVENT_END();
    TRACKEVENT_INSTANT("odd", "in a circle", TRACKEVENT_TRACK(&circle));
    TRACKEVENT_INSTANT("odd", "no track", TRACKEVENT_TRACK((trackevent_track *)NULL));
    TRACKEVENT_INSTANT("odd", "no time", TRACKEVENT_AT(trackevent_clock_at(NULL, 0)));
    TRACKEVENT_SLICE("odd", "backwards", 2, 1);
    TRACKEVENT_COUNTER("odd", "no number", "text");
    OK(trackevent_finish_with_report(&report));
    CHECK(report.dropped_events == 3);
}

static void on_signal(int number) { (void)number, trackevent_trigger("signal"); }

static void ring(void) {
    setenv("TRACKEVENT", "ring", 1);
    setenv("TRACKEVENT_OUTPUT", "ring=1M", 1);
    OK(trackevent_start_from_env());
    unsetenv("TRACKEVENT_OUTPUT");
    TRACKEVENT_INSTANT("ring", "early");
    OK(trackevent_snapshot("snapshot"));
    signal(SIGUSR1, on_signal);
    raise(SIGUSR1);
    OK(trackevent_finish());
}

static void shared_and_forked(void) {
    int status;
    setenv("TRACKEVENT", "parent", 1);
    OK(trackevent_start_from_env());
    OK(trackevent_start_from_env());
    OK(trackevent_finish());
    TRACKEVENT_INSTANT("fork", "in the parent");
    if (fork() == 0) {
        TRACKEVENT_INSTANT("fork", "in the child");
        OK(trackevent_finish());
        _exit(0);
    }
    CHECK(wait(&status) > 0 && status == 0);
}

int main(void) {
    errors();
    odd_input();
    ring();
    /* The exit finishes this one. */
    shared_and_forked();
    return 0;
}
