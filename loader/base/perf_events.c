#include "loader/base/perf_events.h"

#include "loader/base/error.h"
#include "loader/base/procfs.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>
#include <sys/wait.h>
#include <unistd.h>

#define HARDWARE(event) PERF_TYPE_HARDWARE, PERF_COUNT_HW_##event
#define SOFTWARE(event) PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##event

static const struct {
    const char *name, *alias;
    uint32_t type;
    uint64_t config;
} generic[] = {
    {"cycles", "cpu-cycles", HARDWARE(CPU_CYCLES)},
    {"instructions", NULL, HARDWARE(INSTRUCTIONS)},
    {"cache-references", NULL, HARDWARE(CACHE_REFERENCES)},
    {"cache-misses", NULL, HARDWARE(CACHE_MISSES)},
    {"branches", "branch-instructions", HARDWARE(BRANCH_INSTRUCTIONS)},
    {"branch-misses", NULL, HARDWARE(BRANCH_MISSES)},
    {"bus-cycles", NULL, HARDWARE(BUS_CYCLES)},
    {"stalled-cycles-frontend", "idle-cycles-frontend", HARDWARE(STALLED_CYCLES_FRONTEND)},
    {"stalled-cycles-backend", "idle-cycles-backend", HARDWARE(STALLED_CYCLES_BACKEND)},
    {"ref-cycles", NULL, HARDWARE(REF_CPU_CYCLES)},
    {"cpu-clock", NULL, SOFTWARE(CPU_CLOCK)},
    {"task-clock", NULL, SOFTWARE(TASK_CLOCK)},
    {"page-faults", "faults", SOFTWARE(PAGE_FAULTS)},
    {"minor-faults", NULL, SOFTWARE(PAGE_FAULTS_MIN)},
    {"major-faults", NULL, SOFTWARE(PAGE_FAULTS_MAJ)},
    {"context-switches", "cs", SOFTWARE(CONTEXT_SWITCHES)},
    {"cpu-migrations", "migrations", SOFTWARE(CPU_MIGRATIONS)},
    {"alignment-faults", NULL, SOFTWARE(ALIGNMENT_FAULTS)},
    {"emulation-faults", NULL, SOFTWARE(EMULATION_FAULTS)},
};

static gboolean is_name(const char *given, const char *name)
{
    return name && g_ascii_strcasecmp(given, name) == 0;
}

static gboolean found(CbPerfEvent *event, const char *name, uint32_t type, uint64_t config)
{
    g_strlcpy(event->name, name, sizeof event->name);
    event->attr =
        (struct perf_event_attr){.type = type, .size = sizeof event->attr, .config = config};
    return TRUE;
}

static gboolean find_generic(const char *name, CbPerfEvent *event)
{
    for (size_t i = 0; i < G_N_ELEMENTS(generic); i++)
        if (is_name(name, generic[i].name) || is_name(name, generic[i].alias))
            return found(event, generic[i].name, generic[i].type, generic[i].config);
    return FALSE;
}

static gboolean find_cache(const char *name, CbPerfEvent *event)
{
    /* In the order of perf_hw_cache_id, and of the operations and their results. */
    static const char *const caches[] = {"L1-dcache", "L1-icache", "LLC", "dTLB",
                                         "iTLB",      "branch",    "node"};
    static const char *const ends[][2] = {
        {"loads", "load-misses"}, {"stores", "store-misses"}, {"prefetches", "prefetch-misses"}};
    for (uint64_t cache = 0; cache < G_N_ELEMENTS(caches); cache++) {
        for (uint64_t i = 0; i < 2 * G_N_ELEMENTS(ends); i++) {
            g_autofree char *known = g_strconcat(caches[cache], "-", ends[i / 2][i % 2], NULL);
            if (is_name(name, known))
                return found(event, known, PERF_TYPE_HW_CACHE, cache | i / 2 << 8 | i % 2 << 16);
        }
    }
    return FALSE;
}

static gboolean find_raw(const char *name, CbPerfEvent *event)
{
    guint64 code;
    if (*name != 'r' || !g_ascii_string_to_unsigned(name + 1, 16, 0, G_MAXUINT64, &code, NULL))
        return FALSE;
    g_autofree char *plain = g_strdup_printf("r%04" G_GINT64_MODIFIER "x", code);
    return found(event, plain, PERF_TYPE_RAW, code);
}

gboolean cb_perf_event_parse(const char *name, CbPerfEvent *event, GError **error)
{
    const char *modifier = strchrnul(name, ':');
    g_autofree char *bare = g_strndup(name, (gsize)(modifier - name));
    if (!find_generic(bare, event) && !find_cache(bare, event) && !find_raw(bare, event))
        return cb_fail_usage(error,
                             "unknown event '%s'; use the hardware, cache and software events of "
                             "`perf list`, such as cycles or LLC-load-misses, or a raw code, such "
                             "as r01c2",
                             name);
    if (!*modifier)
        return TRUE;
    if (!g_str_equal(modifier, ":u") && !g_str_equal(modifier, ":k"))
        return cb_fail_usage(error, "'%s': an event can end in :u or :k only", name);
    if (event->attr.type == PERF_TYPE_SOFTWARE)
        return cb_fail_usage(error, "'%s': only hardware events take :u and :k", name);
    event->attr.exclude_kernel = modifier[1] == 'u';
    event->attr.exclude_user = modifier[1] == 'k';
    event->attr.exclude_hv = 1;
    g_strlcat(event->name, modifier, sizeof event->name);
    return TRUE;
}

