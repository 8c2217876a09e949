/* Lays a browser out as lines of text. */
#include "tools/top/browser.h"

#include "loader/base/text.h"
#include "tools/analysis/warnings.h"
#include "tools/report/labels.h"
#include "tools/top/outline.h"

#include <string.h>

#define LINES_ABOVE 3
#define LINES_BELOW 2
#define LEAST_LABEL 24
#define LEAST_NAME 12 /* what indentation must leave */

static const char *const help[] = {
    "Up Down PgUp PgDn Home End  Move; j and k do too",
    "Left Right Enter            Fold or unfold a region; - and + do it to all",
    "s > <                       Sort by the next column, or the one before",
    "f                           A flat list of names, or the tree",
    "/                           Show the names that contain a text; Esc ends that",
    "t                           Pick a program, process or thread",
    "i                           The last interval, or all since the start",
    "p                           Pause the display; the recording goes on",
    "r                           Reset: count from now",
    "w                           Save all that was recorded to a file",
    "q                           Quit",
    "",
    "Incl% and Self% are of all the time in regions, summed over the threads shown.",
    "A loop's calls and percentiles are those of its iterations.",
    "CPU% and Wait% split a region's self time; waiting is blocked or runnable.",
    "MPI B/s is the bytes that a call sent and received. MPI may wait on a CPU.",
};

typedef struct {
    CbBrowser *browser;
    guint width, height; /* the height is that of the list */
    gboolean unicode;
    GArray *lines;
} Screen;

static char *presentable(const Screen *screen, const char *bytes)
{
    g_autofree char *safe = cb_text_for_terminal(bytes);
    GString *text = g_string_new(NULL);
    for (const char *at = safe; *at; at = g_utf8_next_char(at)) {
        const gunichar c = g_utf8_get_char(at);
        if (c < 0x80 || (screen->unicode && g_unichar_isdefined(c)))
            g_string_append_unichar(text, c);
        else
            g_string_append_printf(text, "\\u%04x", c);
    }
    return g_string_free(text, FALSE);
}

static void add_line(Screen *screen, CbEmphasis emphasis, const char *left, const char *right)
{
    const gboolean fits = right && strlen(right) + LEAST_NAME <= screen->width;
    const size_t room = screen->width - (fits ? strlen(right) : 0);
    g_autofree char *text = presentable(screen, left);
    const CbScreenLine line = {room < strlen("a...z") ? g_strdup("") : cb_text_shorten(text, room),
                               g_strdup(fits ? right : ""), emphasis};
    g_array_append_val(screen->lines, line);
}

/* Gives the end of the lines that are in sight. */
static guint scroll(Screen *screen, guint n_lines)
{
    CbScroll *at = &screen->browser->scrolls[screen->browser->page];
    if (at->cursor >= at->first + screen->height)
        at->first = at->cursor + 1 - screen->height;
    at->first = MIN(MIN(at->first, at->cursor), n_lines - MIN(n_lines, screen->height));
    return MIN(n_lines, at->first + screen->height);
}

/* ---- The top ---- */

static void add_title(Screen *screen)
{
    const CbBrowser *browser = screen->browser;
    const uint64_t duration_ns = cb_profile_duration_ns(browser->shown);
    g_autofree char *duration = cb_format_duration(duration_ns);
    g_autofree char *title = g_strconcat("cali-bpf top: ", browser->source.title, NULL);
    g_autoptr(GString) period = g_string_new(" ");
    if (browser->source.has_ended && (browser->paused || !browser->live))
        g_string_append(period, browser->live ? "PAUSED  " : "ENDED  ");
    if (!browser->since_start)
        g_string_append_printf(period, "last %s", duration);
    else if (duration_ns > 0)
        g_string_append_printf(period, "%s since the %s", duration,
                               browser->base ? "reset" : "start");
    add_line(screen, CB_EMPHASIS_BOLD, title, period->str);
}

static void add_summary(Screen *screen)
{
    const CbBrowser *browser = screen->browser;
    const CbHealth *health = &cb_profile_contents(browser->current)->health;
    g_autoptr(GString) scope = g_string_new(browser->choice_text ? "Only " : "All threads");
    g_string_append(scope, browser->choice_text ? browser->choice_text : "");
    if (browser->options.filter)
        g_string_append_printf(scope, ", names with \"%s\"", browser->options.filter);

    uint64_t losses = 0;
    for (int loss = 0; loss < CB_N_LOSSES; loss++)
        losses += health->losses[loss];
    g_autofree char *marks = cb_format_count_of(health->marks, "mark", "marks");
    g_autofree char *lost = cb_format_count(losses);
    g_autofree char *overhead = cb_format_duration(health->overhead_ns);
    const gboolean doubtful = losses || health->mismatched_ends ||
                              (!browser->source.has_ended && !cb_health_is_complete(health));
    g_autofree char *sums = g_strdup_printf(" %s, %s lost, overhead %s%s", marks, lost, overhead,
                                            doubtful ? " (see ?)" : "");
    add_line(screen, doubtful ? CB_EMPHASIS_BOLD : CB_EMPHASIS_PLAIN, scope->str,
             health->uncounted ? NULL : sums);
}

