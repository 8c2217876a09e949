/* The puppet's steps that leave a mark, a region or the usual surroundings by a side door. */
#include "puppet.h"

#include <caliper/cali.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static sigjmp_buf way_out;
static char **on_alarm;
static volatile sig_atomic_t alarms;

static void mark_until_alarm(void)
{
    const int before = alarms;
    ualarm(2000, 0);
    while (alarms == before) {
        CALI_MARK_BEGIN("hot");
        CALI_MARK_END("hot");
    }
}

static void perform_on_alarm(int number)
{
    (void)number;
    perform(on_alarm);
    alarms++;
}

/* interrupted { steps }: the steps run in a signal handler, most likely in the middle of a mark. */
STEP(interrupted, "interrupted")
{
    on_alarm = take_block(script);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = perform_on_alarm}, NULL);
    if (!sigsetjmp(way_out, 1))
        mark_until_alarm();
}

STEP(jump_out, "jump-out")
{
    siglongjmp(way_out, 1);
}

/* Six iterations, of which every second one skips both its own end and that of a region in it. */
STEP(careless_loop, "careless-loop")
{
    CALI_MARK_LOOP_BEGIN(loop, "careless");
    for (int i = 0; i < 6; i++) {
        CALI_MARK_ITERATION_BEGIN(loop, i);
        CALI_MARK_BEGIN("body");
        if (i % 2 == 0)
            continue;
        CALI_MARK_END("body");
        CALI_MARK_ITERATION_END(loop);
    }
    CALI_MARK_LOOP_END(loop);
}

/* Tells of each SIGUSR1, until a SIGUSR2. */
STEP(count_signals, "count-signals")
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGUSR1);
    sigaddset(&set, SIGUSR2);
    sigprocmask(SIG_BLOCK, &set, NULL);
    say("paused");
    for (int count = 1; sigwaitinfo(&set, NULL) == SIGUSR1; count++)
        say("signals %d", count);
}

STEP(own_network, "own-network")
{
    REQUIRE(unshare(CLONE_NEWNET) == 0);
}

STEP(forbid_sockets, "forbid-sockets")
{
    struct sock_filter filter[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_socket, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    const struct sock_fprog program = {sizeof filter / sizeof *filter, filter};
    REQUIRE(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    REQUIRE(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0);
}

/* Pauses in strict seccomp mode. */
STEP(strict, "strict")
{
    char byte;
    REQUIRE(prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT) == 0);
    say("paused");
    syscall(SYS_exit, read(STDIN_FILENO, &byte, 1) != 1);
}
