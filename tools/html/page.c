#include "tools/html/page.h"

#include "loader/base/text.h"

#include <string.h>

/* The files of assets/, as they were at build time. */
extern const char cb_page_body[], cb_page_style[], cb_page_script[];

#define PART(name) ".incbin \"" ASSETS name "\"\n"
#define TEXT(symbol, parts)                                                                        \
    __asm__(".pushsection .rodata\n.globl " #symbol "\n.hidden " #symbol "\n" #symbol ":\n" parts  \
            ".byte 0\n.popsection")

TEXT(cb_page_body, PART("body.html"));
TEXT(cb_page_style, PART("style.css"));
/* The scripts share one scope, and each uses only those before it. */
TEXT(cb_page_script, PART("data.js") PART("text.js") PART("dom.js") PART("model.js")
                         PART("flame.js") PART("table.js") PART("charts.js") PART("detail.js")
                             PART("timeline.js") PART("notes.js") PART("job.js") PART("main.js"));

struct CbPage {
    FILE *out;
    const char *list; /* the one that is open, or NULL */
    GHashTable *places;
    json_t *names;
    json_t *nodes;
};

json_t *cb_page_text(const char *bytes)
{
    g_autofree char *safe = bytes ? cb_text_for_terminal(bytes) : NULL;
    return safe ? json_string(safe) : json_null();
}

json_t *cb_page_printf(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return cb_page_text(text);
}

json_t *cb_page_name(CbPage *page, const char *bytes)
{
    gpointer place = NULL;
    if (!g_hash_table_lookup_extended(page->places, bytes, NULL, &place)) {
        place = GSIZE_TO_POINTER(json_array_size(page->names));
        g_hash_table_insert(page->places, g_strdup(bytes), place);
        json_array_append_new(page->names, cb_page_text(bytes));
    }
    return json_integer((json_int_t)GPOINTER_TO_SIZE(place));
}

void cb_page_add_node(CbPage *page, int parent, CbBoxKind kind, const char *name)
{
    json_array_append_new(page->nodes, json_integer(parent));
    json_array_append_new(page->nodes, json_integer(kind));
    json_array_append_new(page->nodes, cb_page_name(page, name));
}

/* Only "<" can end a script element or begin a comment in it, and JSON has it only in strings. */
static int put_escaped(const char *bytes, size_t size, void *out)
{
    for (size_t i = 0; i < size; i++) {
        if (bytes[i] == '<')
            fputs_unlocked("\\u003c", out);
        else
            putc_unlocked(bytes[i], out);
    }
    return 0;
}

static void put_value(const CbPage *page, json_t *value)
{
    json_dump_callback(value, put_escaped, page->out,
                       JSON_COMPACT | JSON_ENCODE_ANY | JSON_ENSURE_ASCII |
                           JSON_REAL_PRECISION(15));
    json_decref(value);
}

static void put_key(CbPage *page, const char *key)
{
    fprintf(page->out, "%s,\n\"%s\":", page->list ? "]" : "", key);
    page->list = NULL;
}

void cb_page_set(CbPage *page, const char *key, json_t *value)
{
    put_key(page, key);
    put_value(page, value);
}

void cb_page_append(CbPage *page, const char *list, json_t *item)
{
    const gboolean is_open = g_strcmp0(page->list, list) == 0;
    if (!is_open)
        put_key(page, list);
    fputs(is_open ? ",\n" : "[", page->out);
    page->list = list;
    put_value(page, item);
}

static char *hash_for_policy(const char *text)
{
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
    guint8 digest[32];
    gsize size = sizeof digest;
    g_checksum_update(checksum, (const guchar *)text, (gssize)strlen(text));
    g_checksum_get_digest(checksum, digest, &size);
    return g_base64_encode(digest, size);
}

CbPage *cb_page_begin(const char *title, FILE *out)
{
    g_autofree char *script = hash_for_policy(cb_page_script);
    g_autofree char *style = hash_for_policy(cb_page_style);
    fprintf(out,
            "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
            "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
            "script-src 'sha256-%s'; style-src 'sha256-%s'; base-uri 'none'; form-action 'none'; "
            "require-trusted-types-for 'script'\">\n"
            "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
            "<title>cali-bpf</title>\n<style>%s</style>\n</head>\n<body>\n%s"
            "<script type=\"application/json\" id=\"data\">{\"title\":",
            script, style, cb_page_style, cb_page_body);
    CbPage *page = g_new(CbPage, 1);
    *page = (CbPage){out, NULL, g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                     json_array(), json_array()};
    put_value(page, cb_page_text(title));
    return page;
}

void cb_page_end(CbPage *page)
{
    cb_page_set(page, "nodes", page->nodes);
    cb_page_set(page, "names", page->names);
    fprintf(page->out, "}</script>\n<script>%s</script>\n</body>\n</html>\n", cb_page_script);
    g_hash_table_unref(page->places);
    g_free(page);
}
