/* Asking out.cali a question. */
#include "tests/e2e/harness.h"

json_t *query_file(const char *file, const char *text)
{
    const char *quoted = keep(g_shell_quote(text_of("%s FORMAT json", text)), g_free);
    return parse_json(output_of("cali-bpf query -q %s %s", quoted, file));
}

json_t *query(const char *format, ...)
{
    const char *text = FORMATTED(format);
    /* A recipe's file has Caliper's rows, and the questions are about ours. */
    if (!strstr(read_file("out.cali", NULL), "=cali-bpf.profile.rows,"))
        return query_file("out.cali", text);
    output_of("cali-bpf export -f cali -o exact out.cali");
    return query_file("exact", text);
}

static int64_t sum_answers(const json_t *rows)
{
    int64_t total = 0;
    for (size_t i = 0; i < json_array_size(rows); i++)
        total += (int64_t)json_number_value(json_object_get(json_array_get(rows, i), "answer"));
    return total;
}

int64_t query_number(const char *what, const char *where)
{
    return sum_answers(query("SELECT %s AS answer WHERE %s", what, where));
}

int64_t query_file_number(const char *file, const char *what, const char *where)
{
    return sum_answers(query_file(file, text_of("SELECT %s AS answer WHERE %s", what, where)));
}
