#include "loader/attach/finder.h"

#include "loader/attach/handshake.h"
#include "loader/attach/outside.h"
#include "loader/base/error.h"
#include "loader/base/text.h"

#include <errno.h>
#include <sys/epoll.h>
#include <unistd.h>

#define SPARE_SELECTIONS 256
#define MAX_FIRST_PASSES 4
#define MAX_PROBLEMS 16

/* What each of the recordings that share the finder has to itself. */
typedef struct {
    const CbRecordOptions *options;
    CbHandshake *handshake; /* NULL unless under `run` */
    GHashTable *emulated;   /* pids */
    GPtrArray *problems;    /* sentences */
    pid_t last_unseen, last_late;
    uint64_t unseen_programs, late_programs, longest_window_ns;
} Member;

struct CbFinder {
    CbKernel *kernel;
    CbTexts *texts;
    CbModules *modules;
    CbScope *scope;
    const CbRecordOptions *options;
    CbSubscriber *mappings;
    Member *members[CB_MEMBERS];
    int handshakes; /* an epoll of theirs */

    GHashTable *selected; /* "pid:inode" in this generation of selections */
    GHashTable *searched; /* pids that the cgroup was searched for since the last tick */
    guint selections_after_renewal;
    gboolean renewing, must_renew;
    guint dropped;
    uint64_t requests, unfollowed_forks;
};

static Member *member_of(const CbFinder *finder, pid_t pid)
{
    Member *member = finder->members[cb_kernel_member_of(finder->kernel, pid)];
    return member ? member : finder->members[0];
}

/* `problem` may be NULL. */
static void note_problem(CbFinder *finder, pid_t pid, const char *problem)
{
    GPtrArray *problems = member_of(finder, pid)->problems;
    if (problem && problems->len < MAX_PROBLEMS &&
        !g_ptr_array_find_with_equal_func(problems, problem, g_str_equal, NULL))
        g_ptr_array_add(problems, g_strdup(problem));
}

static CbModule *find_module(CbFinder *finder, pid_t pid, pid_t tid, const CbMapping *code)
{
    CbModule *module = cb_modules_find(finder->modules, tid, code);
    note_problem(finder, pid, module ? module->problem : NULL);
    return module;
}

/* ---- One process ---- */

typedef enum {
    PROBE = 0,         /* place cali:drain in its files */
    SELECT = 1 << 0,   /* unless we have */
    RESELECT = 1 << 1, /* even if we have: it has called exec since */
    ADOPT = 1 << 2,
    PREEXISTING = 1 << 3,
} Steps;

static void select_process(CbFinder *finder, CbModule *module, const CbTarget *target,
                           const CbMapping *code, Steps steps)
{
    char *key = g_strdup_printf("%d:%" G_GUINT64_FORMAT, target->pid, code->inode);
    if (g_hash_table_add(finder->selected, key) || steps & RESELECT)
        cb_modules_select(finder->modules, module, target, code);
    note_problem(finder, target->pid, module->problem);
}

static void note_emulated(CbFinder *finder, pid_t pid)
{
    g_hash_table_add(member_of(finder, pid)->emulated, GINT_TO_POINTER(pid));
}

/* Gives how many of its files are probed, or -1 if it is gone. */
static int probe_process(CbFinder *finder, pid_t pid, Steps steps)
{
    g_autoptr(CbTarget) target = cb_target_open(pid);
    if (!target)
        return -1;
    int probed = 0;
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL); /* cali:drain may be mapped twice */
    for (guint i = 0; i < target->mappings->len; i++) {
        const CbMapping *code = &g_array_index(target->mappings, CbMapping, i);
        CbModule *module = code->executable ? find_module(finder, pid, target->tid, code) : NULL;
        if (!module || !module->probed_ktime_ns ||
            module->binary->sites.drain - code->offset >= code->end - code->start ||
            !g_hash_table_add(seen, module))
            continue;
        const uint64_t blackboard = cb_blackboard_address(target, code, &module->binary->sites);
        if (blackboard && cb_blackboard_is_emulated(target, blackboard)) {
            note_emulated(finder, pid);
            return 0;
        }
        g_autofree char *forbidden = steps & (SELECT | RESELECT)
                                         ? cb_modules_forbid_selecting(finder->modules, target)
                                         : NULL;
        note_problem(finder, pid, forbidden);
        if (forbidden)
            return 0;
        probed++;
        if (steps & PREEXISTING) {
            const uint32_t index = cb_outside_process(finder->kernel, finder->texts, target);
            finder->kernel->tables.processes[index].preexisting = index != 0;
        }
        if (steps & (SELECT | RESELECT))
            select_process(finder, module, target, code, steps);
        if (blackboard && steps & ADOPT)
            cb_outside_adopt(finder->kernel, finder->texts, target, blackboard);
    }
    return probed;
}

