#include "tools/serve/labels.h"

#include "loader/base/error.h"
#include "loader/base/text.h"

#include <string.h>

#define KEPT_BYTES 240 /* at each end */

/* Takes the UTF-8 text. */
static char *shorten(char *text)
{
    const size_t length = strlen(text);
    if (length <= CB_MAX_LABEL_BYTES)
        return text;
    g_autofree char *whole = text;
    g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, whole, -1);
    const char *head_end = g_utf8_find_prev_char(whole, whole + KEPT_BYTES + 1);
    const char *tail = g_utf8_find_next_char(whole + length - KEPT_BYTES - 1, NULL);
    return g_strdup_printf("%.*s...%.16s...%s", (int)(head_end - whole), whole, hash, tail);
}

/* Control characters are legal in a label, but whoever runs curl would get them raw. They are
 * spelt as bytes that are not UTF-8 are. */
static char *as_utf8(const char *bytes)
{
    g_autofree char *valid = cb_text_for_json(bytes);
    GString *text = g_string_new(NULL);
    for (const char *at = valid; *at; at = g_utf8_next_char(at)) {
        const gunichar c = g_utf8_get_char(at);
        if (!g_unichar_iscntrl(c) || c == '\n' || c == '\t')
            g_string_append_unichar(text, c);
        else
            for (const char *byte = at; byte < g_utf8_next_char(at); byte++)
                g_string_append_printf(text, "\xef\xbf\xbd%02X", (guchar)*byte);
    }
    return g_string_free(text, FALSE);
}

char *cb_label_value(const char *bytes)
{
    return shorten(as_utf8(bytes));
}

char *cb_label_path(const char *parent, const char *name)
{
    g_autofree char *valid = as_utf8(name);
    GString *path = g_string_new(valid);
    g_string_replace(path, "\\", "\\\\", 0);
    g_string_replace(path, "/", "\\/", 0);
    if (parent)
        g_string_prepend(g_string_prepend_c(path, '/'), parent);
    return shorten(g_string_free(path, FALSE));
}

void cb_label_append(GString *labels, const char *name, const char *value)
{
    g_string_append_printf(labels, "%s%s=\"", labels->len ? "," : "", name);
    for (; *value; value++) {
        if (strchr("\\\"\n", *value))
            g_string_append_c(labels, '\\');
        g_string_append_c(labels, *value == '\n' ? 'n' : *value);
    }
    g_string_append_c(labels, '"');
}

char *cb_label_of_attribute(const char *attribute)
{
    return g_strcanon(g_strconcat("group_", attribute, NULL),
                      G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS, '_');
}

gboolean cb_labels_check_attributes(char **attributes, GError **error)
{
    for (char **one = attributes; one && *one; one++) {
        g_autofree char *label = cb_label_of_attribute(*one);
        for (char **other = one + 1; *other; other++) {
            g_autofree char *rival = cb_label_of_attribute(*other);
            if (g_str_equal(label, rival))
                return cb_fail_usage(error, "--group-by %s and %s would both be the label %s", *one,
                                     *other, label);
        }
    }
    return TRUE;
}
