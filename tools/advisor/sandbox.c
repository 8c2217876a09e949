#include "tools/advisor/rules.h"

#include "loader/base/error.h"
#include "loader/base/text.h"
#include "tools/cali/record.h"

#include <errno.h>
#include <lauxlib.h>
#include <lualib.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define INSTRUCTIONS_PER_HOOK 1000
#define WATCH_US 10000
#define MAX_MESSAGE 1024
/* The names of the two chunks in Lua's messages. A path would be cut short there. */
#define RULE "rule"
#define LIBRARY "library"

typedef enum {
    CRASHED,
    FINISHED,
    FAILED,
    OUT_OF_INSTRUCTIONS,
    OUT_OF_MEMORY,
    OUT_OF_TIME,
} Ending;

/* In memory that the parent shares, so it outlasts any ending. */
typedef struct {
    volatile sig_atomic_t ending;
    volatile sig_atomic_t line;
    char message[MAX_MESSAGE];
} Verdict;

/* The child's. A signal handler needs it too. */
static struct {
    Verdict *verdict;
    CbRuleLimits limits;
    uint64_t instructions;
    uint64_t lua_bytes;
    long first_resident_kib;
} child;

static _Noreturn void end(Ending ending)
{
    child.verdict->ending = ending;
    _exit(0);
}

/* ---- Limits ---- */

/* Lua answers a refusal by collecting garbage and asking again. */
static void *allocate(void *unused G_GNUC_UNUSED, void *block, size_t old_size, size_t size)
{
    const uint64_t others = child.lua_bytes - (block ? old_size : 0);
    if (size > child.limits.memory_bytes - others)
        return NULL;
    void *moved = NULL;
    if (size == 0)
        free(block);
    else if (!(moved = realloc(block, size)))
        return NULL;
    child.lua_bytes = others + size;
    return moved;
}

static void on_step(lua_State *lua, lua_Debug *step)
{
    if (step->event == LUA_HOOKLINE) {
        if (lua_getinfo(lua, "S", step) && strcmp(step->source, "=" RULE) == 0)
            child.verdict->line = step->currentline;
    } else if ((child.instructions += INSTRUCTIONS_PER_HOOK) > child.limits.instructions) {
        end(OUT_OF_INSTRUCTIONS);
    }
}

static long most_resident_kib(void)
{
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss;
}

/* Queries may take as much memory again as Lua's values. */
static void on_tick(int signal_number G_GNUC_UNUSED)
{
    struct timespec used;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
    if ((uint64_t)used.tv_sec * 1000000000 + (uint64_t)used.tv_nsec > child.limits.cpu_ns)
        end(OUT_OF_TIME);
    if (most_resident_kib() - child.first_resident_kib >
        (long)(2 * child.limits.memory_bytes >> 10))
        end(OUT_OF_MEMORY);
}

static gboolean start_watch(void)
{
    const struct sigaction action = {.sa_handler = on_tick, .sa_flags = SA_RESTART};
    const struct itimerval timer = {{.tv_usec = WATCH_US}, {.tv_usec = WATCH_US}};
    sigset_t none;
    sigemptyset(&none);
    child.first_resident_kib = most_resident_kib();
    return sigaction(SIGPROF, &action, NULL) == 0 && sigprocmask(SIG_SETMASK, &none, NULL) == 0 &&
           setitimer(ITIMER_PROF, &timer, NULL) == 0;
}

/* ---- The rule's Lua ---- */

/* Lua 5.3 makes a usual error of it, if it was for a string that was being put together. */
static gboolean is_out_of_memory(lua_State *lua, int status)
{
    return status == LUA_ERRMEM ||
           (status != LUA_OK && lua_type(lua, -1) == LUA_TSTRING &&
            g_str_has_suffix(lua_tostring(lua, -1), "not enough memory for buffer allocation"));
}

/* pcall, except that a lack of memory is not caught. */
static int protected_call(lua_State *lua)
{
    luaL_checkany(lua, 1);
    const int status = lua_pcall(lua, lua_gettop(lua) - 1, LUA_MULTRET, 0);
    if (is_out_of_memory(lua, status))
        end(OUT_OF_MEMORY);
    luaL_checkstack(lua, 1, NULL);
    lua_pushboolean(lua, status == LUA_OK);
    lua_insert(lua, 1);
    return lua_gettop(lua);
}

static void open_safe_libraries(lua_State *lua)
{
    static const struct {
        const char *name;
        lua_CFunction open;
        const char *removed[8];
    } libraries[] = {
        {"_G",
         luaopen_base,
         {"collectgarbage", "dofile", "load", "loadfile", "print", "warn", "xpcall"}},
        {LUA_MATHLIBNAME, luaopen_math, {"random", "randomseed"}},
        {LUA_STRLIBNAME, luaopen_string, {"dump"}},
        {LUA_TABLIBNAME, luaopen_table, {NULL}},
        {LUA_UTF8LIBNAME, luaopen_utf8, {NULL}},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(libraries); i++) {
        luaL_requiref(lua, libraries[i].name, libraries[i].open, TRUE);
        for (const char *const *name = libraries[i].removed; *name; name++) {
            lua_pushnil(lua);
            lua_setfield(lua, -2, *name);
        }
        lua_pop(lua, 1);
    }
    lua_register(lua, "pcall", protected_call);
}

typedef struct {
    const char *library, *rule;
    const GPtrArray *runs;
    CbOutcome outcome;
} RuleTask;

static void run_chunk(lua_State *lua, const char *source, const char *name)
{
    if (luaL_loadbufferx(lua, source, strlen(source), name, "t") != LUA_OK)
        lua_error(lua);
    lua_call(lua, 0, 0);
}

