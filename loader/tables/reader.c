#include "loader/tables/reader.h"

#include "loader/tables/clock.h"
#include "loader/tables/run_metadata.h"
#include "usdt/adiak.h"
#include "usdt/job.h"
#include "usdt/metadata.h"

#define MAX_GLOBALS 4096 /* a process has at most 1,024, but processes keep coming */
#define MAX_PLACES 65536

/* Of values that several threads sent, the latest wins. */
static void take_global(CbTableReader *reader, const struct cb_global *event)
{
    const uint32_t process = event->header.process;
    const CbName *name = cb_texts_name(reader->texts, process, event->header.address);
    if (name && g_str_equal(name->text, METADATA_CARRIER))
        return;
    if (name && name->kind == CALI_ABI_ATTRIBUTE && g_str_equal(name->text, JOB_PLACE_NAME) &&
        process < cb_pool_used(reader->tables, CB_POOL_PROCESSES)) {
        if (g_hash_table_size(reader->places) == MAX_PLACES)
            g_hash_table_remove_all(reader->places);
        g_hash_table_insert(reader->places,
                            GUINT_TO_POINTER(reader->tables->processes[process].pid),
                            GSIZE_TO_POINTER(event->value));
        return;
    }
    if (name && name->kind == CALI_ABI_ATTRIBUTE && g_str_equal(name->text, ADIAK_LOG_NAME)) {
        cb_adiak_log_take(reader->adiak, reader->texts, event);
        return;
    }
    if (!name || name->kind != CALI_ABI_ATTRIBUTE ||
        (g_hash_table_size(reader->global_set_ns) >= MAX_GLOBALS &&
         !g_hash_table_contains(reader->global_set_ns, name->text))) {
        cb_profile_health(reader->metadata)->losses[CB_LOSS_ATTRIBUTES]++;
        return;
    }
    if (event->ns < (uint64_t)g_hash_table_lookup(reader->global_set_ns, name->text))
        return;
    g_hash_table_insert(reader->global_set_ns, g_strdup(name->text), (gpointer)event->ns);
    cb_profile_set_global(reader->metadata, name->text, name->type,
                          cb_texts_value(reader->texts, process, name, event->value));
}

void cb_table_reader_take(const struct cb_event *event, void *data)
{
    CbTableReader *reader = data;
    if (event->type == CB_EVENT_TRACE)
        cb_tracer_take(reader->tracer, (const struct cb_batch *)event);
    else if (event->type == CB_EVENT_GLOBAL)
        take_global(reader, (const struct cb_global *)event);
    else
        cb_texts_take(reader->texts, event);
}

static void init(CbTableReader *reader, CbTables *tables, CbTexts *texts,
                 const CbRecordOptions *options)
{
    CbTracer *tracer = cb_tracer_new(tables, texts, options);
    *reader = (CbTableReader){tables,
                              options,
                              texts,
                              tracer,
                              cb_harvest_new(tables, texts, tracer, options),
                              cb_profile_new(),
                              g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                              g_hash_table_new(NULL, NULL),
                              cb_adiak_log_new()};
}

void cb_table_reader_init_member(CbTableReader *reader, const CbTableReader *host,
                                 const CbRecordOptions *options)
{
    init(reader, host->tables, host->texts, options);
    cb_harvest_extend_like(reader->harvest, host->harvest);
}

void cb_table_reader_init(CbTableReader *reader, CbTables *tables, const CbRecordOptions *options)
{
    init(reader, tables, cb_texts_new(tables), options);
    tables->receiver = reader;
    /* Threads of our own process may be marking already, and test this. */
    __atomic_store_n(&tables->send, cb_table_reader_take, __ATOMIC_RELEASE);
}

void cb_table_reader_clear(CbTableReader *reader)
{
    if (!reader->tables)
        return;
    cb_harvest_free(reader->harvest);
    cb_tracer_free(reader->tracer);
    if (!reader->options->member)
        cb_texts_free(reader->texts);
    cb_profile_free(reader->metadata);
    g_hash_table_unref(reader->global_set_ns);
    g_hash_table_unref(reader->places);
    cb_adiak_log_free(reader->adiak);
    *reader = (CbTableReader){0};
}

static void note_globs(CbProfile *profile, const char *key, char **globs)
{
    g_autofree char *joined = globs ? g_strjoinv(" ", globs) : NULL;
    if (joined)
        cb_profile_set_text(profile, key, joined);
}

