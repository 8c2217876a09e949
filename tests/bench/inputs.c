#include "tests/bench/inputs.h"

#include "tests/bench/child.h"
#include "tools/cali/encode.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

static CbWriter *start(const char *file)
{
    int fd = open(file, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (fd < 0)
        die("cannot write %s: %s", file, g_strerror(errno));
    CbWriter *writer = cb_writer_new(fd, file, FALSE);
    close(fd);
    return writer;
}

static void finish(CbWriter *writer)
{
    GError *error = NULL;
    if (!cb_writer_finish(writer, &error))
        die("%s", error->message);
}

static const CbNode *text_node(CbStore *store, const CbNode *parent, const char *name,
                               uint32_t properties, const char *text)
{
    return cb_store_node(store, parent,
                         cb_store_attribute(store, name, CB_TYPE_STRING, properties, NULL),
                         (CbValue){.s = text});
}

uint64_t write_trace(const char *file, uint64_t n_records)
{
    g_autoptr(CbStore) store = cb_store_new();
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    const CbNode *version = text_node(store, NULL, "version", CB_PROPERTY_GLOBAL, "1");
    const CbNode *outer = text_node(store, NULL, "region", CB_PROPERTY_NESTED, "main");
    const CbNode *events[4];
    for (size_t i = 0; i < G_N_ELEMENTS(events); i += 2) {
        const char *name = i == 0 ? "assemble" : "solve";
        const CbNode *inner = text_node(store, outer, "region", CB_PROPERTY_NESTED, name);
        events[i] = text_node(store, outer, "event.begin#region", 0, name);
        events[i + 1] = text_node(store, inner, "event.end#region", 0, name);
    }
    const char *const names[] = {"region.count", "time.offset.ns", "time.duration.ns"};
    CbEntry entries[G_N_ELEMENTS(names)];
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        entries[i] =
            (CbEntry){cb_store_attribute(store, names[i], CB_TYPE_UINT, CB_PROPERTY_AS_VALUE, NULL),
                      {.u = i == 0}};

    CbWriter *writer = start(file);
    for (uint64_t i = 0; i < n_records; i++) {
        entries[2].value.u = (uint64_t)g_rand_int_range(random, 150, 900);
        entries[1].value.u += entries[2].value.u;
        size_t skipped = i % 2 == 0; /* only an end has a region.count */
        const CbNode *refs[] = {version, events[i % G_N_ELEMENTS(events)]};
        cb_writer_add(writer, &(CbRecord){CB_RECORD_SNAPSHOT, G_N_ELEMENTS(refs), refs,
                                          G_N_ELEMENTS(entries) - skipped, entries + skipped});
    }
    cb_writer_add(writer, &(CbRecord){CB_RECORD_GLOBALS, 1, &version, 0, NULL});
    finish(writer);
    return entries[1].value.u;
}

static void fill_row(CbMetrics *row, GRand *random)
{
    for (row->count = 0; row->count < 10; row->count++)
        cb_stats_add(&row->visits, (uint64_t)g_rand_int_range(random, 800000, 1200000));
    row->threads = 1;
    row->self_ns = row->visits.sum_ns;
    row->overhead_ns = 1000;
    row->measured = CB_OS_METRICS;
    row->blocked_ns = row->self_ns / 10;
    row->cpu_ns = row->self_ns - row->self_ns / 10;
    row->user_ticks = 2;
}

CbProfile *make_rank(int64_t rank, unsigned n_regions, uint64_t *total_ns)
{
    g_autoptr(GRand) random = g_rand_new_with_seed((guint32)rank);
    CbProfile *profile = cb_profile_new();
    cb_profile_health(profile)->complete = TRUE;
    const CbProcess *process = cb_profile_add_process(
        profile,
        &(CbProcess){
            .pid = 1000 + rank, .merged = 1, .program = "solver", .has_rank = TRUE, .rank = rank});
    const CbThread *thread =
        cb_profile_add_thread(profile, &(CbThread){process, process->pid, 1, "solver", NULL, 0});

    const GPtrArray *paths = cb_profile_contents(profile)->paths;
    for (unsigned i = 0; i < n_regions; i++) {
        g_autofree char *name = g_strdup_printf("region_%u", i);
        const CbPath *parent = i > 0 ? paths->pdata[(i - 1) / 4] : NULL;
        CbMetrics *row =
            cb_profile_row(profile, thread, cb_profile_path(profile, parent, CB_KIND_REGION, name));
        fill_row(row, random);
        *total_ns += row->self_ns;
    }
    return profile;
}

static void write_profile(const char *file, const CbProfile *profile)
{
    CbWriter *writer = start(file);
    cb_profile_write(profile, writer);
    finish(writer);
}

uint64_t write_rank(const char *file, int64_t rank, unsigned n_regions)
{
    uint64_t total_ns = 0;
    g_autoptr(CbProfile) profile = make_rank(rank, n_regions, &total_ns);
    write_profile(file, profile);
    return total_ns;
}

uint64_t write_mpi_rank(const char *file, int64_t rank, unsigned n_regions)
{
    uint64_t total_ns = 0;
    g_autoptr(CbProfile) profile = make_rank(rank, n_regions, &total_ns);
    g_autoptr(GRand) random = g_rand_new_with_seed(~(guint32)rank);
    const CbContents *contents = cb_profile_contents(profile);
    for (unsigned i = 0; i < n_regions; i++) {
        const CbPath *call = cb_profile_attribute_path(profile, contents->paths->pdata[i],
                                                       "mpi.function", "MPI_Allreduce");
        CbMetrics *row = cb_profile_row(profile, contents->threads->pdata[0], call);
        fill_row(row, random);
        total_ns += row->self_ns;
    }
    write_profile(file, profile);
    return total_ns;
}
