#include "tools/session/output/stamp.h"

#include "loader/base/procfs.h"
#include "tools/session/output/launcher.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/xattr.h>
#include <time.h>
#include <unistd.h>
#include <zlib.h>

#define PREFIX "writer-"
#define ATTRIBUTE "user.cali-bpf.stamp"
#define FAMILY_VARIABLE "CALI_BPF_JOB"
#define HEAD_BYTES 512

static gboolean profiles_itself(pid_t pid)
{
    g_autofree char *maps = cb_procfs_read(pid, "maps", NULL);
    return maps && strstr(maps, "/libcali-collector.so");
}

/* A shell that has exported the variable shows no trace of it in /proc. An interactive one that was
 * started with it puts each command in a process group of its own. */
static gboolean passed_on_config(const CbProcessStatus *parent, const CbProcessStatus *child)
{
    g_auto(GStrv) environment = cb_procfs_environment(parent->pid);
    const char *config = g_environ_getenv(environment, "CALI_CONFIG");
    return config && *config && g_strcmp0(config, g_getenv("CALI_CONFIG")) == 0 &&
           parent->group == child->group;
}

/* In a container, pids repeat from run to run; after a boot, start times do too. */
static uint64_t hash_process(const CbProcessStatus *process, const char *more)
{
    g_autofree char *boot = NULL;
    g_file_get_contents("/proc/sys/kernel/random/boot_id", &boot, NULL, NULL);
    g_autofree char *text = g_strdup_printf("%s %d %" PRIu64 " %s", boot ? boot : "",
                                            (int)process->pid, process->start_ticks, more);
    return cb_job_hash(text);
}

static uint64_t family_of(const CbProcessStatus *process)
{
    const char *inherited = g_getenv(FAMILY_VARIABLE);
    if (inherited && *inherited)
        return g_ascii_strtoull(inherited, NULL, 16);
    CbProcessStatus root = *process, at;
    for (pid_t next = process->parent; cb_procfs_status(next, &at); next = at.parent)
        if (passed_on_config(&at, process) || profiles_itself(next))
            root = at;
    return hash_process(&root, "");
}

void cb_stamp_hand_down(void)
{
    CbProcessStatus process;
    uint64_t threads = 0;
    cb_procfs_numbers("/proc/self/status", "\nThreads:", &threads, 1);
    /* Another thread could be reading the environment. */
    if (threads != 1 || !cb_procfs_status(getpid(), &process))
        return;
    g_autofree char *family = g_strdup_printf("%" PRIx64, family_of(&process));
    g_setenv(FAMILY_VARIABLE, family, TRUE);
}

static CbStamp own;
static int64_t age_us; /* of the process, at own.time_us */
static pid_t own_pid;  /* whose that is, since a child inherits it */

static void make_own(pid_t pid, gboolean has_family)
{
    CbProcessStatus process = {.pid = pid, .start_ticks = (uint64_t)g_get_real_time()};
    const int64_t now_us = g_get_real_time();
    struct timespec since_boot;
    clock_gettime(CLOCK_BOOTTIME, &since_boot);
    age_us = cb_procfs_status(pid, &process)
                 ? since_boot.tv_sec * G_USEC_PER_SEC + since_boot.tv_nsec / 1000 -
                       (int64_t)process.start_ticks * G_USEC_PER_SEC / sysconf(_SC_CLK_TCK)
                 : 0;
    CbProcessStatus parent = process;
    cb_procfs_status(process.parent, &parent);
    /* An exec makes another writer. Too few of the stack's bits are taken to give its place away.
     */
    g_autofree char *image =
        g_strdup_printf("%s %x", process.name, (unsigned)(uint16_t)process.stack_start);
    /* A job of one task is often a shell, in which the user runs a program again and again. */
    const CbRank rank = cb_rank_of(pid, environ);
    const uint64_t job = rank.job && rank.size != 1 ? rank.job
                         : has_family               ? family_of(&process)
                                                    : 0;
    own = (CbStamp){cb_job_hash(g_get_host_name()), job, hash_process(&process, image),
                    hash_process(&parent, ""), now_us};
    own_pid = getpid();
}

void cb_stamp_write_for(pid_t pid)
{
    if (own_pid != getpid())
        make_own(pid, TRUE);
}

CbStamp cb_stamp_own(void)
{
    if (own_pid != getpid())
        make_own(getpid(), FALSE);
    return own;
}

int64_t cb_stamp_birth_us(void)
{
    const int64_t time_us = cb_stamp_own().time_us;
    return time_us - age_us;
}

char *cb_stamp_text(const CbStamp *ours, int64_t finished_us)
{
    return g_strdup_printf(PREFIX "%" PRIx64 "-%" PRIx64 "-%" PRIx64 "-%" PRIx64 "-%" PRIx64,
                           ours->host, ours->job, ours->writer, ours->parent,
                           (uint64_t)finished_us);
}

gboolean cb_stamp_set_attribute(int fd, const char *text)
{
    return fsetxattr(fd, ATTRIBUTE, text, strlen(text), 0) == 0;
}

static gboolean parse(const char *text, CbStamp *stamp)
{
    char *at = strstr(text, PREFIX);
    if (!at)
        return FALSE;
    uint64_t parts[5];
    at += strlen(PREFIX) - 1;
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++) {
        if (*at != '-')
            return FALSE;
        parts[i] = g_ascii_strtoull(at + 1, &at, 16);
    }
    *stamp = (CbStamp){parts[0], parts[1], parts[2], parts[3], (int64_t)parts[4]};
    return TRUE;
}

gboolean cb_stamp_read_recording(int fd, CbStamp *stamp)
{
    /* By a descriptor with an offset of its own, since `fd` may be in use for writing. */
    g_autofree char *self = g_strdup_printf("/proc/thread-self/fd/%d", fd);
    gzFile file = gzopen(self, "rbe");
    char head[HEAD_BYTES + 1] = "";
    if (file) {
        gzread(file, head, HEAD_BYTES);
        gzclose(file);
    }
    return parse(head, stamp);
}

gboolean cb_stamp_read_attribute(int fd, CbStamp *stamp)
{
    g_autofree char *self = g_strdup_printf("/proc/thread-self/fd/%d", fd);
    char text[HEAD_BYTES + 1] = "";
    return getxattr(self, ATTRIBUTE, text, HEAD_BYTES) > 0 && parse(text, stamp);
}

gboolean cb_stamp_protects(const CbStamp *stamp, const CbStamp *ours, gboolean is_new)
{
    /* On a full machine, a short sibling can be done before we get to run. */
    const int64_t born_us = cb_stamp_birth_us() + G_USEC_PER_SEC / sysconf(_SC_CLK_TCK);
    const gboolean is_sibling = stamp->parent == ours->parent && stamp->time_us > born_us;
    const gboolean is_old_copy =
        stamp->host == ours->host && stamp->time_us && stamp->time_us < ours->time_us;
    return stamp->writer != ours->writer &&
           (is_sibling || (ours->job && stamp->job == ours->job) || (is_new && !is_old_copy));
}
