#include "tools/session/output/file_names.h"

#include "loader/base/error.h"
#include "loader/base/keys.h"
#include "loader/base/lists.h"

#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

static char *default_name(pid_t pid, uint64_t job, int digits)
{
    g_autoptr(GDateTime) now = g_date_time_new_now_local();
    g_autofree char *stamp = g_date_time_format(now, "%y%m%d-%H%M%S");
    const uint64_t bits = job ? job : (uint64_t)g_random_int() << 32 | g_random_int();
    return g_strdup_printf("%s_%d_%0*" PRIx64 ".cali", stamp, (int)pid, digits,
                           bits >> (64 - 4 * digits));
}

char *cb_job_default_name(pid_t pid, uint64_t job)
{
    return default_name(pid, job, 8);
}

char *cb_recipe_default_name(pid_t pid, uint64_t job)
{
    return default_name(pid, job, 12);
}

char *cb_output_default_name(pid_t pid)
{
    return cb_job_default_name(pid, 0);
}

char *cb_job_default_wildcard(uint64_t job)
{
    return job ? g_strdup_printf("%%p_%08x.cali", (guint32)(job >> 32)) : g_strdup("%p.cali");
}

char *cb_name_with_part(const char *path, const char *part)
{
    const char *slash = strrchr(path, '/');
    const char *base = slash ? slash + 1 : path;
    size_t length = strlen(base) - (g_str_has_suffix(base, ".gz") ? strlen(".gz") : 0);
    const char *dot = memrchr(base, '.', length);
    const char *at = dot && dot > base ? dot : base + length;
    return g_strdup_printf("%.*s%s%s", (int)(at - path), path, part, at);
}

char *cb_rank_file_name(const char *pattern, CbRank rank, pid_t pid, gboolean keep_apart)
{
    GString *name = g_string_new(NULL);
    gboolean has_rank = FALSE;
    for (const char *at = pattern; *at; at++) {
        if (*at != '%' || !at[1] || !strchr("rhp%", at[1])) {
            g_string_append_c(name, *at);
        } else if (*++at == 'r') {
            g_string_append_printf(name, "%" PRId64, rank.rank);
            has_rank = TRUE;
        } else if (*at == 'p') {
            g_string_append_printf(name, "%d", (int)pid);
        } else {
            g_string_append(name, *at == 'h' ? g_get_host_name() : "%");
        }
    }
    g_autofree char *plain = g_string_free(name, FALSE);
    g_autofree char *part = g_strdup_printf(".rank%" PRId64, rank.rank);
    /* What names a directory, or nothing, stays for the check of the file to refuse. */
    if (keep_apart && !has_rank && rank.known && rank.size != 1 && *plain &&
        !g_str_has_suffix(plain, "/") && !g_file_test(plain, G_FILE_TEST_IS_DIR))
        return cb_name_with_part(plain, part);
    return g_steal_pointer(&plain);
}

static gboolean is_code(char letter)
{
    return letter && strchr("rhp%", letter);
}

static gboolean may_name_attribute(const char *text, size_t length)
{
    return strcspn(text, "/%") >= length && strspn(text, "_-.,:=+@ ") < length;
}

/* For each % of the pattern, the length of the attribute that it would begin, or 0. */
static size_t *find_attributes(const char *pattern)
{
    const size_t n = strlen(pattern);
    size_t *lengths = g_new0(size_t, n + 1);
    g_autofree gboolean *leaves_one = g_new0(gboolean, n + 2); /* the text from here on, of its % */
    for (size_t i = n, next = 0; i-- > 0;) {
        leaves_one[i] = leaves_one[i + 1];
        if (pattern[i] != '%')
            continue;
        const gboolean may_be_name =
            next > i + 1 && may_name_attribute(pattern + i + 1, next - i - 1);
        const gboolean fits_name = may_be_name && !leaves_one[next + 1];
        const gboolean fits_code = is_code(pattern[i + 1]) && !leaves_one[i + 2];
        const gboolean is_name =
            !is_code(pattern[i + 1]) ||
            (fits_name != fits_code ? fits_name : g_ascii_isalpha(pattern[i + 2]));
        lengths[i] = may_be_name && is_name ? next - i - 1 : 0;
        leaves_one[i] = lengths[i] ? !fits_name : !fits_code;
        next = i;
    }
    return lengths;
}

