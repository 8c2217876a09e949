#include "loader/attach/guests.h"

#include "loader/attach/invitation.h"
#include "loader/base/descendants.h"
#include "loader/base/target.h"
#include "loader/model/endings.h"
#include "loader/symbols/binary.h"
#include "usdt/collector_names.h"
#include "usdt/ticket.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define MAX_NAMED 8
#define MAX_TRANSLATIONS 65536
#define SURVEY_US 100000
#define SURVEY_PAUSE 100 /* times as long as the last one took */

/* One that has been answered, and has yet to hang up. */
typedef struct {
    int fd;
    CbProcessStatus status;
    const char *cause; /* if it should fail */
} Caller;

/* Marked, and not recorded. It may be starting, so it counts only once it has gone like that. */
typedef struct {
    CbProcessStatus status;
    guint sightings;
    gboolean is_there;
} Outsider;

struct CbGuests {
    const CbRecordOptions *options;
    CbProfile *notes;
    CbInvitation *invitation;
    CbEndings *endings;
    uint64_t inode; /* the memory file's */
    uint32_t pid_namespace;
    GArray *callers;
    GHashTable *translations; /* "namespace pid" -> our pid */
    GHashTable *marked_files; /* "inode path" -> whether it is */
    GHashTable *called;       /* pids that have come to the invitation or to the tables */
    GHashTable *outsiders;    /* pid -> Outsider */
    gint64 survey_us;         /* not again before this */
};

static uint32_t namespace_of(pid_t pid)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/ns/pid", pid);
    struct stat status;
    return stat(path, &status) == 0 ? (uint32_t)status.st_ino : 0;
}

CbGuests *cb_guests_new(const CbRecordOptions *options, CbProfile *notes, GError **error)
{
    CbInvitation *invitation = cb_invitation_new(options, error);
    if (!invitation)
        return NULL;
    struct stat tables = {0};
    fstat(options->tables, &tables);
    const CbGuests guests = {
        options,
        notes,
        invitation,
        cb_endings_new(notes),
        tables.st_ino,
        namespace_of(getpid()),
        .callers = g_array_new(FALSE, FALSE, sizeof(Caller)),
        .translations = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .marked_files = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .called = g_hash_table_new(NULL, NULL),
        .outsiders = g_hash_table_new_full(NULL, NULL, NULL, g_free),
        .survey_us = g_get_monotonic_time() + SURVEY_US,
    };
    return g_memdup2(&guests, sizeof guests);
}

void cb_guests_free(CbGuests *guests)
{
    if (!guests)
        return;
    for (guint i = 0; i < guests->callers->len; i++)
        close(g_array_index(guests->callers, Caller, i).fd);
    g_array_unref(guests->callers);
    g_hash_table_unref(guests->translations);
    g_hash_table_unref(guests->marked_files);
    g_hash_table_unref(guests->called);
    g_hash_table_unref(guests->outsiders);
    cb_endings_free(guests->endings);
    cb_invitation_free(guests->invitation);
    g_free(guests);
}

int cb_guests_fd(const CbGuests *guests)
{
    return cb_invitation_fd(guests->invitation);
}

static void count_unreached(CbGuests *guests, const CbProcessStatus *status, const char *cause)
{
    g_autofree char *note = g_strdup_printf("Process %d (%s) has marks, and is not recorded: %s.",
                                            status->pid, status->name, cause);
    if (cb_profile_health(guests->notes)->losses[CB_LOSS_UNREACHED]++ < MAX_NAMED)
        cb_profile_add_note(guests->notes, note);
}

/* ---- PID namespaces ---- */

static char *translation_key(uint32_t pid_namespace, long pid)
{
    return g_strdup_printf("%u %ld", pid_namespace, pid);
}

static void learn_translation(CbGuests *guests, pid_t pid)
{
    const uint32_t pid_namespace = namespace_of(pid);
    g_autofree char *numbers =
        pid_namespace != guests->pid_namespace ? cb_proc_field(pid, "NSpid") : NULL;
    const char *own = numbers ? strrchr(numbers, '\t') : NULL;
    if (g_hash_table_size(guests->translations) == MAX_TRANSLATIONS)
        g_hash_table_remove_all(guests->translations);
    if (own)
        g_hash_table_insert(guests->translations,
                            translation_key(pid_namespace, strtol(own, NULL, 10)),
                            GINT_TO_POINTER(pid));
}

