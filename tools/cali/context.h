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
} CbContext;

typedef struct CbContexts CbContexts;

/* Paths are made in `profile`. Both arguments must outlive the result. */
CbContexts *cb_contexts_new(const CbStore *store, CbProfile *profile);
void cb_contexts_free(CbContexts *contexts);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CbContexts, cb_contexts_free)

void cb_contexts_get(CbContexts *contexts, const CbRecord *record, CbContext *context);

/* The roles by attribute index, as of the last cb_contexts_get and until the next. */
const CbRole *cb_contexts_roles(const CbContexts *contexts);

/* ---- Caliper's times and counts, under the names that its aggregations give them ---- */

typedef enum {
    CB_FOREIGN_NONE,
    CB_FOREIGN_SELF_TIME,
    CB_FOREIGN_INCLUSIVE_TIME,
    CB_FOREIGN_ENDS,
    CB_FOREIGN_OFFSET, /* when the record was made */
    CB_N_FOREIGN_KINDS
} CbForeignKind;

typedef struct {
    CbForeignKind kind;
    double unit_ns;
    gboolean unit_assumed; /* the file does not state it, and seconds were taken */
} CbForeignMetric;

/* Only what can be added up is recognised: sum#time.duration is, and max#time.duration is not. */
CbForeignMetric cb_foreign_metric_recognise(const CbAttribute *attribute);

uint64_t cb_foreign_metric_ns(const CbForeignMetric *metric, const CbEntry *entry);
