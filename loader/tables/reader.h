/*
 * Reads a recording's tables into a profile. BPF, `run --collector in-process` and a program that
 * profiles itself all use this; they differ only in where the tables are (tables.h).
 *
 * The fold (bpf/fold/) keeps a tree of nodes for each thread, in arrays that we have mapped. Nodes
 * hold numbers and the addresses of names. What does not fit in a node comes as events, through the
 * BPF ring buffer or an arena's queue: names and command lines (texts.h), global attributes, and
 * batches of traced marks (tracer.h).
 *
 * When a thread exits, the fold marks it as retired. harvest.h then turns its nodes into rows
 * (rows.h), adds those to a profile of all that has ended, and frees the nodes, so the tables only
 * have to hold what is running. A snapshot is a copy of that profile plus the rows of the running
 * threads, which are read without stopping them.
 *
 * This folder is linked into users' programs with the in-process collector, so it must not need
 * libbpf or libelf. One thread at a time may use a reader.
 */
#pragma once

#include "loader/tables/adiak_log.h"
#include "loader/tables/harvest.h"

typedef struct {
    CbTables *tables;
    const CbRecordOptions *options;
    CbTexts *texts;
    CbTracer *tracer;
    CbHarvest *harvest;
    CbProfile *metadata;       /* meta keys, globals, notes and losses, for every snapshot */
    GHashTable *global_set_ns; /* a global attribute's name -> when it got its value */
    GHashTable *places;        /* by pid, a JOB_PLACE */
    CbAdiakLog *adiak;
} CbTableReader;

/* Becomes the receiver of the tables' events. `tables` and `options` must outlive it. */
void cb_table_reader_init(CbTableReader *reader, CbTables *tables, const CbRecordOptions *options);
/* For options->member's part of the host's tables. The host keeps the events and the texts. */
void cb_table_reader_init_member(CbTableReader *reader, const CbTableReader *host,
                                 const CbRecordOptions *options);
/* Also takes one that is all zero. */
void cb_table_reader_clear(CbTableReader *reader);

/* Collects the run metadata. `pid` is the recorded process, or 0 if there is no single one. */
void cb_table_reader_describe(CbTableReader *reader, pid_t pid, const char *mode);

/* What tables->send is set to, for a caller that puts its own function in front. */
void cb_table_reader_take(const struct cb_event *event, void *reader);

/* A new profile of all up to `now_ns`. */
CbProfile *cb_table_reader_profile(CbTableReader *reader, uint64_t now_ns, gboolean complete);
