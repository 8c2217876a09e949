/* The collector's times only grow, so each profile adds up differences between its readings. */
#include "usdt/collector.h"
#include "usdt/compat/compat.h"

#include <cali-bpf/abi.h>
#include <cali-bpf/region_profile.h>
#include <cali-bpf/region_stats.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A path counts for its name and for all names, each of its attribute and of any. */
#define TOTALS_PER_PATH 4
#define ANY_ATTRIBUTE ""
#define MAX_DEPTH (CALI_ABI_MAX_DEPTH + 2) /* with the rows that stand for what is past a limit */

struct total {
    const char *attribute;
    const char *name; /* NULL for all names */
    struct total *next;
    /* Exclusive, then inclusive. */
    uint64_t now_ns[2], last_ns[2], sum_ns[2];
    uint64_t fetched_ns;
    uint32_t open; /* times that it is on the path being read; only the outermost counts */
    uint64_t opened_at_ns;
};

struct cali_bpf_region_profile {
    void *tree; /* of tsearch */
    struct total *totals;
    size_t n_totals;
    bool running;
    uint64_t read_at_ns, elapsed_ns;

    const struct total **fetched; /* those with a name */
    size_t n_fetched;
    const char *fetched_attribute;
    uint64_t fetched_elapsed_ns;

    /* While reading. */
    uint64_t seen_ns;
    uint32_t depth;
    struct total *path[MAX_DEPTH][TOTALS_PER_PATH];
};

static void *need(void *memory)
{
    if (!memory)
        fputs("cali-bpf: out of memory: a RegionProfile lacks regions\n", stderr);
    return memory;
}

static int compare_totals(const void *one, const void *other)
{
    const struct total *a = one, *b = other;
    const int order = a->name && b->name ? strcmp(a->name, b->name) : !b->name - !a->name;
    return order ? order : strcmp(a->attribute, b->attribute);
}

static struct total *find_total(const struct cali_bpf_region_profile *profile,
                                const char *attribute, const char *name)
{
    const struct total key = {.attribute = attribute, .name = name};
    struct total **found = tfind(&key, &profile->tree, compare_totals);
    return found ? *found : NULL;
}

static struct total *total_of(struct cali_bpf_region_profile *profile, const char *attribute,
                              const char *name)
{
    struct total *total = find_total(profile, attribute, name);
    if (total)
        return total;
    OWN_HEAP;
    const size_t attribute_size = strlen(attribute) + 1, name_size = name ? strlen(name) + 1 : 0;
    total = need(calloc(1, sizeof *total + attribute_size + name_size));
    if (!total)
        return NULL;
    char *texts = (char *)(total + 1);
    total->attribute = memcpy(texts, attribute, attribute_size);
    total->name = name ? memcpy(texts + attribute_size, name, name_size) : NULL;
    if (!need(tsearch(total, &profile->tree, compare_totals))) {
        free(total);
        return NULL;
    }
    total->next = profile->totals;
    profile->totals = total;
    profile->n_totals++;
    return total;
}

static void leave_to(struct cali_bpf_region_profile *profile, uint32_t depth)
{
    for (; profile->depth > depth; profile->depth--) {
        for (int i = 0; i < TOTALS_PER_PATH; i++) {
            struct total *total = profile->path[profile->depth - 1][i];
            if (total && --total->open == 0)
                total->now_ns[1] += profile->seen_ns - total->opened_at_ns;
        }
    }
}

static void read_path(const struct cali_bpf_path *path, void *data)
{
    struct cali_bpf_region_profile *profile = data;
    leave_to(profile, (path->depth < MAX_DEPTH ? path->depth : MAX_DEPTH) - 1);
    struct total **level = profile->path[profile->depth++];
    for (int i = 0; i < TOTALS_PER_PATH; i++) {
        level[i] =
            total_of(profile, i & 1 ? path->attribute : ANY_ATTRIBUTE, i & 2 ? path->name : NULL);
        if (!level[i])
            continue;
        level[i]->now_ns[0] += path->self_ns;
        if (level[i]->open++ == 0)
            level[i]->opened_at_ns = profile->seen_ns;
    }
    profile->seen_ns += path->self_ns;
}

