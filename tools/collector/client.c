#include "tools/collector/client.h"

#include "tools/collector/sender.h"
#include "tools/collector/spawn.h"
#include "tools/collector/threads.h"
#include "tools/session/session.h"
#include "usdt/handshake.h"

#include <sys/prctl.h>
#include <unistd.h>

/* A fold that a fork has interrupted goes on with the one that it began with. */
static CbArena arenas[2], *arena = arenas;

static struct handshake_server server;
static gboolean had_seccomp;

static gboolean map_tables(const char *locator, GError **error)
{
    const char *path = strchr(locator, '/');
    g_autofree char *expected =
        g_strdup_printf("/memfd:%.*s (deleted)", (int)strcspn(locator, "/"), locator);
    g_autofree char *file = path ? g_file_read_link(path, NULL) : NULL;
    const int fd = file && g_str_equal(file, expected) ? open(path, O_RDWR | O_CLOEXEC) : -1;
    if (fd < 0)
        return cb_fail(error, "that has ended, or is of another user or namespace");
    const gboolean mapped = cb_arena_join(arena, fd, error);
    close(fd);
    return mapped;
}

static void enter(void)
{
    struct cb_control *control = arena->tables.control;
    const gboolean wanted = control->on && (!arena->header->only_pid ||
                                            arena->header->only_pid == (uint32_t)cb_host.pid);
    const uint32_t process = wanted ? cb_program_enter(arena) : 0;
    if (process) {
        cb_slot_start(cb_slot_open_shared(arena, process), -1);
        return;
    }
    if (wanted)
        __atomic_add_fetch(&control->lost_threads, 1, __ATOMIC_RELAXED);
    else
        cb_arena_unmap(arena);
}

void cb_client_join(const char *locator)
{
    g_autoptr(GError) error = NULL;
    if (!map_tables(locator, &error)) {
        cb_say("%s is not recorded: it cannot reach `cali-bpf run`: %s",
               program_invocation_short_name, error->message);
        return;
    }
    handshake_locate(&server, HANDSHAKE_ABSTRACT, locator);
    had_seccomp = prctl(PR_GET_SECCOMP, 0, 0, 0, 0) > 0;
    cb_calibrate_marks(arena);
    enter();
}

/* A connection leaves `run` a handle by which to learn how we end, however soon that is. Nothing is
 * waited for. A filter that the program has added may punish a socket with death. */
static void leave_handle(void)
{
    if (had_seccomp ? !cb_spawn_allows_thread() : prctl(PR_GET_SECCOMP, 0, 0, 0, 0) > 0)
        return;
    const long fd = syscall(SYS_socket, AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return;
    syscall(SYS_connect, fd, &server.address, server.address_size);
    syscall(SYS_close, fd);
}

void cb_client_join_again(gboolean in_fold)
{
    if (!arena->header)
        return;
    if (in_fold) {
        CbArena *const inherited = arena;
        arena = arena == arenas ? arenas + 1 : arenas;
        cb_arena_move(inherited, arena);
    }
    if (!arena->header)
        return;
    leave_handle();
    enter();
    cb_threads_note_fork();
}
