/* ConfigManager in C. One that is given no recipe never loads the collector. */
#include "usdt/collector.h"

#include <stdlib.h>

#define NO_MEMORY "there is no memory for a ConfigManager"

struct manager {
    struct setting *defaults;
    struct channel *channels;
    char *error;
};

static const struct collector *collector(void)
{
    return cali_usdt_collector(cali_usdt_find_process()) ? COLLECTOR_WITH(recipe_text) : NULL;
}

/* Takes the text, which is NULL if all went well. */
static bool note_error(struct manager *manager, char *error)
{
    if (error) {
        free(manager->error);
        manager->error = error;
    }
    return !error;
}

static void manage(cali_ConfigManager *handle, enum manager_op op)
{
    struct manager *manager = handle->addr;
    if (manager && manager->channels)
        note_error(manager, cali_usdt_own_text(collector()->manage(manager->channels, op)));
}

cali_ConfigManager *cali_ConfigManager_new(cali_ConfigManager *manager)
{
    *manager = (cali_ConfigManager){.addr = calloc(1, sizeof(struct manager))};
    return manager;
}

void cali_ConfigManager_delete(cali_ConfigManager *manager)
{
    struct manager *self = manager->addr;
    if (!self)
        return;
    manage(manager, MANAGER_DELETE);
    for (struct setting *next; self->defaults; self->defaults = next) {
        next = self->defaults->next;
        free(self->defaults);
    }
    free(self->error);
    free(self);
    manager->addr = NULL;
}

void cali_ConfigManager_set_default_parameter_for_config(cali_ConfigManager *manager,
                                                         const char *recipe, const char *option,
                                                         const char *value)
{
    struct manager *self = manager->addr;
    if (self && option && value && !cali_usdt_push_setting(&self->defaults, recipe, option, value))
        note_error(self, strdup(NO_MEMORY));
}

void cali_ConfigManager_set_default_parameter(cali_ConfigManager *manager, const char *option,
                                              const char *value)
{
    cali_ConfigManager_set_default_parameter_for_config(manager, NULL, option, value);
}

static bool is_blank(const char *config)
{
    return !config || !config[strspn(config, " \t\r\n")];
}

bool cali_bpf_manager_add(cali_ConfigManager *manager, const char *config, cali_bpf_extra_fn extra,
                          void *data)
{
    struct manager *self = manager->addr;
    return self && (is_blank(config) || !collector() ||
                    note_error(self, cali_usdt_own_text(collector()->add(
                                         &self->channels, config, self->defaults, extra, data))));
}

void cali_ConfigManager_add(cali_ConfigManager *manager, const char *config)
{
    cali_bpf_manager_add(manager, config, NULL, NULL);
}

void cali_ConfigManager_add_config_spec(cali_ConfigManager *manager, const char *spec)
{
    (void)spec;
    if (manager->addr)
        note_error(manager->addr, strdup("cali-bpf has no recipes of a program's own "
                                         "(add_config_spec); use the built-in ones"));
}

void cali_ConfigManager_add_option_spec(cali_ConfigManager *manager, const char *spec)
{
    (void)spec;
    if (manager->addr)
        note_error(manager->addr, strdup("cali-bpf has no options of a program's own "
                                         "(add_option_spec); use the built-in ones"));
}

const char *cali_bpf_manager_error_text(const cali_ConfigManager *manager)
{
    const struct manager *self = manager->addr;
    return !self ? NO_MEMORY : self->error ? self->error : "";
}

bool cali_ConfigManager_error(cali_ConfigManager *manager)
{
    return *cali_bpf_manager_error_text(manager) != '\0';
}

void cali_ConfigManager_error_msg_bufferify(cali_ConfigManager *manager, cali_SHROUD_array *text)
{
    char *copy = strdup(cali_bpf_manager_error_text(manager));
    *text = (cali_SHROUD_array){.cxx.addr = copy,
                                .addr.ccharp = copy ? copy : "",
                                .elem_len = copy ? strlen(copy) : 0,
                                .size = 1};
}

void cali_SHROUD_memory_destructor(cali_SHROUD_capsule_data *capsule)
{
    free(capsule->addr);
    capsule->addr = NULL;
}

void cali_ConfigManager_start(cali_ConfigManager *manager)
{
    manage(manager, MANAGER_START);
}

void cali_ConfigManager_stop(cali_ConfigManager *manager)
{
    manage(manager, MANAGER_STOP);
}

void cali_ConfigManager_flush(cali_ConfigManager *manager)
{
    manage(manager, MANAGER_FLUSH);
}

void cali_bpf_manager_make_collective(cali_ConfigManager *manager)
{
    const struct manager *self = manager->addr;
    if (self && self->channels && COLLECTOR_WITH(make_collective))
        collector()->make_collective(self->channels);
}

void cali_bpf_manager_flush_collectively(cali_ConfigManager *manager, const void *communicator,
                                         cali_bpf_text_fn sink, void *data)
{
    struct manager *self = manager->addr;
    if (self && self->channels && COLLECTOR_WITH(flush_collectively))
        note_error(self, cali_usdt_own_text(collector()->flush_collectively(
                             self->channels, communicator, sink, data)));
    else
        manage(manager, MANAGER_FLUSH);
}

static void ignore_extra(const char *key, const char *value, void *data)
{
    (void)key;
    (void)value;
    (void)data;
}

char *cali_bpf_config_check(const char *config, bool allow_extra)
{
    return is_blank(config) || !collector()
               ? NULL
               : cali_usdt_own_text(
                     collector()->add(NULL, config, NULL, allow_extra ? ignore_extra : NULL, NULL));
}

const char *cali_bpf_recipe_name(size_t index)
{
    return collector() ? collector()->recipe_name(index) : NULL;
}

const char *cali_bpf_recipe_description(const char *recipe)
{
    return recipe && collector() ? collector()->recipe_text(recipe, RECIPE_DESCRIPTION) : NULL;
}

const char *cali_bpf_recipe_documentation(const char *recipe)
{
    return recipe && collector() ? collector()->recipe_text(recipe, RECIPE_DOCUMENTATION) : NULL;
}
