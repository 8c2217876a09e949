/* The entry points, which of the program's calls they get, and a call's way through the adapter. */
#include "usdt/adapters/adapters.h"
#include "usdt/adapters/mpi/messages.h"
#include "usdt/adapters/mpi/objects.h"
#include "usdt/adapters/mpi/queries.h"

#include <stdio.h>
#include <unistd.h>
#include <unwind.h>

enum {
#define FUNCTION(name, shape, kind, signature, is_large) INDEX_##name,
#include "usdt/adapters/mpi/functions.def"
#undef FUNCTION
    N_FUNCTIONS
};

/* Each function has two: MPI_ and PMPI_. Their `next` differ if there is another tool. */
static struct hook hooks[2 * N_FUNCTIONS + N_QUERIES];
static struct function functions[N_FUNCTIONS] = {
#define FUNCTION(name, SHAPE, KIND, SIGNATURE, IS_LARGE)                                           \
    {.signature = (SIGNATURE),                                                                     \
     .shape = SHAPE_##SHAPE,                                                                       \
     .kind = CALL_##KIND,                                                                          \
     .is_large = (IS_LARGE),                                                                       \
     .has_few_arguments = sizeof(SIGNATURE) - 1 <= FEW_ARGUMENTS},
#include "usdt/adapters/mpi/functions.def"
#undef FUNCTION
};
static bool is_known, shows_type_free;

__thread struct open_call cali_mpi_open_call __attribute__((tls_model("initial-exec")));

/* ---- At the first call, when MPI's own constructors have run ---- */

static void prepare(struct function *function)
{
    const char *signature = function->signature;
    for (uint8_t i = 0; signature[i]; i++)
        if (signature[i] != '-')
            function->places[signature[i] - FIRST_ROLE] = i + 1;
    /* These take an MPI_Count, but in an MPI that has a _c form of them. */
    if (function->shape == SHAPE_PARTITIONED && !hooks[2UL * INDEX_MPI_Psend_init_c].next)
        function->is_large = true;
    function->is_followed = function->shape >= SHAPE_FREE_REQUEST || strpbrk(signature, "PC");
    if (function->shape == SHAPE_START || function->shape == SHAPE_COMPLETE)
        cali_mpi_prepare_requests(function);
    else
        cali_mpi_prepare_transfer(function);
}

static void stand_aside(void)
{
    const void *function = cali_modules_find("PMPI_Init");
    struct module library = {.file = ""};
    cali_module_at(function ? function : hooks[2UL * INDEX_MPI_Init].next, &library);
    if (!cali_adapter_is_quiet)
        dprintf(STDERR_FILENO,
                "cali-bpf: MPI calls are not recorded: %s has the ABI of neither Open MPI, MPICH "
                "nor MPI 5\n",
                *library.file ? library.file : "the program's MPI");
}

static void start(void)
{
    if (!(is_known = cali_mpi_open())) {
        stand_aside();
        return;
    }
    for (size_t i = 0; i < N_FUNCTIONS; i++)
        prepare(&functions[i]);
    cali_mpi_learn_threading();
    struct process *process = cali_usdt_find_process();
    if (!__atomic_load_n(&process->initialized, __ATOMIC_RELAXED))
        __atomic_store_n(&process->begun_by_adapter, true, __ATOMIC_RELAXED);
}

/* ---- A call ---- */

/* Within another call, as from an attribute's delete function, MPI may hold a lock of its own. */
static void note_free(const struct function *function, const uintptr_t *arguments, bool is_nested)
{
    if (!arguments[0] || (function->shape == SHAPE_FREE_TYPE &&
                          !__atomic_load_n(&cali_mpi_is_threaded, __ATOMIC_RELAXED)))
        return;
    const bool is_locked = !is_nested && lock_tables();
    cali_mpi_note_free(handle_at((const void *)arguments[0], 0));
    unlock_tables(&is_locked);
}

static __attribute__((noinline)) int follow(const struct call *call, bool is_recorded)
{
    const struct function *function = call->function;
    struct traffic *traffic = call->traffic;
    switch (call->shape) {
    case SHAPE_FREE_REQUEST:
        if (pointer_of(call, REQUESTS))
            cali_mpi_remove_request(handle_at(pointer_of(call, REQUESTS), 0));
        break;
    case SHAPE_FREE:
    case SHAPE_FREE_TYPE:
        note_free(function, call->arguments, false);
        break;
    case SHAPE_SESSION:
        cali_mpi_note_session();
        break;
    default:
        break;
    }
    const bool is_described =
        call->shape < SHAPE_FREE_REQUEST && (is_recorded || has(call, NEW_PERSISTENT));
    const int result = is_described
                           ? function->handler(function, call->next, call->arguments, traffic)
                           : forward_call(call);
    if (result == MPI_SUCCESS && has(call, NEW_HANDLE))
        cali_mpi_note_free(handle_at(pointer_of(call, NEW_HANDLE), 0));
    return result;
}

