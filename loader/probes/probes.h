/*
 * --func and --usdt: regions in programs that have no marks, made from uprobes.
 *
 *   request.c     parses the options and presets
 *   plan.c        for each file that a recorded process maps, finds the instructions to probe:
 *                 functions.c the entries and exits of functions, pairs.c the USDT probes
 *   placing.c     writes what each site does into a BPF map, and attaches one program to them all
 *   files.c       decides whether a file is probed per process or system-wide
 *   probes.c      follows mappings and forks, so that each process in scope has its probes
 *   gate/         an LD_AUDIT library, which under `run` holds a new program until that is done
 *
 * The BPF program (bpf/probes.h) finds its site by the attach cookie, and begins or ends a region
 * in the same call tree as the marks. A process that ran before its probes were there is a counted
 * loss. x86_64.c and aarch64.c decode instructions; nothing else here knows the processor.
 */
#pragma once

#include "loader/attach/watch.h"
#include "loader/tables/texts.h"

typedef struct CbProbes CbProbes;

/* Probes what runs already, or the command that is about to. Fails if an option comes to nothing in
 * the processes that the user named. */
CbProbes *cb_probes_new(CbKernel *kernel, CbTexts *texts, CbScope *scope, CbWatch *watch,
                        const CbRecordOptions *options, GError **error);

/* These do nothing with NULL. */
void cb_probes_free(CbProbes *probes);
void cb_probes_fds(const CbProbes *probes, int fds[2]); /* readable when there is work; or -1 */
/* Gives whether the event was one of ours. */
gboolean cb_probes_take(CbProbes *probes, const struct cb_event *event);
void cb_probes_respond(CbProbes *probes);
void cb_probes_tick(CbProbes *probes);
/* Adds notes on what is missing. */
void cb_probes_account(const CbProbes *probes, CbProfile *profile);

/* Has the programs that we start from now on wait for their probes (gate/gate.c). */
void cb_probes_set_gate(void);
