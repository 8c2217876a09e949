#include "tools/top/browser.h"

#include "loader/base/keys.h"
#include "loader/base/memory.h"
#include "tools/session/output/file_names.h"
#include "tools/top/outline.h"

#include <inttypes.h>
#include <pwd.h>
#include <string.h>
#include <unistd.h>

#define CONTROL_U 025

/* ---- Working out what to show ---- */

static const CbOutlineLine *line_at_cursor(const CbBrowser *self)
{
    const guint cursor = self->scrolls[CB_BROWSE_REGIONS].cursor;
    return self->outline && cursor < self->outline->lines->len
               ? &g_array_index(self->outline->lines, CbOutlineLine, cursor)
               : NULL;
}

/* The cursor stays with its region, unless it is at the top. */
static void lay_out(CbBrowser *self)
{
    guint *cursor = &self->scrolls[CB_BROWSE_REGIONS].cursor;
    const uint64_t key = line_at_cursor(self) ? line_at_cursor(self)->key : 0;
    cb_outline_free(self->outline);
    self->outline = cb_outline_new(self->shown, &self->options);
    const GArray *lines = self->outline->lines;
    for (guint i = 0; *cursor > 0 && i < lines->len; i++)
        if (g_array_index(lines, CbOutlineLine, i).key == key)
            *cursor = i;
    *cursor = MIN(*cursor, MAX(lines->len, 1) - 1);
}

static void choose(CbBrowser *self)
{
    const CbProfile *from = self->since_start || !self->previous ? self->base : self->previous;
    g_autoptr(CbProfile) now = cb_totals_of(self->current, &self->choice);
    g_autoptr(CbProfile) before = from ? cb_totals_of(from, &self->choice) : NULL;
    cb_profile_free(self->shown);
    self->shown = before ? cb_totals_gain(before, now, TRUE) : g_steal_pointer(&now);
    lay_out(self);
}

static void take_snapshot(CbBrowser *self)
{
    self->live = self->source.has_ended && !self->source.has_ended(self->source.data);
    self->since_start |= !self->live;
    cb_profile_free(self->previous);
    self->previous = self->current;
    self->current = self->source.snapshot(self->source.data);
}

CbBrowser *cb_browser_new(const CbSnapshotSource *source)
{
    CbBrowser *self = g_new0(CbBrowser, 1);
    self->source = *source;
    self->options.sort = CB_TOP_INCLUSIVE_SHARE;
    self->options.folded = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
    self->input = g_string_new(NULL);
    take_snapshot(self);
    choose(self);
    return self;
}

void cb_browser_free(CbBrowser *self)
{
    cb_outline_free(self->outline);
    cb_profile_free(self->shown);
    cb_profile_free(self->current);
    cb_profile_free(self->previous);
    cb_profile_free(self->base);
    g_hash_table_unref(self->options.folded);
    g_free(self->options.filter);
    g_free((char *)self->choice.program);
    g_free(self->choice_text);
    g_clear_pointer(&self->candidates, g_array_unref);
    g_string_free(self->input, TRUE);
    g_free(self->message);
    g_free(self);
}

void cb_browser_tick(CbBrowser *self)
{
    if (!self->live || self->paused)
        return;
    take_snapshot(self);
    choose(self);
}

/* ---- Prompts ---- */

static void set_filter(CbBrowser *self, const char *text)
{
    g_free(self->options.filter);
    self->options.filter = *text ? g_strdup(text) : NULL;
    g_hash_table_remove_all(self->options.folded); /* or a match could be hidden */
    lay_out(self);
}

/* As a shell would. Under sudo, the home that is meant is the caller's. */
static char *expand_tilde(const char *typed)
{
    if (typed[0] != '~')
        return g_strdup(typed);
    const char *rest = strchrnul(typed, '/');
    g_autofree char *user = rest > typed + 1 ? g_strndup(typed + 1, (size_t)(rest - typed - 1))
                            : getuid() == 0  ? g_strdup(g_getenv("SUDO_USER"))
                                             : NULL;
    const struct passwd *entry = user ? getpwnam(user) : NULL;
    const char *home = entry ? entry->pw_dir : user ? NULL : g_get_home_dir();
    return home ? g_strconcat(home, rest, NULL) : g_strdup(typed);
}

static void save(CbBrowser *self)
{
    g_autofree char *path = expand_tilde(self->input->str);
    g_autoptr(GError) error = NULL;
    if (!self->may_replace && g_file_test(path, G_FILE_TEST_IS_REGULAR)) {
        self->message = g_strdup("That file exists; Enter again replaces it.");
        self->may_replace = TRUE;
    } else if (self->source.save(self->current, path, &error)) {
        self->message = g_strconcat("Wrote ", path, NULL);
        self->prompt = CB_PROMPT_NONE;
    } else {
        self->message = g_strdup(error->message);
    }
}

