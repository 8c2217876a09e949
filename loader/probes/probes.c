#include "loader/probes/probes.h"

#include "loader/attach/handshake.h"
#include "loader/base/error.h"
#include "loader/base/installed.h"
#include "loader/base/text.h"
#include "loader/probes/files.h"
#include "loader/probes/placing.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAX_UNFINISHED 4096

struct CbProbes {
    CbKernel *kernel;
    CbTexts *texts;
    CbScope *scope;
    const CbRecordOptions *options;
    CbPlanner *planner;
    GHashTable *unfinished; /* name -> its CB_NAME_PARTS strings so far */
    CbProbedFiles *files;
    CbSubscriber *mappings;
    CbHandshake *gate; /* NULL unless under `run` */

    GHashTable *forked, *mapping; /* pids to probe, by the reason */
    GHashTable *too_early;        /* and to try again */
    GHashTable *to_narrow;        /* ids of files */
    GHashTable *maybe_late; /* pids that got their probes late, unless they wait at the gate */
    uint64_t late;
    uint32_t unreported_forks;
};

void cb_probes_set_gate(void)
{
    g_autofree char *gate = cb_installed_path(CB_GATE_PATH);
    const char *others = g_getenv("LD_AUDIT");
    if (others && strstr(others, gate))
        return;
    g_autofree char *list = g_strjoin(":", gate, others, NULL);
    if (g_file_test(gate, G_FILE_TEST_EXISTS))
        g_setenv("LD_AUDIT", list, TRUE);
}

static void define(uint64_t name, enum cali_abi_kind kind, const char *text, void *probes)
{
    cb_texts_define(((CbProbes *)probes)->texts, name, kind, text);
}

/* ---- Region names, which BPF sends in parts, one for each of a probe's arguments ---- */

static void free_parts(gpointer parts)
{
    for (int i = 0; i < CB_NAME_PARTS; i++)
        g_free(((char **)parts)[i]);
    g_free(parts);
}

static char *text_of(const struct cb_event *event)
{
    if (event->type == CB_EVENT_NAME_NUMBER) {
        const uint64_t value = ((const struct cb_name_number *)event)->value;
        return event->length ? g_strdup_printf("%" PRId64, (int64_t)value)
                             : g_strdup_printf("%" PRIu64, value);
    }
    const char *bytes = (const char *)(event + 1);
    if (event->length <= CB_MAX_PART)
        return g_strdup_printf("%.*s", event->length, bytes);
    int length = CB_MAX_PART;
    while (length > CB_MAX_PART - 3 && (bytes[length] & 0xc0) == 0x80) /* within a character */
        length--;
    return g_strdup_printf("%.*s...%016" PRIx64, length, bytes, event->address);
}

static void take_name_part(CbProbes *probes, const struct cb_event *event)
{
    const CbPair *pair = probes->options->probes->pairs->pdata[event->process / CB_NAME_PARTS];
    const gpointer name = (gpointer)event->address;
    char **parts = g_hash_table_lookup(probes->unfinished, name);
    if (!parts) {
        if (g_hash_table_size(probes->unfinished) == MAX_UNFINISHED)
            g_hash_table_remove_all(probes->unfinished);
        g_hash_table_insert(probes->unfinished, name, parts = g_new0(char *, CB_NAME_PARTS));
    }
    char **part = &parts[event->process % CB_NAME_PARTS];
    g_free(*part);
    *part = text_of(event);

    g_autoptr(GString) text = g_string_new(pair->text[0]);
    for (guint i = 0; i < pair->n_parts; i++) {
        if (!parts[i])
            return;
        g_string_append(g_string_append(text, parts[i]), pair->text[i + 1]);
    }
    define(event->address, pair->kind, text->str, probes);
    g_hash_table_remove(probes->unfinished, name);
}

/* ---- Mappings and forks ---- */

