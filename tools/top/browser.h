/* What `top` shows, and what its keys do. It knows nothing of terminals. */
#pragma once

#include "tools/analysis/totals.h"
#include "tools/top/outline.h"

/* Beside these, a key is its character. */
enum {
    CB_KEY_ESCAPE = 033,
    CB_KEY_UP = 0x110000,
    CB_KEY_DOWN,
    CB_KEY_LEFT,
    CB_KEY_RIGHT,
    CB_KEY_PAGE_UP,
    CB_KEY_PAGE_DOWN,
    CB_KEY_HOME,
    CB_KEY_END,
    CB_KEY_ERASE,
};

typedef enum {
    CB_PAGE_REGIONS,
    CB_PAGE_THREADS,
    CB_PAGE_HELP,
} CbPage;

typedef enum {
    CB_PROMPT_NONE,
    CB_PROMPT_FILTER,
    CB_PROMPT_SAVE,
} CbPrompt;

/* Where the numbers come from. */
typedef struct {
    const char *title;
    /* A new profile of everything so far. */
    CbProfile *(*look)(void *data);
    /* NULL for a file, which is looked at once. */
    gboolean (*has_ended)(void *data);
    gboolean (*save)(CbProfile *profile, const char *path, GError **error);
    void *data;
} CbSource;

typedef struct {
    guint cursor, first; /* the chosen line, and the first on the screen */
} CbScroll;

/* Read its members freely; they are the browser's. */
typedef struct {
    CbSource source;
    gboolean live, paused, since_start;
    CbProfile *base, *previous, *current; /* looks; the first two may be NULL */
    CbProfile *shown;                     /* what was chosen of them */
    CbOutlineOptions options;
    CbOutline *outline;

    CbChoice choice;
    char *choice_text;  /* NULL for everything */
    GArray *candidates; /* CbCandidate, of picker.h */

    CbPage page;
    CbScroll scrolls[CB_PAGE_HELP + 1];
    guint page_height; /* as last drawn */
    CbPrompt prompt;
    GString *input;
    gboolean may_replace; /* the user has been told that the file exists */
    char *message;        /* until the next key */
} CbBrowser;

CbBrowser *cb_browser_new(const CbSource *source);
void cb_browser_free(CbBrowser *browser);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CbBrowser, cb_browser_free)

/* Takes a new look, unless it is paused or nothing can change. */
void cb_browser_tick(CbBrowser *browser);

/* FALSE to quit. */
gboolean cb_browser_press(CbBrowser *browser, gunichar key);