/* ---- Regions ---- */

static char *label_of(const CbOutlineLine *line, guint room)
{
    const guint indent = MIN(2 * line->level, room - MIN(room, LEAST_NAME));
    const CbTreeNode *region = line->region;
    return g_strdup_printf("%*s%s%s%s", (int)indent, "",
                           line->folded         ? "+ "
                           : line->has_children ? "- "
                                                : "  ",
                           region ? region->path->name : line->heading,
                           region && cb_figures_are_of_iterations(region->figures) ? " [loop]"
                                                                                   : "");
}

/* The heading, and then a cell for each line in sight. */
static GPtrArray *cells_of(const Screen *screen, CbTopColumn id, const CbOutlineLine *lines,
                           guint n)
{
    const uint64_t duration_ns = cb_profile_duration_ns(screen->browser->shown);
    GPtrArray *cells = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(cells, g_strconcat(id == screen->browser->options.sort ? "*" : "",
                                       cb_top_column(id)->heading, NULL));
    for (guint i = 0; i < n; i++)
        g_ptr_array_add(cells, lines[i].region
                                   ? cb_top_cell(id, lines[i].region->figures, duration_ns)
                                   : g_strdup(""));
    return cells;
}

/* With the gap before it. Wide enough for the usual values, so that columns stand still. */
static guint width_of(CbTopColumn id, const GPtrArray *cells)
{
    size_t width = strlen(cb_top_column(id)->unit == CB_UNIT_SHARE ? "100.0" : "1.00 ms");
    for (guint i = 0; i < cells->len; i++)
        width = MAX(width, strlen(cells->pdata[i]));
    return (guint)width + 1;
}

/* Zeroes the widths of the columns that there is no room for, and gives what the labels have. */
static guint drop_columns(const Screen *screen, guint *widths)
{
    const guint label = MAX(MIN(LEAST_LABEL, screen->width / 3), screen->width * 3 / 10);
    guint used = 0;
    for (int i = 0; i < CB_N_TOP_COLUMNS; i++)
        used += widths[i];
    for (int i = CB_N_TOP_COLUMNS; i-- > 0 && used + label > screen->width;) {
        const CbTopColumn id = cb_top_columns_by_importance[i];
        if (id != screen->browser->options.sort) {
            used -= widths[id];
            widths[id] = 0;
        }
    }
    return screen->width - MIN(used, screen->width);
}

static void add_regions(Screen *screen)
{
    const CbBrowser *browser = screen->browser;
    const CbScroll *at = &browser->scrolls[CB_BROWSE_REGIONS];
    const guint end = scroll(screen, browser->outline->lines->len), n = end - at->first;
    const CbOutlineLine *lines =
        n > 0 ? &g_array_index(browser->outline->lines, CbOutlineLine, at->first) : NULL;
    g_autoptr(GPtrArray) columns =
        g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    guint widths[CB_N_TOP_COLUMNS];
    for (CbTopColumn id = 0; id < CB_N_TOP_COLUMNS; id++) {
        g_ptr_array_add(columns, cells_of(screen, id, lines, n));
        widths[id] =
            cb_outline_has_column(browser->outline, id) ? width_of(id, columns->pdata[id]) : 0;
    }
    const guint room = drop_columns(screen, widths);

    for (guint i = 0; i <= n; i++) {
        g_autoptr(GString) numbers = g_string_new(NULL);
        for (CbTopColumn id = 0; id < CB_N_TOP_COLUMNS; id++)
            if (widths[id])
                g_string_append_printf(numbers, "%*s", (int)widths[id],
                                       (char *)((GPtrArray *)columns->pdata[id])->pdata[i]);
        g_autofree char *label =
            i > 0 ? label_of(&lines[i - 1], room)
                  : g_strdup(browser->options.sort == CB_N_TOP_COLUMNS ? "*Region" : "Region");
        add_line(screen,
                 i == 0                            ? CB_EMPHASIS_BOLD
                 : at->first + i - 1 == at->cursor ? CB_EMPHASIS_BAR
                                                   : CB_EMPHASIS_PLAIN,
                 label, numbers->str);
    }
    if (n == 0)
        add_line(screen, CB_EMPHASIS_PLAIN,
                 browser->options.filter ? "No name matches; Esc shows them all."
                                         : "No region has been seen; ? says what that may mean.",
                 NULL);
}

