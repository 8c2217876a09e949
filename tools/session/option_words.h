/* Reads a line's options by GOption, and is exact where that is lax or vague. */
#pragma once

#include <glib.h>

/*
 * As g_option_context_parse, for a context that has `options`, but:
 * - a value may follow its letter, as in -p4242;
 * - a flag takes no value, where GOption would read --trace=no as --trace;
 * - an option whose value was left out does not swallow "--" or the next long option;
 * - an unknown option is told with the one that was probably meant.
 */
gboolean cb_option_words_parse(GOptionContext *context, const GOptionEntry *options, int *argc,
                               char ***argv, GError **error);