gboolean cb_perf_event_is_discrete(const CbPerfEvent *event)
{
    return event->attr.type == PERF_TYPE_SOFTWARE && event->attr.config > PERF_COUNT_SW_TASK_CLOCK;
}

gboolean cb_perf_event_exists(const CbPerfEvent *event)
{
    struct perf_event_attr attr = event->attr;
    attr.disabled = 1;
    attr.sample_period = UINT32_MAX / 2;
    int fd = cb_perf_event_open_for(&attr, 0);
    if (fd < 0 && errno == EACCES && !attr.exclude_user) { /* as it is for an ordinary user */
        attr.exclude_kernel = attr.exclude_hv = 1;
        fd = cb_perf_event_open_for(&attr, 0);
    }
    if (fd >= 0)
        close(fd);
    /* Any other failure is not the counter's, and comes again, with its message, when it is used.
     */
    return fd >= 0 || !cb_perf_means_no_such_event(errno);
}

gboolean cb_perf_means_no_such_event(int cause)
{
    return cause == ENOENT || cause == EOPNOTSUPP || cause == EINVAL || cause == ENODEV;
}

int cb_perf_event_open(const struct perf_event_attr *attr, int cpu)
{
    struct perf_event_attr copy = *attr; /* the kernel may write to its size */
    return (int)syscall(SYS_perf_event_open, &copy, -1, cpu, -1, PERF_FLAG_FD_CLOEXEC);
}

/* The last number in a file of the kernel's, such as 7 in "0-3,6-7". */
static uint32_t last_number(const char *path, uint32_t otherwise)
{
    g_autofree char *text = NULL;
    if (!g_file_get_contents(path, &text, NULL, NULL))
        return otherwise;
    const char *last = strrchr(g_strdelimit(text, ",", '-'), '-');
    return (uint32_t)strtoul(last ? last + 1 : text, NULL, 10);
}

uint32_t cb_perf_cpu_limit(void)
{
    return last_number("/sys/devices/system/cpu/possible", (uint32_t)get_nprocs_conf() - 1) + 1;
}

uint32_t cb_perf_max_rate_hz(void)
{
    return last_number(CB_PERF_MAX_RATE_FILE, UINT32_MAX);
}

/* ---- Events of our own threads ---- */

#define PARANOID_FILE "/proc/sys/kernel/perf_event_paranoid"

int cb_perf_event_open_for(const struct perf_event_attr *attr, pid_t tid)
{
    struct perf_event_attr copy = *attr;
    return (int)syscall(SYS_perf_event_open, &copy, tid, -1, -1, PERF_FLAG_FD_CLOEXEC);
}

char *cb_perf_explain_refusal(int cause)
{
    const gboolean is_denied = cause == EACCES || cause == EPERM;
    const int paranoid = is_denied ? (int)last_number(PARANOID_FILE, 0) : 0;
    if (paranoid > 2)
        return g_strdup_printf("kernel.perf_event_paranoid is %d, and perf events need 2 or less",
                               paranoid);
    if (is_denied)
        return g_strdup("a seccomp filter or a security module refuses perf_event_open");
    switch (cause) {
    case CB_PERF_FILTERED:
        return g_strdup("a seccomp filter may punish perf_event_open with death");
    case CB_PERF_UNWANTED:
        return g_strdup("CALI_BPF_WITHOUT names perf-events");
    case CB_PERF_OTHER_CLOCK:
        return g_strdup("perf events do not follow the clock of the program's time namespace");
    case ENOMEM:
        return g_strdup("perf events found too little locked memory; raise `ulimit -l`");
    case EMFILE:
        return g_strdup("no descriptor was free for perf_event_open; raise `ulimit -n`");
    default:
        return g_strconcat("perf_event_open failed: ", g_strerror(cause), NULL);
    }
}

gboolean cb_perf_is_unwanted(void)
{
    const char *list = g_getenv("CALI_BPF_WITHOUT");
    g_auto(GStrv) without = g_strsplit(list ? list : "", ",", -1);
    return g_strv_contains((const char *const *)without, "perf-events");
}

static int try_event(gboolean with_kernel)
{
    const struct perf_event_attr attr = {.type = PERF_TYPE_SOFTWARE,
                                         .size = sizeof attr,
                                         .config = PERF_COUNT_SW_DUMMY,
                                         .exclude_kernel = !with_kernel,
                                         .context_switch = 1};
    const int fd = cb_perf_event_open_for(&attr, 0);
    return fd < 0 ? errno : (int)syscall(SYS_close, fd);
}

gboolean cb_seccomp_survives(void (*call)(void))
{
    /* A fork that runs no handlers and sends no signal, so that the program's wait() misses it. */
    const long child = syscall(SYS_clone, 0, NULL, NULL, NULL, NULL);
    if (child == 0) {
        prctl(PR_SET_DUMPABLE, 0);
        call();
        syscall(SYS_exit_group, 0);
    }
    int status = 1;
    while (child > 0 && syscall(SYS_wait4, child, &status, __WALL, NULL) < 0 && errno == EINTR)
        ;
    return status == 0;
}

static void open_event(void)
{
    try_event(FALSE);
}

uint32_t cb_perf_harmless_filters(void)
{
    const uint32_t filters = cb_seccomp_filters(TRUE);
    return filters && cb_seccomp_survives(open_event) ? filters : 0;
}

int cb_perf_try(gboolean with_kernel)
{
    if (cb_perf_is_unwanted())
        return CB_PERF_UNWANTED;
    return cb_seccomp_filters(FALSE) && !cb_perf_harmless_filters() ? CB_PERF_FILTERED
                                                                    : try_event(with_kernel);
}
