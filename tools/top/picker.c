#include "tools/top/picker.h"

#include <inttypes.h>

typedef struct Node {
    CbCandidate candidate;
    GHashTable *children; /* by text */
} Node;

static void clear_candidate(gpointer data)
{
    CbCandidate *candidate = data;
    g_free((char *)candidate->choice.program);
    g_free(candidate->text);
}

/* Takes the text. */
static Node *new_node(CbChoice choice, uint32_t depth, char *text)
{
    Node *node = g_new(Node, 1);
    choice.program = g_strdup(choice.program);
    *node = (Node){{choice, depth, text, 0}, g_hash_table_new(g_str_hash, g_str_equal)};
    return node;
}

static Node *charge_child(Node *parent, CbChoice choice, char *text, uint64_t time_ns)
{
    Node *child = g_hash_table_lookup(parent->children, text);
    if (child) {
        g_free(text);
    } else {
        child = new_node(choice, parent->candidate.depth + 1, text);
        g_hash_table_insert(parent->children, text, child);
    }
    child->candidate.time_ns += time_ns;
    return child;
}

static void add_thread(Node *root, const CbThread *thread, uint64_t time_ns)
{
    const CbProcess *process = thread->process;
    const char *program = process->program ? process->program : "?";
    CbChoice choice = {.program = process->program};
    root->candidate.time_ns += time_ns;
    Node *node = charge_child(root, choice, g_strconcat("program ", program, NULL), time_ns);
    if (!(choice.pid = process->pid))
        return;
    g_autofree char *rank =
        process->has_rank ? g_strdup_printf(", rank %" PRId64, process->rank) : g_strdup("");
    node = charge_child(node, choice,
                        g_strdup_printf("process %" PRId64 " (%s%s)", process->pid, program, rank),
                        time_ns);
    if ((choice.tid = thread->tid))
        charge_child(node, choice,
                     g_strdup_printf("thread %" PRId64 " (%s)", thread->tid,
                                     thread->name ? thread->name : program),
                     time_ns);
}

static int compare_nodes(gconstpointer left, gconstpointer right)
{
    const CbCandidate *a = left, *b = right;
    return a->time_ns == b->time_ns  ? g_strcmp0(a->text, b->text)
           : a->time_ns > b->time_ns ? -1
                                     : 1;
}

/* Frees the nodes. */
static void list(Node *node, GArray *candidates)
{
    g_autoptr(GList) children = g_list_sort(g_hash_table_get_values(node->children), compare_nodes);
    g_array_append_val(candidates, node->candidate);
    for (const GList *child = children; child; child = child->next)
        list(child->data, candidates);
    g_hash_table_unref(node->children);
    g_free(node);
}

GArray *cb_candidates_of(const CbProfile *profile)
{
    const GPtrArray *rows = cb_profile_contents(profile)->rows;
    Node *root = new_node((CbChoice){0}, 0, g_strdup("everything"));
    for (guint i = 0; i < rows->len; i++) {
        const CbRow *row = rows->pdata[i];
        if (row->path)
            add_thread(root, row->thread, row->metrics.self_ns);
    }
    GArray *candidates = g_array_new(FALSE, FALSE, sizeof(CbCandidate));
    g_array_set_clear_func(candidates, clear_candidate);
    list(root, candidates);
    return candidates;
}
