/* Signs that a benchmark would not come out the same again. */
#pragma once

#include "tools/bench/result.h"

/* Sentences. The result needs only its side and its lines. The caller frees the array. */
GPtrArray *cb_bench_warnings(const CbBenchResult *result, const CbPlatform *surroundings);
