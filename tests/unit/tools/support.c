#include "tests/unit/tools/support.h"

#include "tools/analysis/view.h"
#include "tools/cali/decode.h"
#include "tools/report/labels.h"
#include "tools/session/output/output.h"

#include <ftw.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

int enter_scratch(void **state)
{
    *state = g_dir_make_tmp("cali-bpf-test-XXXXXX", NULL);
    return *state ? chdir(*state) : -1;
}

static int remove_entry(const char *path, const struct stat *status G_GNUC_UNUSED,
                        int type G_GNUC_UNUSED, struct FTW *walk G_GNUC_UNUSED)
{
    return remove(path);
}

int leave_scratch(void **state)
{
    g_autofree char *directory = *state;
    return chdir("/") || nftw(directory, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

void assert_contains(const char *text, const char *part)
{
    if (!strstr(text, part))
        fail_msg("\"%s\" is not in: %s", part, text);
}

void assert_lacks(const char *text, const char *part)
{
    if (strstr(text, part))
        fail_msg("\"%s\" is in: %s", part, text);
}

void assert_text(char *text, const char *expected)
{
    assert_string_equal(text, expected);
    g_free(text);
}

void assert_fails_with(GError **error, const char *part)
{
    assert_contains(*error ? (*error)->message : "(no error)", part);
    g_clear_error(error);
}

void write_file(const char *name, const char *text)
{
    FILE *file = fopen(name, "w");
    assert_non_null(file);
    fputs(text, file);
    assert_int_equal(fclose(file), 0);
}

char *read_file(const char *name)
{
    char *text = NULL;
    assert_true(g_file_get_contents(name, &text, NULL, NULL));
    return text;
}

char *run(const char *command, int expected_status)
{
    g_autofree char *script = g_strdup_printf("unset COLUMNS NO_COLOR; export LC_ALL=C TERM=xterm; "
                                              "report() { \"$0\" report \"$@\"; }; "
                                              "query() { \"$0\" query \"$@\"; }; { %s; } 2>err",
                                              command);
    char *argv[] = {"/bin/sh", "-c", script, CALI_BPF_COMMAND, NULL};
    char *out = NULL;
    int status = 0;
    assert_true(g_spawn_sync(NULL, argv, NULL, 0, NULL, NULL, &out, NULL, &status, NULL));
    assert_true(WIFEXITED(status));
    assert_int_equal(WEXITSTATUS(status), expected_status);
    return out;
}

void assert_says(const char *command, int expected_status, const char *message)
{
    g_free(run(command, expected_status));
    g_autofree char *err = read_file("err");
    assert_contains(err, message);
}

void save_profile(const CbProfile *profile, const char *name)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(CbOutput) output = cb_output_open(name, (uid_t)-1, (gid_t)-1, &error);
    if (!output || !cb_output_write_profile(output, profile, &error))
        fail_msg("%s", error->message);
}

CbProfile *load_profile(const char *name)
{
    g_autoptr(GError) error = NULL;
    CbProfile *profile = cb_profile_read(name, &error);
    if (!profile)
        fail_msg("%s", error->message);
    return profile;
}

CbProfile *new_profile(void)
{
    CbProfile *profile = cb_profile_new();
    cb_profile_health(profile)->complete = TRUE;
    return profile;
}

CbThread *add_thread(CbProfile *profile, const char *program, int64_t pid, int64_t tid)
{
    const GPtrArray *processes = cb_profile_contents(profile)->processes;
    if (tid == pid)
        cb_profile_add_process(profile, &(CbProcess){.pid = pid, .merged = 1, .program = program});
    CbThread thread = {processes->pdata[processes->len - 1], tid, 1, program, NULL, 0};
    return cb_profile_add_thread(profile, &thread);
}

const CbPath *make_path(CbProfile *profile, const char *names)
{
    g_auto(GStrv) levels = g_strsplit(names, "/", -1);
    const CbPath *path = NULL;
    for (char **name = levels; *name; name++)
        path = cb_profile_path(profile, path, CB_KIND_REGION, *name);
    return path;
}

CbMetrics *add_row(CbProfile *profile, const CbThread *thread, const char *names, uint64_t count,
                   uint64_t self_ns)
{
    CbMetrics *metrics = cb_profile_row(profile, thread, make_path(profile, names));
    metrics->count = count;
    metrics->threads = 1;
    metrics->self_ns = self_ns;
    return metrics;
}

void set_counter(CbMetrics *metrics, CbMetricId counter, uint64_t value)
{
    metrics->measured |= 1U << counter;
    metrics->fixed[counter] = value;
}

const char *example_name(CbMetricId id)
{
    const CbMetric *metric = &cb_metric_table[id];
    g_autofree char *name =
        g_strconcat(metric->attribute, metric->label ? "some" : "", metric->suffix, NULL);
    return g_intern_string(name);
}

uint64_t example_value(CbMetricId id)
{
    return 1001 + (cb_metric_table[id].total_of ? cb_metric_table[id].total_of : id);
}

void add_every_metric(CbMetrics *metrics)
{
    cb_metrics_clear(metrics);
    for (CbMetricId id = 0; id < CB_N_METRICS; id++)
        if (!cb_metric_table[id].total_of)
            cb_metrics_add(metrics, id, example_name(id) + strlen(cb_metric_table[id].attribute),
                           example_value(id));
}

const CbRow *find_row(const CbProfile *profile, const char *names)
{
    const GPtrArray *rows = cb_profile_contents(profile)->rows;
    for (guint i = 0; i < rows->len; i++) {
        const CbRow *row = rows->pdata[i];
        g_autofree char *text = cb_path_to_text(row->path);
        if (strcmp(text, names) == 0)
            return row;
    }
    g_error("there is no row %s", names);
}
