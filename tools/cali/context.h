/*
 * Where a record belongs in a profile: its path, and the nodes that say whose it is. This is worked
 * out once for each node, so that a record costs the same however deep it lies.
 */
#pragma once

#include "tools/cali/names.h"
#include "tools/cali/record.h"
#include "tools/cali/schema.h"

#define CB_NO_FIELD (-1)

typedef enum {
    CB_EVENT_NONE,
    CB_EVENT_BEGIN,
    CB_EVENT_SET,
    CB_EVENT_END,
} CbRecordEvent;

/* What an attribute means to a profile. */
typedef struct {
    int field; /* a CbField, or CB_NO_FIELD */
    gboolean in_path;
    gboolean in_origin, in_row_origin;
    CbKind kind; /* for those three, and for an event's subject */
    CbRecordEvent event;
    const char *subject;  /* the name of the attribute that the event is about */
    gboolean is_thread;   /* one of Caliper's thread numbers */
    uint64_t mark_bit;    /* a bit for an attribute that is marked, but is no part of the path */
    gboolean is_result;   /* a query has aggregated it */
    CbUse use;            /* of an attribute of the program's, in the files of cali-bpf */
    const char *own_name; /* what the program called it */
    CbCounter counter;    /* with a NULL metric if it is none */
    int part;             /* a quantity's CbQuantityPart, or CB_NO_FIELD */
} CbRole;

typedef struct {
    const CbPath *path;
    const CbAttribute *innermost; /* that of the path's last name */
    const CbPath *origin, *row_origin;
    const CbNode *process; /* these two in the files of cali-bpf */
    const CbNode *thread;
    const CbNode *traced_thread; /* the thread.id of an event of cali-bpf */
    CbEntry event;               /* each of these has a NULL attribute if the record lacks it */
    CbEntry rank;
    CbEntry thread_number;
    uint64_t mark_bits;
    gboolean has_results;
} CbContext;

typedef struct CbContexts CbContexts;

/* Paths are made in `profile`. Both arguments must outlive the result. */
CbContexts *cb_contexts_new(const CbStore *store, CbProfile *profile);
void cb_contexts_free(CbContexts *contexts);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CbContexts, cb_contexts_free)

void cb_contexts_get(CbContexts *contexts, const CbRecord *record, CbContext *context);

/* The roles by attribute index, as of the last cb_contexts_get and until the next. */
const CbRole *cb_contexts_roles(const CbContexts *contexts);
