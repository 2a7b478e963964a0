/* Calls a Rust library that calls back. `host c` starts the recording here, and `host rust` there. The
 * library is linked in, or else its path is the second argument. */

#include "check.h"
#include <dlfcn.h>
#include <string.h>
#include <trackevent.h>

typedef void action(void);
action plugin_start, plugin_finish;
void plugin_work(action *callback);

static void callback(void) { TRACKEVENT_FUNCTION("host"); }

int main(int count, char **arguments) {
    const int starts_here = count > 1 && strcmp(arguments[1], "c") == 0;
    int round;
#ifdef IS_LINKED
    action *start = plugin_start, *finish = plugin_finish;
    void (*work)(action *) = plugin_work;
#else
    action *start, *finish;
    void (*work)(action *);
    void *plugin = dlopen(arguments[2], RTLD_NOW | RTLD_LOCAL);
    CHECK(plugin);
    *(void **)&start = dlsym(plugin, "plugin_start");
    *(void **)&finish = dlsym(plugin, "plugin_finish");
    *(void **)&work = dlsym(plugin, "plugin_work");
#endif

    work(callback);
    if (starts_here) CHECK(trackevent_start_from_env() == TRACKEVENT_OK);
    else start();
    for (round = 0; round < 2; round++) {
        TRACKEVENT_SCOPE("host", "in C", "round", round);
        work(callback);
    }
    if (starts_here) CHECK(trackevent_finish() == TRACKEVENT_OK);
    else finish();
    CHECK(!TRACKEVENT_ENABLED("host"));
    return 0;
}
