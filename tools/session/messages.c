#include "tools/cli/cli.h"

#include "loader/base/text.h"
#include "tools/cali/newest.h"
#include "tools/cali/ranks.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

void cb_say(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *message = g_strdup_vprintf(format, args);
    va_end(args);
    g_autofree char *safe = cb_text_for_terminal(message);
    /* Inside a program, a thread may hold the stream's lock, or it may be for wide characters. */
    dprintf(STDERR_FILENO, "cali-bpf: %s\n", safe);
}

void cb_say_if_renamed(const CbOutput *output)
{
    g_autofree char *why = cb_output_explain_path(output);
    if (why)
        cb_say("%s", why);
}

void cb_say_wrote(const char *path, const char *amount)
{
    /* Of several ranks' files, any may be the newest. */
    const gboolean found_unnamed = cb_is_recording_name(path) && !strchr(path, '/') &&
                                   !cb_rank_from_environment(environ).known;
    g_autofree char *word = path[strspn(path, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_./-")]
                                ? g_shell_quote(path)
                                : g_strdup(path);
    cb_say("wrote %s (%s); `cali-bpf report%s%s` shows it", path, amount, found_unnamed ? "" : " ",
           found_unnamed ? "" : word);
}
