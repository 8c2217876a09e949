#include "tools/session/adapters.h"

#include "tools/session/options.h"

static const char *const names[] = {
#define ADAPTER(name, symbol) #name,
#include "usdt/adapters/adapters.def"
#undef ADAPTER
    "all", NULL};

#define ALL ((1U << N_ADAPTERS) - 1)

gboolean cb_adapters_parse(char **lists, CbAdapters *adapters, GError **error)
{
    for (; lists && *lists; lists++) {
        g_auto(GStrv) words = g_strsplit(*lists, ",", -1);
        char **word = words;
        do {
            guint index = 0;
            if (!CB_PARSE_CHOICE("--with", *word ? *word : "", names, &index, error))
                return FALSE;
            *adapters |= index < N_ADAPTERS ? 1U << index : ALL;
        } while (*++word);
    }
    return TRUE;
}

static char *join(CbAdapters adapters, const char *separator)
{
    GString *list = g_string_new(NULL);
    for (guint i = 0; i < N_ADAPTERS; i++)
        if (adapters & 1U << i)
            g_string_append_printf(list, "%s%s", list->len ? separator : "", names[i]);
    return g_string_free(list, FALSE);
}

char *cb_adapters_list(CbAdapters adapters)
{
    return join(adapters, ",");
}

void cb_adapters_note(CbAdapters adapters, CbProfile *profile)
{
    g_autofree char *list = cb_adapters_list(adapters);
    if (adapters)
        cb_profile_set_text(profile, "with", list);
}

const char *cb_adapters_help(const char *rest)
{
    g_autofree char *all = join(ALL, ", ");
    g_autofree char *text = g_strconcat(all, " or all", rest, NULL);
    return g_intern_string(text);
}
