#include "usdt/adapters/mpi/queries.h"

#include "usdt/adapters/adapters.h"
#include "usdt/adapters/mpi/functions.h"

#include <errno.h>
#include <stdio.h>

static struct hook *queries;
static uint64_t regions[N_QUERIES];

/* Gives the region; 0 for a call within another, which is MPI's own or another tool's. */
static uint64_t begin(size_t index)
{
    if (cali_mpi_open_call.place)
        return 0;
    uint64_t region = __atomic_load_n(&regions[index], __ATOMIC_ACQUIRE);
    if (!region) {
        const int saved_errno = errno;
        region = cali_mpi_name(queries[index].name);
        __atomic_store_n(&regions[index], region, __ATOMIC_RELEASE);
        errno = saved_errno;
    }
    if (region)
        cali_usdt_push(region, 0);
    return region;
}

static void end(uint64_t region)
{
    if (region)
        cali_usdt_pop(region);
}

typedef uintptr_t w;

static __attribute__((noinline)) int call_few(w a0, w a1, w a2, w a3, w a4, size_t index)
{
    const uint64_t region = begin(index);
    const int result = ((int (*)(w, w, w, w, w))queries[index].next)(a0, a1, a2, a3, a4);
    end(region);
    return result;
}

static __attribute__((noinline)) int call_many(const w *arguments, size_t index)
{
    const uint64_t region = begin(index);
    const int result = forward(&(struct function){0}, queries[index].next, arguments);
    end(region);
    return result;
}

static double call_clock(size_t index)
{
    const uint64_t region = begin(index);
    const double result = ((double (*)(void))queries[index].next)();
    end(region);
    return result;
}

/* Beyond the function's last argument there may be no stack to read. */
#define QUERY(name, n)                                                                             \
    static int wrap_##name(w a0, w a1, w a2, w a3, w a4, w a5, w a6, w a7, w a8, w a9)             \
    {                                                                                              \
        return (n) <= 5 ? call_few(a0, a1, a2, a3, a4, QUERY_##name)                               \
                        : call_many((const w[MAX_ARGUMENTS]){a0, a1, a2, a3, a4, a5,               \
                                                             (n) > 6 ? a6 : 0, (n) > 7 ? a7 : 0,   \
                                                             (n) > 8 ? a8 : 0, (n) > 9 ? a9 : 0},  \
                                    QUERY_##name);                                                 \
    }
#include "usdt/adapters/mpi/queries.def"
#undef QUERY

static double wrap_Wtime(void)
{
    return call_clock(QUERY_Wtime);
}

static double wrap_Wtick(void)
{
    return call_clock(QUERY_Wtick);
}

void cali_mpi_prepare_queries(struct hook *hooks)
{
    static const struct hook all[N_QUERIES] = {
#define QUERY(NAME, n) {.name = "MPI_" #NAME, .wrapper = wrap_##NAME, .is_off = true},
#include "usdt/adapters/mpi/queries.def"
        QUERY(Wtime, 0) QUERY(Wtick, 0)
#undef QUERY
    };
    queries = memcpy(hooks, all, sizeof all);
}

bool cali_mpi_is_wished(const char *words, const char *function)
{
    char refusal[64];
    snprintf(refusal, sizeof refusal, MPI_WISH_WITHOUT "%s", function);
    return (adapters_list_has(words, MPI_WISH_ALL) || adapters_list_has(words, function)) &&
           !adapters_list_has(words, refusal);
}

void cali_mpi_choose_queries(const char *words)
{
    bool is_changed = false;
    for (struct hook *hook = queries; hook < queries + N_QUERIES; hook++)
        if (cali_mpi_is_wished(words, hook->name))
            is_changed |= __atomic_exchange_n(&hook->is_off, false, __ATOMIC_RELAXED);
    if (is_changed)
        cali_hooks_refresh();
}
