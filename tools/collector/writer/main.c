/*
 * cali-bpf-writer: reads one configuration's arena and writes its files, for one process.
 *
 * It is a process because a thread would change the program: unshare and setns refuse one with
 * threads, a signal handler cannot start one, and none outlives SIGKILL. It blocks all signals, and
 * leaves when the process has ended or called exec, after writing what that had not.
 */
#include "loader/base/descriptor.h"
#include "loader/samples/arena_source.h"
#include "loader/tables/clock.h"
#include "loader/tables/outside_fold.h"
#include "loader/tables/polling.h"
#include "tools/analysis/reduce.h"
#include "tools/cali/encode.h"
#include "tools/collector/mailbox.h"
#include "tools/collector/results.h"
#include "tools/session/session.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <locale.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define FIRST_CHECKPOINT_US 1000000
#define CHECKPOINT_US 3000000
#define COST_FACTOR 10 /* checkpoints of a million rows must not take a CPU from the program */
#define BUSY_MS 1
#define TRACING_MS 10
#define IDLE_MS 25
#define STREAM_GRACE_US 200000

static CbMailbox *mailbox;
static CbResults results;
static CbArenaSamples *samples; /* or NULL */
static pid_t pid;
static int texts[CB_TEXTS]; /* memory files; the first two are our standard streams */
static off_t texts_read[CB_TEXTS];
static gboolean ended; /* the process has */

/* A flush that waits for MPI_Finalize has its report printed here if the process dies first. */
static CbProfile *unreported;

static uint64_t now_ns(void)
{
    return cb_clock_now_ns(&results.arena.tables);
}

static gpointer await_end(gpointer lock)
{
    while (flock(GPOINTER_TO_INT(lock), LOCK_EX) != 0 && errno == EINTR)
        ;
    __atomic_store_n(&ended, TRUE, __ATOMIC_RELEASE);
    syscall(SYS_futex, &mailbox->request, FUTEX_WAKE, 1);
    return NULL;
}

/* ---- Requests ---- */

static size_t read_chunk(CbWriterText which)
{
    const ssize_t n = pread(texts[which], mailbox->chunk, sizeof mailbox->chunk, texts_read[which]);
    if (n > 0) {
        texts_read[which] += n;
        return (size_t)n;
    }
    if (ftruncate(texts[which], 0) == 0)
        texts_read[which] = lseek(texts[which], 0, SEEK_SET);
    return 0;
}

/* As cb_results_take, whose callers in the program do without a symbolizer. */
static uint64_t take_with_samples(uint64_t until_ns, uint64_t duration_ns)
{
    cb_arena_samples_finish(samples);
    const uint64_t marks = cb_results_take(&results, until_ns, duration_ns);
    cb_arena_samples_describe(samples, results.taken);
    return marks;
}

static gboolean write_taken(void)
{
    g_autoptr(GError) error = NULL;
    if (!cb_results_write(&results, mailbox->verbosity, &error))
        dprintf(texts[CB_TEXT_FAILURE], "%s", error->message);
    if (results.part == CB_PART_MEANWHILE) {
        cb_profile_free(unreported);
        unreported = cb_profile_copy(results.taken);
    }
    return !error;
}

static void set_part(void)
{
    if (mailbox->part != CB_PART_MEANWHILE)
        g_clear_pointer(&unreported, cb_profile_free);
    g_autoptr(GString) names = g_string_new(NULL);
    cb_results_set_part(&results, mailbox->part, names);
    (void)!write(texts[CB_TEXT_OUT], names->str, names->len);
}

static gboolean give_report(void)
{
    g_autofree char *query = g_strndup(mailbox->chunk, sizeof mailbox->chunk);
    g_autoptr(GString) text = g_string_new(NULL);
    g_autoptr(GError) error = NULL;
    if (cb_results_report(&results, mailbox->which, query, text, &error) &&
        write(texts[CB_TEXT_OUT], text->str, text->len) != (ssize_t)text->len)
        cb_fail(&error, "there is no room for its result");
    if (error)
        dprintf(texts[CB_TEXT_FAILURE], "%s", error->message);
    return !error;
}

static gboolean give_traced(void)
{
    g_autoptr(GBytes) partial = cb_results_traced(&results, mailbox->which);
    gsize size = 0;
    const void *text = partial ? g_bytes_get_data(partial, &size) : NULL;
    return partial && (size == 0 || write(texts[CB_TEXT_OUT], text, size) == (ssize_t)size);
}

