/* trackevent: writes Perfetto's native traces from C11 and C++17. The manual is docs/c.md.
 *
 *     trackevent_start("app.perfetto-trace");
 *     {
 *         TRACKEVENT_SCOPE("io", "load", "bytes", size, "path", path);
 *     }
 *     trackevent_finish();
 *
 * Any thread may use any of this, and none of it changes errno. Only trackevent_trigger is safe in a
 * signal handler. Define TRACKEVENT_DISABLED to compile all of it out, with nothing to link.
 *
 * Names with `detail` in them, and those that end in an underscore, are not for programs.
 *
 * SPDX-License-Identifier: MIT OR Apache-2.0 */

#ifndef TRACKEVENT_H
#define TRACKEVENT_H

#if !defined(__GNUC__)
#error "trackevent.h needs GCC or Clang"
#elif defined(__cplusplus) && __cplusplus < 201703L
#error "trackevent.h needs C++17 or later"
#endif

#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

/* ==== Events ====
 *
 * An event takes a category, a name, and then up to 16 annotations and options. An annotation is two
 * arguments: a key and a value. While nothing records, a macro evaluates none of its arguments. */

/* (category, name, ...): a slice from here to the end of the block. This is a declaration. */
#define TRACKEVENT_SCOPE(...) TRACKEVENT_NAMED_SCOPE(TRACKEVENT_DETAIL_FRESH_NAME, __VA_ARGS__)

/* (category, ...): a scope that is named after the function around it. */
#define TRACKEVENT_FUNCTION(...) TRACKEVENT_DETAIL_FUNCTION(__VA_ARGS__, ~)

/* (variable, category, name, ...): a scope that TRACKEVENT_END_SCOPE can end before its block does. */
#define TRACKEVENT_NAMED_SCOPE(variable, ...) \
    TRACKEVENT_DETAIL_GUARD(variable) = TRACKEVENT_DETAIL_EVENT(SCOPE, __VA_ARGS__, ~)

/* (variable, ...): ends that scope now, and adds annotations and flows to it. */
#define TRACKEVENT_END_SCOPE(...) TRACKEVENT_DETAIL_END_SCOPE(__VA_ARGS__, ~)

/* (category, name, ...): a slice that lasts until TRACKEVENT_END or TRACKEVENT_NEXT on its track. */
#define TRACKEVENT_BEGIN(...) ((void)TRACKEVENT_DETAIL_EVENT(BEGIN, __VA_ARGS__, ~))

/* (category, name, ...): an end and a begin, with one reading of the clock. */
#define TRACKEVENT_NEXT(...) ((void)TRACKEVENT_DETAIL_EVENT(NEXT, __VA_ARGS__, ~))

/* (...): ends the innermost begin, never a scope. A category may come first, and is ignored. */
#define TRACKEVENT_END(...) \
    TRACKEVENT_DETAIL_JOIN(TRACKEVENT_DETAIL_END_, TRACKEVENT_DETAIL_PARITY(__VA_ARGS__))(__VA_ARGS__, ~)

/* (category, name, ...): a moment. */
#define TRACKEVENT_INSTANT(...) ((void)TRACKEVENT_DETAIL_EVENT(INSTANT, __VA_ARGS__, ~))

/* (category, name, start, end, ...): a finished slice. These may overlap and come in any order. */
#define TRACKEVENT_SLICE(...) TRACKEVENT_DETAIL_SLICE(__VA_ARGS__, ~)

/* (category, name, value, ...): a sample of a number over time. It takes options, but no annotations. */
#define TRACKEVENT_COUNTER(...) TRACKEVENT_DETAIL_COUNTER(__VA_ARGS__, ~)

/* Whether any recording wants the category, so that costly preparation can be skipped. */
#define TRACKEVENT_ENABLED(category) TRACKEVENT_DETAIL_ENABLED(category)

/* ==== Options, each of which stands where a key and its value would ==== */

/* The event's track, or a counter's parent: a name, or the address of a trackevent_track. */
#define TRACKEVENT_TRACK(track) TRACKEVENT_DETAIL_PLACING, TRACKEVENT_DETAIL_TRACK_OF(track)

/* The event's time, from trackevent_now, trackevent_from_monotonic or trackevent_clock_at. */
#define TRACKEVENT_AT(time) TRACKEVENT_DETAIL_PLACING, trackevent_detail_number(TRACKEVENT_DETAIL_VALUE_TIME, time)

/* Starts or continues a chain of arrows, or ends it. The id is from trackevent_new_flow, or your own. */
#define TRACKEVENT_FLOW(id) "", trackevent_detail_number(TRACKEVENT_DETAIL_VALUE_FLOW, id)
#define TRACKEVENT_FLOW_END(id) "", trackevent_detail_number(TRACKEVENT_DETAIL_VALUE_FLOW_END, id)

/* A counter's unit. Perfetto knows "bytes", "ns" and "count", and shows any other as it is. */
#define TRACKEVENT_UNIT(name) "", trackevent_detail_textual(TRACKEVENT_DETAIL_OPTION_UNIT, TRACKEVENT_DETAIL_TEXT_OF(name))

/* ==== Texts, for wherever the arguments of a macro above take a string ==== */

/* (format, ...): as by printf, and of any length. */
#define TRACKEVENT_FORMAT(...) trackevent_detail_format(&trackevent_heap_, TRACKEVENT_DETAIL_BUFFER, __VA_ARGS__)

/* Bytes that need not end in a zero. */
#define TRACKEVENT_TEXT(data, size) trackevent_detail_sized(data, size)

/* ==== Types ==== */

