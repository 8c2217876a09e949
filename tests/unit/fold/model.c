#include "tests/unit/fold/model.h"

static void free_path(void *data)
{
    struct model_path *path = data;
    g_hash_table_unref(path->children);
    g_array_unref(path->visits);
    g_free(path);
}

static struct model_path *new_path(void)
{
    struct model_path *path = g_new0(struct model_path, 1);
    path->children = g_hash_table_new_full(NULL, NULL, NULL, free_path);
    path->visits = g_array_new(FALSE, FALSE, sizeof(struct model_visit));
    return path;
}

void model_init(struct model *model)
{
    *model = (struct model){.root = new_path(),
                            .stack = g_array_new(FALSE, FALSE, sizeof(struct model_frame))};
}

void model_clear(struct model *model)
{
    free_path(model->root);
    g_array_unref(model->stack);
}

static struct model_frame *frame_at(const struct model *model, guint i)
{
    return &g_array_index(model->stack, struct model_frame, i);
}

struct model_path *model_top(const struct model *model)
{
    return model->stack->len ? frame_at(model, model->stack->len - 1)->path : model->root;
}

void model_spend(struct model *model, uint64_t cpu_ns, uint64_t blocked_ns, uint64_t runqueue_ns)
{
    const uint64_t ns = cpu_ns + blocked_ns + runqueue_ns;
    struct model_path *top = model_top(model);
    top->self_ns += ns;
    top->blocked_ns += blocked_ns;
    top->runqueue_ns += runqueue_ns;
    for (guint i = 0; i < model->stack->len; i++)
        frame_at(model, i)->visit.duration_ns += ns;
}

static void push(struct model *model, uint64_t name, struct model_frame frame)
{
    GHashTable *siblings = model_top(model)->children;
    frame.path = g_hash_table_lookup(siblings, (void *)name);
    if (!frame.path) {
        frame.path = new_path();
        g_hash_table_insert(siblings, (void *)name, frame.path);
    }
    g_array_append_val(model->stack, frame);
}

static void pop_to(struct model *model, uint32_t level, gboolean count_partial)
{
    while (model->stack->len && frame_at(model, model->stack->len - 1)->level >= level) {
        const struct model_frame *frame = frame_at(model, model->stack->len - 1);
        if (frame->partial)
            frame->path->partial_count += count_partial;
        else
            g_array_append_val(frame->path->visits, frame->visit);
        g_array_set_size(model->stack, model->stack->len - 1);
    }
}

void model_begin(struct model *model, uint32_t level, uint64_t name, int64_t iteration)
{
    model->marks++;
    pop_to(model, level, FALSE);
    push(model, name, (struct model_frame){.visit.iteration = iteration, .level = level});
}

void model_end(struct model *model, uint32_t level)
{
    model->marks++;
    pop_to(model, level, TRUE);
}

void model_find_stack(struct model *model, const struct cali_abi_frame *frames, uint32_t depth)
{
    g_array_set_size(model->stack, 0);
    for (uint32_t level = 0; level < depth; level++)
        push(model, frames[level].name, (struct model_frame){.level = level, .partial = TRUE});
}
