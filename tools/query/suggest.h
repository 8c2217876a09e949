/* Finds the name that a mistyped one was probably meant to be. */
#pragma once

#include <glib.h>

/* Start with `typed` alone set, and offer every name that would have been right. */
typedef struct {
    const char *typed;
    const char *best; /* one of those offered; NULL while none is close */
    size_t cost;
} CbSuggestion;

void cb_suggestion_offer(CbSuggestion *suggestion, const char *name);

/* "did you mean 'NAME'?", or `otherwise`. The caller frees it. */
char *cb_suggestion_text(const CbSuggestion *suggestion, const char *otherwise);