static void press_in_prompt(CbBrowser *self, gunichar key)
{
    GString *input = self->input;
    if (key == '\n' && self->prompt == CB_PROMPT_SAVE) {
        if (input->len == 0) {
            g_autofree char *name = cb_output_default_name(getpid());
            g_string_assign(input, name);
        }
        save(self);
        return;
    }
    self->may_replace = FALSE;
    if (key == CB_KEY_ESCAPE || key == CONTROL_U)
        g_string_truncate(input, 0);
    else if (key == CB_KEY_ERASE && input->len > 0)
        g_string_truncate(input, (gsize)(g_utf8_prev_char(input->str + input->len) - input->str));
    else if (g_unichar_validate(key) && !g_unichar_iscntrl(key))
        g_string_append_unichar(input, key);
    if (self->prompt == CB_PROMPT_FILTER)
        set_filter(self, input->str);
    if (key == '\n' || key == CB_KEY_ESCAPE)
        self->prompt = CB_PROMPT_NONE;
}

static void open_prompt(CbBrowser *self, CbPrompt prompt, const char *text)
{
    self->prompt = prompt;
    self->may_replace = FALSE;
    g_string_assign(self->input, text ? text : "");
}

/* ---- Programs, processes and threads ---- */

static void clear_candidate(gpointer data)
{
    CbCandidate *candidate = data;
    g_free((char *)candidate->choice.program);
    g_free(candidate->text);
}

/* A tree of candidates, each with its text for a key. */
typedef struct {
    CbTree *tree;
    GStringChunk *texts;
    GArray *found; /* CbCandidate, by index */
} Candidates;

/* Takes the text. */
static CbTreeNode *find_candidate(Candidates *all, CbTreeNode *parent, CbChoice choice,
                                  uint32_t depth, char *text)
{
    CbTreeNode *node = cb_tree_child(all->tree, parent, CB_LEVEL_SECTION,
                                     g_string_chunk_insert_const(all->texts, text));
    if (node->index < all->found->len) {
        g_free(text);
        return node;
    }
    choice.program = g_strdup(choice.program);
    g_array_append_vals(all->found, &(CbCandidate){choice, depth, text, 0}, 1);
    return node;
}

static CbTreeNode *find_thread(Candidates *all, const CbThread *thread)
{
    const CbProcess *process = thread->process;
    const char *program = process->program ? process->program : "?";
    CbChoice choice = {.program = process->program};
    CbTreeNode *node =
        find_candidate(all, all->tree->root, choice, 1, g_strconcat("program ", program, NULL));
    if (!(choice.pid = process->pid))
        return node;
    g_autofree char *rank =
        process->has_rank ? g_strdup_printf(", rank %" PRId64, process->rank) : g_strdup("");
    node =
        find_candidate(all, node, choice, 2,
                       g_strdup_printf("process %" PRId64 " (%s%s)", process->pid, program, rank));
    if (!(choice.tid = thread->tid))
        return node;
    return find_candidate(all, node, choice, 3,
                          g_strdup_printf("thread %" PRId64 " (%s)", thread->tid,
                                          thread->name ? thread->name : program));
}

static int busiest_first(const CbTreeNode *a, const CbTreeNode *b, const void *data G_GNUC_UNUSED)
{
    const int order = CB_COMPARE(b->costs[0].inclusive, a->costs[0].inclusive);
    return order ? order : strcmp(a->key, b->key);
}

static GArray *list_candidates(const CbProfile *profile)
{
    const GPtrArray *rows = cb_profile_contents(profile)->rows;
    g_autoptr(CbTree) tree = cb_tree_new(1, FALSE);
    g_autoptr(GStringChunk) texts = g_string_chunk_new(1024);
    g_autoptr(GArray) found = g_array_new(FALSE, FALSE, sizeof(CbCandidate));
    g_array_append_vals(found, &(CbCandidate){.text = g_strdup("everything")}, 1);
    for (guint i = 0; i < rows->len; i++) {
        const CbRow *row = rows->pdata[i];
        if (row->path)
            find_thread(&(Candidates){tree, texts, found}, row->thread)->costs[0].self +=
                row->metrics.self_ns;
    }
    cb_tree_sum(tree);
    cb_tree_sort(tree, busiest_first, NULL);

    GArray *candidates = g_array_new(FALSE, FALSE, sizeof(CbCandidate));
    g_array_set_clear_func(candidates, clear_candidate);
    for (const CbTreeNode *node = tree->root; node; node = cb_tree_next(node, tree->root)) {
        CbCandidate *candidate = &g_array_index(found, CbCandidate, node->index);
        candidate->time_ns = node->costs[0].inclusive;
        g_array_append_vals(candidates, candidate, 1);
    }
    return candidates;
}

/* ---- Pages ---- */

/* FALSE if the key is not one that moves. */
static gboolean move(CbBrowser *self, gunichar key, guint n_lines)
{
    guint *cursor = &self->scrolls[self->page].cursor;
    if (key == CB_KEY_UP || key == 'k' || key == CB_KEY_PAGE_UP)
        *cursor -= MIN(*cursor, key == CB_KEY_PAGE_UP ? self->page_height : 1);
    else if (key == CB_KEY_DOWN || key == 'j' || key == CB_KEY_PAGE_DOWN)
        *cursor += key == CB_KEY_PAGE_DOWN ? self->page_height : 1;
    else if (key == CB_KEY_HOME || key == CB_KEY_END)
        *cursor = key == CB_KEY_HOME ? 0 : n_lines;
    else
        return FALSE;
    *cursor = MIN(*cursor, MAX(n_lines, 1) - 1);
    return TRUE;
}

