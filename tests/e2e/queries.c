/* Asking out.cali a question. */
#include "tests/e2e/harness.h"

json_t *query(const char *format, ...)
{
    const char *text = text_of("%s FORMAT json", FORMATTED(format));
    /* A recipe's file has Caliper's rows, and the questions are about ours. */
    const gboolean is_recipes =
        strstr(read_file("out.cali", NULL), "=cali-bpf.profile.rows,") != NULL;
    if (is_recipes)
        output_of("cali-bpf export -f cali -o exact out.cali");
    return parse_json(output_of("cali-bpf query -q %s %s",
                                (char *)keep(g_shell_quote(text), g_free),
                                is_recipes ? "exact" : "out.cali"));
}

int64_t query_number(const char *what, const char *where)
{
    json_t *rows = query("SELECT %s AS answer WHERE %s", what, where);
    int64_t total = 0;
    for (size_t i = 0; i < json_array_size(rows); i++)
        total += (int64_t)json_number_value(json_object_get(json_array_get(rows, i), "answer"));
    return total;
}
