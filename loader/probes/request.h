/* What --func and --usdt ask for. */
#pragma once

#include "bpf/probe_sites.h"

#include <glib.h>

#define CB_MAX_PAIRS 1024
#define CB_MAX_ARGUMENTS 12 /* of a USDT probe */
#define CB_NO_ARGUMENT (-1)

typedef struct {
    char *option;  /* as it was typed, for messages */
    char *library; /* a glob; NULL for the program itself */
    char *glob;
} CbFunctionPattern;

/* A region that lies between two points of a program. */
typedef struct {
    char *option;
    char *title;           /* its name, unless `parts` make one */
    char *provider;        /* of USDT probes; NULL if the points are functions' symbols */
    char **begins, **ends; /* any of these begins it, or ends the innermost */
    char **aborts;         /* any of these ends all that are open; may be NULL */
    char *enable;          /* a probe whose semaphore must be up for these to fire; or NULL */
    char *slows;           /* a function that takes a slower path meanwhile; or NULL */
    int match;             /* the argument that must be the same at begin and end */
    gboolean never_nests;  /* so one that is open at a begin has missed its end */
    enum cali_abi_kind kind;
    /* The name is text[0], the argument parts[0], text[1] and so on. */
    guint n_parts;
    int parts[CB_NAME_PARTS];
    char *text[CB_NAME_PARTS + 1];
} CbPair;

typedef struct CbProbeRequest {
    GPtrArray *functions; /* CbFunctionPattern */
    GPtrArray *pairs;     /* CbPair */
} CbProbeRequest;

/* From the values of the two options; either list may be NULL. */
CbProbeRequest *cb_probe_request_new(char **functions, char **pairs, GError **error);
void cb_probe_request_free(CbProbeRequest *request);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CbProbeRequest, cb_probe_request_free)

/* Whether the pattern is for this file. */
gboolean cb_pattern_is_for_file(const CbFunctionPattern *pattern, const char *path,
                                gboolean is_program);