#ifdef __cplusplus
#define TRACKEVENT_DETAIL_NULL nullptr
#define TRACKEVENT_DETAIL_ZEROED = {}
#define TRACKEVENT_DETAIL_CAST(type, value) static_cast<type>(value)
extern "C" {
#else
#define TRACKEVENT_DETAIL_NULL ((void *)0)
#define TRACKEVENT_DETAIL_ZEROED
#define TRACKEVENT_DETAIL_CAST(type, value) ((type)(value))
#endif

/* After any but the first, trackevent_error_message says more. */
typedef enum trackevent_status {
    TRACKEVENT_OK = 0,
    /* A file could not be created or written. */
    TRACKEVENT_ERROR_IO = 1,
    /* A path, a filter or an environment variable cannot work as given. */
    TRACKEVENT_ERROR_BAD_SETTING = 2,
    TRACKEVENT_ERROR_ALREADY_RECORDING = 3,
    /* The recording belongs to the process that this one was forked from. */
    TRACKEVENT_ERROR_FORKED = 4,
    /* The program was compiled with TRACKEVENT_DISABLED. */
    TRACKEVENT_ERROR_DISABLED = 5,
    TRACKEVENT_ERROR_OTHER = 6
} trackevent_status;

/* A row of the timeline. It is a plain value that nothing keeps, and equal ones are one track. */
struct trackevent_track {
    const char *name TRACKEVENT_DETAIL_ZEROED;
    /* Tells apart the tracks that have one name and parent. */
    uint64_t id TRACKEVENT_DETAIL_ZEROED;
    /* Null for a track directly under the process. A chain is cut at 64 tracks. */
    const struct trackevent_track *parent TRACKEVENT_DETAIL_ZEROED;
};
typedef struct trackevent_track trackevent_track;

/* What a recording could not write as it was given. See docs/limits.md. */
typedef struct trackevent_report {
    uint64_t dropped_events;
    uint64_t cut_events;
    uint64_t adjusted_slices;
    /* A line for each, or "". It lasts as long as a text from trackevent_error_message. */
    const char *warnings;
} trackevent_report;

/* Another clock, such as a GPU's, tied to the trace's by sync points. */
typedef struct trackevent_clock trackevent_clock;

/* ==== Functions ==== */

#define TRACKEVENT_DETAIL_API extern __attribute__((visibility("default")))
#define TRACKEVENT_DETAIL_INLINE static inline __attribute__((always_inline, unused))

#ifndef TRACKEVENT_DISABLED

/* Starts recording every category to a file. */
TRACKEVENT_DETAIL_API trackevent_status trackevent_start(const char *path);

/* Starts what TRACKEVENT and the variables beside it ask for, which may be nothing. If several parts of
 * a program call this, they share one recording, and it runs until each has finished. */
TRACKEVENT_DETAIL_API trackevent_status trackevent_start_from_env(void);

/* Undoes the latest start that succeeded, if any: writes out every thread's events and closes the
 * output. An exit does the same, but cannot return an error. */
TRACKEVENT_DETAIL_API trackevent_status trackevent_finish(void);
TRACKEVENT_DETAIL_API trackevent_status trackevent_finish_with_report(trackevent_report *report);

/* Waits until the output has every event so far. */
TRACKEVENT_DETAIL_API trackevent_status trackevent_flush(void);

/* Writes what a ring holds to a file, while the recording goes on. */
TRACKEVENT_DETAIL_API trackevent_status trackevent_snapshot(const char *path);

/* From now on records only some categories, such as "net,gpu,-gpu.memory". "" or null is all of them. */
TRACKEVENT_DETAIL_API trackevent_status trackevent_set_filter(const char *filter);

/* Why the last of the calls above on this thread failed, or "". It lasts until the next of them. */
TRACKEVENT_DETAIL_API const char *trackevent_error_message(void);

/* Marks this moment, and has a ring write a dump. */
TRACKEVENT_DETAIL_API void trackevent_trigger(const char *name);

/* Names the calling thread in traces. The default is the system's name for it. */
TRACKEVENT_DETAIL_API void trackevent_set_thread_name(const char *name);

/* An id that no other flow has, in any process. */
TRACKEVENT_DETAIL_API uint64_t trackevent_new_flow(void);

/* Nanoseconds on the trace's clock: now, or at a reading of CLOCK_MONOTONIC. */
TRACKEVENT_DETAIL_API uint64_t trackevent_now(void);
TRACKEVENT_DETAIL_API uint64_t trackevent_from_monotonic(uint64_t nanos);

/* A clock that read `ticks` at `time`. Its counter wraps after `counter_bits`, where 0 is never. */
TRACKEVENT_DETAIL_API trackevent_clock *trackevent_clock_new(uint64_t ticks, uint64_t time, double nanos_per_tick,
                                                             uint32_t counter_bits);
/* Adds a sync point, which cancels drift. Do so at least twice in each turn of a counter that wraps. */
TRACKEVENT_DETAIL_API void trackevent_clock_sync(trackevent_clock *device, uint64_t ticks, uint64_t time);
/* The time at which the clock read `ticks`. */
TRACKEVENT_DETAIL_API uint64_t trackevent_clock_at(const trackevent_clock *device, uint64_t ticks);
TRACKEVENT_DETAIL_API void trackevent_clock_free(trackevent_clock *device);

#else

TRACKEVENT_DETAIL_INLINE trackevent_status trackevent_start(const char *path) {
    return (void)path, TRACKEVENT_ERROR_DISABLED;
}
TRACKEVENT_DETAIL_INLINE trackevent_status trackevent_start_from_env(void) { return TRACKEVENT_OK; }
TRACKEVENT_DETAIL_INLINE trackevent_status trackevent_finish(void) { return TRACKEVENT_OK; }
TRACKEVENT_DETAIL_INLINE trackevent_status trackevent_finish_with_report(trackevent_report *report) {
    const trackevent_report clean = {0, 0, 0, ""};
    if (report) *report = clean;
    return TRACKEVENT_OK;
}
TRACKEVENT_DETAIL_INLINE trackevent_status trackevent_flush(void) { return TRACKEVENT_OK; }
TRACKEVENT_DETAIL_INLINE trackevent_status trackevent_snapshot(const char *path) { return trackevent_start(path); }
TRACKEVENT_DETAIL_INLINE trackevent_status trackevent_set_filter(const char *filter) {
    return (void)filter, TRACKEVENT_OK;
}
TRACKEVENT_DETAIL_INLINE const char *trackevent_error_message(void) { return "tracing is compiled out"; }
TRACKEVENT_DETAIL_INLINE void trackevent_trigger(const char *name) { (void)name; }
TRACKEVENT_DETAIL_INLINE void trackevent_set_thread_name(const char *name) { (void)name; }
TRACKEVENT_DETAIL_INLINE uint64_t trackevent_new_flow(void) { return 0; }
TRACKEVENT_DETAIL_INLINE uint64_t trackevent_now(void) { return 0; }
TRACKEVENT_DETAIL_INLINE uint64_t trackevent_from_monotonic(uint64_t nanos) { return nanos; }
TRACKEVENT_DETAIL_INLINE trackevent_clock *trackevent_clock_new(uint64_t ticks, uint64_t time, double nanos_per_tick,
                                                                uint32_t counter_bits) {
    (void)ticks, (void)time, (void)nanos_per_tick, (void)counter_bits;
    return TRACKEVENT_DETAIL_NULL;
}
TRACKEVENT_DETAIL_INLINE void trackevent_clock_sync(trackevent_clock *device, uint64_t ticks, uint64_t time) {
    (void)device, (void)ticks, (void)time;
}
TRACKEVENT_DETAIL_INLINE uint64_t trackevent_clock_at(const trackevent_clock *device, uint64_t ticks) {
    return (void)device, ticks;
}
TRACKEVENT_DETAIL_INLINE void trackevent_clock_free(trackevent_clock *device) { (void)device; }

#endif

/* ==== The rest is how the macros work ====
 *
 * A macro first loads one word of the library, the gate, which is zero while nothing records. Past the
 * gate it asks whether its site is wanted, and only then evaluates its arguments into an array of fields.
 * The site is a static, with all that is known at compile time. The library keeps no pointer to it, so the
 * code that holds it may be unloaded.
 *
 * tests/c/drift.rs holds these declarations against the library's. */

enum {
    TRACKEVENT_DETAIL_KIND_SCOPE = 1,
    TRACKEVENT_DETAIL_KIND_BEGIN = 3,
    TRACKEVENT_DETAIL_KIND_NEXT = 4,
    TRACKEVENT_DETAIL_KIND_INSTANT = 6,
    TRACKEVENT_DETAIL_KIND_INTERVAL = 7,
    TRACKEVENT_DETAIL_KIND_SAMPLE = 8
};

enum { TRACKEVENT_DETAIL_FLAG_IS_FIXED = 1, TRACKEVENT_DETAIL_FLAG_HAS_PUBLIC_NAME = 2 };

enum {
    TRACKEVENT_DETAIL_VALUE_NOTHING = 0,
    TRACKEVENT_DETAIL_VALUE_BOOL = 1,
    TRACKEVENT_DETAIL_VALUE_INT = 2,
    TRACKEVENT_DETAIL_VALUE_UINT = 3,
    TRACKEVENT_DETAIL_VALUE_FLOAT = 4,
    TRACKEVENT_DETAIL_VALUE_POINTER = 5,
    TRACKEVENT_DETAIL_VALUE_TEXT = 6,
    TRACKEVENT_DETAIL_VALUE_TIME = 65,
    TRACKEVENT_DETAIL_VALUE_END_TIME = 66,
    TRACKEVENT_DETAIL_VALUE_FLOW = 67,
    TRACKEVENT_DETAIL_VALUE_FLOW_END = 68,
    TRACKEVENT_DETAIL_OPTION_TRACK = 1024,
    TRACKEVENT_DETAIL_OPTION_TRACK_NAME = 1025,
    TRACKEVENT_DETAIL_OPTION_UNIT = 1026
};

/* The size of a text that ends at its first zero. */
#define TRACKEVENT_DETAIL_TERMINATED SIZE_MAX

typedef struct trackevent_detail_text {
    const char *data;
    size_t size;
} trackevent_detail_text;

/* A number, or in `bits` the address of a text or a track. */
typedef struct trackevent_detail_value {
    uint32_t kind;
    size_t size;
    uint64_t bits;
} trackevent_detail_value;

typedef struct trackevent_detail_field {
    trackevent_detail_text key;
    trackevent_detail_value value;
} trackevent_detail_field;

/* It holds no pointer, so a `goto` that skips its initializer does no harm. */
typedef struct trackevent_detail_scope {
    uint64_t opened;
    uint64_t track_key;
} trackevent_detail_scope;

/* The category and the name are null unless they are literals. */
typedef struct trackevent_detail_site {
    void *place;
    trackevent_detail_text category;
    trackevent_detail_text name;
    const char *file;
    uint32_t line;
    uint32_t kind;
    uint32_t flags;
} trackevent_detail_site;

/* The number changes with any change here that a compiled program would notice, which then cannot link. */
TRACKEVENT_DETAIL_API int64_t trackevent_detail_gate_1[16];
TRACKEVENT_DETAIL_API uint64_t trackevent_detail_decide(void);
TRACKEVENT_DETAIL_API uint64_t trackevent_detail_wants(trackevent_detail_site *site);
TRACKEVENT_DETAIL_API uint64_t trackevent_detail_narrow(uint64_t recipients, trackevent_detail_text category);
TRACKEVENT_DETAIL_API uint64_t trackevent_detail_open(trackevent_detail_site *site);
TRACKEVENT_DETAIL_API void trackevent_detail_close(trackevent_detail_scope scope);
TRACKEVENT_DETAIL_API void trackevent_detail_close_with(trackevent_detail_scope scope, trackevent_detail_field *fields,
                                                        size_t count);
TRACKEVENT_DETAIL_API void trackevent_detail_end(trackevent_detail_field *fields, size_t count);
TRACKEVENT_DETAIL_API trackevent_detail_scope trackevent_detail_emit(trackevent_detail_site *site, uint64_t recipients,
                                                                     trackevent_detail_field *fields, size_t count,
                                                                     trackevent_detail_text name,
                                                                     trackevent_detail_text category);

#ifdef TRACKEVENT_DISABLED
/* The arguments stay in code that is never reached, so they are checked, and count as used. */
#define TRACKEVENT_DETAIL_IF(condition) if (0)
#define TRACKEVENT_DETAIL_STATIC
#define TRACKEVENT_DETAIL_GUARD(variable) trackevent_detail_scope variable __attribute__((unused))
#else
#define TRACKEVENT_DETAIL_IF(condition) if (__builtin_expect(condition, 0))
#define TRACKEVENT_DETAIL_STATIC static
#define TRACKEVENT_DETAIL_GUARD(variable) \
    trackevent_detail_scope variable __attribute__((cleanup(trackevent_detail_leave), unused))
#endif

/* The gate is negative after a change to the recordings, until a call has decided it again. */
TRACKEVENT_DETAIL_INLINE int trackevent_detail_is_recording(void) {
    const int64_t gate = __atomic_load_n(trackevent_detail_gate_1, __ATOMIC_RELAXED);
    return __builtin_expect(gate != 0, 0) && (__builtin_expect(gate > 0, 1) || trackevent_detail_decide() != 0);
}

TRACKEVENT_DETAIL_INLINE void trackevent_detail_leave(const trackevent_detail_scope *scope) {
    if (__builtin_expect(scope->opened != 0, 0)) trackevent_detail_close(*scope);
}

/* ---- Texts and values ---- */

TRACKEVENT_DETAIL_INLINE trackevent_detail_text trackevent_detail_sized(const char *data, size_t size) {
    const trackevent_detail_text text = {data, size};
    return text;
}

TRACKEVENT_DETAIL_INLINE trackevent_detail_value trackevent_detail_number(uint32_t kind, uint64_t bits) {
    const trackevent_detail_value value = {kind, 0, bits};
    return value;
}

TRACKEVENT_DETAIL_INLINE trackevent_detail_value trackevent_detail_address(uint32_t kind, const volatile void *address) {
    uintptr_t bits;
    __builtin_memcpy(&bits, &address, sizeof bits);
    return trackevent_detail_number(kind, bits);
}

TRACKEVENT_DETAIL_INLINE trackevent_detail_value trackevent_detail_textual(uint32_t kind, trackevent_detail_text text) {
    trackevent_detail_value value = trackevent_detail_address(kind, text.data);
    value.size = text.size;
    return value;
}

TRACKEVENT_DETAIL_INLINE trackevent_detail_value trackevent_detail_int(int64_t number) {
    return trackevent_detail_number(TRACKEVENT_DETAIL_VALUE_INT, TRACKEVENT_DETAIL_CAST(uint64_t, number));
}

TRACKEVENT_DETAIL_INLINE trackevent_detail_value trackevent_detail_double(double number) {
    uint64_t bits;
    __builtin_memcpy(&bits, &number, sizeof bits);
    return trackevent_detail_number(TRACKEVENT_DETAIL_VALUE_FLOAT, bits);
}

TRACKEVENT_DETAIL_INLINE trackevent_detail_field trackevent_detail_pair(trackevent_detail_text key,
                                                                        trackevent_detail_value value) {
    const trackevent_detail_field field = {key, value};
    return field;
}

#define TRACKEVENT_DETAIL_NO_TEXT trackevent_detail_sized(TRACKEVENT_DETAIL_NULL, 0)
#define TRACKEVENT_DETAIL_NO_VALUE trackevent_detail_number(TRACKEVENT_DETAIL_VALUE_NOTHING, 0)

/* The type of the key of an option that says where or when. */
struct trackevent_detail_placing;
#define TRACKEVENT_DETAIL_PLACING TRACKEVENT_DETAIL_CAST(struct trackevent_detail_placing *, TRACKEVENT_DETAIL_NULL)

/* ---- Formatting ----
 *
 * A text that does not fit its buffer on the stack goes into a block on the heap. Each block starts with
 * the address of the event's previous one, and all are freed when the event is done. */

enum { TRACKEVENT_DETAIL_BUFFER_BYTES = 128 };

#pragma GCC diagnostic push
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wformat-truncation"
#endif
static inline __attribute__((format(printf, 3, 4), unused)) trackevent_detail_text
trackevent_detail_format(void **heap, char *buffer, const char *format, ...) {
    va_list arguments;
    int length;
    size_t size;
    char *block;
    if (!format) return TRACKEVENT_DETAIL_NO_TEXT;
    va_start(arguments, format);
    length = vsnprintf(buffer, TRACKEVENT_DETAIL_BUFFER_BYTES, format, arguments);
    va_end(arguments);
    if (length < 0) return trackevent_detail_sized(format, TRACKEVENT_DETAIL_TERMINATED);
    size = TRACKEVENT_DETAIL_CAST(size_t, length);
    if (length < TRACKEVENT_DETAIL_BUFFER_BYTES) return trackevent_detail_sized(buffer, size);

    block = TRACKEVENT_DETAIL_CAST(char *, __builtin_malloc(sizeof *heap + size + 1));
    if (!block) return trackevent_detail_sized("[cut: out of memory]", TRACKEVENT_DETAIL_TERMINATED);
    __builtin_memcpy(block, heap, sizeof *heap);
    *heap = block;
    block += sizeof *heap;
    va_start(arguments, format);
    length = vsnprintf(block, size + 1, format, arguments);
    va_end(arguments);
    return trackevent_detail_sized(length < 0 ? format : block, TRACKEVENT_DETAIL_TERMINATED);
}
#pragma GCC diagnostic pop

TRACKEVENT_DETAIL_INLINE void trackevent_detail_free_blocks(void **heap) {
    while (*heap) {
        void *block = *heap;
        __builtin_memcpy(heap, block, sizeof *heap);
        __builtin_free(block);
    }
}

#define TRACKEVENT_DETAIL_HEAP \
    void *trackevent_heap_ __attribute__((cleanup(trackevent_detail_free_blocks), unused)) = TRACKEVENT_DETAIL_NULL

/* ---- What differs between the two languages ----
 *
 * A literal is told from any other string with __builtin_constant_p, but only where the language needs a
 * constant. Elsewhere the answer could be yes for a parameter, in each place where its function is inlined,
 * and all those places share one site. */

#ifndef __cplusplus

TRACKEVENT_DETAIL_INLINE trackevent_detail_text trackevent_detail_terminated(const char *data) {
    return trackevent_detail_sized(data, TRACKEVENT_DETAIL_TERMINATED);
}
TRACKEVENT_DETAIL_INLINE trackevent_detail_text trackevent_detail_same_text(trackevent_detail_text text) { return text; }
TRACKEVENT_DETAIL_INLINE trackevent_detail_text trackevent_detail_no_key(struct trackevent_detail_placing *key) {
    return (void)key, TRACKEVENT_DETAIL_NO_TEXT;
}

#define TRACKEVENT_DETAIL_CONVERTER(name, type, result) \
    TRACKEVENT_DETAIL_INLINE trackevent_detail_value trackevent_detail_##name(type given) { return result; }
TRACKEVENT_DETAIL_CONVERTER(same_value, trackevent_detail_value, given)
TRACKEVENT_DETAIL_CONVERTER(bool, _Bool, trackevent_detail_number(TRACKEVENT_DETAIL_VALUE_BOOL, given))
TRACKEVENT_DETAIL_CONVERTER(uint, uint64_t, trackevent_detail_number(TRACKEVENT_DETAIL_VALUE_UINT, given))
TRACKEVENT_DETAIL_CONVERTER(float, float, trackevent_detail_double((double)given))
TRACKEVENT_DETAIL_CONVERTER(long_double, long double, trackevent_detail_double((double)given))
TRACKEVENT_DETAIL_CONVERTER(pointer, const volatile void *, trackevent_detail_address(TRACKEVENT_DETAIL_VALUE_POINTER, given))
TRACKEVENT_DETAIL_CONVERTER(bytes, trackevent_detail_text, trackevent_detail_textual(TRACKEVENT_DETAIL_VALUE_TEXT, given))
TRACKEVENT_DETAIL_CONVERTER(string, const char *, trackevent_detail_bytes(trackevent_detail_terminated(given)))
TRACKEVENT_DETAIL_CONVERTER(track, const trackevent_track *, trackevent_detail_address(TRACKEVENT_DETAIL_OPTION_TRACK, given))
TRACKEVENT_DETAIL_CONVERTER(track_bytes, trackevent_detail_text, trackevent_detail_textual(TRACKEVENT_DETAIL_OPTION_TRACK_NAME, given))
TRACKEVENT_DETAIL_CONVERTER(track_string, const char *, trackevent_detail_track_bytes(trackevent_detail_terminated(given)))

#define TRACKEVENT_DETAIL_TEXT_OF(text)                             \
    _Generic((text),                                                \
        trackevent_detail_text: trackevent_detail_same_text,        \
        struct trackevent_detail_placing *: trackevent_detail_no_key, \
        default: trackevent_detail_terminated)(text)

/* Class 5 is that of pointers. What else is left is a signed integer, or in GCC a bit-field. */
#define TRACKEVENT_DETAIL_VALUE_OF(value)                                                                       \
    _Generic((value),                                                                                           \
        trackevent_detail_value: trackevent_detail_same_value, trackevent_detail_text: trackevent_detail_bytes, \
        char *: trackevent_detail_string, const char *: trackevent_detail_string, _Bool: trackevent_detail_bool, \
        unsigned char: trackevent_detail_uint, unsigned short: trackevent_detail_uint,                          \
        unsigned: trackevent_detail_uint, unsigned long: trackevent_detail_uint,                                \
        unsigned long long: trackevent_detail_uint, float: trackevent_detail_float,                             \
        double: trackevent_detail_double, long double: trackevent_detail_long_double,                           \
        default: __builtin_choose_expr(__builtin_classify_type(_Generic((value), float: 0, default: (value))) == 5, \
                                       trackevent_detail_pointer, trackevent_detail_int))(value)

#define TRACKEVENT_DETAIL_TRACK_OF(track)                                                     \
    _Generic((track),                                                                         \
        char *: trackevent_detail_track_string, const char *: trackevent_detail_track_string, \
        trackevent_detail_text: trackevent_detail_track_bytes, default: trackevent_detail_track)(track)

#ifdef __clang__
/* Inside a constant, Clang takes no format for a literal. It checks the same call again where that runs. */
#define TRACKEVENT_DETAIL_CONSTANT(name, value)                                              \
    _Pragma("clang diagnostic push") _Pragma("clang diagnostic ignored \"-Wformat-security\"") \
    _Pragma("clang diagnostic ignored \"-Wformat-nonliteral\"") enum { name = (value) } _Pragma("clang diagnostic pop")
#else
#define TRACKEVENT_DETAIL_CONSTANT(name, value) enum { name = (value) }
#endif
#define TRACKEVENT_DETAIL_IS_LITERAL(text) \
    _Generic((text), char *: __builtin_constant_p(text), const char *: __builtin_constant_p(text), default: 0)
#define TRACKEVENT_DETAIL_IS_PLACING(key) _Generic((key), struct trackevent_detail_placing *: 1, default: 0)
#define TRACKEVENT_DETAIL_FIXED_TEXT(is_literal, text) \
    { __builtin_choose_expr(is_literal, text, TRACKEVENT_DETAIL_NULL), TRACKEVENT_DETAIL_TERMINATED }
#define TRACKEVENT_DETAIL_FUNCTION_NAME __func__
#define TRACKEVENT_DETAIL_BUFFER ((char[TRACKEVENT_DETAIL_BUFFER_BYTES]){0})
#define TRACKEVENT_DETAIL_ARRAY(length, ...) ((trackevent_detail_field[length]){__VA_ARGS__})

#else

} /* extern "C" */

