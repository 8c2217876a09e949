#include "tools/cali/stacks.h"

typedef struct {
    CbStore *store;
    const CbAttribute *const *fields;
    const CbNode *last;
} Chain;

static void extend(Chain *chain, CbField field, CbValue value)
{
    chain->last = cb_store_node(chain->store, chain->last, chain->fields[field], value);
}

const CbNode *cb_frame_encode(CbStore *store, const CbAttribute *const *fields,
                              const CbNode *caller, const CbFrame *frame)
{
    Chain chain = {store, fields, caller};
    if (!frame->caller || frame->module != frame->caller->module)
        extend(&chain, CB_FIELD_STACK_MODULE, (CbValue){.s = frame->module});
    if (frame->file != (frame->caller ? frame->caller->file : NULL))
        extend(&chain, CB_FIELD_STACK_FILE, (CbValue){.s = frame->file ? frame->file : ""});
    if (frame->line)
        extend(&chain, CB_FIELD_STACK_LINE, (CbValue){.u = frame->line});
    if (frame->inlined)
        extend(&chain, CB_FIELD_STACK_INLINED, (CbValue){.u = 1});
    extend(&chain, CB_FIELD_STACK_FUNCTION, (CbValue){.s = frame->function});
    return chain.last;
}

const CbNode *cb_sample_encode(CbStore *store, const CbAttribute *const *fields,
                               const CbSample *sample)
{
    const CbFrame *frame = sample->stack;
    Chain chain = {store, fields, NULL};
    extend(&chain, CB_FIELD_SAMPLE_EVENT, (CbValue){.s = sample->event});
    extend(&chain, CB_FIELD_SAMPLE_MODULE, (CbValue){.s = frame->module});
    extend(&chain, CB_FIELD_SAMPLE_FUNCTION, (CbValue){.s = frame->function});
    if (frame->file)
        extend(&chain, CB_FIELD_SAMPLE_FILE, (CbValue){.s = frame->file});
    if (frame->line)
        extend(&chain, CB_FIELD_SAMPLE_LINE, (CbValue){.u = frame->line});
    return chain.last;
}

const CbFrame *cb_frame_decode(CbProfile *profile, const CbRole *roles, GHashTable *known,
                               const CbNode *node)
{
    g_autoptr(GPtrArray) unread = g_ptr_array_new();
    const CbFrame *frame = NULL;
    for (; node && !(frame = g_hash_table_lookup(known, node)); node = node->parent)
        g_ptr_array_add(unread, (gpointer)node);

    CbFrame next = {.module = frame ? frame->module : NULL, .file = frame ? frame->file : NULL};
    for (guint i = unread->len; i-- > 0;) {
        node = unread->pdata[i];
        switch (roles[node->attribute->index].field) {
        case CB_FIELD_STACK_MODULE:
            next.module = node->value.s;
            break;
        case CB_FIELD_STACK_FILE:
            next.file = node->value.s;
            break;
        case CB_FIELD_STACK_LINE:
            next.line = (uint32_t)MIN(node->value.u, UINT32_MAX);
            break;
        case CB_FIELD_STACK_INLINED:
            next.inlined = node->value.u != 0;
            break;
        case CB_FIELD_STACK_FUNCTION:
            next.function = node->value.s;
            frame = cb_profile_frame(profile, frame, &next);
            g_hash_table_insert(known, (gpointer)node, (gpointer)frame);
            next = (CbFrame){.module = frame->module, .file = frame->file};
            break;
        default:
            break;
        }
    }
    return frame;
}
