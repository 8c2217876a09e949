/*
 * The small trace that the query tests ask about, as s.cali in a scratch directory.
 *
 *   region      loop  kind  i    t    w
 *                                1
 *   main                         10
 *   main        step        0    20   0.5
 *   main/solve  step  cg    0    30   1.5
 *   main/solve  step  lu    1    41
 *   main/io/put             -3   100
 */
#pragma once

#include "tests/unit/tools/support.h"

#define SAMPLE_TEST(test) cmocka_unit_test_setup_teardown(test, enter_sample, leave_scratch)
int enter_sample(void **state);

/* What `query -q TEXT ARGUMENTS` prints. */
void assert_prints(const char *text, const char *arguments, const char *expected);

/* The sample's rows in the expand format. */
void assert_rows(const char *text, const char *expected);
