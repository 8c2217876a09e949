#include "tools/collector/remote.h"

#include "loader/base/descriptor.h"
#include "loader/base/error.h"
#include "loader/base/paths.h"
#include "tools/cali/decode.h"
#include "tools/collector/collector.h"
#include "tools/collector/spawn.h"
#include "tools/session/destinations.h"
#include "usdt/handshake.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/auxv.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#define START_TIMEOUT_MS 60000
#define LIVENESS_MS 100

struct CbWriterCommand {
    char *argv[4];
    char **environment;
    gboolean prints[2]; /* by CbWriterText */
    CbMailbox first;
};

static void describe_terminals(CbMailbox *mailbox)
{
    for (int text = CB_TEXT_OUT; text <= CB_TEXT_ERR; text++)
        mailbox->terminals[text] = cb_measure_terminal(STDOUT_FILENO + text);
}

CbWriterCommand *cb_writer_command_new(const CbConfig *config, const char *directory,
                                       gboolean checkpoints)
{
    static const char in_collector = 0;
    Dl_info collector;
    if (getauxval(AT_SECURE) || !dladdr(&in_collector, &collector))
        return NULL;
    g_autofree char *file = cb_absolute_path(collector.dli_fname, NULL);
    g_autofree char *home = g_path_get_dirname(file);
    CbWriterCommand *command = g_new0(CbWriterCommand, 1);
    command->argv[0] = g_build_filename(home, CB_WRITER_FILE, NULL);
    command->argv[1] = cb_config_pack(config);
    command->argv[2] = g_strdup(directory);
    command->environment = g_get_environ();
    /* It is no part of the program, for whatever else is watching that. */
    for (const char *const *name = (const char *const[]){"LD_PRELOAD", "LD_AUDIT", TABLES_VARIABLE,
                                                         CALI_ABI_RECORDER_VARIABLE, NULL};
         *name; name++)
        command->environment = g_environ_unsetenv(command->environment, *name);
    for (guint i = 0; i < config->outputs->len; i++) {
        const CbConfigOutput *output = config->outputs->pdata[i];
        const int stream = cb_stream_of(output);
        if (stream >= 0 && (checkpoints || cb_part_of(output) != CB_PART_OWN))
            command->prints[stream - STDOUT_FILENO] = TRUE;
    }
    const char *log = cb_log_destination();
    command->environment = log ? g_environ_setenv(command->environment, CB_LOG_VARIABLE, log, TRUE)
                               : g_environ_unsetenv(command->environment, CB_LOG_VARIABLE);
    command->first.checkpoints = checkpoints;
    command->first.verbosity = cb_host_verbosity();
    /* Not on the command line, where `pkill -f` would take the writer for the program. */
    g_strlcpy(command->first.chunk, program_invocation_short_name, sizeof command->first.chunk);
    describe_terminals(&command->first);
    return command;
}

void cb_writer_command_free(CbWriterCommand *command)
{
    if (!command)
        return;
    for (char **word = command->argv; *word; word++)
        g_free(*word);
    g_strfreev(command->environment);
    g_free(command);
}

/* The mapping keeps the lock after the descriptor is closed. So the kernel gives it up exactly when
 * the process ends or calls exec, which is how the writer knows. */
