/* Made-up recordings with samples and counters, for the tests of reports and exports. */
#pragma once

#include "loader/model/profile.h"
#include "tests/unit/tools/support.h"

#include <jansson.h>

#define MS UINT64_C(1000000)

/* A stack is written from the outermost frame, with "|" between frames. A frame is NAME@FILE:LINE
 * in the program, with a "+" before it if it is inlined, or NAME@MODULE. `path` may be NULL. */
void add_samples(CbProfile *profile, const CbThread *thread, const char *path, const char *event,
                 const char *stack, uint64_t count, uint64_t weight);

typedef enum {
    WITH_REGIONS = 1, /* a second in all: main 100 ms, main/solve 600 ms, main/io 300 ms */
    WITH_SAMPLES = 2, /* a second of CPU time in 100 samples, with waits and cache misses */
    WITH_BOTH = 3,
} Contents;

void save_example(const char *name, Contents contents);

/* One region, and one function in it, that have this name. */
void save_named(const char *file, const char *name);

/* Runs a command as `run` does, and checks what it prints. */
void assert_prints(const char *command, const char *expected);
void assert_shows(const char *command, const char *part);
void assert_hides(const char *command, const char *part);

/* Runs a command that prints JSON. The caller frees the result. */
json_t *run_json(const char *command);
/* `expected` has ' for ". */
void assert_json(const json_t *value, const char *expected);
