/*
 * What `top` shows, and what its keys do. It knows nothing of terminals: the command feeds it keys
 * and ticks, and paints the lines that it gives back, so tests can do the same.
 *
 * Each tick takes a snapshot, which is a profile of everything so far. What is shown is its
 * difference from the previous snapshot, or from the start (analysis/totals.h), for the chosen
 * threads. That goes through a report and a view as a file would. outline.h folds and filters the
 * view's lines, and screen.c fits them to the screen. A file is a source with a single snapshot.
 */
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
    CB_BROWSE_REGIONS,
    CB_BROWSE_THREADS,
    CB_BROWSE_HELP,
} CbBrowserPage;

typedef enum {
    CB_PROMPT_NONE,
    CB_PROMPT_FILTER,
    CB_PROMPT_SAVE,
} CbPrompt;

/* Where the numbers come from. */
typedef struct {
    const char *title;
    /* A new profile of everything so far. */
    CbProfile *(*snapshot)(void *data);
    /* NULL for a file, which is read once. */
    gboolean (*has_ended)(void *data);
    gboolean (*save)(CbProfile *profile, const char *path, GError **error);
    void *data;
} CbSnapshotSource;

/* A program, process or thread that the screen can be narrowed to. */
typedef struct {
    CbChoice choice;
    uint32_t depth; /* 0 for everything, 1 for a program, 2 for a process, 3 for a thread */
    char *text;
    uint64_t time_ns; /* in regions, since the start */
} CbCandidate;

typedef struct {
    guint cursor, first; /* the chosen line, and the first on the screen */
} CbScroll;

/* Read its members freely; they are the browser's. */
typedef struct {
    CbSnapshotSource source;
    gboolean live, paused, since_start;
    CbProfile *base, *previous, *current; /* snapshots; the first two may be NULL */
    CbProfile *shown;                     /* what was chosen of them */
    CbOutlineOptions options;
    CbOutline *outline;

    CbChoice choice;
    char *choice_text;  /* NULL for everything */
    GArray *candidates; /* CbCandidate, each before its parts, the busiest first */

    CbBrowserPage page;
    CbScroll scrolls[CB_BROWSE_HELP + 1];
    guint page_height; /* as last drawn */
    CbPrompt prompt;
    GString *input;
    gboolean may_replace; /* the user has been told that the file exists */
    char *message;        /* until the next key */
} CbBrowser;

CbBrowser *cb_browser_new(const CbSnapshotSource *source);
void cb_browser_free(CbBrowser *browser);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CbBrowser, cb_browser_free)

/* Takes a new snapshot, unless it is paused or nothing can change. */
void cb_browser_tick(CbBrowser *browser);

/* FALSE to quit. */
gboolean cb_browser_press(CbBrowser *browser, gunichar key);

typedef enum {
    CB_EMPHASIS_PLAIN,
    CB_EMPHASIS_BOLD,
    CB_EMPHASIS_BAR,
} CbEmphasis;

/* Both texts are safe for a terminal, and together no wider than the screen. */
typedef struct {
    char *left;
    char *right; /* ASCII, for the right edge */
    CbEmphasis emphasis;
} CbScreenLine;

/* Exactly `height` lines; only ASCII unless `unicode`. Scrolls to keep the cursor in sight. The
 * caller frees the array. */
GArray *cb_browser_draw(CbBrowser *browser, guint width, guint height, gboolean unicode);
