/* Writing a profile and reading it back loses nothing, and damage to the file harms no reader. */
#include "tests/unit/tools/support.h"
#include "tools/cali/decode.h"
#include "tools/cali/encode.h"

#include "tools/cali/decode.h"
#include "tools/report/format.h"

#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

static uint64_t random_number(GRand *rand)
{
    uint64_t bits = (uint64_t)g_rand_int(rand) << 32 | g_rand_int(rand);
    return bits >> g_rand_int_range(rand, 0, 64);
}

/* Lasts as long as `texts`. */
static const char *random_text(GRand *rand, GStringChunk *texts)
{
    static const char *const pieces[] = {"a", "n",        "x41", " ",    "\t",   "\n", "\r",
                                         ",", "=",        "\\",  "\\\\", "/",    "\"", "\033",
                                         "é", "\xc2\xa0", "#",   "\xff", "\xe6", "0",  "__rec"};
    g_autoptr(GString) text = g_string_new(NULL);
    for (int n = g_rand_int_range(rand, 0, 6); n > 0; n--)
        g_string_append(text, pieces[g_rand_int_range(rand, 0, G_N_ELEMENTS(pieces))]);
    return g_string_chunk_insert(texts, text->str);
}

static const char *maybe_text(GRand *rand, GStringChunk *texts)
{
    return g_rand_boolean(rand) ? random_text(rand, texts) : NULL;
}

static void *random_item(GRand *rand, const GPtrArray *items, gboolean or_none)
{
    int at = g_rand_int_range(rand, -or_none, (int)items->len);
    return at < 0 ? NULL : items->pdata[at];
}

static void fill_metrics(GRand *rand, CbMetrics *metrics)
{
    metrics->count = random_number(rand);
    metrics->open = random_number(rand);
    metrics->threads = random_number(rand);
    metrics->self_ns = random_number(rand);
    metrics->overhead_ns = random_number(rand);
    for (int n = g_rand_int_range(rand, 0, 5); n > 0; n--)
        cb_stats_add(&metrics->visits, random_number(rand));
    for (int n = g_rand_int_range(rand, -3, 5); n > 0; n--) {
        cb_stats_add(&metrics->iterations, random_number(rand));
        metrics->slowest_iteration = (int64_t)random_number(rand);
    }
    metrics->visits.count += metrics->visits.count > 2; /* a short histogram */
    for (CbMetricId c = CB_FIRST_OS_METRIC; c < CB_N_FIXED_METRICS; c++)
        if (g_rand_boolean(rand))
            set_counter(metrics, c, random_number(rand));
}

static CbProfile *random_profile(guint32 seed)
{
    g_autoptr(GRand) rand = g_rand_new_with_seed(seed);
    g_autoptr(GStringChunk) texts = g_string_chunk_new(256);
    CbProfile *profile = cb_profile_new();
    const CbContents *contents = cb_profile_contents(profile);
    CbHealth *health = cb_profile_health(profile);
    health->complete = g_rand_boolean(rand);
    health->marks = random_number(rand);
    health->overhead_ns = random_number(rand);
    health->mismatched_ends = g_rand_int(rand);
    for (int i = 0; i < 3; i++) {
        health->losses[g_rand_int_range(rand, 0, CB_N_LOSSES)] = random_number(rand);
        cb_profile_add_mismatch(profile, random_text(rand, texts), maybe_text(rand, texts), 2);
        cb_profile_add_note(profile, random_text(rand, texts));
        cb_profile_set_text(profile, random_text(rand, texts), random_text(rand, texts));
        cb_profile_set_number(profile, random_text(rand, texts), random_number(rand));
        CbProcess process = {.pid = g_rand_int_range(rand, 0, 2),
                             .merged = (uint64_t)g_rand_int_range(rand, 1, 3),
                             .program = random_text(rand, texts),
                             .command = maybe_text(rand, texts),
                             .build_id = maybe_text(rand, texts),
                             .has_rank = i == 1,
                             .rank = i == 1 ? g_rand_int_range(rand, 0, 9) : 0,
                             .has_continued = i > 0,
                             .continued = i == 2};
        cb_profile_add_process(profile, &process);
    }
    for (int i = 0; i < 12; i++)
        cb_profile_path(profile, random_item(rand, contents->paths, TRUE),
                        g_rand_int_range(rand, 0, CB_KIND_OVERFLOW + 1), random_text(rand, texts));
    for (int i = 0; i < 5; i++) {
        CbThread thread = {
            random_item(rand, contents->processes, FALSE), g_rand_int_range(rand, 0, 2),
            (uint64_t)g_rand_int_range(rand, 1, 3),        maybe_text(rand, texts),
            random_item(rand, contents->paths, TRUE),      (uint64_t)i % 2};
        cb_profile_add_thread(profile, &thread);
    }
    for (int n = g_rand_int_range(rand, 0, 16); n > 0; n--)
        fill_metrics(rand, cb_profile_row(profile, random_item(rand, contents->threads, FALSE),
                                          random_item(rand, contents->paths, TRUE)));
    return profile;
}