static uint64_t start_ns_of(const CbTableReader *reader)
{
    const struct cb_control *control = reader->tables->control;
    return reader->options->member ? control->members[reader->options->member].start_ns
                                   : control->start_ns;
}

void cb_table_reader_describe(CbTableReader *reader, pid_t pid, const char *mode)
{
    const CbRecordOptions *options = reader->options;
    const uint64_t start_ns = start_ns_of(reader);
    CbProfile *profile = reader->metadata;
    cb_note_run_metadata(profile, pid, start_ns ? cb_clock_now_ns(reader->tables) - start_ns : 0);
    if (options->command)
        cb_profile_set_text(profile, "command", options->command);
    if (options->cgroup)
        cb_profile_set_text(profile, "cgroup", options->cgroup);
    note_globs(profile, "include", options->include);
    note_globs(profile, "exclude", options->exclude);
    note_globs(profile, "group_by", options->group_by);
    cb_profile_set_text(profile, "collector", options->in_process ? "in-process" : "bpf");
    cb_profile_set_text(profile, "mode", mode);
}

/* The build id of the program that was recorded, if they were all the same one. */
static void note_build_id(CbProfile *profile)
{
    const GPtrArray *processes = cb_profile_contents(profile)->processes;
    const char *build_id = NULL;
    for (guint i = 0; i < processes->len; i++) {
        const char *next = ((const CbProcess *)processes->pdata[i])->build_id;
        if (!next || (build_id && !g_str_equal(build_id, next)))
            return;
        build_id = next;
    }
    if (build_id)
        cb_profile_set_text(profile, "build_id", build_id);
}

static void note_unused_groups(CbProfile *profile, char **attributes)
{
    const GPtrArray *rows = cb_profile_contents(profile)->rows;
    for (; attributes && *attributes; attributes++) {
        gboolean used = FALSE;
        for (guint i = 0; i < rows->len && !used; i++)
            for (const CbGroup *group = ((CbRow *)rows->pdata[i])->group; group;
                 group = group->parent)
                used |= g_str_equal(group->attribute, *attributes);
        if (!used)
            cb_profile_add_notef(
                profile,
                "--group-by %s: no attribute of that name had a value in any region. Regions and "
                "nested attributes are in the path already; `cali-bpf snapshot` shows the others.",
                *attributes);
    }
}

/* The ranks that MPI has given, and the size of their job if all agree on it. */
static void note_ranks(CbProfile *profile, GHashTable *places)
{
    const GPtrArray *processes = cb_profile_contents(profile)->processes;
    uint64_t size = 0;
    gboolean agree = TRUE;
    for (guint i = 0; i < processes->len; i++) {
        CbProcess *process = processes->pdata[i];
        const uint64_t place =
            GPOINTER_TO_SIZE(g_hash_table_lookup(places, GSIZE_TO_POINTER(process->pid)));
        if (!place)
            continue;
        process->has_rank = TRUE;
        process->rank = (uint32_t)place;
        agree &= !size || size == place >> 32;
        size = place >> 32;
    }
    if (size)
        cb_profile_set_text(profile, CB_META_RANK_SOURCE, "mpi");
    if (size && agree)
        cb_profile_set_number(profile, "world_size", size);
}

CbProfile *cb_table_reader_profile(CbTableReader *reader, uint64_t now_ns, gboolean complete)
{
    const struct cb_control *control = reader->tables->control;
    CbProfile *profile = cb_harvest_profile(reader->harvest, now_ns);
    cb_profile_append_summary(profile, reader->metadata);
    cb_adiak_log_describe(reader->adiak, profile);
    cb_texts_declare(reader->texts, profile);
    cb_profile_set_number(profile, "duration_ns", now_ns - start_ns_of(reader));
    reader->tables->describe(reader->tables, cb_profile_main_process(profile), profile);
    note_build_id(profile);
    note_ranks(profile, reader->places);
    note_unused_groups(profile, reader->options->group_by);

    CbHealth *health = cb_profile_health(profile);
    health->complete = complete;
    const uint8_t member = reader->options->member;
    health->losses[CB_LOSS_ATTRIBUTES] += CB_LOST(*control, member, lost_globals);
    health->losses[CB_LOSS_THREADS] += CB_LOST(*control, member, lost_threads);
    health->losses[CB_LOSS_THREAD_MARKS] +=
        (uint64_t)MAX((int64_t)CB_LOST(*control, member, lost_thread_marks), 0);
    cb_pools_describe(reader->tables, profile);
    return profile;
}
