#include "tools/serve/serve.h"

#include "loader/base/error.h"
#include "loader/base/keys.h"
#include "loader/model/intervals.h"
#include "tools/analysis/totals.h"
#include "tools/session/output/output.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#define NOTE                                                                                       \
    "Intervals of `cali-bpf serve` are summed for each program. Their shortest and longest "       \
    "visits "                                                                                      \
    "are good to 3.6%, and an iteration #-1 is one whose number is not known."

struct CbRotation {
    char *folder;
    char *host; /* hosts may share a folder */
    GRegex *own_names;
    guint keep;
    uid_t owner;
    gid_t group;
    CbProfile *reached;
    gint64 named_ms;
    char *id;
    uint64_t n_written;
};

/* By the time in UTC, so that names sort by age. */
static char *next_name(CbRotation *rotation)
{
    rotation->named_ms = MAX(g_get_real_time() / 1000, rotation->named_ms + 1);
    g_autoptr(GDateTime) time = g_date_time_new_from_unix_utc(rotation->named_ms / 1000);
    g_autofree char *stamp = g_date_time_format(time, "%Y%m%dT%H%M%S");
    return g_strdup_printf("%s_%s.%03dZ.cali.gz", rotation->host, stamp,
                           (int)(rotation->named_ms % 1000));
}

CbRotation *cb_rotation_open(const char *folder, guint keep, uid_t owner, gid_t group,
                             GError **error)
{
    g_autoptr(CbRotation) rotation = g_new(CbRotation, 1);
    char *host =
        g_strcanon(g_strdup(g_get_host_name()), G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS ".-", '_');
    g_autofree char *pattern =
        g_strconcat("^\\Q", host, "\\E_[0-9]{8}T[0-9]{6}\\.[0-9]{3}Z\\.cali\\.gz\\z", NULL);
    *rotation = (CbRotation){g_strdup(folder),
                             host,
                             g_regex_new(pattern, G_REGEX_RAW, 0, NULL),
                             keep,
                             owner,
                             group,
                             NULL,
                             0,
                             g_uuid_string_random(),
                             0};
    g_autofree char *name = next_name(rotation);
    g_autofree char *path = g_build_filename(folder, name, NULL);
    g_autoptr(CbOutput) first_file = cb_output_open(path, owner, group, error);
    return first_file ? g_steal_pointer(&rotation) : NULL;
}

void cb_rotation_free(CbRotation *rotation)
{
    cb_profile_free(rotation->reached);
    g_regex_unref(rotation->own_names);
    g_free(rotation->id);
    g_free(rotation->host);
    g_free(rotation->folder);
    g_free(rotation);
}

/* Those of earlier runs too. Never the newest, whatever the clock has done. */
static gboolean remove_oldest(const CbRotation *rotation, const char *newest, GError **error)
{
    g_autoptr(GDir) folder = g_dir_open(rotation->folder, 0, error);
    if (!folder)
        return FALSE;
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    for (const char *name; (name = g_dir_read_name(folder));)
        if (g_regex_match(rotation->own_names, name, 0, NULL) && !g_str_equal(name, newest))
            g_ptr_array_add(names, g_strdup(name));
    g_ptr_array_sort(names, cb_compare_texts);
    gboolean removed = TRUE;
    for (guint i = 0; i + rotation->keep <= names->len; i++) {
        g_autofree char *path = g_build_filename(rotation->folder, names->pdata[i], NULL);
        if (unlink(path) != 0 && errno != ENOENT && removed)
            removed = cb_fail(error, "cannot remove %s: %s", path, g_strerror(errno));
    }
    return removed;
}

static void note_start(CbProfile *interval)
{
    g_autoptr(GDateTime) now = g_date_time_new_now_local();
    g_autoptr(GDateTime) start =
        g_date_time_add(now, -(GTimeSpan)(cb_profile_duration_ns(interval) / 1000));
    g_autofree char *text = g_date_time_format(start, "%Y-%m-%dT%H:%M:%S%:z");
    cb_profile_set_text(interval, "start", text);
}

gboolean cb_rotation_write(CbRotation *rotation, const CbProfile *snapshot, GError **error)
{
    g_autoptr(CbProfile) now = cb_totals_of(snapshot, NULL);
    g_autoptr(CbProfile) interval = cb_totals_gain(rotation->reached, now, FALSE);
    cb_profile_health(interval)->complete = TRUE;
    cb_profile_add_note(interval, NOTE);
    note_start(interval);
    cb_profile_set_text(interval, CB_META_SERVE_ID, rotation->id);
    cb_profile_set_number(interval, CB_META_SERVE_INTERVAL, rotation->n_written + 1);

    g_autofree char *name = next_name(rotation);
    g_autofree char *path = g_build_filename(rotation->folder, name, NULL);
    g_autoptr(CbOutput) output = cb_output_new(path, rotation->owner, rotation->group);
    if (!cb_output_write_profile(output, interval, error))
        return FALSE;
    rotation->n_written++;
    cb_profile_free(rotation->reached);
    rotation->reached = g_steal_pointer(&now);
    return remove_oldest(rotation, name, error);
}
