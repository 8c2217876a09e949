/* Constructed recordings, and the advice on them. */
#pragma once

#include "loader/model/profile.h"
#include "tests/unit/tools/support.h"
#include "tools/advisor/advisor.h"

#define MS UINT64_C(1000000)
#define TEST(name) static void name(void **state G_GNUC_UNUSED)

/* A run of ./app on CPUs 0-3 that began at this minute of one hour and took a second. */
CbProfile *new_run(int minute);
/* Its self time is the sum of the three. */
CbMetrics *add_times(CbProfile *profile, const CbThread *thread, const char *names, uint64_t cpu_ms,
                     uint64_t blocked_ms, uint64_t runqueue_ms);
void add_calls(CbMetrics *metrics, const char *call, uint64_t count, uint64_t ms);
/* `stack` is written "main/solve". */
void add_samples(CbProfile *profile, const CbThread *thread, const char *names, const char *event,
                 const char *stack, uint64_t count, uint64_t weight);

/* With the rules of the source tree. */
CbAdviceOptions test_options(void);
/* Takes the profiles, which end with NULL, and calls them 0.cali, 1.cali and so on. */
json_t *advise_with(const CbAdviceOptions *options, CbProfile *const *profiles);
/* The same, by the shipped rules, none of which may break. */
json_t *advise_on(CbProfile *const *profiles);
#define ADVISE(...) advise_on((CbProfile *const[]){__VA_ARGS__, NULL})

/* The rule's entry in one of the lists, or NULL. */
json_t *entry_of(const json_t *advice, const char *list, const char *rule);
/* The ids and indexes of the advice are these, written "sleeping 50, io-wait 12.5". */
void assert_ranking(const json_t *advice, const char *expected);
/* The value's compact JSON contains `part`. */
void assert_json_has(const json_t *value, const char *part);