extern "C++" {
#include <type_traits>

namespace trackevent_detail {

using text = trackevent_detail_text;
using value = trackevent_detail_value;

/* Strings and durations are known by their members, which spares each user <string> and <chrono>. */
template <class T, class = void>
inline constexpr bool is_string = false;
template <class T>
inline constexpr bool is_string<T, std::void_t<typename T::traits_type, decltype(std::declval<const T &>().data())>> =
    std::is_same_v<typename T::value_type, char>;

template <class T, class = void>
inline constexpr bool is_duration = false;
template <class T>
inline constexpr bool is_duration<T, std::void_t<typename T::period, decltype(std::declval<const T &>().count())>> = true;

constexpr text text_of(text given) { return given; }
constexpr text text_of(const char *given) { return {given, TRACKEVENT_DETAIL_TERMINATED}; }
template <class T, std::enable_if_t<is_string<T>, int> = 0>
constexpr text text_of(const T &given) {
    return {given.empty() ? "" : given.data(), given.size()};
}
template <class T, std::enable_if_t<std::is_same_v<T, trackevent_detail_placing>, int> = 0>
constexpr text text_of(T *) {
    return {nullptr, 0};
}

template <class T>
static inline value nanoseconds(const T &duration) {
    constexpr intmax_t numerator = T::period::num, denominator = T::period::den;
    const double nanos = static_cast<double>(duration.count()) * (1e9 * numerator / denominator);
    if (!(nanos > -9e18 && nanos < 9e18)) return trackevent_detail_double(nanos);
    if constexpr (std::is_integral_v<typename T::rep> && 1000000000 % denominator == 0) {
        const int64_t count = static_cast<int64_t>(duration.count());
        return trackevent_detail_int(count * numerator * (1000000000 / denominator));
    } else {
        return trackevent_detail_int(static_cast<int64_t>(nanos + (nanos < 0 ? -0.5 : 0.5)));
    }
}

template <class T>
TRACKEVENT_DETAIL_INLINE value value_of(const T &given) {
    using plain = std::remove_cv_t<T>;
    if constexpr (std::is_same_v<plain, value>) {
        return given;
    } else if constexpr (std::is_same_v<plain, bool>) {
        return trackevent_detail_number(TRACKEVENT_DETAIL_VALUE_BOOL, given);
    } else if constexpr (std::is_enum_v<plain>) {
        return trackevent_detail::value_of(static_cast<std::underlying_type_t<plain>>(given));
    } else if constexpr (std::is_integral_v<plain> && sizeof(plain) <= sizeof(uint64_t)) {
        constexpr uint32_t kind = std::is_signed_v<plain> ? TRACKEVENT_DETAIL_VALUE_INT : TRACKEVENT_DETAIL_VALUE_UINT;
        return trackevent_detail_number(kind, static_cast<uint64_t>(given));
    } else if constexpr (std::is_floating_point_v<plain>) {
        return trackevent_detail_double(static_cast<double>(given));
    } else if constexpr (is_duration<plain>) {
        return trackevent_detail::nanoseconds(given);
    } else if constexpr (is_string<plain> || std::is_same_v<plain, text> || std::is_convertible_v<const T &, const char *>) {
        return trackevent_detail_textual(TRACKEVENT_DETAIL_VALUE_TEXT, trackevent_detail::text_of(given));
    } else {
        static_assert(std::is_convertible_v<const T &, const volatile void *>,
                      "an annotation is a number, a bool, an enum, a string, a duration or a pointer");
        return trackevent_detail_address(TRACKEVENT_DETAIL_VALUE_POINTER, given);
    }
}

template <class T>
TRACKEVENT_DETAIL_INLINE value track_of(const T &given) {
    if constexpr (std::is_convertible_v<const T &, const trackevent_track *>) {
        return trackevent_detail_address(TRACKEVENT_DETAIL_OPTION_TRACK, static_cast<const trackevent_track *>(given));
    } else {
        return trackevent_detail_textual(TRACKEVENT_DETAIL_OPTION_TRACK_NAME, trackevent_detail::text_of(given));
    }
}

/* `Parser::parse`, from `int Parser::parse(int) const` and `parse`. */
constexpr text function_name(const char *signature, const char *name) {
    size_t length = 0;
    while (name[length]) length++;
    for (size_t at = 0; signature[at]; at++) {
        size_t matched = 0;
        while (matched < length && signature[at + matched] == name[matched]) matched++;
        if (matched < length || signature[at + length] != '(') continue;
        size_t start = at;
        for (int depth = 0; start > 0; start--) {
            const char before = signature[start - 1];
            depth += (before == '>' || before == ')') - (before == '<' || before == '(');
            if (depth < 0 || (depth == 0 && (before == ' ' || before == '*' || before == '&'))) break;
        }
        return {signature + start, at + length - start};
    }
    return {name, length};
}

/* As a temporary, this lasts until the event has been written. */
template <class T, size_t length>
struct array {
    T items[length];
    T *data() { return items; }
};

} /* namespace trackevent_detail */
} /* extern "C++" */