pid_t cb_guests_translate(CbGuests *guests, uint32_t pid_namespace, pid_t pid)
{
    if (pid_namespace == guests->pid_namespace)
        return pid;
    g_autofree char *key = translation_key(pid_namespace, pid);
    const pid_t known = GPOINTER_TO_INT(g_hash_table_lookup(guests->translations, key));
    if (!pid || (known && namespace_of(known) == pid_namespace))
        return known;
    g_autoptr(GArray) all = cb_list_descendants(); /* namespaces' inodes are used again */
    for (guint i = 0; i < all->len; i++)
        learn_translation(guests, g_array_index(all, CbProcessStatus, i).pid);
    return GPOINTER_TO_INT(g_hash_table_lookup(guests->translations, key));
}

/* ---- The handshake ---- */

void cb_guests_add(CbGuests *guests, pid_t pid, pid_t parent, const char *program)
{
    g_hash_table_add(guests->called, GINT_TO_POINTER(pid));
    g_hash_table_remove(guests->outsiders, GINT_TO_POINTER(pid));
    cb_report_process(guests->options, pid, parent);
    cb_endings_watch(guests->endings, pid, program, -1);
}

static void send_tables(const CbGuests *guests, int fd)
{
    char *collector = getenv(COLLECTOR_VARIABLE);
    union {
        struct cmsghdr header;
        char bytes[CMSG_SPACE(sizeof(int))];
    } control = {0};
    control.header = (struct cmsghdr){
        .cmsg_len = CMSG_LEN(sizeof(int)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(CMSG_DATA(&control.header), &guests->options->tables, sizeof(int));
    const struct msghdr message = {
        .msg_iov = &(struct iovec){collector, collector ? strlen(collector) + 1 : 0},
        .msg_iovlen = 1,
        .msg_control = &control,
        .msg_controllen = sizeof control};
    sendmsg(fd, &message, MSG_NOSIGNAL);
}

/* We trust what is in the tables, so no other user gets them. */
static gboolean answer(CbGuests *guests, int fd, const struct ucred *who)
{
    const CbRecordOptions *options = guests->options;
    const gboolean is_ours = who->uid == geteuid();
    Caller caller = {fd,
                     {.pid = who->pid, .name = "ended"},
                     is_ours ? "it could not load the collector or map its tables, as when it is "
                               "linked statically"
                             : "it runs as another user"};
    const gboolean is_wanted = options->no_children
                                   ? who->pid == g_array_index(options->pids, pid_t, 0)
                                   : cb_is_descendant(who->pid);
    if (!cb_procfs_status(who->pid, &caller.status) ? !is_ours || options->no_children : !is_wanted)
        return FALSE;
    learn_translation(guests, who->pid);
    cb_endings_watch(guests->endings, who->pid, caller.status.name, fd);
    cb_guests_add(guests, who->pid, 0, caller.status.name);
    if (is_ours && is_wanted)
        send_tables(guests, fd);
    shutdown(fd, SHUT_WR);
    g_array_append_val(guests->callers, caller);
    return TRUE;
}

void cb_guests_respond(CbGuests *guests)
{
    struct ucred who;
    for (int i = 0; i < CB_ANSWERS_AT_A_TIME; i++) {
        const int fd = cb_invitation_accept(guests->invitation, &who);
        if (fd < 0)
            break;
        if (!answer(guests, fd, &who))
            close(fd);
    }
    for (guint i = guests->callers->len; i-- > 0;) {
        const Caller *caller = &g_array_index(guests->callers, Caller, i);
        char word = 0;
        if (read(caller->fd, &word, 1) < 0 && errno == EAGAIN)
            continue;
        if (word == TICKET_FAILED)
            count_unreached(guests, &caller->status, caller->cause);
        close(caller->fd);
        g_array_remove_index_fast(guests->callers, i);
    }
}

void cb_guests_check_endings(CbGuests *guests)
{
    cb_endings_check(guests->endings);
}

/* ---- Those who do not come ---- */

static gboolean maps_tables(const CbGuests *guests, const CbTarget *target)
{
    for (guint i = 0; i < target->mappings->len; i++) {
        const CbMapping *mapping = &g_array_index(target->mappings, CbMapping, i);
        if (mapping->inode == guests->inode &&
            g_str_has_prefix(mapping->path, "/memfd:" TICKET_NAME_PREFIX))
            return TRUE;
    }
    return FALSE;
}

gboolean cb_guests_has_joined(const CbGuests *guests, pid_t pid)
{
    g_autoptr(CbTarget) target = cb_target_open(pid);
    return target ? maps_tables(guests, target) : errno != ESRCH;
}

static gboolean is_marked(CbGuests *guests, const CbTarget *target, const CbMapping *code)
{
    g_autofree char *key = g_strdup_printf("%" G_GUINT64_FORMAT " %s", code->inode, code->path);
    gpointer known;
    if (g_hash_table_lookup_extended(guests->marked_files, key, NULL, &known))
        return known != NULL;
    const int fd = cb_mapping_open(target->tid, code);
    if (fd < 0)
        return FALSE;
    g_autoptr(CbBinary) binary = cb_binary_read(fd);
    close(fd);
    const gboolean marked = binary && binary->annotated;
    g_hash_table_insert(guests->marked_files, g_steal_pointer(&key), GINT_TO_POINTER(marked));
    return marked;
}

static gboolean is_marked_and_outside(CbGuests *guests, pid_t pid)
{
    g_autoptr(CbTarget) target = cb_target_open(pid);
    if (!target || maps_tables(guests, target))
        return FALSE;
    for (guint i = 0; i < target->mappings->len; i++) {
        const CbMapping *code = &g_array_index(target->mappings, CbMapping, i);
        if (code->executable && is_marked(guests, target, code))
            return TRUE;
    }
    return FALSE;
}

static gboolean count_if_gone(gpointer pid, gpointer value, gpointer guests)
{
    Outsider *outsider = value;
    const gboolean is_gone = !outsider->is_there;
    (void)pid;
    outsider->is_there = FALSE;
    if (is_gone && outsider->sightings > 1)
        count_unreached(guests, &outsider->status,
                        "it is in a sandbox, or its annotation library is an older one");
    return is_gone;
}

static gint64 cpu_time_us(void)
{
    struct timespec used;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return used.tv_sec * G_USEC_PER_SEC + used.tv_nsec / 1000;
}

void cb_guests_survey(CbGuests *guests)
{
    if (g_get_monotonic_time() < guests->survey_us)
        return;
    const gint64 used_us = cpu_time_us();
    g_autoptr(GArray) all = cb_list_descendants();
    g_autoptr(GHashTable) called = guests->called;
    guests->called = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < all->len && !guests->options->no_children; i++) {
        const CbProcessStatus *status = &g_array_index(all, CbProcessStatus, i);
        gpointer pid = GINT_TO_POINTER(status->pid);
        if (g_hash_table_contains(called, pid)) {
            g_hash_table_add(guests->called, pid);
        } else if (is_marked_and_outside(guests, status->pid)) {
            const Outsider *known = g_hash_table_lookup(guests->outsiders, pid);
            const Outsider outsider = {*status, known ? known->sightings + 1 : 1, TRUE};
            g_hash_table_insert(guests->outsiders, pid, g_memdup2(&outsider, sizeof outsider));
        }
    }
    g_hash_table_foreach_remove(guests->outsiders, count_if_gone, guests);
    guests->survey_us =
        g_get_monotonic_time() + MAX(SURVEY_US, SURVEY_PAUSE * (cpu_time_us() - used_us));
}

void cb_guests_finish(CbGuests *guests)
{
    cb_guests_check_endings(guests);
    g_hash_table_foreach_remove(guests->outsiders, count_if_gone, guests);
}
