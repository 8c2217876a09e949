#include "tools/session/session.h"

#include "loader/base/paths.h"
#include "loader/base/text.h"
#include "tools/session/output/file_names.h"
#include "tools/session/output/peers.h"
#include "tools/session/output/ranks.h"

#include <fcntl.h>
#include <langinfo.h>
#include <locale.h>
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/ioctl.h>
#include <unistd.h>

static const char *log_destination;

void cb_log_to(const char *destination)
{
    const gboolean is_file =
        destination && !cb_output_is_stream(destination) && !g_str_equal(destination, "none");
    g_autofree char *path = is_file ? cb_absolute_path(destination, NULL) : NULL;
    __atomic_store_n(&log_destination, g_intern_string(path ? path : destination),
                     __ATOMIC_RELEASE);
}

const char *cb_log_destination(void)
{
    return __atomic_load_n(&log_destination, __ATOMIC_ACQUIRE);
}

char *cb_log_line(const char *message)
{
    g_autofree char *safe = cb_text_for_terminal(message);
    return g_strconcat(cb_log_destination() ? "== CALIPER: " : "cali-bpf: ", safe, "\n", NULL);
}

/* Inside a program, a thread may hold a stream's lock, or it may be for wide characters. No
 * descriptor is kept, since the program may close it. */
void cb_log_write(const char *line)
{
    const char *to = cb_log_destination() ? cb_log_destination() : "stderr";
    const int file =
        *to == '/'
            ? open(to, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC | O_NOCTTY | O_NONBLOCK, 0666)
            : -1;
    if (strcmp(to, "none") != 0)
        (void)!write(file >= 0                   ? file
                     : strcmp(to, "stdout") == 0 ? STDOUT_FILENO
                                                 : STDERR_FILENO,
                     line, strlen(line));
    if (file >= 0)
        close(file);
}

void cb_say(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *message = g_strdup_vprintf(format, args);
    va_end(args);
    g_autofree char *line = cb_log_line(message);
    const CbRank rank = cb_rank_from_environment(environ);
    if (!cb_rank_is_one_of_several(rank) || cb_peers_raise_first(rank.job, line))
        cb_log_write(line);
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

CbTerminal cb_measure_terminal(int fd)
{
    const char *no_colour = g_getenv("NO_COLOR");
    const char *columns = g_getenv("COLUMNS");
    /* Open MPI gives each rank a terminal, wherever the job's output goes. */
    const gboolean is_seen = isatty(fd) && !g_getenv("OMPI_COMM_WORLD_RANK");
    CbTerminal terminal = {
        .colour = is_seen && !(no_colour && *no_colour) && g_strcmp0(g_getenv("TERM"), "dumb") != 0,
    };
    guint64 width = 0;
    struct winsize size;
    if (columns && g_ascii_string_to_unsigned(columns, 10, 1, UINT16_MAX, &width, NULL))
        terminal.width = width;
    else if (ioctl(fd, TIOCGWINSZ, &size) == 0)
        terminal.width = size.ws_col;
    return terminal;
}

/* The locale is not kept, since it would take 0.3 MB of a profiled program's address space. */
static gboolean user_reads_utf8(void)
{
    locale_t locale = getauxval(AT_SECURE) ? NULL : newlocale(LC_CTYPE_MASK, "", NULL);
    if (!locale)
        return FALSE;
    const gboolean is_utf8 = g_str_equal(nl_langinfo_l(CODESET, locale), "UTF-8");
    freelocale(locale);
    return is_utf8;
}

CbFormatOptions cb_describe_terminal(int fd)
{
    const CbTerminal terminal = cb_measure_terminal(fd);
    return (CbFormatOptions){
        .unicode = user_reads_utf8(), .colour = terminal.colour, .width = terminal.width};
}

static gboolean id_in(const char *variable, guint64 *id)
{
    const char *text = g_getenv(variable);
    return text && g_ascii_string_to_unsigned(text, 10, 0, (uid_t)-2, id, NULL);
}

CbCaller cb_caller(void)
{
    guint64 uid, gid;
    if (getuid() == 0 && id_in("SUDO_UID", &uid) && id_in("SUDO_GID", &gid))
        return (CbCaller){(uid_t)uid, (gid_t)gid};
    return (CbCaller){(uid_t)-1, (gid_t)-1};
}
