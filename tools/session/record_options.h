/* The options that every recording command takes. */
#pragma once

#include "loader/tables/options.h"
#include "tools/recipes/settings.h"
#include "tools/report/format.h"
#include "tools/session/adapters.h"
#include "tools/session/options.h"

typedef struct {
    CbRecordOptions record;
    char *output;                /* NULL: the default name */
    gboolean is_named_by_config; /* and so has its directory made */
    gboolean trace;
    gboolean demands_bpf;
    CbAdapters adapters;
    CbConfig *config;  /* NULL without --config; all but its reports are in the members above */
    CbSubject subject; /* of a report on stdout at the end; there is none for CB_SHOW_REGIONS */
} CbRecordArguments;

/* cb_parse_options, with the record options after the command's own. */
gboolean cb_parse_record_options(const CbUsage *usage, const GOptionEntry *own, int *argc,
                                 char ***argv, CbRecordArguments *arguments, GError **error);

/* CbUsage's `unlisted` for a command that only BPF can serve. */
#define CB_IN_PROCESS_OPTIONS "collector", "cpu-times"

void cb_record_arguments_clear(CbRecordArguments *arguments);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(CbRecordArguments, cb_record_arguments_clear)

/* ---- Recording programs that are running: which, and for how long ---- */

typedef struct {
    CbRecordArguments arguments;
    double seconds; /* -d; 0 for no limit */
    char *cgroup;   /* what arguments.record.cgroup points to */
} CbTargets;

/* cb_parse_record_options, with -p, --cgroup, --all and -d after the command's own. */
gboolean cb_parse_targets(const CbUsage *usage, const GOptionEntry *own, int *argc, char ***argv,
                          CbTargets *targets, GError **error);

void cb_targets_clear(CbTargets *targets);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(CbTargets, cb_targets_clear)

/* How many of -p, --cgroup and --all were given. */
int cb_targets_count(const CbTargets *targets);
/* Fails, in the name of `command`, unless that is one and the other options go with it. */
gboolean cb_targets_check(const CbTargets *targets, const char *command, GError **error);

/* "process 4242", "every marked process". The caller frees it. */
char *cb_targets_describe(const CbTargets *targets);
/* The pid that goes into the names of files. */
pid_t cb_targets_pid(const CbTargets *targets);

/* Sets the metas "targets" and "region_options", from which advice makes a command that records
 * the same again. */
void cb_targets_note(const CbRecordOptions *record, CbProfile *profile);