#define TRACKEVENT_DETAIL_TEXT_OF(text) ::trackevent_detail::text_of(text)
#define TRACKEVENT_DETAIL_VALUE_OF(value) ::trackevent_detail::value_of(value)
#define TRACKEVENT_DETAIL_TRACK_OF(track) ::trackevent_detail::track_of(track)
#define TRACKEVENT_DETAIL_CONSTANT(name, value) constexpr int name = (value)
#define TRACKEVENT_DETAIL_IS_LITERAL(text) (__builtin_constant_p(text) != 0)
#define TRACKEVENT_DETAIL_IS_PLACING(key) (::std::is_same_v<decltype(key), trackevent_detail_placing *>)
#define TRACKEVENT_DETAIL_FIXED_TEXT(is_literal, text) \
    ((is_literal) ? TRACKEVENT_DETAIL_TEXT_OF(text) : trackevent_detail_text{nullptr, 0})
#define TRACKEVENT_DETAIL_FUNCTION_NAME ::trackevent_detail::function_name(__PRETTY_FUNCTION__, __func__)
#define TRACKEVENT_DETAIL_BUFFER (::trackevent_detail::array<char, TRACKEVENT_DETAIL_BUFFER_BYTES>().data())
#define TRACKEVENT_DETAIL_ARRAY(length, ...) (::trackevent_detail::array<trackevent_detail_field, length>{{__VA_ARGS__}}.data())