/* The maps are read twice: the second read finds the files that it mapped while being selected. */
static gboolean catch_up_with(CbFinder *finder, pid_t pid, Steps steps)
{
    return probe_process(finder, pid, steps) > 0 && probe_process(finder, pid, ADOPT) > 0;
}

static void adopt_unmarked(CbFinder *finder, pid_t pid)
{
    g_autoptr(CbTarget) target =
        finder->options->every_thread && pid != getpid() ? cb_target_open(pid) : NULL;
    if (target)
        cb_outside_adopt_unmarked(finder->kernel, finder->texts, target);
}

static void on_scanned(pid_t pid, gboolean missed, void *data)
{
    CbFinder *finder = data;
    if (!cb_scope_contains(finder->scope, pid)) {
        /* It was moved into the cgroup; what it did outside is no loss. */
        cb_kernel_follow(finder->kernel, pid);
        catch_up_with(finder, pid, SELECT | PREEXISTING);
        adopt_unmarked(finder, pid);
    } else if (missed) {
        catch_up_with(finder, pid, SELECT);
    }
}

/* ---- New mappings ---- */

static gboolean has_just_joined_cgroup(CbFinder *finder, pid_t pid)
{
    if (!finder->options->cgroup || !g_hash_table_add(finder->searched, GINT_TO_POINTER(pid)))
        return FALSE;
    g_autoptr(GArray) pids = cb_scope_members(finder->scope);
    for (guint i = 0; i < pids->len; i++)
        if (g_array_index(pids, pid_t, i) == pid)
            return TRUE;
    return FALSE;
}

/* Unless the kernel has followed its marks since: they are then recorded, or counted as lost. */
static void count_unseen(CbFinder *finder, pid_t pid, uint64_t ktime_ns)
{
    const struct cb_control *control = finder->kernel->tables.control;
    const gboolean tracked = control->marking[pid % CB_MARKING_SIZE].pid == (uint64_t)pid &&
                             control->marking[pid % CB_MARKING_SIZE].until_ktime_ns >= ktime_ns;
    Member *member = member_of(finder, pid);
    member->unseen_programs += pid != member->last_unseen && !tracked &&
                               !g_hash_table_contains(member->emulated, GINT_TO_POINTER(pid));
    member->last_unseen = pid;
}

static void on_mapped(pid_t pid, pid_t tid, const CbMapping *code, uint64_t ktime_ns, void *data)
{
    CbFinder *finder = data;
    if (!cb_scope_contains(finder->scope, pid) && !has_just_joined_cgroup(finder, pid))
        return;
    if (g_str_has_prefix(code->path, "/memfd:" CALI_ABI_EMULATED_FILE " ")) {
        note_emulated(finder, pid);
        return;
    }
    const CbModule *module = find_module(finder, pid, tid, code);
    if (!module) {
        g_autoptr(CbTarget) alive = cb_target_open(pid);
        if (!alive && !cb_modules_is_known(finder->modules, code->inode))
            count_unseen(finder, pid, ktime_ns);
        return;
    }
    /* A process that maps a probed file records by itself during its start-up window, and asks
     * to be selected (usdt/process.c). */
    const uint64_t probed_ktime_ns = module->probed_ktime_ns;
    if (ktime_ns > probed_ktime_ns || ktime_ns < finder->kernel->tables.control->start_ktime_ns)
        return;
    /* Under `run` it will most likely wait for us, but it may be unable to reach us. */
    Member *member = member_of(finder, pid);
    const char *name = member->options->handshake_name;
    const gboolean may_wait = name && cb_handshake_is_expected_from(pid, name);
    if (!catch_up_with(finder, pid, RESELECT))
        count_unseen(finder, pid, ktime_ns);
    finder->mappings->must_scan = TRUE; /* it may have forked by now */
    if (may_wait)
        return;
    member->late_programs += pid != member->last_late;
    member->last_late = pid;
    member->longest_window_ns =
        MAX(member->longest_window_ns, cb_kernel_ktime_ns(finder->kernel) - ktime_ns);
}

