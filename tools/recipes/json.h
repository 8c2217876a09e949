/*
 * JSON as Caliper reads it, which Jansson would refuse: a string may span lines or lack its quotes,
 * a comma may end a list, and every scalar is text.
 */
#pragma once

#include <glib.h>

typedef struct CbJson {
    char opening;      /* '{', '[', or 0 for a scalar */
    const char *key;   /* in an object; otherwise NULL */
    const char *text;  /* of a scalar; otherwise NULL */
    const char *typed; /* where it starts in the source, and */
    size_t length;     /* how much of that it takes */
    struct CbJson *first, *next;
} CbJson;

/* Owns the values of any number of texts. */
typedef struct CbJsonPool CbJsonPool;
CbJsonPool *cb_json_pool_new(void);
void cb_json_pool_free(CbJsonPool *pool);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CbJsonPool, cb_json_pool_free)

/* Several values with commas between are a list. An error names the line and the column. */
const CbJson *cb_json_parse(CbJsonPool *pool, const char *text, GError **error);
/* The same for a file of at most 1 MiB. `what` it holds is for messages. */
const CbJson *cb_json_read(CbJsonPool *pool, const char *path, const char *what, GError **error);

/* All of these take NULL for a value that is not there. Of equal keys, the last counts. */
const CbJson *cb_json_member(const CbJson *object, const char *key);
const char *cb_json_get(const CbJson *object, const char *key, const char *otherwise);

/* What stands where a list may is a list of one. */
static inline const CbJson *cb_json_first_item(const CbJson *list)
{
    return list && list->opening == '[' ? list->first : list;
}

// NOLINTBEGIN(bugprone-macro-parentheses): the first argument is declared
#define CB_JSON_EACH_ITEM(item, list)                                                              \
    for (const CbJson *item##_list = (list), *item = cb_json_first_item(item##_list); item;        \
         item = item == item##_list ? NULL : item->next)

#define CB_JSON_EACH_MEMBER(member, object)                                                        \
    for (const CbJson *member##_of = (object),                                                     \
                      *member = member##_of && member##_of->opening == '{' ? member##_of->first    \
                                                                           : NULL;                 \
         member; member = member->next)
// NOLINTEND(bugprone-macro-parentheses)

gboolean cb_json_has_word(const CbJson *list, const char *word);