char *cb_name_fill(const char *pattern, CbNameValue *value, void *data)
{
    g_autofree size_t *lengths = find_attributes(pattern);
    GString *name = g_string_new(NULL);
    for (size_t i = 0; pattern[i]; i++) {
        if (!lengths[i]) {
            g_string_append_c(name, pattern[i]);
            if (pattern[i] == '%')
                g_string_append_c(name, is_code(pattern[i + 1]) ? pattern[++i] : '%');
            continue;
        }
        g_autofree char *attribute = g_strndup(pattern + i + 1, lengths[i]);
        g_autofree char *text = value(attribute, data);
        g_strdelimit(text, text[strspn(text, ".")] ? "/" : ".", '_');
        for (const char *at = text; *at; at++) {
            g_string_append_c(name, g_ascii_iscntrl(*at) ? '_' : *at);
            g_string_append(name, *at == '%' ? "%" : "");
        }
        i += lengths[i] + 1;
    }
    if (name->str[0] == '/' && pattern[0] != '/')
        g_string_prepend_c(name, '.');
    return g_string_free(name, FALSE);
}

static char *list_attribute(const char *attribute, void *names)
{
    g_ptr_array_add(names, g_strdup(attribute));
    return g_strdup("");
}

void cb_name_list_attributes(const char *pattern, GPtrArray *names)
{
    g_free(cb_name_fill(pattern, list_attribute, names));
}

gboolean cb_name_is_per_process(const char *pattern)
{
    g_autoptr(GPtrArray) attributes = g_ptr_array_new_with_free_func(g_free);
    g_autofree char *codes = cb_name_fill(pattern, list_attribute, attributes);
    for (const char *at = codes; (at = strchr(at, '%')) && at[1]; at += 2)
        if (strchr("rhp", at[1]))
            return TRUE;
    return FALSE;
}

char *cb_rank_file_wildcard(const char *pattern, const char *rank)
{
    g_autoptr(GString) name = g_string_new(NULL);
    gboolean has_rank = FALSE;
    for (const char *at = pattern; *at; at++) {
        if (*at == '%' && at[1] && strchr("rhp%", at[1])) {
            has_rank |= *++at == 'r';
            g_string_append(name, *at == 'r' ? rank : *at == '%' ? "%" : "*");
            continue;
        }
        if (!g_ascii_isalnum(*at) && !strchr("_./-%+,:=@", *at) && (guchar)*at < 0x80)
            g_string_append_c(name, '\\');
        g_string_append_c(name, *at);
    }
    g_autofree char *part = g_strconcat(has_rank ? "" : ".rank", has_rank ? "" : rank, NULL);
    return cb_name_with_part(name->str, part);
}

static gboolean is_later(const struct timespec *a, const struct timespec *b)
{
    return a->tv_sec != b->tv_sec ? a->tv_sec > b->tv_sec : a->tv_nsec > b->tv_nsec;
}

gboolean cb_is_recording_name(const char *name)
{
    return name[0] != '.' &&
           (g_str_has_suffix(name, ".cali") || g_str_has_suffix(name, ".cali.gz"));
}

GStrv cb_list_recordings(GError **error)
{
    g_autoptr(GDir) directory = g_dir_open(".", 0, error);
    if (!directory)
        return NULL;

    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (const char *name = g_dir_read_name(directory); name; name = g_dir_read_name(directory))
        if (cb_is_recording_name(name) && g_file_test(name, G_FILE_TEST_IS_REGULAR))
            g_ptr_array_add(names, g_strdup(name));
    if (names->len == 0) {
        cb_fail(error, "there is no recording in this directory; name a file, or make one with "
                       "`cali-bpf attach` or `cali-bpf run`");
        return NULL;
    }
    g_ptr_array_sort(names, cb_compare_texts);
    return cb_take_strv(names);
}

/* What the names of one job's files share. A default name's time and process differ. */
static char *name_of_job(const char *name)
{
    static GRegex *own_parts;
    if (!own_parts)
        own_parts = g_regex_new("^\\d{6}-\\d{6}_\\d+(?=_[0-9a-f]{8,12}\\.rank\\d)|"
                                "(?<=\\.rank)\\d+(?=\\.cali(\\.gz)?$)",
                                G_REGEX_RAW, 0, NULL);
    return g_regex_replace_literal(own_parts, name, -1, 0, "/", 0, NULL);
}

GStrv cb_newest_recordings(GError **error)
{
    g_auto(GStrv) names = cb_list_recordings(error);
    if (!names)
        return NULL;

    const char *newest = names[0];
    struct timespec changed = {0};
    for (char **name = names; *name; name++) {
        struct stat status;
        /* Default names sort by time, which settles a tie. */
        if (stat(*name, &status) == 0 && !is_later(&changed, &status.st_mtim)) {
            newest = *name;
            changed = status.st_mtim;
        }
    }
    g_autofree char *job = name_of_job(newest);
    g_autoptr(GPtrArray) ranks = g_ptr_array_new_with_free_func(g_free);
    for (char **name = names; *name; name++) {
        g_autofree char *other = name_of_job(*name);
        if (*name == newest || (job && g_strcmp0(job, other) == 0))
            g_ptr_array_add(ranks, g_strdup(*name));
    }
    return cb_take_strv(ranks);
}