#endif

/* ---- Lists of keys and values ----
 *
 * Neither language lets `...` be left out, so each list ends in a `~` that nothing uses. */

#define TRACKEVENT_DETAIL_PASTE(a, b) a##b
#define TRACKEVENT_DETAIL_JOIN(a, b) TRACKEVENT_DETAIL_PASTE(a, b)
#define TRACKEVENT_DETAIL_FRESH_NAME TRACKEVENT_DETAIL_JOIN(trackevent_detail_scope_, __COUNTER__)

#define TRACKEVENT_DETAIL_PICK(a1, a2, a3, a4, a5, a6, a7, a8, a9, a10, a11, a12, a13, a14, a15, a16, a17, a18, a19, \
                               a20, a21, a22, a23, a24, a25, a26, a27, a28, a29, a30, a31, a32, a33, picked, ...)    \
    picked
#define TRACKEVENT_DETAIL_PARITY(...)                                                                                \
    TRACKEVENT_DETAIL_PICK(__VA_ARGS__, 1, 0, 1, 0, 1, 0, 1, 0, 1, 0, 1, 0, 1, 0, 1, 0, 1, 0, 1, 0, 1, 0, 1, 0, 1, 0, \
                           1, 0, 1, 0, 1, 0, 1, ~)
#define TRACKEVENT_DETAIL_ODD a_key_has_no_value
#define TRACKEVENT_DETAIL_COUNT(...) TRACKEVENT_DETAIL_COUNT_OR(TRACKEVENT_DETAIL_ODD, __VA_ARGS__)
#define TRACKEVENT_DETAIL_COUNT_OR(x, ...)                                                                           \
    TRACKEVENT_DETAIL_PICK(__VA_ARGS__, 16, x, 15, x, 14, x, 13, x, 12, x, 11, x, 10, x, 9, x, 8, x, 7, x, 6, x, 5, x, \
                           4, x, 3, x, 2, x, 1, x, 0, ~)

