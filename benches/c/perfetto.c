/* One iteration of each case, through Perfetto's C interface. */

#include <perfetto_c.h>

#define CATEGORIES(C) C(bench, "bench", "The benchmark")
PERFETTO_TE_CATEGORIES_DEFINE(CATEGORIES)

void perfetto_register(void) { PERFETTO_TE_REGISTER_CATEGORIES(CATEGORIES); }

void perfetto_scope(uint64_t index, const char *text) {
    PERFETTO_TE(bench, PERFETTO_TE_SLICE_BEGIN("work"));
    PERFETTO_TE(bench, PERFETTO_TE_SLICE_END());
    (void)index, (void)text;
}

void perfetto_arguments(uint64_t index, const char *text) {
    PERFETTO_TE(bench, PERFETTO_TE_SLICE_BEGIN("work"), PERFETTO_TE_ARG_INT64("index", (int64_t)index),
                PERFETTO_TE_ARG_BOOL("even", index % 2 == 0), PERFETTO_TE_ARG_STRING("text", text));
    PERFETTO_TE(bench, PERFETTO_TE_SLICE_END());
}
