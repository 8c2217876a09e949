#include "loader/tables/clock.h"

#include "usdt/arch.h"

#include <time.h>

#define TRIES 8
#define JUMP_NS 10000000
#define COST_ROUNDS 32
#define COST_STAMPS 256

gboolean cb_clock_has_counter(void)
{
    g_autofree char *sources = NULL;
    if (!g_file_get_contents("/sys/devices/system/clocksource/clocksource0/available_clocksource",
                             &sources, NULL, NULL))
        return FALSE;
    g_auto(GStrv) names = g_strsplit_set(sources, " \n", -1);
    return g_strv_contains((const char *const *)names, ARCH_COUNTER_CLOCKSOURCE);
}

/* Of several tries, the one least disturbed. */
CbClockReading cb_clock_read(void)
{
    CbClockReading best = {0};
    uint64_t narrowest = UINT64_MAX;
    for (int i = 0; i < TRIES; i++) {
        struct timespec now;
        const uint64_t before = arch_counter();
        clock_gettime(CLOCK_MONOTONIC, &now);
        const uint64_t width = arch_counter() - before;
        if (width < narrowest) {
            narrowest = width;
            best = (CbClockReading){before + width / 2, now.tv_sec * 1000000000ULL + now.tv_nsec};
        }
    }
    return best;
}

static uint64_t ns_of(const struct cb_control *control, uint64_t ticks)
{
    return (uint64_t)((__uint128_t)ticks * control->ns_per_tick >> CB_CLOCK_SHIFT);
}

/* The least that a mark can cost, so that taking it out never takes any of the program's time. */
static uint64_t mark_cost_ns(const struct cb_control *control)
{
    uint64_t least = UINT64_MAX;
    for (int round = 0; round < COST_ROUNDS; round++) {
        const uint64_t first = arch_counter();
        volatile uint64_t last = first;
        for (int i = 0; i < COST_STAMPS; i++)
            last = arch_counter();
        least = MIN(least, last - first);
    }
    return ns_of(control, least) / COST_STAMPS;
}

void cb_clock_calibrate(CbTables *tables, CbClockReading since, uint64_t least_ns)
{
    struct cb_control *control = tables->control;
    const uint64_t passed_ns = cb_clock_read().ns - since.ns;
    if (passed_ns < least_ns)
        g_usleep((least_ns - passed_ns) / 1000);
    const CbClockReading now = cb_clock_read();
    control->counter_base = since.ticks;
    control->ns_per_tick = (uint64_t)(((__uint128_t)(now.ns - since.ns) << CB_CLOCK_SHIFT) /
                                      (now.ticks - since.ticks));
    control->mark_cost_ns = mark_cost_ns(control);
    cb_clock_align(tables);
}

void cb_clock_align(CbTables *tables)
{
    struct cb_control *control = tables->control;
    for (int i = 0; i < 2 && control->ns_per_tick; i++) {
        const int64_t before_ns = (int64_t)ns_of(control, arch_counter() - control->counter_base);
        const int64_t ktime_ns = (int64_t)tables->ktime_ns(tables);
        const int64_t after_ns = (int64_t)ns_of(control, arch_counter() - control->counter_base);
        const int64_t expected_ns = ktime_ns + control->ktime_offset_ns;
        /* The counter has jumped. Our time goes on from where it was, as the kernel's does. */
        if (ktime_ns && control->on &&
            (expected_ns + JUMP_NS < before_ns || expected_ns - JUMP_NS > after_ns)) {
            control->counter_base =
                arch_counter() -
                (uint64_t)(((__uint128_t)expected_ns << CB_CLOCK_SHIFT) / control->ns_per_tick);
            continue;
        }
        /* Moved only as far as this reading proves it wrong, so a disturbed one does no harm. */
        if (ktime_ns)
            control->ktime_offset_ns =
                CLAMP(control->ktime_offset_ns, before_ns - ktime_ns, after_ns - ktime_ns);
    }
}

uint64_t cb_clock_now_ns(const CbTables *tables)
{
    const struct cb_control *control = tables->control;
    const uint64_t ticks = arch_counter() - control->counter_base;
    /* A counter that has been reset is before its base, until that is moved. */
    return control->ns_per_tick && (int64_t)ticks >= 0
               ? ns_of(control, ticks)
               : tables->ktime_ns(tables) + (uint64_t)control->ktime_offset_ns;
}