/* What has passed since the last reading counts if the profile is running. */
static void take_reading(struct cali_bpf_region_profile *profile)
{
    const uint64_t before_ns = clock_ns(CLOCK_MONOTONIC);
    cali_bpf_regions_each(read_path, profile);
    leave_to(profile, 0);
    for (struct total *total = profile->totals; total; total = total->next) {
        for (int i = 0; i < 2; i++) {
            if (profile->running && total->now_ns[i] > total->last_ns[i])
                total->sum_ns[i] += total->now_ns[i] - total->last_ns[i];
            total->last_ns[i] = total->now_ns[i];
            total->now_ns[i] = 0;
        }
    }
    /* The elapsed time encloses both readings, so that no region of a thread can exceed it. */
    const uint64_t at_ns = profile->running ? clock_ns(CLOCK_MONOTONIC) : before_ns;
    if (profile->running)
        profile->elapsed_ns += at_ns - profile->read_at_ns;
    profile->read_at_ns = at_ns;
}

struct cali_bpf_region_profile *cali_bpf_region_profile_new(void)
{
    return need(calloc(1, sizeof(struct cali_bpf_region_profile)));
}

void cali_bpf_region_profile_free(struct cali_bpf_region_profile *profile)
{
    if (!profile)
        return;
    cali_bpf_region_profile_stop(profile);
    tdestroy(profile->tree, free);
    free(profile->fetched);
    free(profile);
}

int cali_bpf_region_profile_start(struct cali_bpf_region_profile *profile)
{
    if (!profile || profile->running)
        return profile ? 0 : -ENOMEM;
    const int result = cali_bpf_regions_start(0);
    if (result == 0)
        take_reading(profile);
    profile->running = result == 0;
    return result;
}

void cali_bpf_region_profile_stop(struct cali_bpf_region_profile *profile)
{
    if (!profile || !profile->running)
        return;
    take_reading(profile);
    profile->running = false;
    cali_bpf_regions_stop();
}

void cali_bpf_region_profile_clear(struct cali_bpf_region_profile *profile)
{
    if (!profile)
        return;
    if (profile->running) {
        profile->running = false;
        take_reading(profile);
        profile->running = true;
    }
    for (struct total *total = profile->totals; total; total = total->next)
        total->sum_ns[0] = total->sum_ns[1] = total->fetched_ns = 0;
    profile->elapsed_ns = profile->fetched_elapsed_ns = 0;
    profile->n_fetched = 0;
}

void cali_bpf_region_profile_fetch(struct cali_bpf_region_profile *profile, bool inclusive,
                                   const char *attribute)
{
    if (!profile)
        return;
    if (profile->running)
        take_reading(profile);
    /* Functions once had an attribute of their own, and programs still ask for it. */
    attribute = !attribute ? ANY_ATTRIBUTE : strcmp(attribute, "function") ? attribute : "region";
    const struct total *all = find_total(profile, attribute, NULL);
    profile->fetched_attribute = all ? all->attribute : NULL;
    profile->fetched_elapsed_ns = profile->elapsed_ns;
    profile->n_fetched = 0;
    OWN_HEAP;
    free(profile->fetched);
    profile->fetched = need(calloc(profile->n_totals + 1, sizeof(struct total *)));
    for (struct total *total = profile->totals; total; total = total->next) {
        total->fetched_ns = total->sum_ns[inclusive];
        if (profile->fetched && total->name && total->fetched_ns &&
            strcmp(total->attribute, attribute) == 0)
            profile->fetched[profile->n_fetched++] = total;
    }
}

const char *cali_bpf_region_profile_name(const struct cali_bpf_region_profile *profile,
                                         size_t index)
{
    return profile && index < profile->n_fetched ? profile->fetched[index]->name : NULL;
}

double cali_bpf_region_profile_seconds(const struct cali_bpf_region_profile *profile,
                                       const char *name)
{
    const struct total *total = profile && profile->fetched_attribute
                                    ? find_total(profile, profile->fetched_attribute, name)
                                    : NULL;
    return total ? (double)total->fetched_ns / NS_PER_SECOND : 0;
}

double cali_bpf_region_profile_total_seconds(const struct cali_bpf_region_profile *profile)
{
    return cali_bpf_region_profile_seconds(profile, NULL);
}

double cali_bpf_region_profile_elapsed_seconds(const struct cali_bpf_region_profile *profile)
{
    return profile ? (double)profile->fetched_elapsed_ns / NS_PER_SECOND : 0;
}