static CbMailbox *map_mailbox(int fd)
{
    struct rlimit size; /* going past it would raise SIGXFSZ */
    if (getrlimit(RLIMIT_FSIZE, &size) != 0 || size.rlim_cur < sizeof(CbMailbox) ||
        ftruncate(fd, sizeof(CbMailbox)) != 0 || flock(fd, LOCK_SH) != 0)
        return NULL;
    CbMailbox *mailbox = mmap(NULL, sizeof *mailbox, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (mailbox == MAP_FAILED)
        return NULL;
    madvise(mailbox, sizeof *mailbox, MADV_DONTFORK);
    return mailbox;
}

static void close_if_open(int fd)
{
    if (fd >= 0)
        close(fd);
}

static gboolean launch_and_wait(const CbWriterCommand *command, int *fds)
{
    int ready[2];
    char byte;
    if (pipe2(ready, O_CLOEXEC) != 0)
        return FALSE;
    fds[CB_FD_READY - CB_FD_TABLES] = ready[1];
    const gboolean launched = cb_spawn(command->argv, command->environment, fds);
    close(ready[1]);
    const gboolean runs = launched &&
                          poll(&(struct pollfd){ready[0], POLLIN, 0}, 1, START_TIMEOUT_MS) == 1 &&
                          read(ready[0], &byte, 1) == 1;
    close(ready[0]);
    return runs;
}

CbMailbox *cb_remote_start(const CbWriterCommand *command, CbSerial serial, CbArena *arena)
{
    if (!cb_spawn_is_harmless())
        return NULL;
    int fds[CB_SPAWN_FDS] = {-1, -1, -1, -1, -1};
    /* First, or a closed stream's number would be one of ours. */
    for (int text = CB_TEXT_OUT; text <= CB_TEXT_ERR; text++)
        if (command->prints[text] && fcntl(STDOUT_FILENO + text, F_GETFD) >= 0)
            fds[CB_FD_STDOUT - CB_FD_TABLES + text] = STDOUT_FILENO + text;
    const int tables = fds[0] = memfd_create("cali-collector-tables", MFD_CLOEXEC);
    const int box = fds[1] = memfd_create("cali-collector-mailbox", MFD_CLOEXEC);
    CbMailbox *mailbox = tables >= 0 && box >= 0 ? map_mailbox(box) : NULL;
    if (mailbox) {
        *mailbox = command->first;
        mailbox->pid = cb_host.pid;
        mailbox->serial = serial;
        mailbox->is_child = cb_host.is_child;
        if (!launch_and_wait(command, fds) || !cb_arena_join(arena, tables, NULL)) {
            munmap(mailbox, sizeof *mailbox);
            mailbox = NULL;
        }
    }
    close_if_open(tables);
    close_if_open(box);
    return mailbox;
}

gboolean cb_remote_ask(CbMailbox *mailbox, CbWriterRequest request)
{
    cb_mailbox_post(mailbox, request);
    for (gboolean gone = FALSE; !gone;) {
        gone = cb_arena_holder_died(&mailbox->alive);
        if (cb_mailbox_wait(mailbox, request, gone ? 0 : LIVENESS_MS) == CB_REQUEST_NONE)
            return TRUE;
    }
    return FALSE;
}

uint64_t cb_remote_take(CbMailbox *mailbox, uint64_t duration_ns)
{
    mailbox->duration_ns = duration_ns;
    return cb_remote_ask(mailbox, CB_REQUEST_TAKE) ? mailbox->answer : 1;
}

static GString *fetch(CbMailbox *mailbox, CbWriterText which)
{
    GString *text = g_string_new(NULL);
    mailbox->which = which;
    while (cb_remote_ask(mailbox, CB_REQUEST_READ) && mailbox->answer)
        g_string_append_len(text, mailbox->chunk, (gssize)mailbox->answer);
    return text;
}

/* Gives an errno value. */
static int pass_on(CbMailbox *mailbox, CbWriterText which)
{
    int failure = 0;
    mailbox->which = which;
    while (cb_remote_ask(mailbox, CB_REQUEST_READ) && mailbox->answer)
        if (!failure &&
            !cb_descriptor_write(STDOUT_FILENO + (int)which, mailbox->chunk, mailbox->answer))
            failure = errno;
    return failure;
}

gboolean cb_remote_write(CbMailbox *mailbox, GError **error)
{
    describe_terminals(mailbox);
    if (!cb_remote_ask(mailbox, CB_REQUEST_WRITE))
        return cb_fail(error, "the profile ends at its last checkpoint: " CB_WRITER_FILE
                              ", which writes it, was killed; leave it running");
    g_autoptr(GString) failure = mailbox->answer ? fetch(mailbox, CB_TEXT_FAILURE) : NULL;
    pass_on(mailbox, CB_TEXT_ERR);
    const int unprinted = pass_on(mailbox, CB_TEXT_OUT);
    if (unprinted && unprinted != EPIPE && unprinted != EBADF) /* else nobody wants it */
        cb_say("cannot write the report to stdout: %s", g_strerror(unprinted));
    return !failure || cb_fail(error, "%s", failure->str);
}

void cb_remote_complete_trace(CbMailbox *mailbox)
{
    if (cb_remote_ask(mailbox, CB_REQUEST_COMPLETE))
        pass_on(mailbox, CB_TEXT_ERR);
}

char *cb_remote_validate(CbMailbox *mailbox)
{
    cb_remote_ask(mailbox, CB_REQUEST_VALIDATE);
    return g_string_free(fetch(mailbox, CB_TEXT_OUT), FALSE);
}

CbProfile *cb_remote_profile(CbMailbox *mailbox)
{
    if (!cb_remote_ask(mailbox, CB_REQUEST_ENCODE))
        return NULL;
    g_autoptr(GString) text = fetch(mailbox, CB_TEXT_OUT);
    return cb_profile_parse("the profile", text->str, text->len, NULL);
}

gboolean cb_remote_report(CbMailbox *mailbox, guint spec, const char *query, GString *text,
                          GError **error)
{
    mailbox->which = spec;
    if (g_strlcpy(mailbox->chunk, query, sizeof mailbox->chunk) >= sizeof mailbox->chunk)
        return cb_fail(error, "the query is longer than %zu bytes", sizeof mailbox->chunk - 1);
    if (!cb_remote_ask(mailbox, CB_REQUEST_REPORT))
        return cb_fail(error, CB_WRITER_FILE ", which has the records, was killed");
    const gboolean failed = mailbox->answer != 0;
    g_autoptr(GString) answer = fetch(mailbox, failed ? CB_TEXT_FAILURE : CB_TEXT_OUT);
    if (failed)
        return cb_fail(error, "%s", answer->str);
    g_string_append_len(text, answer->str, (gssize)answer->len);
    return TRUE;
}

GBytes *cb_remote_traced(CbMailbox *mailbox, guint output)
{
    mailbox->which = output;
    const gboolean is_whole = cb_remote_ask(mailbox, CB_REQUEST_TRACED) && mailbox->answer;
    g_autoptr(GBytes) partial = g_string_free_to_bytes(fetch(mailbox, CB_TEXT_OUT));
    return is_whole ? g_steal_pointer(&partial) : NULL;
}

GString *cb_remote_set_part(CbMailbox *mailbox, uint32_t part)
{
    mailbox->part = part;
    cb_remote_ask(mailbox, CB_REQUEST_PART);
    return fetch(mailbox, CB_TEXT_OUT);
}

void cb_remote_end(CbMailbox *mailbox)
{
    cb_remote_ask(mailbox, CB_REQUEST_END);
    munmap(mailbox, sizeof *mailbox);
}