/* `f(key, value)` for each pair. */
#define TRACKEVENT_DETAIL_EACH(f, ...) \
    TRACKEVENT_DETAIL_JOIN(TRACKEVENT_DETAIL_EACH_, TRACKEVENT_DETAIL_COUNT(__VA_ARGS__))(f, __VA_ARGS__)
#define TRACKEVENT_DETAIL_EACH_a_key_has_no_value(f, ...)
#define TRACKEVENT_DETAIL_EACH_0(f, ...)
#define TRACKEVENT_DETAIL_EACH_1(f, key, value, ...) f(key, value) TRACKEVENT_DETAIL_EACH_0(f, __VA_ARGS__)
#define TRACKEVENT_DETAIL_EACH_2(f, key, value, ...) f(key, value) TRACKEVENT_DETAIL_EACH_1(f, __VA_ARGS__)
#define TRACKEVENT_DETAIL_EACH_3(f, key, value, ...) f(key, value) TRACKEVENT_DETAIL_EACH_2(f, __VA_ARGS__)
#define TRACKEVENT_DETAIL_EACH_4(f, key, value, ...) f(key, value) TRACKEVENT_DETAIL_EACH_3(f, __VA_ARGS__)
#define TRACKEVENT_DETAIL_EACH_5(f, key, value, ...) f(key, value) TRACKEVENT_DETAIL_EACH_4(f, __VA_ARGS__)
#define TRACKEVENT_DETAIL_EACH_6(f, key, value, ...) f(key, value) TRACKEVENT_DETAIL_EACH_5(f, __VA_ARGS__)
#define TRACKEVENT_DETAIL_EACH_7(f, key, value, ...) f(key, value) TRACKEVENT_DETAIL_EACH_6(f, __VA_ARGS__)
#define TRACKEVENT_DETAIL_EACH_8(f, key, value, ...) f(key, value) TRACKEVENT_DETAIL_EACH_7(f, __VA_ARGS__)
#define TRACKEVENT_DETAIL_EACH_9(f, key, value, ...) f(key, value) TRACKEVENT_DETAIL_EACH_8(f, __VA_ARGS__)
#define TRACKEVENT_DETAIL_EACH_10(f, key, value, ...) f(key, value) TRACKEVENT_DETAIL_EACH_9(f, __VA_ARGS__)
#define TRACKEVENT_DETAIL_EACH_11(f, key, value, ...) f(key, value) TRACKEVENT_DETAIL_EACH_10(f, __VA_ARGS__)
#define TRACKEVENT_DETAIL_EACH_12(f, key, value, ...) f(key, value) TRACKEVENT_DETAIL_EACH_11(f, __VA_ARGS__)
#define TRACKEVENT_DETAIL_EACH_13(f, key, value, ...) f(key, value) TRACKEVENT_DETAIL_EACH_12(f, __VA_ARGS__)
#define TRACKEVENT_DETAIL_EACH_14(f, key, value, ...) f(key, value) TRACKEVENT_DETAIL_EACH_13(f, __VA_ARGS__)
#define TRACKEVENT_DETAIL_EACH_15(f, key, value, ...) f(key, value) TRACKEVENT_DETAIL_EACH_14(f, __VA_ARGS__)
#define TRACKEVENT_DETAIL_EACH_16(f, key, value, ...) f(key, value) TRACKEVENT_DETAIL_EACH_15(f, __VA_ARGS__)

