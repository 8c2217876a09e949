/*
 * The in-process collector as the annotation library sees it: a shared object that is loaded only
 * when something asks for it, and may be older or newer than the program. So its table only grows
 * at the end, and it puts the table's size in process->collector_size.
 */
#pragma once

#include "usdt/handshake.h"
#include "usdt/job.h"
#include "usdt/state.h"

#include <cali-bpf/region_stats.h>
#include <caliper/cali-manager.h>

#define COLLECTOR_ENTRY "cali_collector_open_1" /* a collector_entry */

/* A program is profiled by its settings only if one of these has a value. */
#define ASKING_SETTINGS                                                                            \
    "CALI_CONFIG", "CALI_CONFIG_PROFILE", "CALI_CONFIG_FILE", "CALI_SERVICES_ENABLE"

/* Lists of these are newest first. */
struct setting {
    struct setting *next;
    const char *recipe; /* of a manager's default; NULL: any */
    const char *key, *value;
};

struct channel;

typedef void (*cali_bpf_text_fn)(const char *bytes, size_t size, void *data);

enum manager_op {
    MANAGER_START,
    MANAGER_STOP,
    MANAGER_FLUSH,
    MANAGER_DELETE
};

enum recipe_text {
    RECIPE_DESCRIPTION,
    RECIPE_DOCUMENTATION
};

enum job_event {
    JOB_BEGINS, /* MPI_Init has returned */
    JOB_ENDS    /* MPI_Finalize is about to begin */
};

/* What each takes beside `id`, and after the semicolon what it gives. */
enum channel_op {
    CHANNEL_CREATE, /* text, flags, settings; id */
    CHANNEL_DELETE,
    CHANNEL_START,
    CHANNEL_STOP,
    CHANNEL_FLUSH, /* flags */
    CHANNEL_CLEAR,
    CHANNEL_PUSH,            /* marks, each with its operand in place of the stamp */
    CHANNEL_DESCRIBE,        /* ; its name in text, and in flags whether it is active */
    CHANNEL_FIND,            /* ; the same and the id, of the first from that id on */
    CHANNEL_LIST_SETTINGS,   /* visit */
    CHANNEL_ADD_METADATA,    /* one setting */
    CHANNEL_REPORT,          /* text, sink */
    CHANNEL_MAKE_COLLECTIVE, /* ; channel, for make_collective, unless that is done at its start */
    CHANNEL_FLUSH_COLLECTIVELY /* ; channel, for flush_collectively, if it reduces anything */
};

/* One of <caliper/cali_channels.h>. */
struct channel_call {
    enum channel_op op;
    int flags;
    cali_id_t id;
    const char *text;
    const struct setting *settings;
    const struct cali_abi_mark *marks;
    size_t n_marks;
    struct channel *channel;
    cali_bpf_extra_fn visit;
    cali_bpf_text_fn sink;
    void *data;
};

struct recipes; /* what the collector keeps for a ConfigManager */

/* What each takes, and after the semicolon what `visit` gets. */
enum recipes_op {
    RECIPES_ADD,   /* text, channels, both flags; the extras */
    RECIPES_CHECK, /* text, allows_extras; the recipes' options, by cali_bpf_option_part */
    RECIPES_ADD_CONFIG_SPEC, /* text, and keeps_apart if the program makes its channels; the name */
    RECIPES_ADD_OPTION_SPEC, /* text */
    RECIPES_LOAD,            /* text */
    RECIPES_LIST,            /* text or NULL; that recipe's documentation, or all descriptions */
    RECIPES_LEND,            /* channels, and in id the index, which becomes that channel's id */
    RECIPES_DELETE
};

struct manager_call {
    enum recipes_op op;
    bool allows_extras, keeps_apart;
    struct recipes **recipes;       /* NULL: a new manager's, for this call only */
    const struct setting *defaults; /* to be added first, in this order */
    struct channel **channels;
    const char *text;
    cali_id_t id;
    cali_bpf_extra_fn visit;
    void *data;
};

