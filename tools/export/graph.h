/*
 * A tree of calls as a graph with one vertex for each name. A call into what is already on the
 * stack carries no cost, so that the costs of the calls into a vertex add up to its inclusive cost
 * even under recursion.
 */
#pragma once

#include "tools/analysis/calls.h"

typedef struct CbVertex CbVertex;

/* A vertex's own cost at one line, or that of its calls from there to one callee. */
typedef struct {
    const CbVertex *from;
    const CbVertex *callee; /* NULL for its own cost */
    const char *file;
    uint32_t line;
    gboolean is_recursive; /* some of the first measure went back to a caller this way */
    uint64_t count;
    uint64_t costs[]; /* by measure */
} CbEdge;

struct CbVertex {
    const CbTreeNode *symbol; /* of the tree of names; it has the self and inclusive costs */
    const char *file;         /* where most of it is; NULL if unknown */
    uint32_t line;            /* the first that was seen there */
    GPtrArray *edges;         /* CbEdge */
};

/* CbVertex, by the index of its symbol; the root's is the first. The calls must outlive the array,
 * which the caller frees. */
GPtrArray *cb_graph_new(const CbCallTree *calls);
