/* ConfigManager in C. One that is given no recipe never loads the collector. */
#include "usdt/compat/manager.h"

#include <stdlib.h>

#define NO_MEMORY "there is no memory for a ConfigManager"

struct manager {
    struct setting *defaults; /* that the collector has yet to be told */
    struct recipes *recipes;
    struct channel *channels;
    char *error;
};

/* Only a program that asks for a manager's channels links this. The recipes of any other can share
 * their tables, so that a mark is folded once. */
#pragma weak cali_bpf_manager_channel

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

static void free_settings(struct setting *list)
{
    for (struct setting *next; list; list = next) {
        next = list->next;
        free(list);
    }
}

char *cali_usdt_manager_call(cali_ConfigManager *handle, struct manager_call *call)
{
    struct manager *self = handle ? handle->addr : NULL;
    if ((handle && !self) || !collector())
        return NULL;
    if (self && !call->channels)
        call->channels = &self->channels;
    /* An older collector has the built-in recipes alone. */
    if (cali_usdt_find_process()->collector_size <= offsetof(struct collector, manager_call) &&
        call->op == RECIPES_ADD)
        return cali_usdt_own_text(collector()->add(
            call->channels, call->text, self ? self->defaults : NULL, call->visit, call->data));
    if (!COLLECTOR_WITH(manager_call))
        return NULL;
    struct setting *oldest_first = NULL;
    while (self && self->defaults) {
        struct setting *newest = self->defaults;
        self->defaults = newest->next;
        newest->next = oldest_first;
        oldest_first = newest;
    }
    call->defaults = oldest_first;
    call->recipes = self ? &self->recipes : NULL;
    char *error = cali_usdt_own_text(collector()->manager_call(call));
    free_settings(oldest_first);
    return error;
}

bool cali_usdt_manager_has_channels(const cali_ConfigManager *handle)
{
    return handle->addr && ((const struct manager *)handle->addr)->channels;
}

/* Gives whether that went well. */
static bool change(cali_ConfigManager *handle, struct manager_call call)
{
    return handle->addr && note_error(handle->addr, cali_usdt_manager_call(handle, &call));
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
    if (self->recipes)
        change(manager, (struct manager_call){.op = RECIPES_DELETE});
    free_settings(self->defaults);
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
    if (is_blank(config))
        return manager->addr != NULL;
    return change(manager, (struct manager_call){RECIPES_ADD, .allows_extras = extra != NULL,
                                                 .keeps_apart = cali_bpf_manager_channel != NULL,
                                                 .text = config, .visit = extra, .data = data});
}

bool cali_bpf_manager_parse(cali_ConfigManager *manager, const char *config,
                            cali_ConfigManager *owner)
{
    struct manager *other = owner->addr;
    return other && (is_blank(config) ||
                     change(manager, (struct manager_call){
                                         RECIPES_ADD, .allows_extras = true, .keeps_apart = true,
                                         .channels = &other->channels, .text = config}));
}

void cali_ConfigManager_add(cali_ConfigManager *manager, const char *config)
{
    cali_bpf_manager_add(manager, config, NULL, NULL);
}

void cali_bpf_manager_add_spec(cali_ConfigManager *manager, const char *spec, bool is_own,
                               cali_bpf_extra_fn visit, void *data)
{
    change(manager, (struct manager_call){RECIPES_ADD_CONFIG_SPEC, .keeps_apart = is_own,
                                          .text = spec ? spec : "", .visit = visit, .data = data});
}

void cali_ConfigManager_add_config_spec(cali_ConfigManager *manager, const char *spec)
{
    cali_bpf_manager_add_spec(manager, spec, false, NULL, NULL);
}

void cali_ConfigManager_add_option_spec(cali_ConfigManager *manager, const char *spec)
{
    change(manager, (struct manager_call){RECIPES_ADD_OPTION_SPEC, .text = spec ? spec : ""});
}

void cali_bpf_manager_load(cali_ConfigManager *manager, const char *file)
{
    change(manager, (struct manager_call){RECIPES_LOAD, .text = file ? file : ""});
}

void cali_bpf_manager_list(cali_ConfigManager *manager, const char *recipe, cali_bpf_extra_fn visit,
                           void *data)
{
    change(manager,
           (struct manager_call){RECIPES_LIST, .text = recipe, .visit = visit, .data = data});
}

void cali_bpf_manager_set_error(cali_ConfigManager *manager, const char *text)
{
    if (manager->addr && text)
        note_error(manager->addr, strdup(text));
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

char *cali_bpf_manager_check(cali_ConfigManager *manager, const char *config, bool allow_extra,
                             cali_bpf_extra_fn visit, void *data)
{
    struct manager_call call = {RECIPES_CHECK, .allows_extras = allow_extra, .text = config,
                                .visit = visit, .data = data};
    return is_blank(config) ? NULL : cali_usdt_manager_call(manager, &call);
}

char *cali_bpf_config_check(const char *config, bool allow_extra)
{
    return cali_bpf_manager_check(NULL, config, allow_extra, NULL, NULL);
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
