#include "loader/samples/kernel/spaces.h"
#include "loader/base/memory.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <signal.h>

#define SWEEP_NS 1000000000

typedef struct {
    uint64_t ktime_ns;
    enum {
        MAP,
        FORK,
        EXEC,
        FORGET
    } kind;
    pid_t pid, parent;
    CbMapped mapped;
} Change;

struct CbSpaces {
    CbKernel *kernel;
    const CbScope *scope;
    CbImages *images;
    CbSubscriber *mappings;
    GHashTable *of_pid;
    GQueue changes; /* by time; each CPU has a perf buffer of its own */
    gboolean unsorted;
    uint64_t swept_ns;
};

static CbSpace *put_space(CbSpaces *spaces, pid_t pid, CbSpace *space)
{
    g_hash_table_insert(spaces->of_pid, GINT_TO_POINTER(pid), space);
    return space;
}

static CbSpace *space_of(const CbSpaces *spaces, pid_t pid)
{
    return g_hash_table_lookup(spaces->of_pid, GINT_TO_POINTER(pid));
}

static CbMapped mapped_of(CbSpaces *spaces, pid_t tid, const CbMapping *code)
{
    return (CbMapped){code->start, code->end, code->offset,
                      cb_images_find(spaces->images, tid, code)};
}

static CbSpace *read_space(CbSpaces *spaces, pid_t pid)
{
    CbSpace *space = put_space(spaces, pid, cb_space_new(NULL));
    g_autoptr(CbTarget) target = cb_target_open(pid);
    for (guint i = 0; target && i < target->mappings->len; i++) {
        const CbMapping *code = &g_array_index(target->mappings, CbMapping, i);
        if (code->executable)
            cb_space_overlay(space, mapped_of(spaces, target->tid, code));
    }
    if (target)
        cb_space_overlay(
            space, mapped_of(spaces, target->tid,
                             &(CbMapping){target->vdso_start, target->vdso_end, .path = CB_VDSO}));
    return space;
}

/* ---- Changes ---- */

static void add_change(CbSpaces *spaces, Change change)
{
    if (change.mapped.image)
        change.mapped.image->users++;
    g_queue_push_tail(&spaces->changes, cb_memdup(&change, sizeof change));
    spaces->unsorted = TRUE;
}

static void free_change(gpointer data)
{
    Change *change = data;
    if (change->mapped.image)
        change->mapped.image->users--;
    g_free(change);
}

/* One that joins the cgroup later is read from /proc then. */
static gboolean is_wanted(const CbSpaces *spaces, pid_t pid)
{
    return cb_scope_contains(spaces->scope, pid) || space_of(spaces, pid);
}

static void on_mapped(pid_t pid, pid_t tid, const CbMapping *code, uint64_t ktime_ns, void *spaces)
{
    if (is_wanted(spaces, pid))
        add_change(spaces, (Change){ktime_ns, MAP, pid, .mapped = mapped_of(spaces, tid, code)});
    else
        add_change(spaces, (Change){ktime_ns, FORGET, .pid = pid});
}

static void on_started(pid_t pid, pid_t parent, uint64_t ktime_ns, void *spaces)
{
    add_change(spaces, (Change){ktime_ns,
                                parent != pid            ? FORK
                                : is_wanted(spaces, pid) ? EXEC
                                                         : FORGET,
                                pid, .parent = parent});
}

/* The kernel programs see new code by its faults, but memory that is locked has none. */
static void start_epoch(CbKernel *kernel, pid_t pid)
{
    uint32_t index;
    if (bpf_map_lookup_elem(kernel->process_of_pid, &pid, &index) == 0)
        __atomic_add_fetch(&kernel->tables.processes[index].code_epoch, 1, __ATOMIC_RELAXED);
}

