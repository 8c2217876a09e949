/* The puppet's steps that ask for the in-process collector, and read from it. */
#include "../../old_glibc.h"
#include "puppet.h"

#include <cali-bpf/self_profile.h>
#include <caliper/cali-manager.h>
#include <caliper/cali.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <fenv.h>
#include <inttypes.h>
#include <link.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>
#include <wchar.h>

#define MANAGERS 40

static cali_ConfigManager managers[MANAGERS], late_manager;

static void tell_error(cali_ConfigManager *manager)
{
    cali_SHROUD_array text;
    cali_ConfigManager_error_msg_bufferify(manager, &text);
    say("error %d\nmessage %.*s", cali_ConfigManager_error(manager),
        text.elem_len < 200 ? (int)text.elem_len : 200, text.addr.ccharp);
    cali_SHROUD_memory_destructor(&text.cxx);
}

static void tell_extra(const char *key, const char *value, void *unused)
{
    (void)unused;
    say("extra %s=%s", key, value);
}

/* manager NUMBER add CONFIG | add-with-extras CONFIG | default RECIPE|- OPTION VALUE | start | stop
 * | flush | delete | tell-error */
STEP(manager, "manager")
{
    const long number = take_number(script);
    REQUIRE(number >= 0 && number < MANAGERS);
    cali_ConfigManager *manager = &managers[number];
    const char *verb = take_word(script);
    if (!manager->addr)
        cali_ConfigManager_new(manager);
    if (strcmp(verb, "add") == 0) {
        cali_ConfigManager_add(manager, take_word(script));
    } else if (strcmp(verb, "add-with-extras") == 0) {
        cali_bpf_manager_add(manager, take_word(script), tell_extra, NULL);
    } else if (strcmp(verb, "default") == 0) {
        const char *recipe = take_word(script), *option = take_word(script);
        cali_ConfigManager_set_default_parameter_for_config(
            manager, strcmp(recipe, "-") == 0 ? NULL : recipe, option, take_word(script));
    } else if (strcmp(verb, "start") == 0) {
        cali_ConfigManager_start(manager);
    } else if (strcmp(verb, "stop") == 0) {
        cali_ConfigManager_stop(manager);
    } else if (strcmp(verb, "flush") == 0) {
        cali_ConfigManager_flush(manager);
    } else if (strcmp(verb, "delete") == 0) {
        cali_ConfigManager_delete(manager);
    } else {
        REQUIRE(strcmp(verb, "tell-error") == 0);
        tell_error(manager);
    }
}

static void flush_late_manager(void)
{
    cali_ConfigManager_flush(&late_manager);
}

/* What stands in for an attach: the test leaves recipes in a file while the puppet pauses. */
static void start_late_manager(void)
{
    char config[1024] = "";
    const int fd = late_manager.addr ? -1 : open("late.config", O_RDONLY);
    if (fd < 0)
        return;
    REQUIRE(read(fd, config, sizeof config - 1) > 0 && close(fd) == 0);
    cali_ConfigManager_add(cali_ConfigManager_new(&late_manager), config);
    cali_ConfigManager_start(&late_manager);
    REQUIRE(!cali_ConfigManager_error(&late_manager) && atexit(flush_late_manager) == 0);
}

__attribute__((constructor)) static void watch_pauses(void)
{
    /* Otherwise a puppet under a seccomp filter would die of looking for the file. */
    if (getenv("CALI_BPF_TEST_COLLECTOR"))
        after_pause = start_late_manager;
}

/* config-set KEY VALUE, config-preset KEY VALUE */
STEP(config_set, "config-set")
{
    const char *key = take_word(script);
    cali_config_set(key, take_word(script));
}

STEP(config_preset, "config-preset")
{
    const char *key = take_word(script);
    cali_config_preset(key, take_word(script));
}

STEP(ignore_environment, "ignore-environment")
{
    cali_config_allow_read_env(0);
}

STEP(init, "init")
{
    cali_init();
}

/* flush OPTIONS */
STEP(flush, "flush")
{
    cali_flush((int)take_number(script));
}

static int is_collector(struct dl_phdr_info *module, size_t size, void *unused)
{
    (void)size;
    (void)unused;
    return strstr(module->dlpi_name, "libcali-collector") != NULL;
}

STEP(tell_collector, "tell-collector")
{
    say("initialized %d\nloaded %d\nsees-glib %d", cali_is_initialized(),
        dl_iterate_phdr(is_collector, NULL), dlsym(RTLD_DEFAULT, "g_malloc") != NULL);
}

STEP(tell_recipes, "tell-recipes")
{
    for (size_t i = 0; cali_bpf_recipe_name(i); i++)
        say("recipe %s: %s", cali_bpf_recipe_name(i),
            cali_bpf_recipe_description(cali_bpf_recipe_name(i)));
    say("%.200s", cali_bpf_recipe_documentation("loop-report"));
    REQUIRE(!cali_bpf_recipe_description("none") && !cali_bpf_config_check("loop-report", false));
    char *problem = cali_bpf_config_check("loop-report,x=1", false);
    REQUIRE(problem && !cali_bpf_config_check("loop-report,x=1", true));
    free(problem);
}

