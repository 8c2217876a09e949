/* Lays a browser out as lines of text. */
#pragma once

#include "tools/top/browser.h"

typedef enum {
    CB_LOOK_PLAIN,
    CB_LOOK_BOLD,
    CB_LOOK_BAR,
} CbLook;

/* Both texts are safe for a terminal, and together no wider than the screen. */
typedef struct {
    char *left;
    char *right; /* ASCII, for the right edge */
    CbLook look;
} CbScreenLine;

/* Exactly `height` lines; only ASCII unless `unicode`. Scrolls to keep the cursor in sight. The
 * caller frees the array. */
GArray *cb_page_draw(CbBrowser *browser, guint width, guint height, gboolean unicode);
