#include "loader/probes/names.h"

#include <inttypes.h>
#include <string.h>

#define MAX_UNFINISHED 4096

typedef struct {
    char *parts[CB_NAME_PARTS];
} Unfinished;

struct CbProbeNames {
    const CbProbeRequest *request;
    CbDefineFunc define;
    void *data;
    GHashTable *unfinished; /* name -> Unfinished */
};

static void free_unfinished(gpointer data)
{
    for (int i = 0; i < CB_NAME_PARTS; i++)
        g_free(((Unfinished *)data)->parts[i]);
    g_free(data);
}

CbProbeNames *cb_probe_names_new(const CbProbeRequest *request, CbDefineFunc define, void *data)
{
    CbProbeNames *names = g_new(CbProbeNames, 1);
    *names = (CbProbeNames){request, define, data,
                            g_hash_table_new_full(NULL, NULL, NULL, free_unfinished)};
    return names;
}

void cb_probe_names_free(CbProbeNames *names)
{
    if (names)
        g_hash_table_unref(names->unfinished);
    g_free(names);
}

static char *text_of(const struct cb_event *event)
{
    if (event->type == CB_EVENT_NAME_NUMBER) {
        const uint64_t value = ((const struct cb_name_number *)event)->value;
        return event->length ? g_strdup_printf("%" PRId64, (int64_t)value)
                             : g_strdup_printf("%" PRIu64, value);
    }
    const char *bytes = (const char *)(event + 1);
    if (event->length <= CB_MAX_PART)
        return g_strdup_printf("%.*s", event->length, bytes);
    int length = CB_MAX_PART;
    while (length > CB_MAX_PART - 3 && (bytes[length] & 0xc0) == 0x80) /* within a character */
        length--;
    return g_strdup_printf("%.*s...%016" PRIx64, length, bytes, event->address);
}

void cb_probe_names_take(CbProbeNames *names, const struct cb_event *event)
{
    const CbPair *pair = names->request->pairs->pdata[event->process / CB_NAME_PARTS];
    const gpointer name = (gpointer)event->address;
    Unfinished *so_far = g_hash_table_lookup(names->unfinished, name);
    if (!so_far) {
        if (g_hash_table_size(names->unfinished) == MAX_UNFINISHED)
            g_hash_table_remove_all(names->unfinished);
        g_hash_table_insert(names->unfinished, name, so_far = g_new0(Unfinished, 1));
    }
    char **part = &so_far->parts[event->process % CB_NAME_PARTS];
    g_free(*part);
    *part = text_of(event);

    g_autoptr(GString) text = g_string_new(pair->text[0]);
    for (guint i = 0; i < pair->n_parts; i++) {
        if (!so_far->parts[i])
            return;
        g_string_append(g_string_append(text, so_far->parts[i]), pair->text[i + 1]);
    }
    names->define(event->address, pair->kind, text->str, names->data);
    g_hash_table_remove(names->unfinished, name);
}
