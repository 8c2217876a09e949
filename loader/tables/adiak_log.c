#include "loader/tables/adiak_log.h"

#include "loader/model/declarations.h"
#include "usdt/adiak.h"
#include "usdt/hash.h"

#include <string.h>

#define MAX_BYTES (64 << 20) /* processes keep coming */
#define BYTES_PER_VALUE 256  /* beside its texts */
#define MAX_PIECES (1 << 20)
#define MAX_NAMED 8 /* in a note */

typedef struct {
    uint64_t ns;
    size_t bytes;
    enum adiak_form form;
    int64_t category;
    char *name, *type, *subcategory, *text;
} Value;

struct CbAdiakLog {
    GPtrArray *values;
    GHashTable *by_name;
    GHashTable *had, *missed; /* the hashes of pieces */
    size_t bytes;
    uint64_t dropped;
};

static void clear_value(Value *value)
{
    g_free(value->type);
    g_free(value->subcategory);
    g_free(value->text);
}

static void free_value(gpointer data)
{
    Value *value = data;
    clear_value(value);
    g_free(value->name);
    g_free(value);
}

CbAdiakLog *cb_adiak_log_new(void)
{
    CbAdiakLog *log = g_new0(CbAdiakLog, 1);
    log->values = g_ptr_array_new_with_free_func(free_value);
    log->by_name = g_hash_table_new(g_str_hash, g_str_equal);
    log->had = g_hash_table_new(NULL, NULL);
    log->missed = g_hash_table_new(NULL, NULL);
    return log;
}

void cb_adiak_log_free(CbAdiakLog *log)
{
    g_ptr_array_unref(log->values);
    g_hash_table_unref(log->by_name);
    g_hash_table_unref(log->had);
    g_hash_table_unref(log->missed);
    g_free(log);
}

/* Of values that several threads or processes sent, the latest wins. */
static gboolean take_entry(CbAdiakLog *log, const GString *entry, uint64_t ns)
{
    char *end = entry->str;
    const int64_t category = entry->len ? g_ascii_strtoll(entry->str + 1, &end, 10) : 0;
    const char *at = end;
    uint64_t lengths[3];
    for (size_t i = 0; i < G_N_ELEMENTS(lengths); i++)
        if (*at != ' ' || !(at = cb_scan_uint(at + 1, &lengths[i])) || lengths[i] > entry->len)
            return FALSE;
    if (*at++ != ' ' || lengths[0] + lengths[1] + lengths[2] > strlen(at))
        return FALSE;

    g_autofree char *name = g_strndup(at, lengths[0]);
    Value *value = g_hash_table_lookup(log->by_name, name);
    if (value && ns < value->ns)
        return TRUE;
    const gboolean fits = log->bytes - (value ? value->bytes : 0) + entry->len <= MAX_BYTES;
    if (!value && !fits)
        return FALSE;
    if (!value) {
        value = g_new0(Value, 1);
        value->name = g_steal_pointer(&name);
        g_ptr_array_add(log->values, value);
        g_hash_table_insert(log->by_name, value->name, value);
    }
    log->bytes -= value->bytes;
    clear_value(value);
    at += lengths[0];
    *value = (Value){ns,
                     BYTES_PER_VALUE + (fits ? entry->len : 0),
                     fits ? (enum adiak_form)entry->str[0] : ADIAK_UNREADABLE,
                     category,
                     value->name,
                     g_strndup(at, lengths[1]),
                     g_strndup(at + lengths[1], lengths[2]),
                     g_strdup(fits ? at + lengths[1] + lengths[2] : "")};
    log->bytes += value->bytes;
    return TRUE;
}

/* NULL unless it has the shape of one. */
static const CbName *piece_at(CbTexts *texts, uint32_t process, uint64_t address)
{
    const CbName *name = cb_texts_name(texts, process, address);
    return name && name->kind == CALI_ABI_STRING &&
                   strnlen(name->text, ADIAK_PIECE_HEAD) == ADIAK_PIECE_HEAD
               ? name
               : NULL;
}

static gboolean has_flag(const CbName *piece, int flag)
{
    return ((piece->text[ADIAK_HASH_DIGITS] - '0') & flag) != 0;
}

static gpointer hash_before(const CbName *piece)
{
    char digits[ADIAK_HASH_DIGITS + 1] = "";
    memcpy(digits, piece->text, ADIAK_HASH_DIGITS);
    return GSIZE_TO_POINTER(g_ascii_strtoull(digits, NULL, 16));
}