static void open_page(CbBrowser *self, CbBrowserPage page)
{
    self->page = page;
    self->scrolls[page] = (CbScroll){0};
    if (page == CB_BROWSE_THREADS) {
        g_clear_pointer(&self->candidates, g_array_unref);
        self->candidates = list_candidates(self->current);
    }
}

static void pick(CbBrowser *self)
{
    const CbCandidate *picked =
        &g_array_index(self->candidates, CbCandidate, self->scrolls[CB_BROWSE_THREADS].cursor);
    g_free((char *)self->choice.program);
    g_free(self->choice_text);
    self->choice = picked->choice;
    self->choice.program = g_strdup(picked->choice.program);
    self->choice_text = picked->depth > 0 ? g_strdup(picked->text) : NULL;
    choose(self);
}

static void set_folded(CbBrowser *self, const CbOutlineLine *line, gboolean folded)
{
    if (folded && line->has_children)
        g_hash_table_add(self->options.folded, cb_memdup(&line->key, sizeof line->key));
    else
        g_hash_table_remove(self->options.folded, &line->key);
}

static void fold(CbBrowser *self, gunichar key)
{
    const CbOutlineLine *line = line_at_cursor(self);
    guint *cursor = &self->scrolls[CB_BROWSE_REGIONS].cursor;
    if (!line)
        return;
    if (key == CB_KEY_LEFT && (line->folded || !line->has_children)) {
        for (const CbOutlineLine *above = line;
             line->level > 0 && *cursor > 0 && above->level >= line->level; above--)
            --*cursor;
        return;
    }
    set_folded(self, line, key == CB_KEY_LEFT || (key != CB_KEY_RIGHT && !line->folded));
    lay_out(self);
}

static void fold_all(CbBrowser *self, gboolean folded)
{
    const GArray *lines = self->outline->lines;
    for (guint i = 0; folded && i < lines->len; i++)
        set_folded(self, &g_array_index(lines, CbOutlineLine, i), TRUE);
    if (!folded)
        g_hash_table_remove_all(self->options.folded);
    lay_out(self);
}

static void press_about_time(CbBrowser *self, gunichar key)
{
    if (!self->live) {
        self->message = g_strdup("That key is for a recording that is going on.");
        return;
    }
    if (key == 'i') {
        self->since_start = !self->since_start;
    } else if (key == 'p') {
        self->paused = !self->paused;
    } else {
        cb_profile_free(self->base);
        g_clear_pointer(&self->previous, cb_profile_free);
        cb_profile_free(self->current);
        self->current = self->source.snapshot(self->source.data);
        self->base = cb_profile_new();
        cb_profile_append(self->base, self->current);
        self->paused = FALSE;
    }
    choose(self);
}

static void press_in_regions(CbBrowser *self, gunichar key)
{
    CbOutlineOptions *options = &self->options;
    switch (key) {
    case CB_KEY_LEFT:
    case CB_KEY_RIGHT:
    case '\n':
    case ' ':
        fold(self, key);
        break;
    case '-':
    case '+':
        fold_all(self, key == '-');
        break;
    case 's':
    case '>':
    case '<':
        do
            options->sort =
                (options->sort + (key == '<' ? CB_N_TOP_COLUMNS : 1)) % (CB_N_TOP_COLUMNS + 1);
        while (!cb_outline_has_column(self->outline, options->sort));
        lay_out(self);
        break;
    case 'f':
        options->flat = !options->flat;
        lay_out(self);
        break;
    case '/':
        open_prompt(self, CB_PROMPT_FILTER, options->filter);
        break;
    case CB_KEY_ESCAPE:
        set_filter(self, "");
        break;
    case 'i':
    case 'p':
    case 'r':
        press_about_time(self, key);
        break;
    case 't':
        open_page(self, CB_BROWSE_THREADS);
        break;
    case 'w':
        open_prompt(self, CB_PROMPT_SAVE, NULL);
        break;
    case '?':
    case 'h':
        open_page(self, CB_BROWSE_HELP);
        break;
    default:
        move(self, key, self->outline->lines->len);
    }
}

gboolean cb_browser_press(CbBrowser *self, gunichar key)
{
    g_clear_pointer(&self->message, g_free);
    if (self->prompt) {
        press_in_prompt(self, key);
    } else if (self->page == CB_BROWSE_REGIONS) {
        if (key == 'q')
            return FALSE;
        press_in_regions(self, key);
    } else if (!move(self, key, self->page == CB_BROWSE_HELP ? G_MAXINT : self->candidates->len)) {
        if (key == '\n' && self->page == CB_BROWSE_THREADS)
            pick(self);
        self->page = CB_BROWSE_REGIONS;
    }
    return TRUE;
}