static void dump_text(GString *out, const char *text)
{
    g_string_append_printf(out, "%d<%s>", text ? (int)strlen(text) : -1, text ? text : "");
}

static void dump_numbers(GString *out, const uint64_t *numbers, size_t n)
{
    for (size_t i = 0; i < n; i++)
        g_string_append_printf(out, "%" PRIu64 " ", numbers[i]);
}

#define DUMP(out, ...)                                                                             \
    dump_numbers(out, (uint64_t[]){__VA_ARGS__}, G_N_ELEMENTS(((uint64_t[]){__VA_ARGS__})))

static void dump_path(GString *out, const CbPath *path)
{
    for (; path; path = path->parent) {
        DUMP(out, path->kind);
        dump_text(out, path->name);
    }
    g_string_append_c(out, '|');
}

static void dump_process(GString *out, const void *item)
{
    const CbProcess *process = item;
    DUMP(out, process->pid, process->merged, process->has_rank, process->rank);
    dump_text(out, process->program);
    dump_text(out, process->command);
    dump_text(out, process->build_id);
    DUMP(out, process->has_continued, process->continued);
}

static void dump_thread(GString *out, const void *item)
{
    const CbThread *thread = item;
    dump_process(out, thread->process);
    DUMP(out, thread->tid, thread->merged, thread->continued);
    dump_text(out, thread->name);
    dump_path(out, thread->origin);
}

static void dump_stats(GString *out, const CbStats *stats)
{
    DUMP(out, stats->count, stats->sum_ns, stats->min_ns, stats->max_ns);
    g_string_append_printf(out, "%a ", stats->squared_deviations);
    for (uint32_t i = 0; i < stats->n_buckets; i++)
        DUMP(out, stats->buckets[i].bucket, stats->buckets[i].count);
}

static void dump_row(GString *out, const void *item)
{
    const CbRow *row = item;
    const CbMetrics *metrics = &row->metrics;
    dump_thread(out, row->thread);
    dump_path(out, row->path);
    DUMP(out, metrics->count, metrics->open, metrics->threads, metrics->self_ns,
         metrics->overhead_ns, metrics->slowest_iteration, metrics->measured, metrics->unknown);
    dump_numbers(out, metrics->fixed, CB_N_FIXED_METRICS);
    dump_stats(out, &metrics->visits);
    dump_stats(out, &metrics->iterations);
}

static void dump_mismatch(GString *out, const void *item)
{
    const CbMismatch *mismatch = item;
    dump_text(out, mismatch->ended);
    dump_text(out, mismatch->open);
    DUMP(out, mismatch->count);
}

static void dump_meta(GString *out, const void *item)
{
    const CbMeta *meta = item;
    dump_text(out, meta->key);
    dump_text(out, meta->text);
    DUMP(out, meta->number);
}

static void dump_note(GString *out, const void *item)
{
    dump_text(out, item);
}

