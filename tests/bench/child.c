#include "tests/bench/child.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

void die(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    fprintf(stderr, "bench: %s\n", message);
    exit(1);
}

static void set_up(void *unused G_GNUC_UNUSED)
{
    dup2(STDOUT_FILENO, STDERR_FILENO);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
}

Child child_start(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    Child child = {.command = g_strdup_vprintf(format, arguments)};
    va_end(arguments);

    g_auto(GStrv) argv = NULL;
    GError *error = NULL;
    int in = -1, out = -1;
    if (!g_shell_parse_argv(child.command, NULL, &argv, &error) ||
        !g_spawn_async_with_pipes(NULL, argv, NULL, G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_SEARCH_PATH,
                                  set_up, NULL, &child.pid, &in, &out, NULL, &error))
        die("%s: %s", child.command, error->message);
    child.in = fdopen(in, "w");
    child.out = fdopen(out, "r");
    return child;
}

char *child_expect(const Child *child, const char *prefix)
{
    g_autoptr(GString) skipped = g_string_new(NULL);
    char line[1024];
    while (fgets(line, sizeof line, child->out)) {
        if (g_str_has_prefix(line, prefix))
            return g_strdup(line);
        g_string_append(skipped, line);
    }
    die("%s ended early:\n%s", child->command, skipped->str);
}

void child_await(const Child *child, const char *prefix)
{
    g_free(child_expect(child, prefix));
}

char *child_finish(const Child *child, int signal)
{
    fclose(child->in);
    if (signal)
        kill(child->pid, signal);

    GString *output = g_string_new(NULL);
    char block[4096];
    for (size_t size; (size = fread(block, 1, sizeof block, child->out));)
        g_string_append_len(output, block, (gssize)size);
    fclose(child->out);

    int status = 0;
    if (waitpid(child->pid, &status, 0) < 0 || status != 0)
        die("%s failed (wait status %#x):\n%s", child->command, status, output->str);
    g_free(child->command);
    return g_string_free(output, FALSE);
}
