/* The calls of wrapConfigManager.h as Caliper's C++ class. Copies share one manager. */
#ifndef CALI_CONFIGMANAGER_H
#define CALI_CONFIGMANAGER_H

#include "../cali-bpf/classes.h"
#include "wrapConfigManager.h"

extern "C++" {

#include <map>
#include <memory>
#include <stdlib.h>
#include <string>
#include <vector>

namespace cali
{

class CALI_CLASS_ CollectiveOutputChannel;

class CALI_CLASS_ ConfigManager
{
  public:
    typedef std::map<std::string, std::string> argmap_t;

    ConfigManager() : manager_(cali_ConfigManager_new(new cali_ConfigManager), destroy)
    {
    }
    explicit ConfigManager(const char *config) : ConfigManager()
    {
        add(config);
    }
    /* Declared so that a move copies, and leaves no manager empty. */
    ConfigManager(const ConfigManager &) = default;
    ConfigManager &operator=(const ConfigManager &) = default;

    bool add(const char *config)
    {
        return cali_bpf_manager_add(manager_.get(), config, nullptr, nullptr);
    }
    /* A KEY=VALUE that is no recipe's option goes into `extra`. */
    bool add(const char *config, argmap_t &extra)
    {
        return cali_bpf_manager_add(manager_.get(), config, put_extra, &extra);
    }
    void set_default_parameter(const char *option, const char *value)
    {
        cali_ConfigManager_set_default_parameter(manager_.get(), option, value);
    }
    void set_default_parameter_for_config(const char *recipe, const char *option, const char *value)
    {
        cali_ConfigManager_set_default_parameter_for_config(manager_.get(), recipe, option, value);
    }

    bool error() const
    {
        return cali_ConfigManager_error(manager_.get());
    }
    std::string error_msg() const
    {
        return cali_bpf_manager_error_text(manager_.get());
    }

    void start()
    {
        cali_ConfigManager_start(manager_.get());
    }
    void stop()
    {
        cali_ConfigManager_stop(manager_.get());
    }
    void flush()
    {
        cali_ConfigManager_flush(manager_.get());
    }

    /* What is wrong with the list, or "". */
    static std::string check_config_string(const char *config, bool allow_extra = false)
    {
        const std::unique_ptr<char, void (*)(void *)> problem(
            cali_bpf_config_check(config, allow_extra), free);
        return or_empty(problem.get());
    }
    std::string check(const char *config, bool allow_extra = false) const
    {
        return check_config_string(config, allow_extra);
    }

    static std::vector<std::string> available_configs()
    {
        std::vector<std::string> names;
        while (const char *name = cali_bpf_recipe_name(names.size()))
            names.emplace_back(name);
        return names;
    }
    std::vector<std::string> available_config_specs() const
    {
        return available_configs();
    }
    /* "" for a recipe that there is not. */
    std::string get_description_for_spec(const char *recipe) const
    {
        return or_empty(cali_bpf_recipe_description(recipe));
    }
    std::string get_documentation_for_spec(const char *recipe) const
    {
        return or_empty(cali_bpf_recipe_documentation(recipe));
    }
    static std::vector<std::string> get_config_docstrings()
    {
        std::vector<std::string> texts = available_configs();
        for (std::string &text : texts)
            text = or_empty(cali_bpf_recipe_documentation(text.c_str()));
        return texts;
    }

  private:
    friend class CollectiveOutputChannel;

    static void destroy(cali_ConfigManager *manager)
    {
        cali_ConfigManager_delete(manager);
        delete manager;
    }
    static void put_extra(const char *key, const char *value, void *extra)
    {
        (*static_cast<argmap_t *>(extra))[key] = value;
    }
    static const char *or_empty(const char *text)
    {
        return text ? text : "";
    }

    std::shared_ptr<cali_ConfigManager> manager_;
};

} // namespace cali
} /* extern "C++" */

#endif
