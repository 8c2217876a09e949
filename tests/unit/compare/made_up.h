/* Benchmarks that were never run, and their JSON. */
#pragma once

#include "tests/unit/tools/support.h"

#include <jansson.h>

CbProfile *new_benchmark(void);
/* Takes `recording`. */
void add_run(CbProfile *benchmark, guint number, CbProfile *recording, uint64_t elapsed_ns);

/* "main" takes 1 ms of its own and "main/solve" so many microseconds, and the command 2 ms more. */
CbProfile *solver_benchmark(const guint *solve_us, guint n_runs);
#define SOLVER(...)                                                                                \
    solver_benchmark((const guint[]){__VA_ARGS__}, G_N_ELEMENTS(((const guint[]){__VA_ARGS__})))
/* Takes the profile. */
void save_and_free(CbProfile *profile, const char *name);

/* Runs a command as run() does. The caller frees the result. */
json_t *run_for_json(const char *command, int expected_status);
/* Keys and indexes have "/" between them. NULL if it is absent. */
json_t *json_at(json_t *root, const char *keys);
/* These fail if it is absent. */
double number_at(json_t *root, const char *keys);
const char *text_at(json_t *root, const char *keys);

/* To within a millionth. */
#define assert_close(value, expected) check_close(#value, value, expected, 1e-6)
void check_close(const char *what, double value, double expected, double share);
