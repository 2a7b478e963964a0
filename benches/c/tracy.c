/* One iteration of each case, through Tracy's C interface. */

#include <string.h>
#include <tracy/TracyC.h>

void tracy_scope(uint64_t index, const char *text) {
    TracyCZoneN(zone, "work", 1);
    TracyCZoneEnd(zone);
    (void)index, (void)text;
}

void tracy_arguments(uint64_t index, const char *text) {
    TracyCZoneN(zone, "work", 1);
    TracyCZoneValue(zone, index);
    TracyCZoneValue(zone, index % 2 == 0);
    TracyCZoneText(zone, text, strlen(text));
    TracyCZoneEnd(zone);
}