/* A process that cannot get its probes yet is tried again, and is late either way. */
static CbProbeState retry_if_too_early(CbProbes *probes, pid_t pid, CbProbeState state)
{
    if (state != CB_TOO_EARLY)
        return state;
    g_hash_table_add(probes->too_early, GINT_TO_POINTER(pid));
    return CB_JUST_PLACED;
}

static CbProbeState probe_process(CbProbes *probes, pid_t pid)
{
    return retry_if_too_early(probes, pid, cb_probed_files_probe_process(probes->files, pid));
}

static void note_if_late(CbProbes *probes, pid_t pid, CbProbeState state)
{
    if (state == CB_JUST_PLACED)
        g_hash_table_add(probes->maybe_late, GINT_TO_POINTER(pid));
}

static void on_mapped(pid_t pid, pid_t tid, const CbMapping *code, uint64_t ktime_ns, void *data)
{
    CbProbes *probes = data;
    (void)ktime_ns;
    cb_probed_files_check_mapping(probes->files, pid, code);
    if (!cb_scope_contains(probes->scope, pid))
        return;
    const CbProbeState state = retry_if_too_early(
        probes, pid, cb_probed_files_probe_mapping(probes->files, pid, tid, code));
    note_if_late(probes, pid, state);
    if (state != CB_NOTHING_TO_PLACE)
        g_hash_table_add(probes->mapping, GINT_TO_POINTER(pid));
    /* It may have forked before we asked to be told. */
    probes->mappings->must_scan |= state == CB_JUST_PLACED && !probes->options->handshake_name;
}

static gboolean admit(CbClient *client, void *data)
{
    CbProbes *probes = data;
    const pid_t pid = client->pid;
    if (!cb_scope_contains(probes->scope, pid))
        return FALSE;
    g_hash_table_remove(probes->too_early, GINT_TO_POINTER(pid));
    probe_process(probes, pid);
    cb_probed_files_check_copies(probes->files, pid);
    if (cb_probed_files_have_refused(probes->files, pid)) /* it may have had probes until now */
        cb_uprobe_wait_for_removals();
    if (g_hash_table_contains(probes->too_early, GINT_TO_POINTER(pid)))
        note_if_late(probes, pid, CB_JUST_PLACED);
    else
        g_hash_table_remove(probes->maybe_late, GINT_TO_POINTER(pid));
    return TRUE;
}

static void take_fork(CbProbes *probes, const struct cb_event *event)
{
    cb_probed_files_note_fork(probes->files, (pid_t)event->process,
                              event->address >= CB_SHARES_MEMORY);
    g_hash_table_add(probes->forked, (gpointer)(event->address % CB_SHARES_MEMORY));
}

gboolean cb_probes_take(CbProbes *probes, const struct cb_event *event)
{
    if (!probes)
        return FALSE;
    if (event->type == CB_EVENT_NAME_TEXT || event->type == CB_EVENT_NAME_NUMBER)
        take_name_part(probes, event);
    else if (event->type == CB_EVENT_FORK)
        take_fork(probes, event);
    else if (event->type == CB_EVENT_BYSTANDER)
        g_hash_table_add(probes->to_narrow, (gpointer)event->address);
    else
        return FALSE;
    return TRUE;
}

static gboolean narrow(gpointer id, gpointer unused, gpointer probes)
{
    (void)unused;
    cb_probed_files_narrow(((CbProbes *)probes)->files, GPOINTER_TO_UINT(id));
    return TRUE;
}

/* take_fork has counted what it missed of its parent's probes. */
static gboolean probe_child(gpointer pid, gpointer unused, gpointer data)
{
    CbProbes *probes = data;
    CbBirth birth;
    (void)unused;
    const gboolean is_new_program =
        cb_birth_of(GPOINTER_TO_INT(pid), &birth) && birth.has_called_exec;
    const CbProbeState state = probe_process(probes, GPOINTER_TO_INT(pid));
    if (is_new_program)
        note_if_late(probes, GPOINTER_TO_INT(pid), state);
    return TRUE;
}

