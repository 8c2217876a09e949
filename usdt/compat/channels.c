/* The channel calls. The collector keeps the channels, and is loaded when the first is made. */
#include "usdt/collector.h"
#include "usdt/compat/compat.h"
#include "usdt/ring.h"

#include <stdio.h>
#include <stdlib.h>

/* What is made when there is no collector. It records nothing, but snapshots can be pulled. */
#define WITHOUT_COLLECTOR (CALI_INV_ID - 1)

struct _cali_configset_t {
    struct setting *settings;
    bool lacks_some;
};

cali_configset_t cali_create_configset(const char *settings[][2])
{
    cali_configset_t set = calloc(1, sizeof *set);
    for (; settings && (*settings)[0]; settings++)
        cali_configset_set(set, (*settings)[0], (*settings)[1]);
    return set;
}

void cali_configset_set(cali_configset_t set, const char *key, const char *value)
{
    if (set && key && value && !cali_usdt_push_setting(&set->settings, NULL, key, value))
        set->lacks_some = true;
}

void cali_delete_configset(cali_configset_t set)
{
    for (struct setting *next; set && set->settings; set->settings = next) {
        next = set->settings->next;
        free(set->settings);
    }
    free(set);
}

/* Gives the call back as it was if there is no collector to take it. */
static struct channel_call ask(struct channel_call call)
{
    const struct collector *collector = COLLECTOR_WITH(channel_call);
    if (collector)
        collector->channel_call(&call);
    return call;
}

#define ASK(operation, ...) ask((struct channel_call){.op = CHANNEL_##operation, __VA_ARGS__})

cali_id_t cali_create_channel(const char *name, int flags, cali_configset_t set)
{
    if (set && set->lacks_some) {
        fputs("cali-bpf: out of memory: a channel is not made\n", stderr);
        return CALI_INV_ID;
    }
    cali_init();
    cali_usdt_collector(cali_usdt_find_process());
    return ASK(CREATE, .id = WITHOUT_COLLECTOR, .flags = flags, .text = name ? name : "",
               .settings = set ? set->settings : NULL)
        .id;
}

void cali_delete_channel(cali_id_t channel)
{
    ASK(DELETE, .id = channel);
}

void cali_activate_channel(cali_id_t channel)
{
    ASK(START, .id = channel);
}

void cali_deactivate_channel(cali_id_t channel)
{
    ASK(STOP, .id = channel);
}

int cali_channel_is_active(cali_id_t channel)
{
    return ASK(DESCRIBE, .id = channel).flags;
}

void cali_channel_flush(cali_id_t channel, int options)
{
    if (channel == 0)
        cali_flush(options);
    else
        ASK(FLUSH, .id = channel, .flags = options);
}

void cali_channel_push_snapshot(cali_id_t channel, int scope, int count, const cali_id_t ids[],
                                const cali_variant_t values[])
{
    OWN_HEAP;
    struct thread *thread = cali_usdt_thread();
    struct cali_abi_mark *marks =
        thread && channel != 0 ? calloc(count > 0 ? (size_t)count + 1 : 1, sizeof *marks) : NULL;
    if (channel == 0) /* which stands for a recording from outside too */
        cali_push_snapshot(scope, count, ids, values);
    else if (thread && !marks)
        drop_update(thread);
    if (!marks)
        return;
    size_t n = 0;
    for (int i = 0; i < count; i++) {
        const struct name *attribute = cali_usdt_attribute(thread, ids[i]);
        if (attribute && cali_usdt_to_bits(thread, attribute, values[i], &marks[n].stamp))
            marks[n++].word = CALI_ABI_WORD(CALI_ABI_OP_TRIGGER, cali_usdt_value_flags(attribute),
                                            address_of(attribute));
        else
            drop_update(thread);
    }
    marks[n++] = (struct cali_abi_mark){.word = CALI_ABI_OP_SNAPSHOT};
    const uint32_t was_busy = enter_library(thread);
    if (!was_busy && cali_listeners_(&thread->abi) & RECORDER_BITS)
        ring_prepare(thread);
    leave_library(thread, was_busy);
    ASK(PUSH, .id = channel, .marks = marks, .n_marks = n);
    free(marks);
}

const char *cali_bpf_channel_name(cali_id_t channel)
{
    return ASK(DESCRIBE, .id = channel).text;
}

cali_id_t cali_bpf_channel_from(cali_id_t id)
{
    const struct channel_call found = ASK(FIND, .id = id);
    return found.text ? found.id : CALI_INV_ID;
}

void cali_bpf_channel_settings(cali_id_t channel, cali_bpf_extra_fn visit, void *data)
{
    ASK(LIST_SETTINGS, .id = channel, .visit = visit, .data = data);
}

void cali_bpf_channel_add_metadata(cali_id_t channel, const char *key, const char *value)
{
    if (key && value)
        ASK(ADD_METADATA, .id = channel, .settings = &(struct setting){.key = key, .value = value});
}

void cali_bpf_channel_clear(cali_id_t channel)
{
    ASK(CLEAR, .id = channel);
}

void cali_bpf_channel_report(cali_id_t channel, const char *query, cali_bpf_text_fn sink,
                             void *data)
{
    ASK(REPORT, .id = channel, .text = query ? query : "", .sink = sink, .data = data);
}

void cali_bpf_channel_make_collective(cali_id_t id)
{
    struct channel *channel = ASK(MAKE_COLLECTIVE, .id = id).channel;
    if (channel)
        COLLECTOR_WITH(make_collective)->make_collective(channel);
}

bool cali_bpf_channel_flush_collectively(cali_id_t id, const void *communicator,
                                         cali_bpf_text_fn sink, void *data)
{
    struct channel *channel = ASK(FLUSH_COLLECTIVELY, .id = id).channel;
    if (channel) /* an error has been said */
        free(cali_usdt_own_text(COLLECTOR_WITH(flush_collectively)
                                    ->flush_collectively(channel, communicator, sink, data)));
    return channel != NULL;
}
