#include "usdt/adapters/hooks.h"

#include "usdt/sanitizers.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

bool cali_adapter_is_quiet;

static struct hook **by_name;
static size_t n_installed;
static hook_filter *accepts;

/* Where symbols share a page with code, a security policy may refuse this. */
static void publish(const struct module *module, struct hook *hook)
{
    for (Elf64_Sym *at = NULL; (at = cali_module_next_definition(module, hook->name, at));)
        if (module->base + at->st_value == (uintptr_t)hook->next)
            hook->is_published = cali_module_write(module, (uintptr_t)&at->st_value,
                                                   (uintptr_t)hook->wrapper - module->base);
}

static bool is_own(const struct module *module)
{
    return cali_module_segment(module, (uintptr_t)&by_name) != NULL;
}

/* What comes up to libc is never unloaded. That matters outside a constructor, where a dlopen here
 * and one in another thread would each wait for the other's lock. */
static bool take_definitions(const struct module *module, void *is_past_libc)
{
    bool is_held = !*(bool *)is_past_libc;
    *(bool *)is_past_libc |= cali_module_find(module, "gnu_get_libc_version") != NULL;
    if (is_own(module))
        return false;
    for (size_t i = 0; i < n_installed; i++) {
        struct hook *hook = by_name[i];
        if (__atomic_load_n(&hook->is_off, __ATOMIC_RELAXED) || hook->next ||
            !(hook->next = cali_module_find(module, hook->name)))
            continue;
        if (!is_held && *module->file)
            dlopen(module->file, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
        is_held = true;
        if (!hook->is_filtered)
            publish(module, hook);
    }
    return false;
}

static int compare_hooks(const void *one, const void *other)
{
    return strcmp((*(struct hook *const *)one)->name, (*(struct hook *const *)other)->name);
}

static int compare_name(const void *name, const void *hook)
{
    return strcmp(name, (*(struct hook *const *)hook)->name);
}

static uintptr_t choose_target(const struct module *module, const struct slot *slot, void *unused)
{
    struct hook *const *found =
        bsearch(slot->name, by_name, n_installed, sizeof(struct hook *), compare_name);
    const struct hook *hook = found ? *found : NULL;
    (void)unused;
    return hook && hook->next && (!hook->is_filtered || accepts(module, hook)) &&
                   (slot->target == (uintptr_t)hook->next ||
                    (slot->is_unbound && !hook->is_published))
               ? (uintptr_t)hook->wrapper
               : 0;
}

static bool redirect_module(const struct module *module, void *unused)
{
    static bool has_failed;
    if (is_own(module) || cali_module_redirect(module, choose_target, unused) || has_failed)
        return false;
    has_failed = true;
    dprintf(STDERR_FILENO, "cali-bpf: some calls go unrecorded: cannot write to a GOT: %s\n",
            strerror(errno));
    return false;
}

void cali_hooks_install(struct hook *hooks, size_t n_hooks, hook_filter *filter)
{
    HIDDEN_FROM_SANITIZERS;
    free(by_name);
    if (!(by_name = calloc(n_hooks, sizeof(struct hook *))))
        return;
    for (size_t i = 0; i < n_hooks; i++)
        by_name[i] = &hooks[i];
    qsort(by_name, n_hooks, sizeof(struct hook *), compare_hooks);
    n_installed = n_hooks;
    accepts = filter;
    cali_hooks_refresh();
}

void cali_hooks_refresh(void)
{
    HIDDEN_FROM_SANITIZERS;
    cali_modules_each(take_definitions, &(bool){false});
    /* This waits for another thread's dlopen, whose module may be half bound to the old symbols. */
    dladdr(&by_name, &(Dl_info){0});
    cali_modules_each(redirect_module, NULL);
}

static void add_module(const struct module *module)
{
    HIDDEN_FROM_SANITIZERS;
    if (!by_name)
        return;
    take_definitions(module, &(bool){true});
    redirect_module(module, NULL);
}

__attribute__((weak)) void cali_adapter_take_wishes(const char *words)
{
    (void)words;
}

__attribute__((visibility("default"))) const struct adapter_entry cali_adapter = {
    add_module, &cali_adapter_is_quiet, cali_adapter_take_wishes};
