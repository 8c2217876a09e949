#include "loader/base/linux_abi.h"
#include "tests/e2e/harness.h"

#include <cali-bpf/abi.h>
#include <fcntl.h>
#include <grp.h>
#include <linux/sched.h>
#include <poll.h>
#include <pty.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/uio.h>
#include <sys/wait.h>

#define CHILDREN_SHOWN 8
#define CANNOT_LAUNCH 125

static GQueue children = G_QUEUE_INIT;

/* ---- Starting ---- */

gboolean become_other_user(void)
{
    return setgroups(0, NULL) == 0 && setgid(OTHER_GROUP) == 0 && setuid(OTHER_USER) == 0;
}

gboolean mount_own_proc(void)
{
    return mount("proc", "/proc", "proc", 0, NULL) == 0;
}

static pid_t fork_for(const Launch *launch)
{
    if (!launch->namespaces && !launch->pid)
        return fork();
    struct clone_args arguments = {
        .flags = launch->namespaces,
        .exit_signal = SIGCHLD,
        .set_tid = launch->pid ? (uintptr_t)&launch->pid : 0,
        .set_tid_size = launch->pid != 0,
    };
    return (pid_t)syscall(CB_SYS_CLONE3, &arguments, sizeof arguments);
}

_Noreturn static void become(const Launch *launch, char **argv, const int standard[3])
{
    const char *given = getenv("CALI_BPF_TEST_COMMAND"); /* such as a sanitized build's */
    const char *command = given ? given : CALI_BPF_COMMAND;
    setsid();
    for (int fd = 0; fd < 3; fd++)
        dup2(standard[fd], fd);
    if (launch->terminal)
        ioctl(STDIN_FILENO, TIOCSCTTY, 0);
    signal(SIGPIPE, SIG_DFL);
    signal(SIGINT, SIG_DFL); /* a shell ignores it for background jobs */
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    if (!launch->prepare || launch->prepare()) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        execvp(strcmp(argv[0], "cali-bpf") == 0 ? command : argv[0], argv);
    }
    perror("the test cannot start this");
    _exit(CANNOT_LAUNCH);
}

static void open_pipes(Child *child, int standard[3])
{
    int in[2], out[2], err[2];
    MUST(pipe2(in, O_CLOEXEC) == 0 && pipe2(out, O_CLOEXEC) == 0 && pipe2(err, O_CLOEXEC) == 0);
    child->input = in[1];
    child->out.fd = out[0];
    child->err.fd = err[0];
    standard[0] = in[0];
    standard[1] = out[1];
    standard[2] = err[1];
}

static void open_terminal(Child *child, int standard[3])
{
    int ours, theirs;
    MUST(openpty(&ours, &theirs, NULL, NULL, &(struct winsize){.ws_row = 24, .ws_col = 80}) == 0);
    child->input = fcntl(ours, F_DUPFD_CLOEXEC, 0);
    child->err.fd = fcntl(ours, F_DUPFD_CLOEXEC, 0);
    for (int i = 0; i < 3; i++)
        standard[i] = fcntl(theirs, F_DUPFD_CLOEXEC, 0);
    close(ours);
    close(theirs);
}

Child *spawn(const Launch *launch, const char *format, ...)
{
    static const Launch plain;
    launch = launch ? launch : &plain;
    Child *child = keep(g_new(Child, 1), g_free);
    *child = (Child){.command = FORMATTED(format), .out.fd = -1};
    char **argv = NULL;
    CHECK(g_shell_parse_argv(child->command, NULL, &argv, NULL), "bad quotes: %s", child->command);
    keep(argv, (GDestroyNotify)g_strfreev);
    CHECK(getpid() == 1 || !g_strv_contains((const char *const *)argv, "--all"),
          "--all would probe the whole machine: such a test NEEDS_PID_NAMESPACE");
    if (matches(child->command, "cali-bpf attach|--collector bpf"))
        need_bpf();

    int standard[3];
    (launch->terminal ? open_terminal : open_pipes)(child, standard);
    MUST((child->pid = fork_for(launch)) >= 0);
    if (child->pid == 0)
        become(launch, argv, standard);
    for (int i = 0; i < 3; i++)
        close(standard[i]);
    child->out.text = g_string_new(NULL);
    child->err.text = g_string_new(NULL);
    child->pidfd = (int)syscall(CB_SYS_PIDFD_OPEN, child->pid, 0);
    g_queue_push_tail(&children, child);
    MUST(child->pidfd >= 0);
    return child;
}

/* ---- Listening ---- */

static void close_fd(int *fd)
{
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}

/* Takes in what the child has printed. FALSE once it has ended and nothing more is there. */
static gboolean pump(Child *child, int timeout_ms)
{
    Stream *streams[] = {&child->out, &child->err};
    struct pollfd fds[] = {
        {child->out.fd, POLLIN, 0}, {child->err.fd, POLLIN, 0}, {child->pidfd, POLLIN, 0}};
    const gboolean ended = !is_running(child);
    poll(fds, G_N_ELEMENTS(fds), ended ? 0 : timeout_ms);
    for (size_t i = 0; i < G_N_ELEMENTS(streams); i++) {
        if (!fds[i].revents)
            continue;
        char bytes[65536];
        const ssize_t size = read(fds[i].fd, bytes, sizeof bytes);
        if (size > 0)
            g_string_append_len(streams[i]->text, bytes, size);
        else
            close_fd(&streams[i]->fd);
    }
    return !ended || fds[0].revents || fds[1].revents;
}