/* `region` is 0 for a call that is none. */
static int make_call(const struct function *function, uint64_t region, void *next,
                     uintptr_t *arguments)
{
    /* A call that --exclude leaves out may start a request for one that it does not. */
    const bool is_marked = call_begin(region, cali_mpi_open_call.return_address);
    const bool is_recorded = is_marked || (region && is_anybody_recording());
    struct group group = {0};
    struct traffic traffic = {.kind = CALL_LOCAL, .peer = -1, .group = &group};
    if (!is_recorded && region && __atomic_load_n(&cali_mpi_has_active_requests, __ATOMIC_RELAXED))
        cali_mpi_forget_active_requests();
    const int result = __builtin_expect(function->is_followed, 0)
                           ? follow(&(struct call){function, function->signature, function->shape,
                                                   next, arguments, &traffic, 0, false},
                                    is_recorded)
                       : is_recorded ? function->handler(function, next, arguments, &traffic)
                                     : forward(function, next, arguments);
    call_end(region, is_marked ? &traffic : NULL);
    return result;
}

static void end_abandoned_call(void)
{
    const struct cali_abi_thread *thread = cali_self_by_offset_();
    const uint64_t top = thread ? (cali_position_(thread) - 1) & CALI_ABI_DEPTH_MASK : UINT64_MAX;
    cali_mpi_open_call.place = NULL;
    for (size_t i = 0; top < CALI_ABI_MAX_DEPTH && i < N_FUNCTIONS; i++) {
        const uint64_t region = __atomic_load_n(&functions[i].region, __ATOMIC_RELAXED);
        if (region == thread->stack[top].name)
            cali_usdt_pop(region);
    }
}

/* An error handler may leave a call by longjmp. A later call then has the same place, or its
 * callers have written over the first one's return address. */
__attribute__((no_sanitize("address"))) static bool is_abandoned(void *const *place)
{
    const struct open_call *open = &cali_mpi_open_call;
    return place == open->place || *open->place != open->return_address;
}

static __attribute__((noinline)) int make_rare_call(struct function *function, void *next,
                                                    uintptr_t *arguments, void *const *place)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if ((uintptr_t)place < (uintptr_t)cali_mpi_open_call.place && !is_abandoned(place)) {
        if (function->shape == SHAPE_FREE || function->shape == SHAPE_FREE_TYPE)
            note_free(function, arguments, true);
        return forward(function, next, arguments);
    }
    const int saved_errno = errno;
    if (cali_mpi_open_call.place && is_abandoned(place))
        end_abandoned_call();
    cali_mpi_open_call = (struct open_call){place, *place};
    pthread_once(&once, start);
    const bool is_init = function->shape == SHAPE_INIT,
               is_finalize = function->shape == SHAPE_FINALIZE;
    if (is_finalize && cali_mpi_before_finalize && cali_mpi_is_running())
        cali_mpi_before_finalize();
    const uint64_t region = is_known &&
                                    (function->shape != SHAPE_FREE_TYPE ||
                                     __atomic_load_n(&shows_type_free, __ATOMIC_RELAXED)) &&
                                    !__atomic_load_n(&cali_adapter_is_quiet, __ATOMIC_RELAXED)
                                ? cali_mpi_name(hooks[2 * (function - functions)].name)
                                : 0;
    if (!is_init && !is_finalize)
        __atomic_store_n(&function->region, region, __ATOMIC_RELEASE);
    errno = saved_errno;
    const int result = make_call(function, region, next, arguments);
    if (is_init && result == MPI_SUCCESS) {
        cali_mpi_learn_threading();
        if (cali_mpi_after_init)
            cali_mpi_after_init();
    }
    cali_mpi_open_call.place = NULL;
    return result;
}

static __attribute__((noinline)) int make_dormant_call(const struct function *function, void *next,
                                                       uintptr_t *arguments, uint64_t region,
                                                       struct cali_abi_thread *thread)
{
    cali_open_(thread, region);
    const int result = forward(function, next, arguments);
    cali_close_(thread, region);
    cali_mpi_open_call.place = NULL;
    return result;
}

static __attribute__((noinline)) int make_other_call(const struct function *function, void *next,
                                                     uintptr_t *arguments, uint64_t region)
{
    const int result = make_call(function, region, next, arguments);
    cali_mpi_open_call.place = NULL;
    return result;
}

/* It only chooses, and so needs no frame. `place` is that of the call's return address. */
static __attribute__((noinline)) int enter(struct function *function, void *next,
                                           uintptr_t *arguments, void *const *place)
{
    const uint64_t region = __atomic_load_n(&function->region, __ATOMIC_ACQUIRE);
    if (__builtin_expect(!region || cali_mpi_open_call.place, 0))
        return make_rare_call(function, next, arguments, place);
    cali_mpi_open_call = (struct open_call){place, *place};
    struct cali_abi_thread *thread = cali_self_by_offset_();
    if (__builtin_expect(!thread || function->is_followed, 0))
        return make_other_call(function, next, arguments, region);
    const uint64_t listeners = cali_listeners_(thread);
    if (!listeners && !__atomic_load_n(&cali_mpi_has_active_requests, __ATOMIC_RELAXED))
        return make_dormant_call(function, next, arguments, region, thread);
    if (listeners & RECORDER_BITS && function->shortcut &&
        !__atomic_load_n(&cali_mpi_is_threaded, __ATOMIC_RELAXED) &&
        !__atomic_load_n(&cali_mpi_traces_messages, __ATOMIC_RELAXED))
        return function->shortcut(function, next, arguments);
    return make_other_call(function, next, arguments, region);
}