/* regions-start FLAGS */
STEP(regions_start, "regions-start")
{
    REQUIRE(cali_bpf_regions_start((unsigned)take_number(script)) == 0);
}

STEP(regions_stop, "regions-stop")
{
    REQUIRE(cali_bpf_regions_stop() == 0);
}

static int take_threads(Script *script)
{
    return strcmp(take_word(script), "all") == 0 ? CALI_BPF_ALL_THREADS : CALI_BPF_THIS_THREAD;
}

/* tell-stats KEY NAME this|all */
STEP(tell_stats, "tell-stats")
{
    struct cali_bpf_region_stats stats = {0};
    const char *key = take_word(script), *name = take_word(script);
    const int threads = take_threads(script);
    say("%s-failure %d", key, -cali_bpf_regions_get(name, threads, &stats));
    say("%s-count %" PRIu64, key, stats.occurrences);
    say("%s-wall %" PRIu64, key, stats.wall_ns);
    say("%s-user %" PRIu64, key, stats.user_ns);
    say("%s-system %" PRIu64, key, stats.system_ns);
    say("%s-timed %" PRIu64, key, stats.has_cpu_times);
}

/* reset-stats NAME this|all */
STEP(reset_stats, "reset-stats")
{
    const char *name = take_word(script);
    const int threads = take_threads(script);
    REQUIRE(cali_bpf_self_reset(name, threads) == 0);
}

static void tell_path(const struct cali_bpf_path *path, void *unused)
{
    (void)unused;
    say("%u %s=%s", path->depth, path->attribute, path->name);
}

STEP(tell_paths, "tell-paths")
{
    REQUIRE(cali_bpf_regions_each(tell_path, NULL) == 0);
}

STEP(change_directory, "cd")
{
    REQUIRE(chdir(take_word(script)) == 0);
}

/* reuse-descriptors FILE: as a daemon might, closes all, and gets their numbers for its own file.
 */
STEP(reuse_descriptors, "reuse-descriptors")
{
    const int fd = open(take_word(script), O_WRONLY | O_CREAT, 0644);
    for (int other = STDERR_FILENO + 1; other < 32; other++)
        REQUIRE(dup2(fd, other) == other);
}

/* buffer-files: closes all, and leaves a line for exit to write to each of own0 to own3. */
STEP(buffer_files, "buffer-files")
{
    for (int fd = getdtablesize(); fd > STDERR_FILENO; fd--)
        close(fd);
    for (char name[] = "own0"; name[3] < '4'; name[3]++) {
        static FILE *file;
        file = fopen(name, "w");
        REQUIRE(file && fputs("mine\n", file) >= 0);
    }
}

STEP(scrawl, "scrawl")
{
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        dprintf(fd, "scrawl\n");
}

STEP(break_stderr, "break-stderr")
{
    int ends[2];
    REQUIRE(pipe(ends) == 0 && dup2(ends[1], STDERR_FILENO) >= 0 && close(ends[0]) == 0);
}

STEP(limit_files, "limit-files")
{
    const rlim_t bytes = (rlim_t)take_number(script);
    REQUIRE(setrlimit(RLIMIT_FSIZE, &(struct rlimit){bytes, bytes}) == 0);
}

STEP(lock_stderr, "lock-stderr")
{
    flockfile(stderr);
}

STEP(write_wide, "write-wide")
{
    REQUIRE(fputws(L"wide\n", stderr) >= 0);
}

/* strict-floats { ... }: traps every exception, where the processor can, and rounds upwards. */
STEP(strict_floats, "strict-floats")
{
    char **block = take_block(script);
    feclearexcept(FE_ALL_EXCEPT);
    fesetround(FE_UPWARD);
    feenableexcept(FE_ALL_EXCEPT);
    const int traps = fegetexcept();
    perform(block);
    REQUIRE(!fetestexcept(FE_ALL_EXCEPT) && fegetround() == FE_UPWARD && fegetexcept() == traps);
}

static void flush_first_manager(void)
{
    cali_ConfigManager_flush(&managers[0]);
}

STEP(flush_at_fork, "flush-at-fork")
{
    REQUIRE(pthread_atfork(flush_first_manager, NULL, NULL) == 0);
}

/* raw-fork { ... }: a fork that runs no handlers. */
STEP(raw_fork, "raw-fork")
{
    char **block = take_block(script);
    int status = 0;
    const pid_t pid = _Fork();
    if (pid == 0) {
        perform(block);
        _exit(0);
    }
    REQUIRE(pid > 0 && waitpid(pid, &status, 0) == pid && status == 0);
}
