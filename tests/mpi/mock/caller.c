/* A program, or a plug-in's work, with no marks. Its arguments are the steps to take. */
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef MANAGER
#include <caliper/cali-manager.h>
#include <caliper/cali.h>
#endif

#define WORLD MPI_COMM_WORLD

static int out[8] = {7}, in[8];
static MPI_Request requests[3] = {MPI_REQUEST_NULL, MPI_REQUEST_NULL, MPI_REQUEST_NULL};

int (*volatile barrier_in_data)(MPI_Comm) = MPI_Barrier;
int take_steps(char **steps);

/* Not inline: an address that is taken before the adapter is loaded stays the function's own. */
static __attribute__((noinline)) int call_barriers(void)
{
    int (*volatile taken)(MPI_Comm) = MPI_Barrier;
    int (*found)(MPI_Comm) = dlsym(RTLD_DEFAULT, "MPI_Barrier");
    return MPI_Barrier(WORLD) | barrier_in_data(WORLD) | taken(WORLD) | found(WORLD) |
           PMPI_Barrier(WORLD) | (taken != barrier_in_data);
}

#ifdef MANAGER
static int take_caliper_step(const char *step)
{
    static cali_ConfigManager manager;
    if (strcmp(step, "flush") == 0) {
        cali_ConfigManager_flush(&manager);
    } else if (strcmp(step, "mark") == 0) {
        CALI_MARK_BEGIN("marked");
        CALI_MARK_END("marked");
    } else if (strncmp(step, "set:", 4) == 0) {
        cali_config_set("CALI_CONFIG", step + 4);
    } else {
        cali_ConfigManager_add(cali_ConfigManager_new(&manager), step);
        cali_ConfigManager_start(&manager);
        return cali_ConfigManager_error(&manager);
    }
    return 0;
}
#else
#define take_caliper_step(step) 1
#endif

// NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker): the steps come in a sensible order
static int take_step(const char *step)
{
#define STEP(name, ...)                                                                            \
    if (strcmp(step, name) == 0)                                                                   \
    return __VA_ARGS__
    STEP("init", MPI_Init(NULL, NULL));
    STEP("finalize", MPI_Finalize());
    STEP("barriers", call_barriers());
    STEP("reduce", MPI_Allreduce(out, in, 3, MPI_INT, MPI_SUM, WORLD) || in[0] != 7);
    STEP("receive", MPI_Irecv(in, 8, MPI_INT, 0, 0, WORLD, &requests[0]));
    STEP("send", MPI_Isend(out, 2, MPI_INT, 0, 0, WORLD, &requests[1]));
    STEP("send-nowhere", MPI_Isend(out, 2, MPI_INT, MPI_PROC_NULL, 0, WORLD, &requests[1]));
    STEP("prepare", MPI_Send_init(out, 5, MPI_INT, 0, 0, WORLD, &requests[2]));
    STEP("start", MPI_Start(&requests[2]));
    STEP("wait", MPI_Waitall(3, requests, MPI_STATUSES_IGNORE));
#if MPI_VERSION >= 4
    STEP("swap", MPI_Isendrecv(out, 4, MPI_INT, 0, 0, in, 8, MPI_INT, 0, 0, WORLD, &requests[0]));
#endif
    STEP("pause", puts("paused") < 0 || fflush(stdout) || getchar() == EOF);
    return take_caliper_step(step);
}
// NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker)

int take_steps(char **steps)
{
    for (; *steps; steps++)
        if (take_step(*steps))
            return fprintf(stderr, "%s failed\n", *steps) > 0;
    return 0;
}

int main(int argc, char **argv)
{
    (void)argc;
    return take_steps(argv + 1);
}