#define TRACKEVENT_DETAIL_KEY_IS_FIXED(key, value) &(TRACKEVENT_DETAIL_IS_PLACING(key) | TRACKEVENT_DETAIL_IS_LITERAL(key))

/* Of a begin that is filtered out, only the track and the time are evaluated. */
#define TRACKEVENT_DETAIL_FIELD(key, value)                                                      \
    ((trackevent_recipients_ != 0) | TRACKEVENT_DETAIL_IS_PLACING(key))                          \
        ? trackevent_detail_pair(TRACKEVENT_DETAIL_TEXT_OF(key), TRACKEVENT_DETAIL_VALUE_OF(value)) \
        : trackevent_detail_pair(TRACKEVENT_DETAIL_NO_TEXT, TRACKEVENT_DETAIL_NO_VALUE),

/* Two arguments: the fields, and how many they are. */
#define TRACKEVENT_DETAIL_FIELDS(...)                                                                     \
    TRACKEVENT_DETAIL_COUNT(__VA_ARGS__) == 0                                                             \
        ? TRACKEVENT_DETAIL_NULL                                                                          \
        : TRACKEVENT_DETAIL_ARRAY(TRACKEVENT_DETAIL_COUNT(__VA_ARGS__) + !TRACKEVENT_DETAIL_COUNT(__VA_ARGS__), \
                                  TRACKEVENT_DETAIL_EACH(TRACKEVENT_DETAIL_FIELD, __VA_ARGS__)),          \
        TRACKEVENT_DETAIL_COUNT(__VA_ARGS__)

/* ---- The expansions ---- */

/* Declares the site, and what TRACKEVENT_DETAIL_ASK needs. */
#define TRACKEVENT_DETAIL_SITE(kind, category, name_is_literal, name, keys_are_literals)                       \
    TRACKEVENT_DETAIL_HEAP;                                                                                    \
    TRACKEVENT_DETAIL_CONSTANT(trackevent_has_category_, TRACKEVENT_DETAIL_IS_LITERAL(category));              \
    TRACKEVENT_DETAIL_CONSTANT(trackevent_has_name_, name_is_literal);                                         \
    TRACKEVENT_DETAIL_CONSTANT(trackevent_is_fixed_, trackevent_has_name_ & (keys_are_literals));              \
    TRACKEVENT_DETAIL_STATIC trackevent_detail_site trackevent_site_ = {                                       \
        TRACKEVENT_DETAIL_NULL,                                                                                \
        TRACKEVENT_DETAIL_FIXED_TEXT(trackevent_has_category_, category),                                      \
        TRACKEVENT_DETAIL_FIXED_TEXT(trackevent_has_name_, name),                                              \
        __FILE__,                                                                                              \
        __LINE__,                                                                                              \
        kind,                                                                                                  \
        trackevent_is_fixed_ * TRACKEVENT_DETAIL_FLAG_IS_FIXED +                                               \
            trackevent_has_name_ * TRACKEVENT_DETAIL_FLAG_HAS_PUBLIC_NAME};                                    \
    trackevent_detail_text trackevent_category_ = TRACKEVENT_DETAIL_NO_TEXT;                                   \
    uint64_t trackevent_recipients_

