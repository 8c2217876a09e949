#include "tools/cli/reading.h"

#include "tools/analysis/jobs.h"
#include "tools/analysis/warnings.h"
#include "tools/session/options.h"
#include "tools/session/output/file_names.h"
#include "tools/session/session.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* ---- Inputs ---- */

#define FIRST_SHOWN_US 500000
#define MAX_STALE_NAMED 4
#define REDRAWN_US 100000

typedef struct {
    guint n_files;
    guint n_done;
    uint64_t total_bytes; /* 0 if some input is a pipe */
    uint64_t done_bytes;  /* in the files that are done */
    uint64_t file_bytes;
    gint64 due_us;
    int n_shown; /* the characters on the terminal */
} Meter;

GStrv cb_inputs_choose(int n_operands, char **operands, GError **error)
{
    if (n_operands == 0) {
        GStrv newest = cb_newest_recordings(error);
        if (newest && newest[1])
            cb_say("reading %s and the other ranks' files, of the newest job here", newest[0]);
        else if (newest)
            cb_say("reading %s, the newest recording here", newest[0]);
        return newest;
    }
    GStrv paths = g_new0(char *, (size_t)n_operands + 1);
    for (int i = 0; i < n_operands; i++)
        paths[i] = g_strdup(operands[i]);
    return paths;
}

/* NULL if there are none. */
static char *name_stale(char **paths, GHashTable *stale)
{
    GString *names = g_string_new(NULL);
    guint n_stale = 0;
    for (; *paths; paths++)
        if (g_hash_table_contains(stale, *paths) && n_stale++ < MAX_STALE_NAMED)
            g_string_append_printf(names, "%s%s", names->len ? ", " : "", *paths);
    if (n_stale > MAX_STALE_NAMED)
        g_string_append_printf(names, " and %u more", n_stale - MAX_STALE_NAMED);
    return g_string_free(names, n_stale == 0);
}

void cb_inputs_drop_stale(char **paths, gboolean are_summed)
{
    g_autoptr(GHashTable) stale = cb_jobs_find_stale(paths, are_summed);
    g_autofree char *names = name_stale(paths, stale);
    if (names)
        cb_say("left out, as of an earlier job with other ranks: %s; give those by themselves to "
               "see that job",
               names);
    for (char **kept = paths; *paths; paths++) {
        char *path = g_steal_pointer(paths);
        if (g_hash_table_contains(stale, path))
            g_free(path);
        else
            *kept++ = path;
    }
}

void cb_inputs_warn_of_stale(char **paths)
{
    g_autoptr(GHashTable) stale = cb_jobs_find_stale(paths, FALSE);
    g_autofree char *names = name_stale(paths, stale);
    if (names)
        cb_say("warning: also read, though of an earlier job with other ranks: %s", names);
}

static int stat_input(const char *path, struct stat *status)
{
    return strcmp(path, "-") == 0 ? fstat(STDIN_FILENO, status) : stat(path, status);
}

gboolean cb_inputs_spare(char **paths, const char *output, GError **error)
{
    struct stat old;
    const gboolean exists = stat(output, &old) == 0 && S_ISREG(old.st_mode);
    for (; *paths; paths++) {
        struct stat input;
        if (stat_input(*paths, &input) != 0)
            return cb_fail(error, "cannot read %s: %s", *paths, g_strerror(errno));
        if (exists && input.st_dev == old.st_dev && input.st_ino == old.st_ino)
            return cb_fail_usage(error, "%s is also an input; give -o another file", output);
    }
    return TRUE;
}

static uint64_t measure(char **paths)
{
    uint64_t total_bytes = 0;
    for (; *paths; paths++) {
        struct stat status;
        if (stat_input(*paths, &status) != 0 || !S_ISREG(status.st_mode))
            return 0;
        total_bytes += (uint64_t)status.st_size;
    }
    return total_bytes;
}

static void show(uint64_t file_bytes, void *data)
{
    Meter *meter = data;
    meter->file_bytes = file_bytes;
    gint64 now_us = g_get_monotonic_time();
    if (now_us < meter->due_us)
        return;
    meter->due_us = now_us + REDRAWN_US;

    uint64_t done_bytes = meter->done_bytes + file_bytes;
    g_autoptr(GString) line = g_string_new("cali-bpf: reading");
    if (meter->n_files > 1)
        g_string_append_printf(line, " file %u of %u", meter->n_done + 1, meter->n_files);
    g_string_append_printf(line, ", %" PRIu64 " MB", done_bytes / 1000000);
    if (meter->total_bytes > 0)
        g_string_append_printf(line, ", %" PRIu64 "%%",
                               MIN(100, 100 * done_bytes / meter->total_bytes));
    meter->n_shown = MAX(meter->n_shown, (int)line->len);
    fprintf(stderr, "\r%-*s", meter->n_shown, line->str);
}

