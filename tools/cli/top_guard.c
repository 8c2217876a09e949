#include "tools/cli/top_guard.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* The child of a process with threads: it makes system calls only. */
static int stand_guard(int fd, const struct termios *ours, const struct termios *usual,
                       const char *leave)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    prctl(PR_SET_NAME, "restore-tty");
    dup2(fd, STDIN_FILENO);
    closefrom(STDERR_FILENO + 1); /* or the probes would last as long as we do */
    char nothing;
    struct termios now;
    if (read(STDIN_FILENO, &nothing, 1) != 0 || tcgetattr(STDOUT_FILENO, &now) != 0)
        return 1;
    if (now.c_lflag == ours->c_lflag) /* unless a shell has already set modes of its own */
        tcsetattr(STDOUT_FILENO, TCSANOW, usual);
    return write(STDOUT_FILENO, leave, strlen(leave)) < 0;
}

CbGuard cb_guard_start(const struct termios *usual, const char *leave)
{
    struct termios ours;
    int ends[2];
    if (tcgetattr(STDOUT_FILENO, &ours) != 0 || pipe2(ends, O_CLOEXEC) != 0)
        return (CbGuard){-1, -1};
    const pid_t pid = fork();
    if (pid == 0)
        _exit(stand_guard(ends[0], &ours, usual, leave));
    close(ends[0]);
    return (CbGuard){pid, ends[1]};
}

void cb_guard_dismiss(const CbGuard *guard)
{
    if (guard->pid > 0) {
        kill(guard->pid, SIGKILL);
        waitpid(guard->pid, NULL, 0);
    }
    if (guard->fd >= 0)
        close(guard->fd);
}
