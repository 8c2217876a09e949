/* Caliper's settings, from the environment and from the program, and whether they ask for anything.
 */
#include "usdt/collector.h"

#include <caliper/cali.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char *const asking[] = {ASKING_SETTINGS, NULL};

bool cali_usdt_push_setting(struct setting **list, const char *recipe, const char *key,
                            const char *value)
{
    struct setting *setting =
        malloc(sizeof *setting + (recipe ? strlen(recipe) : 0) + strlen(key) + strlen(value) + 3);
    if (!setting)
        return false;
    char *key_copy = (char *)(setting + 1);
    char *value_copy = stpcpy(key_copy, key) + 1;
    char *recipe_copy = stpcpy(value_copy, value) + 1;
    stpcpy(recipe_copy, recipe ? recipe : "");
    *setting = (struct setting){*list, recipe ? recipe_copy : NULL, key_copy, value_copy};
    *list = setting;
    return true;
}

static bool environment_asks(void)
{
    for (const char *const *key = asking; *key; key++) {
        const char *value = secure_getenv(*key);
        if (value && *value)
            return true;
    }
    return false;
}

static bool list_asks(const struct setting *setting)
{
    for (; setting; setting = setting->next)
        for (const char *const *key = asking; *key; key++)
            if (strcmp(setting->key, *key) == 0 && *setting->value)
                return true;
    return false;
}

bool cali_usdt_wants_collector(void)
{
    return environment_asks() || secure_getenv(TABLES_VARIABLE);
}

static const char *find_setting(const struct setting *setting, const char *key)
{
    while (setting && strcmp(setting->key, key) != 0)
        setting = setting->next;
    return setting ? setting->value : NULL;
}

/* Gives whether the setting is sound. If not, the collector is to say so. */
static bool apply_scope(struct process *process)
{
    static const char key[] = "CALI_CALIPER_ATTRIBUTE_DEFAULT_SCOPE";
    const char *scope = find_setting(process->settings, key);
    if (!scope && !process->ignores_environment)
        scope = secure_getenv(key);
    if (!scope || !*scope)
        scope = find_setting(process->presets, key);
    if (scope && strcmp(scope, "process") == 0)
        __atomic_or_fetch(&process->abi.flags, CALI_ABI_PROCESS_SCOPE, __ATOMIC_RELAXED);
    else
        __atomic_and_fetch(&process->abi.flags, ~CALI_ABI_PROCESS_SCOPE, __ATOMIC_RELAXED);
    return !scope || !*scope || strcmp(scope, "process") == 0 || strcmp(scope, "thread") == 0;
}

/* When the library is loaded, so that a first mark in a signal handler has nothing to load. */
void cali_usdt_apply_environment(struct process *process)
{
    const bool is_sound = apply_scope(process);
    cali_usdt_join_run(process);
    if ((environment_asks() || !is_sound) && cali_usdt_collector(process))
        process->collector->configure();
}

/* A first mark may get here, so the collector has been given each setting as it came. All that is
 * left for it is to say what was wrong with them. */
void cali_usdt_initialize(struct process *process)
{
    if (!__atomic_load_n(&process->initialized, __ATOMIC_RELAXED) &&
        !__atomic_exchange_n(&process->initialized, true, __ATOMIC_RELAXED) &&
        (process->presets || process->settings) && process->collector)
        process->collector->configure();
}

static void apply_settings(struct process *process)
{
    if ((!apply_scope(process) || process->collector || list_asks(process->presets) ||
         list_asks(process->settings)) &&
        cali_usdt_collector(process))
        process->collector->configure();
}

static bool has_regions(struct name *const *names, size_t n) // NOLINT(misc-no-recursion)
{
    for (size_t i = 0; i < n; i++) {
        const struct name *name = __atomic_load_n(&names[i], __ATOMIC_ACQUIRE);
        if (name && (name->abi.kind <= CALI_ABI_LOOP || has_regions(name->branches, 4)))
            return true;
    }
    return false;
}

/* Many programs make their settings after MPI_Init, which an adapter turns into a mark. */
static bool has_begun(struct process *process)
{
    if (__atomic_load_n(&process->begun_by_adapter, __ATOMIC_RELAXED) &&
        !has_regions(process->names, 1 << NAME_ROOT_BITS))
        return false;
    return __atomic_load_n(&process->initialized, __ATOMIC_RELAXED);
}

static void begin(struct process *process)
{
    __atomic_store_n(&process->begun_by_adapter, false, __ATOMIC_RELAXED);
    cali_usdt_initialize(process);
}

static bool is_in_time(struct process *process, const char *call)
{
    const bool is_late = has_begun(process);
    if (is_late)
        dprintf(STDERR_FILENO,
                "cali-bpf: %s has no effect after the first mark or cali_init; call it earlier\n",
                call);
    return !is_late;
}

void cali_config_preset(const char *key, const char *value)
{
    struct process *process = cali_usdt_find_process();
    if (key && value && is_in_time(process, __func__) &&
        cali_usdt_push_setting(&process->presets, NULL, key, value))
        apply_settings(process);
}

void cali_config_set(const char *key, const char *value)
{
    struct process *process = cali_usdt_find_process();
    if (key && value && is_in_time(process, __func__) &&
        cali_usdt_push_setting(&process->settings, NULL, key, value))
        apply_settings(process);
}

void cali_config_allow_read_env(int allow)
{
    struct process *process = cali_usdt_find_process();
    if (!is_in_time(process, __func__))
        return;
    process->ignores_environment = !allow;
    apply_settings(process);
}

void cali_init(void)
{
    begin(cali_usdt_find_process());
}

int cali_is_initialized(void)
{
    return has_begun(cali_usdt_find_process());
}

void cali_flush(int options)
{
    struct process *process = cali_usdt_find_process();
    begin(process);
    if (process->collector)
        process->collector->flush(options);
}
