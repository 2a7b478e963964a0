/* A host that loads and unloads a C plugin, whose path is its argument. With IS_PLUGIN, that plugin. */

#include "check.h"
#include <dlfcn.h>
#include <trackevent.h>

#ifdef IS_PLUGIN

void work(int round);
void work(int round) {
    TRACKEVENT_FUNCTION("plugin");
    TRACKEVENT_INSTANT("plugin", "step", "round", round);
}

#else

int main(int count, char **arguments) {
    int round;
    CHECK(count == 2 && trackevent_start_from_env() == TRACKEVENT_OK);
    for (round = 0; round < 20; round++) {
        void (*work)(int);
        void *plugin = dlopen(arguments[1], RTLD_NOW);
        CHECK(plugin);
        *(void **)&work = dlsym(plugin, "work");
        work(round);
        CHECK(dlclose(plugin) == 0 && !dlopen(arguments[1], RTLD_NOW | RTLD_NOLOAD));
        /* This resets every site that the library knows. */
        CHECK(trackevent_set_filter(round % 2 ? "" : "-plugin") == TRACKEVENT_OK);
    }
    return trackevent_finish() != TRACKEVENT_OK;
}

#endif
