/*
 * libcali-collector.so records a program without BPF. The annotation library loads it with dlopen
 * when CALI_CONFIG, a ConfigManager or `cali-bpf run` asks for it, and calls it where it would
 * otherwise hit the uprobe. It runs the same fold as the BPF programs (bpf/fold/), over tables in
 * plain memory: an arena (loader/tables/arena.h). Each recording has one, in one of 32 slots.
 *
 * Its code runs in one of two contexts. A mark may have interrupted malloc, or be in a signal
 * handler, and so may a fork handler: these never allocate, and wait only for a bounded time. All
 * else happens in a call (CB_IN_A_CALL), which may allocate, and whose time counts as overhead.
 *
 * Each module uses only those below it:
 *
 *   entry.c            the table of usdt/collector.h
 *   manager            ConfigManagers: their recipes, and the channels that those make
 *   job                reduces the results of an MPI job's ranks to one
 *   lifecycle          entering a call; forks, and the ends of threads and of the process
 *   settings, client   the recording that CALI_CONFIG asks for, and that of `cali-bpf run`
 *   channel            one configuration: its arena, started, stopped and flushed
 *   shares             what a channel holds back for its job
 *   remote, mailbox    talk to the channel's writer (writer/main.c), a process that reads the arena
 *   results            an arena becomes files and reports, in the writer or else in the program
 *   heap               wrappers of malloc, for the recipes that ask
 *   threads            slots, and what acts on all threads
 *   every_thread       hooks by which threads with no marks are recorded too
 *   sampling           a thread samples itself in a signal handler, and sends a raw_sample
 *   marks              a thread folds its own marks: the hot path
 *   monitor, gauges    what some recipes read at a mark: time series, memory, messages
 *   following          a slot starts on a thread, and keeps our own time out
 *   events             waits, faults and counters, from waits and perf_rings; io feeds it
 *   thread_state       a thread's lock, clocks and places in the arenas; platform.h is the fold's
 *   sender, spawn      events to an arena's reader; starting the writer unseen by the program
 *   this file          the program that we are in
 */
#pragma once

#include "loader/tables/arena.h"
#include "usdt/adiak.h"

#include <signal.h>

#define CB_SLOTS 32

#pragma GCC visibility push(hidden)

typedef struct {
    struct process *library; /* the annotation library's state */
    pid_t pid; /* in a child of vfork, the parent's, whose memory and thread record it is using */
    gboolean is_child;         /* forked since the collector was loaded */
    gboolean sees_threads_end; /* and so can free their room */
    gboolean keeps_states;     /* a fork does not zero the threads' states: Linux before 4.14 */
    gboolean counts_io;        /* some slot has asked for that */
    gboolean is_confined;      /* it was seen to add a seccomp filter (every_thread.c) */
    int verbosity;
} CbHost;

extern CbHost cb_host;

/* Small, since a library that is loaded late gets little static TLS. */
typedef struct {
    CbArena *arena;        /* the one that the fold works on */
    struct thread *thread; /* once known */
    uint64_t blocked;      /* the signals that were, before the slow work (platform.h) */
    int saved_errno;
    uint8_t slow;
    uint8_t paused; /* it is in a call */
    uint8_t in_first_mark, forks_in_fold;
} CbCallingThread;

extern __thread CbCallingThread cb_here __attribute__((tls_model("initial-exec")));

/* ---- Safe in a signal handler ---- */

/* A program with no marks never asked for us. Once it has a filter, which may punish any system
 * call of ours with death, we make none. */
gboolean cb_host_is_out_of_bounds(void);

/* The calling thread's id; in a child of vfork, that of its parent. */
pid_t cb_host_tid(void);

/* Neither is a cancellation point. */
void cb_mask_signals(const uint64_t *mask, uint64_t *before);
void cb_nap(void);
#define CB_PATIENT_NAPS 20000 /* a few seconds */

/* Within a shield there are no signals and no cancellation, and errno is kept. */
typedef struct {
    sigset_t blocked, pending;
    int cancel_state, saved_errno;
    int counter_mode; /* of PR_SET_TSC; within the shield, clocks can be read */
} CbShield;

CbShield cb_shield_begin(void);
void cb_shield_end(CbShield *shield);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(CbShield, cb_shield_end)
/* For the rest of the block. */
#define CB_SHIELDED G_GNUC_UNUSED g_auto(CbShield) shield = cb_shield_begin()

/* Puts a line in the log, as it is. */
void cb_say_plainly(const char *line);

/* Brings the globals up to date with Adiak. It makes marks, and so comes before a call begins. */
void cb_host_import_adiak(enum adiak_moment moment);

/* ---- Caliper's settings. The caller frees each result ---- */

/* As KEY=VALUE. A file overrides the first; the second, which are the program's sets and then the
 * environment, override a file. */
char **cb_host_presets(void);
char **cb_host_overrides(void);
/* The environment's alone, unless the program is set-uid. */
char **cb_host_environment(void);
/* From either of those; or NULL. */
char *cb_host_setting(const char *key);
/* CALI_LOG_VERBOSITY: 0 for errors only. */
int cb_host_verbosity(void);

#pragma GCC visibility pop
