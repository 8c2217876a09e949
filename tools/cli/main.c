/* Picks the subcommand, and turns its failure into a message and an exit status. */
#include "loader/base/optional.h"
#include "loader/base/text.h"
#include "tools/cli/cli.h"

#include <errno.h>
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct {
    const char *name;
    int (*run)(int argc, char **argv, GError **error);
    const char *summary;
} Command;

static const Command commands[] = {
    {"attach", cb_cmd_attach, "Record programs that are running"},
    {"run", cb_cmd_run, "Run a command and record it"},
    {"fprof", cb_cmd_fprof, "Sample a program, and show the cost of each function"},
    {"ecount", cb_cmd_ecount, "Count a program's processor and kernel events"},
    {"dcache", cb_cmd_dcache, "Show where a program misses the data cache"},
    {"report", cb_cmd_report, "Show where the time went in a recording"},
    {"query", cb_cmd_query, "Ask a recording anything, in CalQL"},
#ifdef CALI_BPF_LUA
    {"advise", cb_cmd_advise, "Say what to mend first, and how"},
#endif
    {"export", cb_cmd_export, "Write a recording for another tool"},
    {"bench", cb_cmd_bench, "Time repeated runs of a command and of its regions"},
    {"diff", cb_cmd_diff, "Compare two recordings, and tell change from noise"},
#ifdef CALI_BPF_TOP
    {"top", cb_cmd_top, "Watch regions live, or browse a recording"},
#endif
#ifdef CALI_BPF_SERVE
    {"serve", cb_cmd_serve, "Offer regions' totals to Prometheus"},
#endif
    {"snapshot", cb_cmd_snapshot, "Show where every thread of a process is right now"},
    {"list", cb_cmd_list, "Show the probes in a file or process"},
    {"env", cb_cmd_env, "Print the variables that load adapters, such as MPI's"},
    {"doctor", cb_cmd_doctor, "Check what this machine allows"},
};

static void print_help(FILE *out)
{
    fputs("Usage:\n  cali-bpf COMMAND [OPTION...]\n\n"
          "Profile the marked regions of running programs.\n\nCommands:\n",
          out);
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
        fprintf(out, "  %-10s %s\n", commands[i].name, commands[i].summary);
    fputs("\nOptions:\n"
          "  -h, --help     Show this help; `cali-bpf COMMAND --help` shows a command's\n"
          "  -V, --version  Show the version\n\n"
          "Example:\n  cali-bpf run -- ./solver\n  sudo cali-bpf attach -p 4242\n"
          "  cali-bpf report\n",
          out);
}

static void refuse_command(const char *word, GError **error)
{
    if ((strcmp(word, "advise") == 0 && !cb_is_built(CB_OPTIONAL_LUA, error)) ||
        (strcmp(word, "top") == 0 && !cb_is_built(CB_OPTIONAL_TOP, error)) ||
        (strcmp(word, "serve") == 0 && !cb_is_built(CB_OPTIONAL_SERVE, error)))
        return;
    CbSuggestion suggestion = {.typed = word};
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
        cb_suggestion_offer(&suggestion, commands[i].name);
    g_autofree char *advice = cb_suggestion_text(
        &suggestion, "`cali-bpf run` or `cali-bpf attach` records a program, and `cali-bpf --help` "
                     "lists the rest");
    if (word[0] == '-')
        cb_fail_usage(error, "the command comes first, before %s; `cali-bpf --help` lists them",
                      word);
    else
        cb_fail_usage(error, "unknown command '%s'; %s", word, advice);
}

static int dispatch(int argc, char **argv, GError **error)
{
    char *help[] = {NULL, "--help", NULL};
    if (argc == 2 && strcmp(argv[0], "help") == 0) {
        help[0] = argv[1];
        argv = help;
    }
    if (g_strv_contains((const char *[]){"--help", "-h", "help", NULL}, argv[0])) {
        print_help(stdout);
        return 0;
    }
    if (g_strv_contains((const char *[]){"--version", "-V", NULL}, argv[0])) {
        puts("cali-bpf " CALI_BPF_VERSION);
        return 0;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++) {
        if (strcmp(argv[0], commands[i].name) == 0) {
            g_autofree char *name = g_strconcat("cali-bpf ", argv[0], NULL);
            g_set_prgname(name);
            return commands[i].run(argc, argv, error);
        }
    }
    refuse_command(argv[0], error);
    return 2;
}

/* An exit handler, since GOption exits by itself after --help. */
static void check_stdout(void)
{
    if (fflush(stdout) != 0)
        cb_say("cannot write to standard output: %s", g_strerror(errno));
    else if (ferror(stdout))
        cb_say("cannot write to standard output");
    else
        return;
    _exit(1);
}

int main(int argc, char **argv)
{
    /* The character set only: numbers and messages are the same in every locale. */
    setlocale(LC_CTYPE, "");
    atexit(check_stdout);
    g_autofree char *called = g_path_get_basename(argc > 0 ? argv[0] : "");
    gboolean is_cali_query = strcmp(called, "cali-query") == 0;
    if (is_cali_query)
        g_set_prgname(called);
    if (argc < 2 && !is_cali_query) {
        print_help(stderr);
        return 2;
    }

    g_autoptr(GError) error = NULL;
    int status =
        is_cali_query ? cb_cmd_query(argc, argv, &error) : dispatch(argc - 1, argv + 1, &error);
    if (!error)
        return status;
    cb_say("%s", error->message);
    return g_error_matches(error, CB_ERROR, CB_ERROR_USAGE) ? 2 : 1;
}