static void dump_sorted(GString *out, const GPtrArray *items, void (*dump)(GString *, const void *))
{
    GList *lines = NULL;
    for (guint i = 0; i < items->len; i++) {
        GString *line = g_string_new(NULL);
        dump(line, items->pdata[i]);
        lines = g_list_insert_sorted(lines, g_string_free(line, FALSE), (GCompareFunc)strcmp);
    }
    for (const GList *line = lines; line; line = line->next)
        g_string_append_printf(out, "%s\n", (const char *)line->data);
    g_list_free_full(lines, g_free);
}

static char *dump_profile(const CbProfile *profile)
{
    const CbContents *contents = cb_profile_contents(profile);
    const CbHealth *health = &contents->health;
    GString *out = g_string_new(NULL);
    DUMP(out, health->complete, health->marks, health->mismatched_ends, health->overhead_ns,
         health->uncounted, health->truncated);
    dump_numbers(out, health->losses, CB_N_LOSSES);
    dump_sorted(out, contents->processes, dump_process);
    dump_sorted(out, contents->threads, dump_thread);
    dump_sorted(out, contents->rows, dump_row);
    dump_sorted(out, contents->mismatches, dump_mismatch);
    dump_sorted(out, contents->meta, dump_meta);
    dump_sorted(out, contents->notes, dump_note);
    return g_string_free(out, FALSE);
}

static void assert_survives(const CbProfile *profile, const char *name)
{
    save_profile(profile, name);
    g_autoptr(CbProfile) read = load_profile(name);
    g_autofree char *expected = dump_profile(profile);
    assert_text(dump_profile(read), expected);
}

static void random_profiles_survive(void **state G_GNUC_UNUSED)
{
    for (guint32 seed = 0; seed < 300; seed++) {
        g_autoptr(CbProfile) profile = random_profile(seed);
        assert_survives(profile, seed % 2 ? "p.cali" : "p.cali.gz");
    }
}

static void random_profiles_survive_without_a_file(void **state G_GNUC_UNUSED)
{
    for (guint32 seed = 0; seed < 100; seed++) {
        g_autoptr(CbProfile) profile = random_profile(seed);
        g_autofree char *expected = dump_profile(profile);

        g_autoptr(CbStore) store = cb_store_new();
        CbDecoder *decoder = cb_decoder_new(store);
        cb_profile_encode(profile, store, cb_decoder_add, decoder);
        g_autoptr(CbProfile) decoded = cb_decoder_finish(decoder, NULL);
        assert_text(dump_profile(decoded), expected);

        g_autoptr(GString) text = g_string_new(NULL);
        CbWriter *writer = cb_writer_new_text(text, 0);
        cb_profile_write(profile, writer);
        assert_true(cb_writer_finish(writer, NULL));
        g_autoptr(CbProfile) parsed = cb_profile_parse("buffer", text->str, text->len, NULL);
        assert_text(dump_profile(parsed), expected);
        g_autoptr(CbProfile) cut = cb_profile_parse("buffer", text->str, text->len - 2, NULL);
        assert_true(cb_profile_health(cut)->truncated);
    }
    GError *error = NULL;
    const char damaged[] = "__rec=globals\n__rec=ctx,ref=99\n";
    assert_null(cb_profile_parse("buffer", damaged, strlen(damaged), &error));
    assert_fails_with(&error, "buffer:2: node 99 is used but not defined");
}

static void the_deepest_path_of_the_longest_names_survives(void **state G_GNUC_UNUSED)
{
    g_autoptr(CbProfile) profile = new_profile();
    g_autofree char *name = g_strnfill(4096, ',');
    const CbPath *path = NULL;
    for (int depth = 0; depth <= 1024; depth++)
        path = cb_profile_path(profile, path, CB_KIND_REGION, name);
    CbThread *thread = add_thread(profile, "app", 1, 1);
    thread->origin = path;
    cb_profile_row(profile, thread, path)->count = 1;
    assert_survives(profile, "p.cali");
}