static uint64_t answer(CbWriterRequest request)
{
    if (request == CB_REQUEST_TAKE) {
        memcpy(results.context, mailbox->context, sizeof results.context - 2);
        return take_with_samples(0, mailbox->duration_ns);
    }
    if (request == CB_REQUEST_TRACED && results.taken)
        return give_traced();
    if (request == CB_REQUEST_REPORT && results.taken)
        return !give_report();
    if (request == CB_REQUEST_READ)
        return read_chunk(mailbox->which % CB_TEXTS);
    if (request == CB_REQUEST_WRITE && results.taken)
        return !write_taken();
    if (request == CB_REQUEST_ENCODE && results.taken) {
        CbWriter *writer = cb_writer_new(texts[CB_TEXT_OUT], "profile", FALSE);
        cb_profile_write(results.taken, writer);
        cb_writer_finish(writer, NULL);
    }
    if (request == CB_REQUEST_COMPLETE && results.taken)
        cb_results_complete_trace(&results, mailbox->verbosity);
    if (request == CB_REQUEST_VALIDATE && results.taken) {
        g_autofree char *verdict = cb_results_validate(&results, mailbox->verbosity);
        dprintf(texts[CB_TEXT_OUT], "%s", verdict);
    }
    if (request == CB_REQUEST_PART)
        set_part();
    if (request == CB_REQUEST_END)
        cb_results_clear(&results);
    return 0;
}

/* ---- Unasked ---- */

/* Whether there is anything that the files lack. */
static gboolean take_unasked(uint64_t until_ns)
{
    const uint64_t start_ns = results.arena.tables.control->start_ns;
    return take_with_samples(until_ns, until_ns - start_ns) != results.written_marks;
}

static void write_checkpoint(void)
{
    CbProfile *asked_for = g_steal_pointer(&results.taken);
    const char context = *results.context;
    *results.context = '\0'; /* it is that of `asked_for` */
    cb_tracer_peek(results.reader.tracer);
    if (cb_results_have_files(&results) && take_unasked(now_ns()))
        cb_results_write_checkpoint(&results);
    cb_profile_free(results.taken);
    results.taken = asked_for;
    *results.context = context;
}

/* Whoever reads a stream waits for us too, so we keep it only for as long as the process does. One
 * that is ending has closed its streams a moment before we know. */
static void drop_closed_streams(void)
{
    static gint64 closed_us[2];
    for (int text = CB_TEXT_OUT; text <= CB_TEXT_ERR; text++) {
        g_autofree char *path = g_strdup_printf("/proc/%d/fd/%d", pid, STDOUT_FILENO + text);
        struct stat ours, theirs;
        if (fstat(CB_FD_STDOUT + text, &ours) != 0 || S_ISCHR(ours.st_mode) ||
            (stat(path, &theirs) == 0 && theirs.st_dev == ours.st_dev &&
             theirs.st_ino == ours.st_ino))
            closed_us[text] = 0;
        else if (!closed_us[text])
            closed_us[text] = g_get_monotonic_time();
        else if (g_get_monotonic_time() - closed_us[text] > STREAM_GRACE_US)
            dup2(STDIN_FILENO, CB_FD_STDOUT + text);
    }
}

static void write_the_rest(void)
{
    CbArena *arena = &results.arena;
    const uint64_t ended_ns = now_ns();
    here.tables = &arena->tables;
    here.texts = results.reader.texts;
    cb_arena_receive(arena);
    /* The pid may be another program's by now, so nothing more is read from it. */
    for (uint32_t i = 1, used = cb_pool_used(&arena->tables, CB_POOL_PROCESSES); i < used; i++)
        retire(&arena->tables.processes[i].state);
    for (uint32_t i = 1, used = cb_pool_used(&arena->tables, CB_POOL_THREADS); i < used; i++) {
        struct cb_thread *thread = thread_at(i);
        if (cb_state_of(&thread->state) != CB_LIVE)
            continue;
        const uint64_t end_ns = thread->leaving || !mailbox->checkpoints ? 0 : ended_ns;
        cb_polling_finish(arena, here.texts, thread, end_ns);
        retire_thread(thread, end_ns);
    }
    const gboolean has_more = take_unasked(ended_ns);
    g_autoptr(GError) error = NULL;
    if (results.part == CB_PART_MEANWHILE)
        results.part = CB_PART_ALL;
    if (has_more && mailbox->checkpoints) {
        *results.context = '\0'; /* the last flush's, whose files it would replace */
        cb_results_write(&results, 0, &error);
    } else if (unreported) {
        cb_results_write_unreported(&results, unreported, &error);
    }
    if (has_more && !mailbox->checkpoints)
        cb_results_complete_trace(&results, 0);
    if (error)
        cb_say("%s", error->message);
    for (int text = CB_TEXT_OUT; text <= CB_TEXT_ERR; text++)
        for (size_t n;
             (n = read_chunk(text)) && cb_descriptor_write(CB_FD_STDOUT + text, mailbox->chunk, n);)
            ;
}

