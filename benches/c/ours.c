/* One iteration of each case, through trackevent.h. */

#include <stdbool.h>
#include <trackevent.h>

int ours_start(const char *path) { return trackevent_start(path); }
int ours_finish(void) { return trackevent_finish(); }

void ours_scope(uint64_t index, const char *text) {
    TRACKEVENT_SCOPE("bench", "work");
    (void)index, (void)text;
}

void ours_arguments(uint64_t index, const char *text) {
    TRACKEVENT_SCOPE("bench", "work", "index", (int64_t)index, "even", (bool)(index % 2 == 0), "text", text);
}