/* Whether any recording wants the event. */
#define TRACKEVENT_DETAIL_ASK(category)                                                                     \
    ((trackevent_recipients_ = trackevent_detail_wants(&trackevent_site_)) != 0 &&                          \
     (trackevent_has_category_ != 0 ||                                                                      \
      (trackevent_recipients_ = trackevent_detail_narrow(                                                   \
           trackevent_recipients_, trackevent_category_ = TRACKEVENT_DETAIL_TEXT_OF(category))) != 0))

#define TRACKEVENT_DETAIL_EVENT(kind, category, name, ...) \
    TRACKEVENT_DETAIL_EMIT(TRACKEVENT_DETAIL_KIND_##kind, category, TRACKEVENT_DETAIL_IS_LITERAL(name), name, __VA_ARGS__)

/* A begin that is filtered out still goes to the library, so that its end closes no other slice. From the
 * category to the call is one expression, so that C++ keeps the temporaries. */
#define TRACKEVENT_DETAIL_EMIT(kind, category, name_is_literal, name, ...)                                            \
    __extension__({                                                                                                   \
        trackevent_detail_scope trackevent_opened_ = {0, 0};                                                          \
        TRACKEVENT_DETAIL_IF(trackevent_detail_is_recording()) {                                                      \
            TRACKEVENT_DETAIL_SITE(kind, category, name_is_literal, name,                                             \
                                   1 TRACKEVENT_DETAIL_EACH(TRACKEVENT_DETAIL_KEY_IS_FIXED, __VA_ARGS__));            \
            if ((1 << kind & 1 << TRACKEVENT_DETAIL_KIND_SCOPE) != 0 && TRACKEVENT_DETAIL_COUNT(__VA_ARGS__) == 0 &&  \
                trackevent_has_category_ != 0 && trackevent_has_name_ != 0)                                           \
                trackevent_opened_.opened = trackevent_detail_open(&trackevent_site_);                                \
            else                                                                                                      \
                trackevent_opened_ =                                                                                  \
                    TRACKEVENT_DETAIL_ASK(category) ||                                                                \
                            (1 << kind & (1 << TRACKEVENT_DETAIL_KIND_BEGIN | 1 << TRACKEVENT_DETAIL_KIND_NEXT)) != 0 \
                        ? trackevent_detail_emit(&trackevent_site_, trackevent_recipients_,                           \
                                                 TRACKEVENT_DETAIL_FIELDS(__VA_ARGS__),                               \
                                                 trackevent_has_name_ == 0 && trackevent_recipients_ != 0             \
                                                     ? TRACKEVENT_DETAIL_TEXT_OF(name)                                \
                                                     : TRACKEVENT_DETAIL_NO_TEXT,                                     \
                                                 trackevent_category_)                                                \
                        : trackevent_opened_;                                                                         \
        }                                                                                                             \
        trackevent_opened_;                                                                                           \
    })

#define TRACKEVENT_DETAIL_FUNCTION(category, ...)            \
    TRACKEVENT_DETAIL_GUARD(TRACKEVENT_DETAIL_FRESH_NAME) = \
        TRACKEVENT_DETAIL_EMIT(TRACKEVENT_DETAIL_KIND_SCOPE, category, 1, TRACKEVENT_DETAIL_FUNCTION_NAME, __VA_ARGS__)

#define TRACKEVENT_DETAIL_SLICE(category, name, start, end, ...)                                                   \
    ((void)TRACKEVENT_DETAIL_EVENT(INTERVAL, category, name, "", trackevent_detail_number(TRACKEVENT_DETAIL_VALUE_TIME, start), \
                                   "", trackevent_detail_number(TRACKEVENT_DETAIL_VALUE_END_TIME, end), __VA_ARGS__))

#define TRACKEVENT_DETAIL_COUNTER(category, name, value, ...) \
    ((void)TRACKEVENT_DETAIL_EVENT(SAMPLE, category, name, "", value, __VA_ARGS__))

#define TRACKEVENT_DETAIL_END_1(category, ...) TRACKEVENT_DETAIL_END_0(__VA_ARGS__)
#define TRACKEVENT_DETAIL_END_0(...)                                               \
    __extension__({                                                                \
        TRACKEVENT_DETAIL_IF(trackevent_detail_is_recording()) {                   \
            TRACKEVENT_DETAIL_HEAP;                                                \
            const uint64_t trackevent_recipients_ __attribute__((unused)) = 1;     \
            trackevent_detail_end(TRACKEVENT_DETAIL_FIELDS(__VA_ARGS__));          \
        }                                                                          \
    })

#define TRACKEVENT_DETAIL_END_SCOPE(variable, ...)                                         \
    __extension__({                                                                        \
        TRACKEVENT_DETAIL_IF((variable).opened != 0) {                                     \
            TRACKEVENT_DETAIL_HEAP;                                                        \
            const uint64_t trackevent_recipients_ __attribute__((unused)) = 1;             \
            trackevent_detail_close_with(variable, TRACKEVENT_DETAIL_FIELDS(__VA_ARGS__)); \
            (variable).opened = 0;                                                         \
        }                                                                                  \
    })

#define TRACKEVENT_DETAIL_ENABLED(category)                            \
    __extension__({                                                    \
        int trackevent_is_wanted_ = 0;                                 \
        TRACKEVENT_DETAIL_IF(trackevent_detail_is_recording()) {       \
            TRACKEVENT_DETAIL_SITE(0, category, 0, "", 0);             \
            trackevent_is_wanted_ = TRACKEVENT_DETAIL_ASK(category);   \
            (void)trackevent_category_;                                \
        }                                                              \
        trackevent_is_wanted_ != 0;                                    \
    })

#endif
