/* News from the kernel of files that processes map as code: by exec, by dlopen, or otherwise. */
#pragma once

#include "loader/base/target.h"

typedef struct CbWatch CbWatch;

typedef void (*CbMappedFunc)(pid_t pid, pid_t tid, const CbMapping *code, uint64_t ktime_ns,
                             void *data);

CbWatch *cb_watch_new(CbMappedFunc on_mapped, void *data, GError **error);
/* A fork, or an exec, in which `parent` is `pid`. */
typedef void (*CbStartedFunc)(pid_t pid, pid_t parent, uint64_t ktime_ns, void *data);
/* Also tells of those, and of code that is in no file, whose inode is 0. */
CbWatch *cb_watch_new_detailed(CbMappedFunc on_mapped, CbStartedFunc on_started, void *data,
                               GError **error);
void cb_watch_free(CbWatch *watch);

/* Has every watch look anew which CPUs are online, when it next receives. */
void cb_watch_note_new_cpus(void);

int cb_watch_fd(const CbWatch *watch);
/* Gives how much news was lost since the last call. */
uint64_t cb_watch_receive(CbWatch *watch);