static gboolean admit(CbClient *client, void *data)
{
    CbFinder *finder = data;
    const pid_t pid = client->pid;
    if (!cb_scope_contains(finder->scope, pid))
        return FALSE;
    cb_watch_receive(finder->mappings); /* while it is sure to be there */
    probe_process(finder, pid, ADOPT);
    cb_report_process(member_of(finder, pid)->options, pid, 0);
    return TRUE;
}

static void answer_handshakes(CbFinder *finder)
{
    struct epoll_event ready[CB_MEMBERS];
    for (int i = 0, n = epoll_wait(finder->handshakes, ready, CB_MEMBERS, 0); i < n; i++)
        cb_handshake_respond(ready[i].data.ptr, admit, finder);
}

static void select_those_who_ask(CbFinder *finder)
{
    struct cb_control *control = finder->kernel->tables.control;
    const uint64_t requests = __atomic_load_n(&control->requests, __ATOMIC_ACQUIRE);
    if (requests == finder->requests)
        return;
    finder->requests = requests;
    for (uint32_t i = 1; i < control->pools[CB_POOL_PROCESSES].size; i++) {
        struct cb_process *process = &finder->kernel->tables.processes[i];
        if (process->wants_selecting != CB_ASKED || cb_state_of(&process->state) != CB_LIVE)
            continue;
        process->wants_selecting = CB_BEING_ANSWERED;
        probe_process(finder, (pid_t)process->pid, RESELECT);
        /* Unless it has opened another window meanwhile. */
        __sync_bool_compare_and_swap(&process->wants_selecting, CB_BEING_ANSWERED, CB_ANSWERED);
    }
}

void cb_finder_respond(CbFinder *finder)
{
    const guint dropped = cb_modules_drop_changed(finder->modules);
    if (dropped != finder->dropped) { /* perhaps only touched, and still running */
        finder->dropped = dropped;
        g_hash_table_remove_all(finder->selected);
        cb_watch_scan(finder->mappings);
    }
    select_those_who_ask(finder);
    answer_handshakes(finder);
    cb_watch_receive(finder->mappings);
}

void cb_finder_tick(CbFinder *finder)
{
    const uint64_t unfollowed_forks = finder->kernel->tables.control->unfollowed_forks;
    CbSelections *selections = cb_modules_selections(finder->modules);
    g_hash_table_remove_all(finder->searched);
    if (cb_modules_sweep(finder->modules)) /* their inode numbers can now be used again */
        g_hash_table_remove_all(finder->selected);
    if (finder->renewing) {
        cb_selections_end_renewal(selections);
        finder->renewing = FALSE;
    } else if (!finder->options->all &&
               (unfollowed_forks != finder->unfollowed_forks || /* they inherited the selection */
                finder->must_renew ||
                cb_selections_count(selections) >
                    2 * finder->selections_after_renewal + SPARE_SELECTIONS)) {
        finder->unfollowed_forks = unfollowed_forks;
        finder->renewing = TRUE;
        finder->must_renew = FALSE;
        cb_selections_start_renewal(selections);
        g_hash_table_remove_all(finder->selected);
        cb_watch_scan(finder->mappings);
        finder->selections_after_renewal = cb_selections_count(selections);
        /* For the children that were forked before their parent's turn came. */
        finder->mappings->must_scan = TRUE;
    }
}

void cb_finder_renew_selections(CbFinder *finder)
{
    finder->must_renew = TRUE;
}

/* ---- The start ---- */

