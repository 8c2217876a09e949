/* Runs the cases that are named, in the working directory. Run it by tools/dev/bench. */
#include "tests/bench/cases/cases.h"
#include "tests/bench/settings.h"
#include "tests/bench/table.h"

#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>

gboolean quick, alone;

static const struct {
    const char *group, *name;
    void (*run)(void);
} cases[] = {
    {"table", "attached", case_attached},    {"table", "paths", case_paths},
    {"table", "names", case_names},          {"table", "dormant", case_dormant},
    {"table", "excluded", case_excluded},    {"table", "shared", case_shared},
    {"table", "solver", case_solver},        {"table", "accuracy", case_accuracy},
    {"table", "query", case_query},          {"more", "direct", case_direct},
    {"more", "group-by", case_group_by},     {"more", "threads", case_threads},
    {"more", "in-process", case_in_process}, {"more", "events", case_events},
    {"more", "attaching", case_attaching},   {"more", "bystander", case_bystander},
    {"more", "memory", case_memory},         {"more", "trace", case_trace},
    {"more", "samples", case_samples},       {"more", "functions", case_functions},
    {"more", "reading", case_reading},       {"more", "openmp", case_openmp},
    {"more", "reduction", case_reduction},   {"more", "ranks", case_ranks},
    {"more", "mpi-calls", case_mpi_calls},   {"more", "mpi-solver", case_mpi_solver},
    {"more", "recipes", case_recipes},
};

static gboolean choose(const char *word, gboolean *chosen)
{
    gboolean found = FALSE;
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        if (strcmp(word, cases[i].name) == 0 || strcmp(word, cases[i].group) == 0)
            found = chosen[i] = TRUE;
    return found;
}

/* A program's peak memory starts from its parent's, which no earlier case may have swollen. */
static gboolean run_in_own_process(void (*run)(void))
{
    const pid_t pid = fork();
    if (pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        run();
        exit(0);
    }
    int status = 0;
    return pid > 0 && waitpid(pid, &status, 0) == pid && status == 0;
}

int main(int argc, char **argv)
{
    gboolean chosen[G_N_ELEMENTS(cases)] = {0}, any = FALSE;
    for (int word = 1; word < argc; word++) {
        if (strcmp(argv[word], "--quick") == 0) {
            quick = TRUE;
        } else if (strcmp(argv[word], "--alone") == 0) {
            alone = TRUE;
        } else if (choose(argv[word], chosen)) {
            any = TRUE;
        } else {
            fprintf(stderr, "bench: no such case as '%s': see --help\n", argv[word]);
            return 2;
        }
    }
    if (!any)
        choose("table", chosen);

    g_unsetenv("CALI_CONFIG"); /* it would turn on a recording in every workload */
    setlinebuf(stdout);
    table_print_head();
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        if (chosen[i] && !run_in_own_process(cases[i].run))
            die("the case '%s' failed", cases[i].name);
    table_print_notes();
    return 0;
}