static void serve(void)
{
    gint64 checkpoint_us = g_get_monotonic_time() + FIRST_CHECKPOINT_US;
    while (!__atomic_load_n(&ended, __ATOMIC_ACQUIRE)) {
        const CbArenaHeader *header = results.arena.header;
        const uint64_t received = header->received;
        cb_arena_samples_poll(samples);
        cb_results_poll(&results);
        if (mailbox->checkpoints && g_get_monotonic_time() >= checkpoint_us) {
            const clock_t before = clock();
            write_checkpoint();
            const gint64 cost_us = (clock() - before) * G_USEC_PER_SEC / CLOCKS_PER_SEC;
            checkpoint_us = g_get_monotonic_time() + MAX(CHECKPOINT_US, COST_FACTOR * cost_us);
        }
        drop_closed_streams();
        const int poll_ms = cb_polling_work(&results.arena, IDLE_MS, NULL, NULL);
        const int wait_ms = header->received != received ? BUSY_MS
                            : header->tracing            ? TRACING_MS
                                                         : IDLE_MS;
        const CbWriterRequest request =
            cb_mailbox_wait(mailbox, CB_REQUEST_NONE, MIN(poll_ms, wait_ms));
        if (request == CB_REQUEST_NONE)
            continue;
        if (request == CB_REQUEST_POLL)
            cb_results_poll(&results);
        mailbox->answer = answer(request);
        cb_mailbox_post(mailbox, CB_REQUEST_NONE);
        if (request == CB_REQUEST_END)
            return;
    }
    write_the_rest();
    cb_results_clear(&results);
}

/* ---- The start ---- */

/* The program's own limits are not meant for us. */
static void raise_limit(int resource)
{
    struct rlimit limit;
    if (getrlimit(resource, &limit) == 0)
        setrlimit(resource, &(struct rlimit){limit.rlim_max, limit.rlim_max});
}

static gboolean open_texts(void)
{
    for (int text = 0; text < CB_TEXTS; text++) {
        texts[text] = memfd_create("text", 0);
        if (texts[text] < 0)
            return FALSE;
        if (text <= CB_TEXT_ERR)
            texts[text] = dup2(texts[text], STDOUT_FILENO + text);
    }
    return TRUE;
}

/* A failure is silent: the process then does the work itself, and reports what is wrong. */
int main(int argc, char **argv)
{
    static CbConfig *config;
    /* Through the inherited descriptor we would hold the process's lock too. */
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", CB_FD_MAILBOX);
    const int lock = open(path, O_RDWR);
    if (argc != 3 || lock < 0 || !(config = cb_config_unpack(argv[1]))) {
        cb_say(CB_WRITER_FILE " is started by programs that profile themselves; see `man "
                              "cali-bpf-config`");
        return 2;
    }
    close(CB_FD_MAILBOX);
    cb_log_to(g_getenv(CB_LOG_VARIABLE));
    raise_limit(RLIMIT_AS);
    raise_limit(RLIMIT_FSIZE);
    setlocale(LC_CTYPE, "");
    mailbox = mmap(NULL, sizeof *mailbox, PROT_READ | PROT_WRITE, MAP_SHARED, lock, 0);
    if (mailbox == MAP_FAILED || !open_texts())
        return 1;
    pid = mailbox->pid;
    program_invocation_short_name = g_strndup(mailbox->chunk, sizeof mailbox->chunk);
    cb_arena_init_mutex(&mailbox->alive);
    (void)pthread_mutex_trylock(&mailbox->alive);

    CbArena *arena = &results.arena;
    const CbClockReading began = cb_clock_read();
    if (!cb_results_plan(&results.options, config, NULL) ||
        !cb_arena_create(arena, &results.options, CB_FD_TABLES, NULL))
        return 1;
    cb_polling_start(arena);
    cb_arena_start(&results.arena, cb_clock_has_counter() ? &began : NULL);
    if (!cb_results_open(&results, config,
                         (CbOwner){argv[2], pid, mailbox->is_child, .streams = mailbox->terminals,
                                   .serial = mailbox->serial},
                         NULL))
        return 1;
    if ((config->sample_hz || results.options.readings & CB_READS_STACKS) &&
        !(samples = cb_arena_samples_new(arena, &results.reader, NULL)))
        return 1;
    GThread *watch = g_thread_try_new("watch", await_end, GINT_TO_POINTER(lock), NULL);
    if (watch && write(CB_FD_READY, "", 1) == 1) {
        close(CB_FD_READY);
        serve();
    }
    _exit(0);
}
