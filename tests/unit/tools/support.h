/* What the tests of tools/ share. */
#pragma once

#include "loader/model/profile.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <string.h>

#include <cmocka.h>

/* A test that runs in an empty directory of its own. */
#define SCRATCH_TEST(test) cmocka_unit_test_setup_teardown(test, enter_scratch, leave_scratch)
int enter_scratch(void **state);
int leave_scratch(void **state);

void assert_contains(const char *text, const char *part);
void assert_lacks(const char *text, const char *part);
/* Frees `text`. */
void assert_text(char *text, const char *expected);
/* Clears *error. */
void assert_fails_with(GError **error, const char *part);

/* Runs a shell command in which $0 is cali-bpf, and `report` and `query` are its subcommands.
 * Returns stdout; stderr goes to the file "err". */
char *run(const char *command, int expected_status);
void assert_says(const char *command, int expected_status, const char *message);

void write_file(const char *name, const char *text);
char *read_file(const char *name);
void save_profile(const CbProfile *profile, const char *name);
CbProfile *load_profile(const char *name);

/* A complete profile with nothing in it. */
CbProfile *new_profile(void);
/* Adds a process of that one thread, or a thread to the last process if `tid` is not its pid. */
CbThread *add_thread(CbProfile *profile, const char *program, int64_t pid, int64_t tid);
/* Paths are written "main/solve", and are regions all the way. */
const CbPath *make_path(CbProfile *profile, const char *names);
CbMetrics *add_row(CbProfile *profile, const CbThread *thread, const char *names, uint64_t count,
                   uint64_t self_ns);
void set_counter(CbMetrics *metrics, CbMetricId counter, uint64_t value);
/* For walks through the table of metrics: an attribute of that metric, and a value that no other
 * has. add_every_metric makes the row hold just those. */
const char *example_name(CbMetricId id);
uint64_t example_value(CbMetricId id);
void add_every_metric(CbMetrics *metrics);
/* The first row with this path, of whatever kinds. Fails if there is none. */
const CbRow *find_row(const CbProfile *profile, const char *names);