void cb_adiak_log_take(CbAdiakLog *log, CbTexts *texts, const struct cb_global *event)
{
    const uint32_t process = event->header.process;
    const CbName *piece = piece_at(texts, process, event->value);
    log->dropped += !piece;
    if (!piece || !has_flag(piece, ADIAK_LAST_PIECE))
        return;
    if (g_hash_table_size(log->had) >= MAX_PIECES)
        g_hash_table_remove_all(log->had);

    g_autoptr(GPtrArray) pieces = g_ptr_array_new();
    while (piece && pieces->len < MAX_PIECES) {
        gpointer hash =
            GSIZE_TO_POINTER(hash_name(CALI_ABI_STRING, 0, piece->text, strlen(piece->text)));
        if (!g_hash_table_add(log->had, hash))
            break;
        g_hash_table_remove(log->missed, hash);
        g_ptr_array_add(pieces, (gpointer)piece);
        hash = hash_before(piece);
        if (!piece->attribute || g_hash_table_contains(log->had, hash))
            break;
        /* If its process has gone, it may yet come with another thread's marks. */
        if (!(piece = piece_at(texts, process, piece->attribute)))
            g_hash_table_add(log->missed, hash);
    }

    g_autoptr(GString) entry = g_string_new(NULL);
    gboolean is_whole = FALSE;
    for (guint i = pieces->len; i-- > 0;) {
        piece = pieces->pdata[i];
        if (has_flag(piece, ADIAK_FIRST_PIECE)) {
            g_string_truncate(entry, 0);
            is_whole = TRUE;
        }
        g_string_append(entry, piece->text + ADIAK_PIECE_HEAD);
        if (is_whole && has_flag(piece, ADIAK_LAST_PIECE))
            log->dropped += !take_entry(log, entry, event->ns);
    }
}

static void set_global(CbProfile *profile, const Value *value)
{
    const CbType type = value->form == ADIAK_SIGNED     ? CB_TYPE_INT
                        : value->form == ADIAK_UNSIGNED ? CB_TYPE_UINT
                        : value->form == ADIAK_DOUBLE   ? CB_TYPE_DOUBLE
                                                        : CB_TYPE_STRING;
    const uint32_t quiet = CB_PROPERTY_THREAD_SCOPE | CB_PROPERTY_SKIP_EVENTS;
    const CbMetadata metadata[] = {
        {"adiak.type", CB_TYPE_STRING, quiet, {.s = value->type}},
        {CB_ADIAK_CATEGORY, CB_TYPE_INT, quiet, {.i = value->category}},
        {"adiak.subcategory", CB_TYPE_STRING, quiet, {.s = value->subcategory}},
    };
    cb_profile_declare(profile, &(CbDeclaration){value->name, type, CB_PROPERTY_GLOBAL,
                                                 G_N_ELEMENTS(metadata), metadata});
    cb_profile_set_global(profile, value->name, type,
                          type == CB_TYPE_STRING
                              ? (CbValue){.s = value->text}
                              : (CbValue){.u = g_ascii_strtoull(value->text, NULL, 16)});
}

static void note_missing(const CbAdiakLog *log, CbProfile *profile, enum adiak_form form,
                         const char *cause)
{
    g_autoptr(GString) names = g_string_new(NULL);
    guint count = 0;
    for (guint i = 0; i < log->values->len; i++) {
        const Value *value = log->values->pdata[i];
        if (value->form == form && count++ < MAX_NAMED)
            g_string_append_printf(names, "%s'%.100s'", names->len ? ", " : "", value->name);
    }
    if (count > MAX_NAMED)
        g_string_append_printf(names, " and %u more", count - MAX_NAMED);
    if (count)
        cb_profile_add_notef(profile, "The globals lack Adiak's %s: %s.", names->str, cause);
}

void cb_adiak_log_describe(const CbAdiakLog *log, CbProfile *profile)
{
    for (guint i = 0; i < log->values->len; i++) {
        const Value *value = log->values->pdata[i];
        if (value->form != ADIAK_HELD_BACK && value->form != ADIAK_UNREADABLE)
            set_global(profile, value);
    }
    note_missing(log, profile, ADIAK_HELD_BACK,
                 "a value that keeps changing is sent only at a flush, adiak_flush, adiak_fini or "
                 "exit");
    note_missing(log, profile, ADIAK_UNREADABLE,
                 "a value was NULL, of an unknown type, or over " G_STRINGIFY(
                     ADIAK_MAX_VALUE_MB) " MB as text");
    cb_profile_health(profile)->losses[CB_LOSS_ATTRIBUTES] +=
        log->dropped + g_hash_table_size(log->missed);
}