static void a_cut_at_any_byte_is_noticed(void **state G_GNUC_UNUSED)
{
    g_autoptr(CbProfile) profile = new_profile();
    const CbThread *thread = add_thread(profile, "app", 1, 1);
    add_row(profile, thread, "a", 1, 123456);
    set_counter(add_row(profile, thread, "a/b", 1, 123456), CB_METRIC_PAGE_FAULTS, 789);
    cb_profile_health(profile)->marks = 4;

    for (int gzip = 0; gzip < 2; gzip++) {
        const char *name = gzip ? "p.cali.gz" : "p.cali";
        save_profile(profile, name);
        struct stat status;
        assert_int_equal(stat(name, &status), 0);
        /* From a cut that takes more than the last newline, down to the first few lines. */
        for (off_t size = status.st_size - 2; size > 150; size--) {
            assert_int_equal(truncate(name, size), 0);
            g_autoptr(CbProfile) read = load_profile(name);
            const CbContents *contents = cb_profile_contents(read);
            if (!contents->health.truncated)
                fail_msg("%s looks whole at %jd of %jd bytes", name, (intmax_t)size,
                         (intmax_t)status.st_size);
            assert_false(contents->health.complete);
            assert_int_equal(contents->health.marks, contents->health.uncounted ? 0 : 4);
            if (contents->rows->len == 2)
                assert_int_equal(find_row(read, "a/b")->metrics.page_faults, 789);
        }
    }
}

static void joined_files_add_up(void **state G_GNUC_UNUSED)
{
    g_autoptr(CbProfile) profile = new_profile();
    add_row(profile, add_thread(profile, "app", 1, 1), "a", 1, 10);
    cb_profile_health(profile)->marks = 2;
    save_profile(profile, "p.cali");
    g_autofree char *one = read_file("p.cali");
    g_autofree char *two = g_strconcat(one, one, NULL);
    write_file("p.cali", two);

    g_autoptr(CbProfile) read = load_profile("p.cali");
    assert_int_equal(cb_profile_contents(read)->rows->len, 2);
    assert_int_equal(cb_profile_health(read)->marks, 4);
    assert_true(cb_profile_health(read)->complete);
}

static void print_in_every_format(const CbProfile *profile, guint32 seed)
{
    g_autoptr(CbReport) report = cb_report_new(seed % 5, (seed & 8) != 0, (seed & 16) != 0);
    cb_report_add(report, profile, "p.cali");
    g_autoptr(CbView) view = cb_view_new(report, &(CbViewOptions){.sort = cb_column_find("p99")});
    CbFormatOptions options = {.width = seed % 200, .unicode = TRUE};
    g_autofree char *text = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);
    cb_format_tree(view, &options, out);
    cb_format_table(view, &options, out);
    cb_format_csv(view, &options, out);
    cb_format_json(view, &options, out);
    fclose(out);
    assert_true(g_utf8_validate(text, (gssize)size, NULL));
    assert_null(strpbrk(text, "\033\r\t"));
}

static void a_damaged_file_gives_a_report_or_its_name(void **state G_GNUC_UNUSED)
{
    for (guint32 seed = 0; seed < 100; seed++) {
        g_autoptr(GRand) rand = g_rand_new_with_seed(seed);
        g_autoptr(CbProfile) profile = random_profile(seed);
        save_profile(profile, "p.cali");
        g_autofree char *text = read_file("p.cali");
        for (int round = 0; round < 20; round++) {
            g_autofree char *damaged = g_strdup(text);
            static const char bytes[] = "01234567890123456789=,\\\nx";
            damaged[g_rand_int_range(rand, 0, (int)strlen(text))] =
                bytes[g_rand_int_range(rand, 0, sizeof bytes - 1)];
            write_file("damaged.cali", damaged);
            GError *error = NULL;
            g_autoptr(CbProfile) read = cb_profile_read("damaged.cali", &error);
            if (read)
                print_in_every_format(read, g_rand_int(rand));
            else
                assert_fails_with(&error, "damaged.cali");
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(random_profiles_survive),
        cmocka_unit_test(random_profiles_survive_without_a_file),
        SCRATCH_TEST(the_deepest_path_of_the_longest_names_survives),
        SCRATCH_TEST(a_cut_at_any_byte_is_noticed),
        SCRATCH_TEST(joined_files_add_up),
        SCRATCH_TEST(a_damaged_file_gives_a_report_or_its_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
