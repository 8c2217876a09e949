#include "tools/query/suggest.h"

#include <stdint.h>
#include <string.h>

#define MAX_LENGTH 128

/* Insertions, deletions, changes and swaps of neighbours, whatever the case. */
static size_t count_edits(const char *a, size_t n_a, const char *b, size_t n_b)
{
    uint8_t edits[MAX_LENGTH + 1][MAX_LENGTH + 1];
    for (size_t i = 0; i <= n_a; i++) {
        for (size_t j = 0; j <= n_b; j++) {
            if (i == 0 || j == 0) {
                edits[i][j] = (uint8_t)(i + j);
                continue;
            }
            int changed = g_ascii_tolower(a[i - 1]) != g_ascii_tolower(b[j - 1]);
            int fewest = MIN(edits[i - 1][j], edits[i][j - 1]) + 1;
            fewest = MIN(fewest, edits[i - 1][j - 1] + changed);
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                fewest = MIN(fewest, edits[i - 2][j - 2] + 1);
            edits[i][j] = (uint8_t)fewest;
        }
    }
    return edits[n_a][n_b];
}

void cb_suggestion_offer(CbSuggestion *suggestion, const char *name)
{
    size_t n_typed = strlen(suggestion->typed);
    size_t n_name = strlen(name);
    if (n_typed > MAX_LENGTH || n_name > MAX_LENGTH)
        return;
    size_t cost = count_edits(suggestion->typed, n_typed, name, n_name);
    /* A forgotten "sum#" or "event.end#" is many edits, but a common slip. */
    gboolean is_part = n_typed >= 3 && strcasestr(name, suggestion->typed);
    if ((is_part || cost <= (n_typed + 1) / 3) && (!suggestion->best || cost < suggestion->cost)) {
        suggestion->best = name;
        suggestion->cost = cost;
    }
}

char *cb_suggestion_text(const CbSuggestion *suggestion, const char *otherwise)
{
    return suggestion->best ? g_strdup_printf("did you mean '%s'?", suggestion->best)
                            : g_strdup(otherwise);
}