/* Whether run_in_turn, of api.lua, has an older run for a rule that found nothing. */
static gboolean has_another_turn(lua_State *lua)
{
    if (lua_getglobal(lua, "next_turn") == LUA_TFUNCTION)
        lua_call(lua, 0, 1);
    const gboolean another = lua_toboolean(lua, -1);
    lua_pop(lua, 1);
    return another;
}

static int run_job(lua_State *lua)
{
    RuleTask *job = lua_touserdata(lua, 1);
    open_safe_libraries(lua);
    cb_bindings_open(lua, job->runs, &job->outcome);
    lua_sethook(lua, on_step, LUA_MASKCOUNT | LUA_MASKLINE, INSTRUCTIONS_PER_HOOK);
    run_chunk(lua, job->library, "=" LIBRARY);
    do
        run_chunk(lua, job->rule, "=" RULE);
    while (json_array_size(job->outcome.advice) == 0 && has_another_turn(lua));
    return 0;
}

/* What follows "NAME:LINE: ", or NULL. */
static const char *after_place(const char *message, const char *name, uint64_t *line)
{
    const char *rest =
        g_str_has_prefix(message, name) ? cb_scan_uint(message + strlen(name), line) : NULL;
    return rest && g_str_has_prefix(rest, ": ") ? rest + 2 : NULL;
}

static _Noreturn void fail(const char *message)
{
    uint64_t line = 0;
    const char *rest = after_place(message, RULE ":", &line);
    if (rest)
        child.verdict->line = (int)MIN(line, G_MAXINT);
    else
        rest = after_place(message, LIBRARY ":", &line);
    g_strlcpy(child.verdict->message, rest ? rest : message, MAX_MESSAGE);
    end(FAILED);
}

static _Noreturn void be_child(RuleTask *job, int out)
{
    if (!start_watch())
        fail("cannot start the timer that keeps it within its limits");
    lua_State *lua = luaL_newstate(); /* lua_newstate's arguments differ between versions */
    if (!lua)
        end(OUT_OF_MEMORY);
    child.lua_bytes =
        (uint64_t)lua_gc(lua, LUA_GCCOUNT, 0) * 1024 + (uint64_t)lua_gc(lua, LUA_GCCOUNTB, 0);
    lua_setallocf(lua, allocate, NULL);
    job->outcome = (CbOutcome){json_array(), json_array(), 0};
    lua_pushcfunction(lua, run_job);
    lua_pushlightuserdata(lua, job);
    const int status = lua_pcall(lua, 1, 0, 0);
    if (is_out_of_memory(lua, status))
        end(OUT_OF_MEMORY);
    if (status != LUA_OK)
        fail(lua_type(lua, -1) == LUA_TSTRING ? lua_tostring(lua, -1)
                                              : "it raised an error that is not text");
    const char *text = json_dumps(
        json_pack("{so so}", "advice", job->outcome.advice, "lacking", job->outcome.lacking), 0);
    if (!text || write(out, text, strlen(text)) != (ssize_t)strlen(text))
        fail("cannot hand its advice over");
    end(FINISHED);
}

/* ---- The parent ---- */

static void explain(const Verdict *verdict, const CbRuleLimits *limits, int status, GError **error)
{
    g_autofree char *instructions = cb_format_count(limits->instructions);
    g_autofree char *memory = cb_format_count(limits->memory_bytes >> 20);
    g_autofree char *time = cb_format_duration(limits->cpu_ns);
    if (verdict->ending == OUT_OF_INSTRUCTIONS)
        cb_fail(error, "it went past its limit of %s instructions", instructions);
    else if (verdict->ending == OUT_OF_MEMORY)
        cb_fail(error, "it went past its limit of %s MiB of memory", memory);
    else if (verdict->ending == OUT_OF_TIME)
        cb_fail(error, "it went past its limit of %s of CPU time", time);
    else if (verdict->ending == FAILED)
        cb_fail(error, "%s", verdict->message);
    else
        cb_fail(error, "its process ended early: %s",
                WIFSIGNALED(status) ? g_strsignal(WTERMSIG(status)) : "no cause is known");
}

static json_t *supervise(RuleTask *job, const CbRuleLimits *limits, Verdict *verdict, int out,
                         GError **error)
{
    const pid_t pid = out >= 0 ? fork() : -1;
    if (pid < 0) {
        cb_fail(error, "cannot start a process for it: %s", g_strerror(errno));
        return NULL;
    }
    if (pid == 0) {
        child.verdict = verdict;
        child.limits = *limits;
        be_child(job, out);
    }
    int status = 0;
    TEMP_FAILURE_RETRY(waitpid(pid, &status, 0));
    g_autoptr(GMappedFile) text =
        verdict->ending == FINISHED ? g_mapped_file_new_from_fd(out, FALSE, NULL) : NULL;
    json_t *outcome =
        text ? json_loadb(g_mapped_file_get_contents(text), g_mapped_file_get_length(text), 0, NULL)
             : NULL;
    if (!outcome)
        explain(verdict, limits, status, error);
    return outcome;
}

json_t *cb_sandbox_run(const char *library, const char *rule, const GPtrArray *runs,
                       const CbRuleLimits *limits, int *line, GError **error)
{
    Verdict *verdict =
        mmap(NULL, sizeof *verdict, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    *line = 0;
    if (verdict == MAP_FAILED) {
        cb_fail(error, "there is no memory to run it: %s", g_strerror(errno));
        return NULL;
    }
    const int out = memfd_create("advice", MFD_CLOEXEC);
    json_t *outcome = supervise(&(RuleTask){.library = library, .rule = rule, .runs = runs}, limits,
                                verdict, out, error);
    *line = verdict->line;
    if (out >= 0)
        close(out);
    munmap(verdict, sizeof *verdict);
    return outcome;
}