gboolean cb_finder_add_member(CbFinder *finder, const CbRecordOptions *options, GError **error)
{
    Member *member = finder->members[options->member] = g_new(Member, 1);
    *member = (Member){options, .emulated = g_hash_table_new(NULL, NULL),
                       .problems = g_ptr_array_new_with_free_func(g_free)};
    if (!options->handshake_name)
        return TRUE;
    if (!(member->handshake = cb_handshake_new(options, FALSE, error)))
        return FALSE;
    struct epoll_event event = {EPOLLIN, {.ptr = member->handshake}};
    return epoll_ctl(finder->handshakes, EPOLL_CTL_ADD, cb_handshake_fd(member->handshake),
                     &event) == 0 ||
           cb_fail(error, "cannot wait for the command: %s; check `ulimit -n`", g_strerror(errno));
}

void cb_finder_remove_member(CbFinder *finder, uint8_t number)
{
    g_autofree Member *member = g_steal_pointer(&finder->members[number]);
    if (!member)
        return;
    cb_handshake_free(member->handshake);
    g_hash_table_unref(member->emulated);
    g_ptr_array_unref(member->problems);
}

CbFinder *cb_finder_new(CbKernel *kernel, CbTexts *texts, CbModules *modules, CbScope *scope,
                        CbWatch *watch, const CbRecordOptions *options, GError **error)
{
    CbFinder *finder = g_new(CbFinder, 1);
    *finder = (CbFinder){kernel,
                         texts,
                         modules,
                         scope,
                         options,
                         .selected = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                         .searched = g_hash_table_new(NULL, NULL),
                         .handshakes = epoll_create1(EPOLL_CLOEXEC)};
    finder->mappings =
        cb_watch_subscribe(watch, &(CbSubscriber){on_mapped, NULL, on_scanned, .data = finder});
    if (cb_finder_add_member(finder, options, error))
        return finder;
    cb_finder_free(finder);
    return NULL;
}

void cb_finder_free(CbFinder *finder)
{
    if (!finder)
        return;
    cb_finder_remove_member(finder, 0);
    if (finder->handshakes >= 0)
        close(finder->handshakes);
    g_hash_table_unref(finder->selected);
    g_hash_table_unref(finder->searched);
    g_free(finder);
}

static void note_with_ancestors(GHashTable *annotated, pid_t pid)
{
    while (pid > 0 && g_hash_table_add(annotated, GINT_TO_POINTER(pid)))
        pid = cb_parent_of(pid);
}

/* It has the data of a marked file, and so runs a copy of the code. */
static gboolean has_marks_but_no_probes(CbFinder *finder, pid_t pid)
{
    g_autoptr(CbTarget) target = cb_target_open(pid);
    for (guint i = 0; target && i < target->mappings->len; i++) {
        const CbMapping *data = &g_array_index(target->mappings, CbMapping, i);
        const CbModule *module =
            data->writable ? find_module(finder, pid, target->tid, data) : NULL;
        if (module && module->probed_ktime_ns &&
            !cb_target_maps_code(target, data->inode, module->binary->sites.drain))
            return TRUE;
    }
    return FALSE;
}

gboolean cb_finder_probe_existing(CbFinder *finder, GError **error)
{
    finder->kernel->tables.control->start_ktime_ns = cb_kernel_ktime_ns(finder->kernel);
    if (finder->options->handshake_name)
        return TRUE;

    /* Until a pass finds nobody new: a child forked before its parent's turn inherits nothing. */
    g_autoptr(GHashTable) visited = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) annotated = g_hash_table_new(NULL, NULL);
    for (int pass = 0, found = 1; found && pass < MAX_FIRST_PASSES; pass++) {
        g_autoptr(GArray) pids = cb_scope_members(finder->scope);
        found = 0;
        for (guint i = 0; i < pids->len; i++) {
            const pid_t pid = g_array_index(pids, pid_t, i);
            cb_kernel_follow(finder->kernel, pid);
            if (g_hash_table_add(visited, GINT_TO_POINTER(pid)) &&
                probe_process(finder, pid, SELECT | PREEXISTING) > 0) {
                note_with_ancestors(annotated, pid);
                found++;
            }
        }
    }

    const GArray *roots = cb_scope_roots(finder->scope);
    const GPtrArray *problems = finder->members[0]->problems;
    for (guint i = 0; i < roots->len && !finder->options->every_thread; i++) {
        const pid_t pid = g_array_index(roots, pid_t, i);
        if (g_hash_table_contains(annotated, GINT_TO_POINTER(pid)))
            continue;
        if (g_hash_table_size(finder->members[0]->emulated) || has_marks_but_no_probes(finder, pid))
            return cb_fail(error,
                           "cannot record process %d: no probe fires in code that is run by an "
                           "emulator such as valgrind, or was copied to huge pages; start it with "
                           "`cali-bpf run --collector in-process`",
                           pid);
        if (problems->len)
            return cb_fail(error, "%s", (const char *)problems->pdata[0]);
        return cb_fail(
            error, "process %d has no cali probes, nor has any child of it; " CB_HOW_TO_ANNOTATE,
            pid);
    }
    return TRUE;
}

