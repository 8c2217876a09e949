/*
 * The call tree that every reading command works on.
 *
 * A profile (loader/model) is flat: one row of self values for each thread and call path, and one
 * for each sampled stack. Analysis turns profiles into what is shown in three steps.
 *
 *   report.h  adds any number of profiles into one tree. Below its root is a node for each section
 *             (a thread, process, rank or program, as --by says), below that one for each set of
 *             --group-by values, and below that the regions.
 *   view.h    sums the inclusive values, sorts siblings and lists the lines to print. columns.h
 *             names every number that a line has.
 *   calls.h   hangs the sampled stacks below their regions, for flame graphs and call graphs;
 *   costs.h   or adds them up by function, line or caller, as `perf report` does.
 *
 * All of these, and `diff` and `serve`, build a CbTree. Nodes are interned and never removed, and a
 * parent's index is smaller than its children's. So one backward pass over the nodes gives the
 * inclusive values, and whatever else a user of the tree knows of a node goes in an array by index.
 * Nothing here recurses, since a path may be as deep as a file says.
 */
#pragma once

#include "loader/model/profile.h"
#include "tools/analysis/columns.h"

#define CB_OUTSIDE_LABEL "(outside regions)"

/* What a node stands for, and so which member of its key tells it from its siblings. */
typedef enum {
    CB_LEVEL_ROOT,
    CB_LEVEL_SECTION,  /* section */
    CB_LEVEL_VALUES,   /* values, of the --group-by attributes; NULL for none */
    CB_LEVEL_REGION,   /* path; NULL for what lies outside every region */
    CB_LEVEL_FRAME,    /* frame */
    CB_LEVEL_FUNCTION, /* the frame's function and module */
    CB_LEVEL_LINE,     /* the frame's file and line */
    CB_LEVEL_CALLER,   /* these two as a function */
    CB_LEVEL_CALLEE,
} CbLevel;

typedef struct {
    uint64_t self;
    uint64_t inclusive; /* with all below the node */
} CbCost;

typedef struct CbSection CbSection;
typedef struct CbTreeNode CbTreeNode;

struct CbTreeNode {
    CbTreeNode *parent; /* NULL for the root */
    CbTreeNode *first_child, *last_child, *next_sibling;
    CbTreeNode *top; /* the parent; for a region, the nearest node above that is no region */
    union {
        const void *key;
        CbSection *section;
        const CbGroup *values;
        const CbPath *path;
        const CbFrame *frame;
    };
    CbTreeNode *flat;   /* its name's node in a flat tree, if there is one */
    CbFigures *figures; /* a tree without figures of its own may borrow them, or leave this NULL */
    guint index;
    guint pass; /* the last of the tree's passes that reached it */
    CbLevel level;
    gboolean is_repeat; /* its name is above it too; set by cb_tree_flatten */
    CbCost costs[];     /* what they count is up to whoever made the tree */
};

typedef struct {
    CbTreeNode *root;
    GPtrArray *nodes; /* by index */
    guint n_costs;
    gboolean has_figures;
    guint n_passes;
    GHashTable *found;
} CbTree;

CbTree *cb_tree_new(guint n_costs, gboolean has_figures);
void cb_tree_free(CbTree *tree);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CbTree, cb_tree_free)

static inline CbTreeNode *cb_tree_node(const CbTree *tree, guint index)
{
    return tree->nodes->pdata[index];
}

/* 0 if unknown, as it is without a file. */
static inline uint32_t cb_frame_line(const CbFrame *frame)
{
    return frame->file ? frame->line : 0;
}

/* Found, or else made all zero. The key must outlive the tree; keys are compared as pointers. */
CbTreeNode *cb_tree_child(CbTree *tree, CbTreeNode *parent, CbLevel level, const void *key);

/* The same for a whole path below `top`, with a node for each of its names. NULL gives `top`. */
CbTreeNode *cb_tree_region(CbTree *tree, CbTreeNode *top, const CbPath *path);

/* The same, but NULL if the path has no node. */
CbTreeNode *cb_tree_find_region(const CbTree *tree, CbTreeNode *top, const CbPath *path);

/* The node itself or the nearest above it of this level; NULL if there is none. */
const CbTreeNode *cb_tree_above(const CbTreeNode *node, CbLevel level);

/* The next node below `top`, each before its children; NULL after the last. Start at `top`. */
CbTreeNode *cb_tree_next(const CbTreeNode *node, const CbTreeNode *top);

/* Sorts each node's children. Those that compare equal keep their order. */
typedef int CbCompareNodes(const CbTreeNode *a, const CbTreeNode *b, const void *data);
void cb_tree_sort(CbTree *tree, CbCompareNodes *compare, const void *data);

/* Sums the inclusive costs and figures from the self ones. Call it once. */
void cb_tree_sum(CbTree *tree);

typedef struct {
    CbTreeNode *node;
    uint64_t self_ns;
} CbNodeTime;

/*
 * The same sum of only these CbNodeTime, such as one rank's, at a cost that does not depend on the
 * rest of the tree. Lists their nodes and all above them; until the next call, the first cost of
 * each has its inclusive time. The caller frees the array.
 */
GPtrArray *cb_tree_sum_times(CbTree *tree, const GArray *times);

/* The same for the flat tree `names`, from the nodes that cb_tree_sum_times has just listed. */
GPtrArray *cb_tree_sum_times_by_name(CbTree *names, const GPtrArray *nodes);

/*
 * Adds each node of a summed tree to its `flat` node in `names`, which has the same costs. Under
 * recursion only a name's outermost nodes add to its inclusive values: the inner lie within them.
 */
void cb_tree_flatten(CbTree *tree, CbTree *names);

/* The names with "/" between them, and a backslash before each "/" and backslash within them; safe
 * for a terminal. The caller frees it. */
char *cb_path_to_text(const CbPath *path);

/* The path's last name, or all of them; safe for a terminal and never empty. NULL is outside every
 * region. The caller frees it. */
char *cb_path_label(const CbPath *path, gboolean whole_path);