static gboolean probe_mapper(gpointer pid, gpointer unused, gpointer data)
{
    CbProbes *probes = data;
    (void)unused;
    note_if_late(probes, GPOINTER_TO_INT(pid), probe_process(probes, GPOINTER_TO_INT(pid)));
    return TRUE;
}

static gboolean probe_again(gpointer pid, gpointer unused, gpointer probes)
{
    (void)unused;
    return cb_probed_files_probe_process(((CbProbes *)probes)->files, GPOINTER_TO_INT(pid)) !=
           CB_TOO_EARLY;
}

/* One that has been moved into the cgroup is not late: what it did outside is no loss. */
static void on_scanned(pid_t pid, gboolean missed, void *data)
{
    CbProbes *probes = data;
    const CbProbeState state = probe_process(probes, pid);
    probes->late += missed && state == CB_JUST_PLACED;
    if (state != CB_NOTHING_TO_PLACE)
        cb_probed_files_check_copies(probes->files, pid);
}

void cb_probes_respond(CbProbes *probes)
{
    if (!probes)
        return;
    probes->mappings->must_scan |= cb_probed_files_drop_changed(probes->files);
    g_hash_table_foreach_remove(probes->forked, probe_child, probes);
    if (cb_watch_receive(probes->mappings))
        cb_probed_files_check_all(probes->files);
    cb_handshake_respond(probes->gate, admit, probes);
    g_hash_table_foreach_remove(probes->mapping, probe_mapper, probes);
    g_hash_table_foreach_remove(probes->too_early, probe_again, probes);
    g_hash_table_foreach_remove(probes->to_narrow, narrow, probes);
}

void cb_probes_tick(CbProbes *probes)
{
    if (!probes)
        return;
    const uint32_t unreported_forks = cb_placing_unreported_forks(probes->kernel);
    cb_probed_files_forget_ended(probes->files);
    probes->mappings->must_scan |= unreported_forks != probes->unreported_forks;
    probes->unreported_forks = unreported_forks;
}

/* ---- The start ---- */

/* A static program does not stop at the gate. */
static void probe_command(CbProbes *probes)
{
    const pid_t pid = g_array_index(probes->options->pids, pid_t, 0);
    g_auto(GStrv) words = NULL;
    g_autofree char *found = g_shell_parse_argv(probes->options->command, NULL, &words, NULL)
                                 ? g_find_program_in_path(words[0])
                                 : NULL;
    g_autofree char *path = found ? realpath(found, NULL) : NULL;
    struct stat status;
    if (path && stat(path, &status) == 0)
        cb_probed_files_probe_mapping(probes->files, pid, pid,
                                      &(CbMapping){.inode = status.st_ino, .path = path});
}

static gboolean start(CbProbes *probes, GError **error)
{
    const CbRecordOptions *options = probes->options;
    if (options->handshake_name && !(probes->gate = cb_handshake_new(options, TRUE, error)))
        return FALSE;
    if (!cb_placing_start(probes->kernel))
        return cb_fail(error,
                       "cannot place probes: %s; `cali-bpf doctor` shows what this kernel allows",
                       g_strerror(errno));
    for (uint64_t pair = 0; pair <= CB_NAME_OF_PAIR; pair += CB_NAME_OF_PAIR) {
        define(CB_PROBE_TOO_DEEP | pair, CALI_ABI_TOO_DEEP, "", probes);
        define(CB_PROBE_NO_ROOM | pair, CALI_ABI_TOO_MANY_NAMES, "", probes);
    }

    if (options->handshake_name)
        probe_command(probes);
    else
        cb_watch_scan(probes->mappings);
    if (probes->late)
        cb_watch_scan(probes->mappings); /* for children that were forked meanwhile */
    probes->late = 0;                    /* nothing is being recorded yet */
    const GPtrArray *problems = probes->planner->problems;
    g_auto(GStrv) misses = cb_planner_misses(probes->planner, FALSE);
    /* A command, a cgroup or the machine may yet bring what is missing. */
    const gboolean missing = misses[0] && options->pids && !options->handshake_name;
    if (problems->len && options->pids && (missing || !cb_probed_files_any(probes->files)))
        return cb_fail(error, "%s", (const char *)problems->pdata[0]);
    return !missing || cb_fail(error, "%s", misses[0]);
}