void cb_finder_adopt_existing(CbFinder *finder)
{
    const CbKernel *kernel = finder->kernel;
    for (uint32_t i = 1; i <= kernel->tables.control->pools[CB_POOL_PROCESSES].taken &&
                         i < kernel->tables.control->pools[CB_POOL_PROCESSES].size;
         i++)
        if (cb_state_of(&kernel->tables.processes[i].state) == CB_LIVE)
            probe_process(finder, (pid_t)kernel->tables.processes[i].pid, ADOPT);
    if (!finder->options->every_thread)
        return;

    /* Only now, or a thread that is inside a region would be adopted as if it were in none. */
    kernel->tables.control->own_pid = (uint32_t)getpid();
    __atomic_store_n(&kernel->tables.control->tracks_all_threads, 1, __ATOMIC_SEQ_CST);
    g_autoptr(GArray) pids =
        finder->options->handshake_name ? NULL : cb_scope_members(finder->scope);
    for (guint i = 0; pids && i < pids->len; i++)
        adopt_unmarked(finder, g_array_index(pids, pid_t, i));
}

/* ---- Questions ---- */

void cb_finder_fds(const CbFinder *finder, int fds[2])
{
    fds[0] = cb_modules_changes_fd(finder->modules);
    fds[1] = finder->handshakes;
}

guint cb_finder_count(CbFinder *finder, const CbScope *scope, guint *annotated)
{
    g_autoptr(GArray) pids = cb_scope_members(scope);
    guint running = 0;
    *annotated = 0;
    for (guint i = 0; i < pids->len; i++) {
        const int probed = probe_process(finder, g_array_index(pids, pid_t, i), PROBE);
        running += probed >= 0;
        *annotated += probed > 0 || (probed == 0 && finder->options->every_thread);
    }
    return running;
}

void cb_finder_account(const CbFinder *finder, uint8_t number, CbProfile *profile)
{
    const Member *member = finder->members[number];
    CbHealth *health = cb_profile_health(profile);
    health->losses[CB_LOSS_UNSEEN_PROGRAMS] += member->unseen_programs;
    /* Under `run`, a marked program calls on us by itself. */
    health->losses[member->options->handshake_name ? CB_LOSS_KERNEL_EVENTS
                                                   : CB_LOSS_UNSEEN_MAPPINGS] +=
        finder->mappings->lost;
    health->losses[CB_LOSS_EMULATED] += g_hash_table_size(member->emulated);
    health->losses[CB_LOSS_BEFORE_ATTACH] +=
        CB_LOST(*finder->kernel->tables.control, number, lost_unseen_marks);

    const GPtrArray *problems = member->problems;
    for (guint i = 0; i < problems->len; i++)
        cb_profile_add_note(profile, problems->pdata[i]);
    if (member->late_programs &&
        (health->losses[CB_LOSS_BEFORE_ATTACH] || member->unseen_programs)) {
        g_autofree char *count = cb_format_count_of(member->late_programs, "program or library was",
                                                    "programs or libraries were");
        g_autofree char *window = cb_format_duration(member->longest_window_ns);
        g_autofree char *note = g_strdup_printf("%s new to the profiler, and ran for up to %s "
                                                "before being probed. `cali-bpf run` has no "
                                                "such window.",
                                                count, window);
        cb_profile_add_note(profile, note);
    }
}