static void erase(Meter *meter)
{
    if (meter->n_shown > 0)
        fprintf(stderr, "\r%*s\r", meter->n_shown, "");
    meter->n_shown = 0;
}

gboolean cb_inputs_read(char **paths, gboolean show_progress, CbReadInput *read_input, void *data,
                        GError **error)
{
    show_progress = show_progress && isatty(STDERR_FILENO);
    Meter meter = {.n_files = g_strv_length(paths),
                   .total_bytes = show_progress ? measure(paths) : 0,
                   .due_us = g_get_monotonic_time() + FIRST_SHOWN_US};
    const CbProgress progress = {show, &meter};
    gboolean ok = TRUE;
    for (; ok && paths[meter.n_done]; meter.n_done++) {
        const char *path = paths[meter.n_done];
        gboolean truncated = FALSE;
        ok = read_input(path, show_progress ? &progress : NULL, &truncated, data, error);
        meter.done_bytes += meter.file_bytes;
        if (ok && truncated) {
            erase(&meter);
            cb_say("warning: %s is truncated; its whole records are used",
                   strcmp(path, "-") == 0 ? "standard input" : path);
        }
    }
    erase(&meter);
    return ok;
}

void cb_inputs_tell_losses(const CbProfile *summary)
{
    if (cb_health_is_sound(&cb_profile_contents(summary)->health))
        return;
    fflush(stdout);
    g_auto(GStrv) doubts = cb_health_warnings(summary);
    for (char **doubt = doubts; *doubt; doubt++)
        cb_say("%s", *doubt);
}

/* ---- The output ---- */

FILE *cb_standard_stream(const char *path)
{
    if (!path || g_strv_contains((const char *[]){"-", "stdout", "/dev/stdout", NULL}, path))
        return stdout;
    return g_strv_contains((const char *[]){"stderr", "/dev/stderr", NULL}, path) ? stderr : NULL;
}

gboolean cb_spares_recordings(const char *path, GError **error)
{
    g_autofree char *name = g_path_get_basename(path ? path : "-");
    return !cb_is_recording_name(name) ||
           cb_fail_usage(error, "-o names the file to write, and %s is a recording's name", path);
}

/* Such as /dev/null, or the shell's >(COMMAND). Any other link is for CbOutput to check. */
static gboolean is_stream(const char *path)
{
    struct stat status;
    return g_str_has_prefix(path, "/dev/fd/") || g_str_has_prefix(path, "/proc/self/fd/") ||
           (lstat(path, &status) == 0 && (S_ISCHR(status.st_mode) || S_ISFIFO(status.st_mode)));
}

static gboolean write_and_close(FILE *out, const char *path, CbWriteOutput *write, void *data,
                                GError **error)
{
    if (!out)
        return cb_fail(error, "cannot write %s: %s", path, g_strerror(errno));
    const gboolean made = write(out, path, data, error);
    const gboolean flushed = fflush(out) == 0 && !ferror(out);
    const int cause = errno;
    if (fclose(out) == 0 && flushed)
        return made;
    return made && cb_fail(error, "cannot write %s: %s", path, g_strerror(flushed ? errno : cause));
}

gboolean cb_write_to(const char *path, char **inputs, CbWriteOutput *write, void *data,
                     GError **error)
{
    FILE *standard = cb_standard_stream(path);
    if (standard)
        return write(standard, standard == stdout ? "standard output" : "standard error", data,
                     error);
    if (!cb_inputs_spare(inputs, path, error))
        return FALSE;
    if (is_stream(path))
        return write_and_close(fopen(path, "ae"), path, write, data, error);
    const CbCaller caller = cb_caller();
    g_autoptr(CbOutput) output = cb_output_open(path, caller.uid, caller.gid, error);
    const int fd = output ? cb_output_stream(output, error) : -1;
    return fd >= 0 && write_and_close(fdopen(dup(fd), "w"), path, write, data, error) &&
           cb_output_publish(output, error);
}

gboolean cb_parse_grouping(const char *text, CbGrouping *by, GError **error)
{
    static const struct {
        const char *name;
        CbGrouping by;
    } groupings[] = {
        {"thread", CB_BY_THREAD},
        {"process", CB_BY_PROCESS},
        {"program", CB_BY_PROGRAM},
        {"rank", CB_BY_RANK},
        {0},
    };
    guint index = 0;
    if (!CB_PARSE_CHOICE("--by", text, groupings, &index, error))
        return FALSE;
    if (text)
        *by = groupings[index].by;
    return TRUE;
}