/* ---- The other pages ---- */

static void add_threads(Screen *screen)
{
    const CbScroll *at = &screen->browser->scrolls[CB_BROWSE_THREADS];
    const GArray *candidates = screen->browser->candidates;
    const guint end = scroll(screen, candidates->len);
    add_line(screen, CB_EMPHASIS_BOLD, "Show only", "Time in regions");
    for (guint i = at->first; i < end; i++) {
        const CbCandidate *one = &g_array_index(candidates, CbCandidate, i);
        g_autofree char *label = g_strdup_printf("%*s%s", 2 * (int)one->depth, "", one->text);
        g_autofree char *time = cb_format_duration(one->time_ns);
        add_line(screen, i == at->cursor ? CB_EMPHASIS_BAR : CB_EMPHASIS_PLAIN, label, time);
    }
}

static void add_help(Screen *screen)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(help); i++)
        g_string_append_printf(text, "%s\n", help[i]);
    g_autoptr(CbProfile) totals = cb_totals_of(screen->browser->current, NULL);
    cb_profile_health(totals)->complete |= screen->browser->source.has_ended != NULL;
    g_auto(GStrv) warnings = cb_profile_warnings(totals);
    for (char **warning = warnings; *warning; warning++) {
        g_autofree char *shown = presentable(screen, *warning);
        g_autofree char *wrapped = cb_text_wrap(shown, screen->width, 2);
        g_string_append_printf(text, "\n%s", wrapped);
    }
    g_auto(GStrv) lines = g_strsplit(text->str, "\n", -1);
    const guint n = g_strv_length(lines);
    guint *first = &screen->browser->scrolls[CB_BROWSE_HELP].cursor;
    *first = MIN(*first, n - MIN(n, screen->height));
    add_line(screen, CB_EMPHASIS_BOLD, "Keys", NULL);
    for (guint i = *first; i < MIN(n, *first + screen->height); i++)
        add_line(screen, CB_EMPHASIS_PLAIN, lines[i], NULL);
}

/* ---- The bottom ---- */

static char *path_at_cursor(const CbBrowser *browser)
{
    const GArray *lines = browser->outline->lines;
    const guint cursor = browser->scrolls[CB_BROWSE_REGIONS].cursor;
    const CbTreeNode *region = browser->page == CB_BROWSE_REGIONS && cursor < lines->len
                                   ? g_array_index(lines, CbOutlineLine, cursor).region
                                   : NULL;
    return cb_path_to_text(region ? region->path : NULL);
}

static char *last_line(const CbBrowser *browser)
{
    if (browser->prompt == CB_PROMPT_FILTER)
        return g_strconcat("Filter: ", browser->input->str, "_", NULL);
    if (browser->prompt == CB_PROMPT_SAVE)
        return g_strconcat("Save as (Enter makes up a name): ", browser->input->str, "_", NULL);
    if (browser->page != CB_BROWSE_REGIONS)
        return g_strdup(browser->page == CB_BROWSE_HELP ? "Up Down scroll  Esc back"
                                                        : "Up Down move  Enter pick  Esc back");
    return g_strconcat("? help  q quit  s sort  / filter  t thread  ",
                       browser->live ? "i total  p pause  r reset" : "Enter fold  f flat",
                       "  w save", NULL);
}

static void clear_line(gpointer data)
{
    CbScreenLine *line = data;
    g_free(line->left);
    g_free(line->right);
}

GArray *cb_browser_draw(CbBrowser *browser, guint width, guint height, gboolean unicode)
{
    Screen screen = {browser, width,
                     MAX(height, LINES_ABOVE + LINES_BELOW + 1) - LINES_ABOVE - LINES_BELOW,
                     unicode, g_array_new(FALSE, FALSE, sizeof(CbScreenLine))};
    g_array_set_clear_func(screen.lines, clear_line);
    browser->page_height = screen.height;
    add_title(&screen);
    add_summary(&screen);
    if (browser->page == CB_BROWSE_REGIONS)
        add_regions(&screen);
    else if (browser->page == CB_BROWSE_THREADS)
        add_threads(&screen);
    else
        add_help(&screen);
    while (screen.lines->len < LINES_ABOVE + screen.height)
        add_line(&screen, CB_EMPHASIS_PLAIN, "", NULL);

    g_autofree char *path = path_at_cursor(browser);
    g_autofree char *last = last_line(browser);
    add_line(&screen, browser->message ? CB_EMPHASIS_BOLD : CB_EMPHASIS_PLAIN,
             browser->message ? browser->message : path, NULL);
    add_line(&screen, CB_EMPHASIS_BAR, last, NULL);
    return g_array_remove_range(screen.lines, 0, screen.lines->len - height);
}