struct collector {
    /* In the thread's own marks, and so in signal handlers too: before a mark that follows
     * unrecorded ones, after each mark, and in place of the ring for one that interrupted another.
     */
    void (*prepare)(struct thread *thread);
    void (*fold)(struct thread *thread);
    void (*fold_nested)(struct thread *thread, uint64_t stamp, uint64_t word, uint64_t operand);

    void (*join)(const char *tables);
    void (*configure)(void); /* by the process's settings, in place of any earlier ones */
    void (*flush)(int options);

    /* Every table reaches this far. For the rest, use COLLECTOR_WITH. */

    /* Both give an error's text, to be freed; or NULL. Without `channels`, `add` only checks. */
    char *(*add)(struct channel **channels, const char *config, const struct setting *defaults,
                 cali_bpf_extra_fn extra, void *data);
    char *(*manage)(struct channel *channels, enum manager_op op);
    const char *(*recipe_name)(size_t index);
    const char *(*recipe_text)(const char *recipe, enum recipe_text which);

    int (*regions_start)(unsigned flags);
    int (*regions_stop)(void);
    int (*regions_get)(const char *name, int threads, struct cali_bpf_region_stats *stats);
    int (*regions_each)(cali_bpf_path_fn visit, void *data);
    void (*regions_reset)(const char *name, int threads);

    void (*job_event)(enum job_event event);
    /* The channel is flushed only by the next, which gives an error's text as `manage` does. */
    void (*make_collective)(struct channel *channel);
    char *(*flush_collectively)(struct channel *channel, const void *communicator,
                                cali_bpf_text_fn sink, void *data);

    void (*channel_call)(struct channel_call *call);
    char *(*manager_call)(struct manager_call *call); /* gives an error's text as `add` does */

    /* With 1 and then -1: what the thread allocates in between is not the program's. */
    void (*own_heap)(int step);
};

/* NULL if the program needs a feature that the collector does not know. */
typedef const struct collector *collector_entry(struct process *process);

#pragma GCC visibility push(hidden)

/* load.c: NULL if it cannot be loaded, which is then said on stderr, once. */
const struct collector *cali_usdt_collector(struct process *process);
/* The same, from `file` unless that is NULL or the environment names one. */
const struct collector *cali_usdt_collector_at(struct process *process, const char *file);
/* The collector, if it has been loaded and its table has this member. If the table is too short,
 * that is said, once. */
#define COLLECTOR_WITH(member) cali_usdt_collector_with(offsetof(struct collector, member))
const struct collector *cali_usdt_collector_with(size_t offset);
/* For the rest of the block, allocations count for none of the program's regions. */
#define OWN_HEAP                                                                                   \
    __attribute__((cleanup(cali_usdt_end_own_heap), unused))                                       \
    const struct collector *const own_heap_ = cali_usdt_begin_own_heap()
const struct collector *cali_usdt_begin_own_heap(void);
void cali_usdt_end_own_heap(const struct collector *const *told);
/* Makes a text of the collector's, or NULL, one that this copy of the library may free. In another
 * linker namespace, which has another heap, that leaves the original behind. */
char *cali_usdt_own_text(char *text);

/* Keeps the library at that address loaded. Gives a handle to close, or NULL. */
void *cali_usdt_hold_module(const void *address, int flags);
/* Loads the shared build of this library, if that lies beside the collector. */
void cali_usdt_load_shared_copy(void);

/* launch.c. With BPF: waits until our file is probed. Gives whether we are wanted. */
bool cali_usdt_wait_for_recorder(void);
/* With the in-process collector: loads that and joins the recording, or tells `run` that we cannot.
 */
void cali_usdt_join_run(struct process *process);

/* settings.c. Pushing fails only for want of memory. */
bool cali_usdt_push_setting(struct setting **list, const char *recipe, const char *key,
                            const char *value);
bool cali_usdt_wants_collector(void); /* by the environment */
void cali_usdt_apply_environment(struct process *process);
void cali_usdt_initialize(struct process *process);

#pragma GCC visibility pop