CbProbes *cb_probes_new(CbKernel *kernel, CbTexts *texts, CbScope *scope, CbWatch *watch,
                        const CbRecordOptions *options, GError **error)
{
    CbProbes *probes = g_new(CbProbes, 1);
    *probes = (CbProbes){kernel,
                         texts,
                         scope,
                         options,
                         cb_planner_new(options, define, probes),
                         g_hash_table_new_full(NULL, NULL, NULL, free_parts),
                         .mappings = cb_watch_subscribe(
                             watch, &(CbSubscriber){on_mapped, NULL, on_scanned, .data = probes}),
                         .forked = g_hash_table_new(NULL, NULL),
                         .mapping = g_hash_table_new(NULL, NULL),
                         .too_early = g_hash_table_new(NULL, NULL),
                         .to_narrow = g_hash_table_new(NULL, NULL),
                         .maybe_late = g_hash_table_new(NULL, NULL)};
    probes->files = cb_probed_files_new(kernel, scope, probes->planner);
    if (start(probes, error))
        return probes;
    cb_probes_free(probes);
    return NULL;
}

void cb_probes_free(CbProbes *probes)
{
    if (!probes)
        return;
    cb_handshake_free(probes->gate);
    cb_probed_files_free(probes->files);
    g_hash_table_unref(probes->unfinished);
    cb_planner_free(probes->planner);
    g_hash_table_unref(probes->forked);
    g_hash_table_unref(probes->mapping);
    g_hash_table_unref(probes->too_early);
    g_hash_table_unref(probes->to_narrow);
    g_hash_table_unref(probes->maybe_late);
    g_free(probes);
}

void cb_probes_fds(const CbProbes *probes, int fds[2])
{
    fds[0] = cb_handshake_fd(probes ? probes->gate : NULL);
    fds[1] = probes ? cb_probed_files_changes_fd(probes->files) : -1;
}

/* ---- The end ---- */

G_GNUC_PRINTF(2, 3) static void note(CbProfile *profile, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *sentence = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    sentence[0] = g_ascii_toupper(sentence[0]);
    cb_profile_add_note(profile, sentence);
}

void cb_probes_account(const CbProbes *probes, CbProfile *profile)
{
    if (!probes)
        return;
    const GPtrArray *problems = probes->planner->problems;
    g_auto(GStrv) misses = cb_planner_misses(probes->planner, TRUE);
    for (guint i = 0; i < problems->len; i++)
        note(profile, "%s.", (const char *)problems->pdata[i]);
    for (char **miss = misses; *miss; miss++)
        note(profile, "%s.", *miss);

    const GPtrArray *pairs = probes->options->probes->pairs;
    for (guint i = 0; i < pairs->len; i++) /* so --exclude cannot spare one name its traps */
        if (((const CbPair *)pairs->pdata[i])->n_parts)
            cb_profile_set_text(profile, "probe_names", "arguments");

    CbHealth *health = cb_profile_health(profile);
    health->losses[CB_LOSS_UNPROBED] += probes->late + g_hash_table_size(probes->maybe_late);
    cb_probed_files_count_losses(probes->files, health);
    cb_placing_count_losses(probes->kernel, health);

    const char *function = NULL;
    const uint64_t cut = cb_probed_files_cut_short(probes->files, &function);
    g_autofree char *calls = cb_format_count_of(cut, "call", "calls");
    if (cut)
        note(profile,
             "%s (most often of \"%s\") ended in a jump to code whose return is not seen, so the "
             "time from there on is the caller's; -fno-optimize-sibling-calls prevents such jumps.",
             calls, function);
}