/* ---- The entry points ---- */

/* Their personality routine, which the unwinder calls when an error handler's exception passes. A
 * cleanup attribute would do the same, but would need libgcc. */
__attribute__((used, visibility("hidden"))) _Unwind_Reason_Code
cali_mpi_unwind(int version, _Unwind_Action actions)
{
    (void)version;
    if (actions & _UA_CLEANUP_PHASE)
        end_abandoned_call();
    return _URC_CONTINUE_UNWIND;
}

#ifdef __GCC_HAVE_DWARF2_CFI_ASM
#define SET_PERSONALITY __asm__(".cfi_personality 0x1b, cali_mpi_unwind") /* pcrel, sdata4 */
#else
#define SET_PERSONALITY (void)0
#endif

// clang-format off
/* Beyond the function's last argument there may be no stack to read. */
#define IF_GIVEN(n, index) ((n) > (index) ? a##index : 0)
#define ENTRY(name, hook, n) \
    static int name(uintptr_t a0, uintptr_t a1, uintptr_t a2, uintptr_t a3, uintptr_t a4, \
                    uintptr_t a5, uintptr_t a6, uintptr_t a7, uintptr_t a8, uintptr_t a9, \
                    uintptr_t a10, uintptr_t a11, uintptr_t a12) \
    { \
        uintptr_t few[FEW_ARGUMENTS] = {a0, a1, a2, a3, a4, a5, IF_GIVEN(n, 6)}; \
        uintptr_t many[MAX_ARGUMENTS] = { \
            a0, a1, a2, a3, a4, a5, IF_GIVEN(n, 6), IF_GIVEN(n, 7), IF_GIVEN(n, 8), \
            IF_GIVEN(n, 9), IF_GIVEN(n, 10), IF_GIVEN(n, 11), IF_GIVEN(n, 12)}; \
        SET_PERSONALITY; \
        return enter(&functions[(hook) / 2], hooks[hook].next, (n) <= FEW_ARGUMENTS ? few : many, \
                     (void *const *)__builtin_frame_address(0) + 1); \
    }
#define FUNCTION(name, shape, kind, signature, is_large) \
    ENTRY(wrap_##name, 2UL * INDEX_##name, sizeof(signature) - 1) \
    ENTRY(wrap_P##name, 2UL * INDEX_##name + 1, sizeof(signature) - 1)
#include "usdt/adapters/mpi/functions.def"
#undef FUNCTION

static struct hook hooks[2 * N_FUNCTIONS + N_QUERIES] = {
#define FUNCTION(NAME, shape, kind, signature, is_large) \
    {.name = #NAME, .wrapper = wrap_##NAME}, \
    {.name = "P" #NAME, .wrapper = wrap_P##NAME, .is_filtered = true},
#include "usdt/adapters/mpi/functions.def"
#undef FUNCTION
};
// clang-format on

/* A call of PMPI_ asks not to be profiled, unless it stands for the program's call of MPI_: in a
 * Fortran binding, or in a tool's wrapper that the program reaches without the dynamic linker. */
static bool stands_for_program(const struct module *module, const struct hook *hook)
{
    static const char *const bindings[] = {"mpi_init_", "mpi_init__", "mpi_init", "MPI_INIT",
                                           "mpi_init_f08_"};
    for (size_t i = 0; i < sizeof bindings / sizeof *bindings; i++)
        if (cali_module_find(module, bindings[i]))
            return true;
    return cali_module_find(module, hook->name + 1) && !cali_module_find(module, "PMPI_Comm_rank");
}

void cali_adapter_take_wishes(const char *words)
{
    if (adapters_list_has(words, MPI_WISH_MESSAGES))
        __atomic_store_n(&cali_mpi_traces_messages, true, __ATOMIC_RELAXED);
    if (adapters_list_has(words, MPI_WISH_GAPS))
        __atomic_store_n(&cali_mpi_times_gaps, true, __ATOMIC_RELAXED);
    if (cali_mpi_is_wished(words, "MPI_Type_free"))
        __atomic_store_n(&shows_type_free, true, __ATOMIC_RELAXED);
    cali_mpi_choose_queries(words);
}

__attribute__((constructor)) static void on_load(void)
{
    cali_mpi_prepare_queries(&hooks[2UL * N_FUNCTIONS]);
    cali_hooks_install(hooks, sizeof hooks / sizeof *hooks, stands_for_program);
}
