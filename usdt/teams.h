/*
 * OpenMP's teams. Workers are pooled, so only the call that starts a parallel region tells what
 * they are about to work for. When it is loaded, the library puts stubs (stubs.h) in the GOT for
 * those calls of GCC's runtime and of LLVM's, which is also Intel's. While nobody records, a stub
 * only jumps on. Otherwise the team gets a function of ours to run, in which each worker tells the
 * recorders of its origin (origins.c), runs the region's body, and takes that back.
 *
 * Workers also run tasks after the body, in the barrier that ends the region. So the calls that
 * make tasks have stubs too, and replace a task's function by one more stub.
 *
 * OMPT is not used: GCC's runtime lacks it, and it has room for one tool only.
 */
#pragma once

#include "usdt/modules.h"
#include "usdt/state.h"
#include "usdt/stubs.h"

#pragma GCC visibility push(hidden)

/* One parallel region under way. It lies on the stack of the thread that started it. */
struct team {
    uintptr_t reductions; /* GOMP_parallel_reductions reads these from the start of the data */
    void *body;
    const char *source; /* ";file;function;line;column;;" from LLVM's compilers; else NULL */
    struct stub_call *call;
    struct thread *starter;
    void *observed; /* the observer's */

    /* Only for the copy of the library that has made it. */
    const struct entry *entry;
    const struct team_observer *observer;
    uintptr_t data;
    uint64_t origin;
    int level;
};

/* What the adapter puts in process->team_observer. Each must call the function that it is given,
 * once. */
struct team_observer {
    /* The whole region, on the thread that starts it. */
    void (*team)(void (*run)(struct team *team), struct team *team);
    /* The region's body on one thread, that one included. */
    void (*body)(const struct team *team, bool is_starter, const uintptr_t *words, size_t n_words);
    /* A task of the team in which the thread last ran a body. */
    void (*task)(void *body, struct stub_call *call);
    /* A call that makes tasks, and may wait for them. */
    void (*task_loop)(void *function, struct stub_call *call, size_t n_arguments);
};

/* A function of the runtime that has a stub. */
struct entry {
    const char *name;
    /* As cali_usdt_handle_stub. */
    void *(*handle)(const struct entry *entry, struct stub_call *call);
    uint8_t n_arguments;
    uint8_t detail; /* for `handle` */
    void **next;    /* where the function's address is kept */
};

/* Once for each entry, in a constructor. The entry must stay. */
void *cali_usdt_stub_for(struct entry *entry);
/* The library's own entries, which have no `next` yet. */
struct entry *cali_usdt_team_entries(void);
#define N_TEAM_ENTRIES 16
#define MOST_ENTRIES 64

/* A thread is timed from its first mark, so this makes one: all until the first parallel region is
 * serial work. Call it once there is an observer. */
void cali_usdt_begin_serial_work(void);

/* Call it before a stub takes the place of this function, which is the first of its name. False
 * unless lazy binding would surely give it: two runtimes may be loaded privately, and a program
 * that mixed them would go wrong. */
bool cali_usdt_adopt_function(const char *name, const void *function);

#pragma GCC visibility pop
