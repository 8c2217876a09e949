/* The commands that record a process or a command with fitting options, and print a report. */
#pragma once

#include "tools/session/record_options.h"

typedef struct {
    const char *name;
    const char *summary, *example;
    uint32_t hz; /* at which it samples unless the options give a pace; 0: it does not */
    CbSubject subject;
    /* Adds its own options to those that the user gave. May be NULL. */
    gboolean (*complete)(CbRecordOptions *record, GError **error);
} CbShortForm;

int cb_short_form(const CbShortForm *form, int argc, char **argv, GError **error);
