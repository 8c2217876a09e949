/* The options that every recording command takes. */
#pragma once

#include "loader/tables/options.h"
#include "tools/cli/cli.h"
#include "tools/report/format.h"
#include "tools/session/config.h"

typedef struct {
    CbRecordOptions record;
    char *output; /* NULL: the default name */
    gboolean trace;
    gboolean demands_bpf;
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
