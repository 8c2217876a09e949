/*
 * Makes every kind of mark, in every kind of first place, with the allocator watched. Exits with 1
 * if it is called within a mark or a fork handler.
 *
 *     allocations [set KEY VALUE | manager CONFIG | regions | keys | exit]...
 *
 * With "exit" it is watched at the end of the process too.
 */
#include "../old_glibc.h"

#include <cali-bpf/async_event.h>
#include <cali-bpf/region_stats.h>
#include <caliper/cali-manager.h>
#include <caliper/cali.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define VISITS 70000 /* enough to fill a trace's queue */
#define NAMES 3000

static __thread int watching;

static void check(const char *function)
{
    if (!watching)
        return;
    (void)!write(STDERR_FILENO, function, strlen(function));
    _exit(1);
}

/* A sanitizer has an allocator of its own. */
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__) && !defined(__clang_analyzer__)
#define WATCH(type, function, parameters, ...)                                                     \
    type real_##function parameters __asm__("__libc_" #function);                                  \
    type function parameters                                                                       \
    {                                                                                              \
        check(#function " was called\n");                                                          \
        return real_##function(__VA_ARGS__);                                                       \
    }
WATCH(void *, malloc, (size_t size), size)
WATCH(void *, calloc, (size_t count, size_t size), count, size)
WATCH(void *, realloc, (void *block, size_t size), block, size)
WATCH(void *, memalign, (size_t alignment, size_t size), alignment, size)

void real_free(void *block) __asm__("__libc_free");

void free(void *block)
{
    if (block)
        check("free was called\n");
    real_free(block);
}

int posix_memalign(void **block, size_t alignment, size_t size)
{
    return (*block = memalign(alignment, size)) ? 0 : -1;
}

void *aligned_alloc(size_t alignment, size_t size)
{
    return memalign(alignment, size);
}
#endif

static void *mark_in_every_way(void *unused)
{
    watching = 1;
    CALI_MARK_BEGIN("all");
    cali_set_global_string_byname("case", "cavity");
    cali_begin_int_byname("level", 3);
    cali_set_uint(cali_create_attribute("bytes", CALI_TYPE_UINT, CALI_ATTR_AGGREGATABLE), 8);
    CALI_MARK_LOOP_BEGIN(loop, "loop");
    for (int i = 0; i < NAMES; i++) {
        CALI_MARK_ITERATION_BEGIN(loop, i);
        const char name[] = {(char)('a' + i % 20), (char)('a' + i / 20 % 20), (char)('a' + i / 400),
                             0};
        cali_begin_region(name);
        cali_end_region(name);
        CALI_MARK_ITERATION_END(loop);
    }
    CALI_MARK_LOOP_END(loop);
    struct cali_bpf_async_event event;
    cali_bpf_async_begin(&event, "wait");
    cali_bpf_async_end(&event);
    cali_end_byname("level");
    CALI_MARK_END("all");
    watching = 0;
    return unused;
}

static void mark_on_two_threads(void)
{
    pthread_t thread;
    mark_in_every_way(NULL);
    if (pthread_create(&thread, NULL, mark_in_every_way, NULL) != 0)
        exit(2);
    pthread_join(thread, NULL);
}

static cali_ConfigManager manager;

static void in_child_of(pid_t (*make)(void))
{
    int status;
    watching = 1;
    const pid_t child = make();
    watching = 0;
    if (child == 0) {
        mark_on_two_threads();
        cali_ConfigManager_flush(&manager);
        exit(0);
    }
    if (waitpid(child, &status, 0) != child || status != 0)
        exit(1);
}

/* Before the collector is loaded, so that any key of its own would need memory in each thread. */
static void use_up_keys(void)
{
    pthread_key_t key;
    for (int i = 0; i < 40; i++)
        pthread_key_create(&key, NULL);
}

int main(int argc, char **argv)
{
    int watches_exit = 0;
    (void)argc;
    cali_ConfigManager_new(&manager);
    for (char **word = argv + 1; *word; word++) {
        if (strcmp(*word, "set") == 0) {
            cali_config_set(word[1], word[2]);
            word += 2;
        } else if (strcmp(*word, "manager") == 0) {
            cali_ConfigManager_add(&manager, *++word);
            cali_ConfigManager_start(&manager);
        } else if (strcmp(*word, "regions") == 0) {
            cali_bpf_regions_start(0);
        } else if (strcmp(*word, "keys") == 0) {
            use_up_keys();
        } else {
            watches_exit = 1;
        }
    }
    mark_on_two_threads();
    in_child_of(fork);
    in_child_of(_Fork);
    watching = 1;
    for (int i = 0; i < VISITS; i++) {
        CALI_MARK_BEGIN("many");
        CALI_MARK_END("many");
    }
    watching = 0;
    cali_ConfigManager_flush(&manager);
    check("");
    watching = watches_exit;
    return 0;
}