gboolean is_running(const Child *child)
{
    return child->pidfd >= 0 && poll(&(struct pollfd){child->pidfd, POLLIN, 0}, 1, 0) == 0;
}

gboolean text_comes(Child *child, Stream *stream, const char *text)
{
    const int64_t since_us = g_get_monotonic_time();
    const char *found;
    while (!(found = strstr(stream->text->str + stream->awaited, text))) {
        if (stream->fd < 0)
            return FALSE;
        /* Its descendants may still have something to say. */
        if (!pump(child, 1000))
            poll(&(struct pollfd){stream->fd, POLLIN, 0}, 1, 1000);
        check_patience(since_us, text);
    }
    stream->awaited = (size_t)(found - stream->text->str) + strlen(text);
    return TRUE;
}

void await_text(Child *child, Stream *stream, const char *text)
{
    CHECK(text_comes(child, stream, text), "'%s' ended with status %d before it said '%s'",
          child->command, finish(child), text);
}

void type_into(const Child *child, const char *text)
{
    MUST(write(child->input, text, strlen(text)) == (ssize_t)strlen(text));
}

/* ---- Ending ---- */

static void reap(Child *child)
{
    int status = 0;
    waitpid(child->pid, &status, 0);
    child->status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
    close_fd(&child->pidfd);
}

int finish(Child *child)
{
    const int64_t since_us = g_get_monotonic_time();
    while (pump(child, 1000))
        check_patience(since_us, child->command);
    if (child->pidfd >= 0)
        reap(child);
    if (child->out.fd < 0 && child->err.fd < 0)
        close_fd(&child->input);
    return child->status;
}

void expect_exit(Child *child, int status)
{
    CHECK(finish(child) == status, "'%s' ended with status %d, not %d", child->command,
          child->status, status);
}

const char *output_of(const char *format, ...)
{
    Child *child = spawn(NULL, "%s", FORMATTED(format));
    expect_exit(child, 0);
    return child->out.text->str;
}

void expect_refusal(Child *child, int status, const char *pattern)
{
    expect_exit(child, status);
    CHECK(child->out.text->len == 0, "a refusal printed to stdout");
    expect_match(child->err.text->str, "\\Acali-bpf: [^\n]+\n\\z");
    expect_match(child->err.text->str, pattern);
}

void show_children(void)
{
    guint left = children.length;
    for (const GList *item = children.head; item; item = item->next) {
        Child *child = item->data;
        if (left-- > CHILDREN_SHOWN)
            continue;
        pump(child, 0);
        fprintf(stderr, "[%d] $ %.400s\n%.3000s", child->pid, child->command, child->err.text->str);
    }
}

/* Descendants that have left the child's process group end when their input does. */
void end_children(void)
{
    for (Child *child; (child = g_queue_pop_tail(&children));) {
        if (child->pidfd >= 0) {
            kill(-child->pid, SIGKILL);
            kill(child->pid, SIGKILL);
            reap(child);
        }
        close_fd(&child->input);
        close_fd(&child->out.fd);
        close_fd(&child->err.fd);
        g_string_free(child->out.text, TRUE);
        g_string_free(child->err.text, TRUE);
    }
}

/* ---- Puppets ---- */

Child *await_pause(Child *puppet)
{
    await_text(puppet, &puppet->out, "paused\n");
    return puppet;
}

Child *start(const char *format, ...)
{
    return await_pause(spawn(NULL, "%s", FORMATTED(format)));
}

void resume(const Child *puppet)
{
    type_into(puppet, "\n");
}

void advance(Child *puppet)
{
    resume(puppet);
    await_pause(puppet);
}

int64_t told(const Child *puppet, const char *key)
{
    const char *start_of_line = text_of("\n%s ", key);
    const char *line = g_strrstr(text_of("\n%s", puppet->out.text->str), start_of_line);
    CHECK(line, "'%s' did not tell its %s", puppet->command, key);
    return g_ascii_strtoll(line + strlen(start_of_line), NULL, 10);
}

int semaphore(const Child *puppet, int index)
{
    uint16_t value = 0;
    const struct iovec ours = {&value, sizeof value};
    const struct iovec theirs = {(uint16_t *)told(puppet, "semaphores") + index, sizeof value};
    MUST(process_vm_readv((pid_t)told(puppet, "semaphores-pid"), &ours, 1, &theirs, 1, 0) ==
         sizeof value);
    return value;
}

void await_no_semaphores(const Child *puppet)
{
    for (int i = 0; i < CALI_ABI_SEMAPHORES; i++)
        POLL_UNTIL(semaphore(puppet, i) == 0);
}

int64_t status_kb(pid_t pid, const char *field)
{
    const char *line = strstr(read_file(text_of("/proc/%d/status", pid), NULL), field);
    CHECK(line, "process %d has no %s", pid, field);
    return g_ascii_strtoll(line + strlen(field) + 1, NULL, 10);
}
