#include "tools/cli/top_screen.h"

#include "loader/base/error.h"
#include "loader/base/linux_abi.h"
#include "tools/top/browser.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <termios.h>
#include <unistd.h>

#define NCURSES_WIDECHAR 1
#include <curses.h>
#include <term.h>
#undef lines /* term.h defines every capability's long name */

#define CONTROL(letter) ((letter)&037)
#define WAIT_MS 50
#define ESCAPE_DELAY_MS 50

/* A small process that puts the terminal right if this one dies with it taken over, even by
 * SIGKILL. */
typedef struct {
    pid_t pid;
    int fd;
} Guard;

/* The child of a process with threads: it makes system calls only. */
static int stand_guard(int fd, const struct termios *ours, const struct termios *usual,
                       const char *leave)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    prctl(PR_SET_NAME, "restore-tty");
    dup2(fd, STDIN_FILENO);
    /* Or the probes would last as long as we do. A kernel without this call has none of them. */
    syscall(CB_SYS_CLOSE_RANGE, STDERR_FILENO + 1, ~0U, 0);
    char nothing;
    struct termios now;
    if (read(STDIN_FILENO, &nothing, 1) != 0 || tcgetattr(STDOUT_FILENO, &now) != 0)
        return 1;
    if (now.c_lflag == ours->c_lflag) /* unless a shell has already set modes of its own */
        tcsetattr(STDOUT_FILENO, TCSANOW, usual);
    return write(STDOUT_FILENO, leave, strlen(leave)) < 0;
}

/* `usual` are the modes from before the terminal was taken over, and `leave` is written to it. */
static Guard start_guard(const struct termios *usual, const char *leave)
{
    struct termios ours;
    int ends[2];
    if (tcgetattr(STDOUT_FILENO, &ours) != 0 || pipe2(ends, O_CLOEXEC) != 0)
        return (Guard){-1, -1};
    const pid_t pid = fork();
    if (pid == 0) {
        close(ends[1]);
        _exit(stand_guard(ends[0], &ours, usual, leave));
    }
    close(ends[0]);
    return (Guard){pid, ends[1]};
}

static void stop_guard(const Guard *guard)
{
    if (guard->pid > 0) {
        kill(guard->pid, SIGKILL);
        waitpid(guard->pid, NULL, 0);
    }
    if (guard->fd >= 0)
        close(guard->fd);
}

static void mask_screen_signals(int how)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGWINCH);
    sigaddset(&set, SIGTSTP);
    pthread_sigmask(how, &set, NULL);
}

static const char *capability(const char *name)
{
    const char *text = tigetstr(name);
    return text ? text : "";
}

gboolean cb_screen_prepare(GError **error)
{
    if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO))
        return cb_fail(error, "top needs a terminal; in a script, use `cali-bpf attach` and "
                              "`cali-bpf report`");
    g_unsetenv("COLUMNS"); /* with either, ncurses would not follow the window's size */
    g_unsetenv("LINES");
    int reason;
    const gboolean known = setupterm(NULL, STDOUT_FILENO, &reason) == OK;
    const gboolean able = known && *capability("cup");
    if (known)
        del_curterm(cur_term);
    mask_screen_signals(SIG_BLOCK);
    const char *type = g_getenv("TERM");
    return able || cb_fail(error, "top cannot draw on a terminal of type '%s'; try TERM=xterm",
                           type ? type : "");
}

static void draw(CbBrowser *browser)
{
    static const attr_t attributes_of[] = {
        [CB_EMPHASIS_PLAIN] = A_NORMAL, [CB_EMPHASIS_BOLD] = A_BOLD, [CB_EMPHASIS_BAR] = A_REVERSE};
    g_autoptr(GArray) page =
        cb_browser_draw(browser, (guint)COLS, (guint)LINES, g_get_charset(NULL));
    erase();
    for (int y = 0; y < LINES; y++) {
        const CbScreenLine *line = &g_array_index(page, CbScreenLine, y);
        attr_set(attributes_of[line->emphasis], 0, NULL);
        mvhline(y, 0, ' ' | attributes_of[line->emphasis], COLS);
        mvaddstr(y, 0, line->left);
        mvaddstr(y, COLS - (int)strlen(line->right), line->right);
    }
    refresh();
}

/* 0 for a key that means nothing to a browser. */
static gunichar translate(int kind, wint_t key)
{
    static const struct {
        wint_t code;
        gunichar key;
    } keys[] = {
        {KEY_UP, CB_KEY_UP},           {KEY_DOWN, CB_KEY_DOWN},     {KEY_LEFT, CB_KEY_LEFT},
        {KEY_RIGHT, CB_KEY_RIGHT},     {KEY_PPAGE, CB_KEY_PAGE_UP}, {KEY_NPAGE, CB_KEY_PAGE_DOWN},
        {KEY_HOME, CB_KEY_HOME},       {KEY_END, CB_KEY_END},       {KEY_ENTER, '\n'},
        {KEY_BACKSPACE, CB_KEY_ERASE},
    };
    if (kind == OK)
        return key == '\177' || key == '\b' ? CB_KEY_ERASE : key == '\r' ? '\n' : key;
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++)
        if (keys[i].code == key)
            return keys[i].key;
    return 0;
}

/* FALSE to quit. */
static gboolean obey(CbBrowser *browser, gunichar key)
{
    if (key == CONTROL('Z'))
        kill(0, SIGTSTP);
    else if (key == CONTROL('L'))
        clearok(curscr, TRUE);
    else if (key)
        return key != CONTROL('C') && key != CONTROL('\\') && cb_browser_press(browser, key);
    return TRUE;
}

static void show(CbBrowser *browser, double interval_us, const gint *stop)
{
    gint64 looked_us = g_get_monotonic_time();
    draw(browser);
    while (!g_atomic_int_get(stop)) {
        struct pollfd input = {STDIN_FILENO, POLLIN, 0};
        if (poll(&input, 1, WAIT_MS) > 0 && input.revents & ~POLLIN)
            return;
        gboolean changed = FALSE;
        wint_t key;
        for (int kind; (kind = get_wch(&key)) != ERR; changed = TRUE)
            if (!obey(browser, translate(kind, key)))
                return;
        if ((double)(g_get_monotonic_time() - looked_us) >= interval_us) {
            looked_us = g_get_monotonic_time();
            cb_browser_tick(browser);
            changed = TRUE;
        }
        if (changed)
            draw(browser);
    }
}

void cb_screen_run(const CbSnapshotSource *source, double interval_seconds, const gint *stop)
{
    g_autoptr(CbBrowser) browser = cb_browser_new(source);
    struct termios usual;
    tcgetattr(STDOUT_FILENO, &usual);
    initscr();
    raw(); /* so that Ctrl-S cannot freeze it */
    noecho();
    g_autofree char *leave = g_strconcat(capability("sgr0"), capability("cnorm"),
                                         capability("rmkx"), capability("rmcup"), NULL);
    const Guard guard = start_guard(&usual, leave);
    keypad(stdscr, TRUE);
    nodelay(stdscr, TRUE);
    set_escdelay(ESCAPE_DELAY_MS);
    curs_set(0);
    mask_screen_signals(SIG_UNBLOCK);
    show(browser, interval_seconds * G_USEC_PER_SEC, stop);
    mask_screen_signals(SIG_BLOCK);
    endwin();
    stop_guard(&guard);
}