static void apply(CbSpaces *spaces, const Change *change)
{
    CbSpace *space = space_of(spaces, change->kind == FORK ? change->parent : change->pid);
    if (change->kind == MAP) {
        if (space && cb_space_overlay(space, change->mapped))
            start_epoch(spaces->kernel, change->pid);
    } else if (change->kind == EXEC) {
        put_space(spaces, change->pid, cb_space_new(NULL));
    } else if (change->kind == FORK && space) {
        put_space(spaces, change->pid, cb_space_new(space));
    } else {
        g_hash_table_remove(spaces->of_pid, GINT_TO_POINTER(change->pid));
    }
}

static int compare_times(gconstpointer left, gconstpointer right, gpointer unused)
{
    const Change *a = left, *b = right;
    (void)unused;
    return (a->ktime_ns > b->ktime_ns) - (a->ktime_ns < b->ktime_ns);
}

static void advance(CbSpaces *spaces, uint64_t ktime_ns)
{
    if (spaces->unsorted)
        g_queue_sort(&spaces->changes, compare_times, NULL);
    spaces->unsorted = FALSE;
    for (Change *next;
         (next = g_queue_peek_head(&spaces->changes)) && next->ktime_ns <= ktime_ns;) {
        apply(spaces, next);
        free_change(g_queue_pop_head(&spaces->changes));
    }
}

uint64_t cb_spaces_receive(CbSpaces *spaces)
{
    const uint64_t now_ns = cb_kernel_ktime_ns(spaces->kernel);
    if (cb_watch_receive(spaces->mappings)) { /* no name is better than a wrong one */
        while (spaces->changes.length)
            free_change(g_queue_pop_head(&spaces->changes));
        g_hash_table_remove_all(spaces->of_pid);
    }
    return now_ns;
}

static void sweep(CbSpaces *spaces)
{
    g_autoptr(GList) pids = g_hash_table_get_keys(spaces->of_pid);
    for (const GList *at = pids; at; at = at->next)
        if (kill(GPOINTER_TO_INT(at->data), 0) != 0 && errno == ESRCH)
            add_change(spaces, (Change){cb_kernel_ktime_ns(spaces->kernel), FORGET,
                                        .pid = GPOINTER_TO_INT(at->data)});
}

void cb_spaces_expire(CbSpaces *spaces, uint64_t ktime_ns)
{
    advance(spaces, ktime_ns);
    if (ktime_ns - spaces->swept_ns < SWEEP_NS)
        return;
    spaces->swept_ns = ktime_ns;
    sweep(spaces);
    cb_images_evict(spaces->images);
}

const CbSpace *cb_spaces_at(CbSpaces *spaces, const struct cb_process *process, uint64_t ktime_ns)
{
    advance(spaces, ktime_ns);
    CbSpace *space = space_of(spaces, (pid_t)process->pid);
    if (space)
        return space;
    if (cb_state_of(&process->state) == CB_LIVE)
        space = read_space(spaces, (pid_t)process->pid);
    if (space && cb_state_of(&process->state) == CB_LIVE)
        return space;
    /* The pid is another program's now, whose own first sample will have it read. */
    static const CbSpace unknown;
    g_hash_table_remove(spaces->of_pid, GINT_TO_POINTER(process->pid));
    return &unknown;
}

CbSpaces *cb_spaces_new(CbKernel *kernel, const CbScope *scope, CbWatch *watch, CbImages *images)
{
    CbSpaces *spaces = g_new(CbSpaces, 1);
    *spaces = (CbSpaces){
        kernel, scope, images,
        cb_watch_subscribe(watch, &(CbSubscriber){on_mapped, on_started, .data = spaces}),
        .of_pid = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref)};
    g_autoptr(GArray) pids = cb_scope_members(scope);
    for (guint i = 0; i < pids->len; i++)
        read_space(spaces, g_array_index(pids, pid_t, i));
    return spaces;
}

void cb_spaces_free(CbSpaces *spaces)
{
    if (!spaces)
        return;
    while (spaces->changes.length)
        free_change(g_queue_pop_head(&spaces->changes));
    g_hash_table_unref(spaces->of_pid);
    g_free(spaces);
}
