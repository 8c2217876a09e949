/*
 * Tells the parts of a recording about the code that processes map: by exec, dlopen or otherwise.
 *
 * A dummy perf event on each CPU delivers PERF_RECORD_MMAP2 for the whole machine, and when we
 * sample, forks and execs too. Whichever subscriber receives first moves the records from the perf
 * buffers to every subscriber's queue. Each then handles its queue when it is ready to, so urgent
 * work (probing a new program's marks) comes before slow work (planning --func).
 *
 * Records are lost when a buffer fills, or a CPU has just come online. Then, and for processes that
 * are moved into a recorded cgroup, subscribers catch up from /proc.
 */
#pragma once

#include "loader/attach/scope.h"

typedef struct CbWatch CbWatch;

typedef struct {
    void (*on_mapped)(pid_t pid, pid_t tid, const CbMapping *code, uint64_t ktime_ns, void *data);
    /* A fork, or an exec, in which `parent` is `pid`. Only when sampling. Whoever has this also
     * gets the mappings of code that is in no file, whose inode is 0. */
    void (*on_started)(pid_t pid, pid_t parent, uint64_t ktime_ns, void *data);
    /* Each process in scope, during a scan; may be NULL. Unless the subscriber may have `missed`
     * something, the scan is only a poll for new members of the cgroup. */
    void (*on_scanned)(pid_t pid, gboolean missed, void *data);
    void *data;

    gboolean must_scan; /* set it to get a scan at the next tick */
    uint64_t lost;      /* the watch's count of lost records, when it last received */

    /* Private. */
    CbWatch *watch;
    GByteArray *queue;
} CbSubscriber;

CbWatch *cb_watch_new(const CbScope *scope, const CbRecordOptions *options, GError **error);
void cb_watch_free(CbWatch *watch);

/* Gives a copy, which lasts as long as the watch, and gets the records from now on. */
CbSubscriber *cb_watch_subscribe(CbWatch *watch, const CbSubscriber *callbacks);
/* Passes on all records up to now. Gives whether some were lost since the last call. */
gboolean cb_watch_receive(CbSubscriber *subscriber);
/* At once, for this subscriber alone. */
void cb_watch_scan(const CbSubscriber *subscriber);

/* Wait for the descriptor only while no records are queued. */
int cb_watch_fd(const CbWatch *watch);
gboolean cb_watch_has_queued(const CbWatch *watch);

/* After CPUs have come online. */
void cb_watch_reopen(CbWatch *watch);
/* Ten times per second: runs the scans that are due. */
void cb_watch_tick(CbWatch *watch);
