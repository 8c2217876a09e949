/* The calls of wrapConfigManager.h as Caliper's C++ class. Copies share one manager. */
#ifndef CALI_CONFIGMANAGER_H
#define CALI_CONFIGMANAGER_H

#include "ChannelController.h"
#include "wrapConfigManager.h"

extern "C++" {

#include <map>
#include <memory>
#include <stdlib.h>
#include <string>
#include <utility>
#include <vector>

namespace cali
{

class CALI_CLASS_ ConfigManager
{
  public:
    typedef std::map<std::string, std::string> argmap_t;
    typedef std::vector<std::pair<std::string, std::string>> arglist_t;
    typedef std::shared_ptr<ChannelController> ChannelPtr;
    typedef std::vector<ChannelPtr> ChannelList;

    /* The options that a recipe was given, for the functions of a ConfigInfo. */
    class Options
    {
      public:
        bool is_set(const char *option) const
        {
            return find(CALI_BPF_OF_VALUE, option) != nullptr;
        }
        bool is_enabled(const char *option) const
        {
            return find(CALI_BPF_OF_ENABLED, option) != nullptr;
        }
        std::string get(const char *option, const char *otherwise = "") const
        {
            return is_set(option) ? find(CALI_BPF_OF_VALUE, option) : otherwise;
        }
        /* Wrong values have been refused before there are Options. */
        std::string check() const
        {
            return std::string();
        }
        /* The flags that are on. */
        std::vector<std::string> enabled_options() const
        {
            std::vector<std::string> names;
            for (const auto &part : parts_)
                if (part.first[0] == CALI_BPF_OF_ENABLED && part.second == "bool")
                    names.push_back(part.first.substr(1));
            return names;
        }
        void update_channel_config(config_map_t &config) const
        {
            const char *const key = "CALI_SERVICES_ENABLE";
            const std::string services = config[key];
            copy(CALI_BPF_OF_CONFIG, config);
            if (!services.empty() && find(CALI_BPF_OF_CONFIG, key))
                config[key] = services + "," + config[key];
        }
        void update_channel_metadata(info_map_t &metadata) const
        {
            copy(CALI_BPF_OF_METADATA, metadata);
        }
        std::string build_query(const char *level, const std::string &start) const
        {
            return start + or_empty(find(CALI_BPF_OF_QUERY, level));
        }

      private:
        friend class ConfigManager;

        const char *find(char kind, const char *key) const
        {
            for (const auto &part : parts_)
                if (part.first[0] == kind && part.first.compare(1, std::string::npos, key) == 0)
                    return part.second.c_str();
            return nullptr;
        }
        void copy(char kind, argmap_t &to) const
        {
            for (const auto &part : parts_)
                if (part.first[0] == kind)
                    to[part.first.substr(1)] = part.second;
        }

        std::string recipe_;
        arglist_t parts_; /* each key follows its cali_bpf_option_part */
    };

    typedef ChannelController *(*CreateConfigFn)(const char *name, const config_map_t &initial,
                                                 const Options &options);
    /* Gives what is wrong, or "". */
    typedef std::string (*CheckArgsFn)(const Options &options);
    /* Either function may be null. */
    struct ConfigInfo {
        const char *spec;
        CreateConfigFn create;
        CheckArgsFn check_args;
    };

    ConfigManager() : manager_(new_manager()), own_(std::make_shared<Own>())
    {
        for (const ConfigInfo &info : global_specs())
            add_config_spec(info);
    }
    explicit ConfigManager(const char *config) : ConfigManager()
    {
        add(config);
    }
    /* Declared so that a move copies, and leaves no manager empty. */
    ConfigManager(const ConfigManager &) = default;
    ConfigManager &operator=(const ConfigManager &) = default;

    void add_config_spec(const ConfigInfo &info)
    {
        arglist_t names;
        cali_bpf_manager_add_spec(manager_.get(), info.spec, info.create != nullptr, put_pair,
                                  &names);
        if (!names.empty() && (info.create || info.check_args))
            own_->infos[names[0].first] = info;
    }
    void add_config_spec(const char *json)
    {
        cali_ConfigManager_add_config_spec(manager_.get(), json);
    }
    void add_option_spec(const char *json)
    {
        cali_ConfigManager_add_option_spec(manager_.get(), json);
    }
    void load(const char *file)
    {
        cali_bpf_manager_load(manager_.get(), file);
    }

    bool add(const char *config)
    {
        return create_own(config, false, own_->channels) &&
               cali_bpf_manager_add(manager_.get(), config, nullptr, nullptr);
    }
    /* What is no recipe or option goes into `extra`, unless that has the key. */
    bool add(const char *config, argmap_t &extra)
    {
        arglist_t found;
        const bool added = create_own(config, true, own_->channels) &&
                           cali_bpf_manager_add(manager_.get(), config, put_pair, &found);
        extra.insert(found.rbegin(), found.rend());
        return added;
    }
    /* Makes the channels, but leaves their starts and flushes to the caller. */
    ChannelList parse(const char *config)
    {
        const std::shared_ptr<cali_ConfigManager> owner = new_manager();
        ChannelList own;
        if (!create_own(config, true, own) ||
            !cali_bpf_manager_parse(manager_.get(), config, owner.get()))
            return ChannelList();
        return channels_of(owner, own);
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

    ChannelList get_all_channels() const
    {
        return channels_of(manager_, own_->channels);
    }
    /* Null if the manager has no such recipe. */
    ChannelPtr get_channel(const char *name) const
    {
        for (const ChannelPtr &channel : get_all_channels())
            if (channel->name() == name)
                return channel;
        return nullptr;
    }

    void start()
    {
        cali_ConfigManager_start(manager_.get());
        for (const ChannelPtr &channel : own_->channels)
            channel->start();
    }
    void stop()
    {
        cali_ConfigManager_stop(manager_.get());
        for (const ChannelPtr &channel : own_->channels)
            channel->stop();
    }
    void flush()
    {
        cali_ConfigManager_flush(manager_.get());
        for (const ChannelPtr &channel : own_->channels)
            channel->flush();
    }

    /* What is wrong with the list, or "". */
    std::string check(const char *config, bool allow_extra = false) const
    {
        std::vector<Options> recipes;
        return examine(config, allow_extra, recipes);
    }
    static std::string check_config_string(const char *config, bool allow_extra = false)
    {
        return ConfigManager().check(config, allow_extra);
    }

    std::vector<std::string> available_config_specs() const
    {
        std::vector<std::string> names;
        for (const auto &recipe : list(nullptr))
            names.push_back(recipe.first);
        return names;
    }
    static std::vector<std::string> available_configs()
    {
        return ConfigManager().available_config_specs();
    }
    /* "" for a recipe that there is not. */
    std::string get_description_for_spec(const char *name) const
    {
        for (const auto &recipe : list(nullptr))
            if (recipe.first == or_empty(name))
                return recipe.second;
        return std::string();
    }
    std::string get_documentation_for_spec(const char *name) const
    {
        const arglist_t texts = list(or_empty(name));
        return texts.empty() ? std::string() : texts[0].second;
    }
    static std::vector<std::string> get_config_docstrings()
    {
        const ConfigManager manager;
        std::vector<std::string> texts = manager.available_config_specs();
        for (std::string &text : texts)
            text = manager.get_documentation_for_spec(text.c_str());
        return texts;
    }

    /* Those of add_global_config_specs. */
    static std::vector<ConfigInfo> &global_specs()
    {
        static std::vector<ConfigInfo> specs;
        return specs;
    }

  private:
    /* The recipes that have functions of the program's, and the channels that those have made. */
    struct Own {
        std::map<std::string, ConfigInfo> infos;
        ChannelList channels;
    };

    static std::shared_ptr<cali_ConfigManager> new_manager()
    {
        return std::shared_ptr<cali_ConfigManager>(cali_ConfigManager_new(new cali_ConfigManager),
                                                   destroy);
    }
    static void destroy(cali_ConfigManager *manager)
    {
        cali_ConfigManager_delete(manager);
        delete manager;
    }
    static void put_pair(const char *key, const char *value, void *pairs)
    {
        static_cast<arglist_t *>(pairs)->emplace_back(key, value);
    }
    static const char *or_empty(const char *text)
    {
        return text ? text : "";
    }

    arglist_t list(const char *recipe) const
    {
        arglist_t texts;
        cali_bpf_manager_list(manager_.get(), recipe, put_pair, &texts);
        return texts;
    }
    static ChannelList channels_of(const std::shared_ptr<cali_ConfigManager> &owner,
                                   const ChannelList &own)
    {
        ChannelList all;
        for (cali_id_t id; (id = cali_bpf_manager_channel(owner.get(), all.size())) != CALI_INV_ID;)
            all.push_back(std::make_shared<ChannelController>(ChannelController::Lent{id}, owner));
        all.insert(all.end(), own.begin(), own.end());
        return all;
    }
    /* Gives what is wrong, or "". */
    std::string examine(const char *config, bool allow_extra, std::vector<Options> &recipes) const
    {
        arglist_t parts;
        const std::unique_ptr<char, void (*)(void *)> text(
            cali_bpf_manager_check(manager_.get(), config, allow_extra, put_pair, &parts), free);
        for (const auto &part : parts) {
            if (part.first[0] == CALI_BPF_OF_RECIPE) {
                recipes.emplace_back();
                recipes.back().recipe_ = part.first.substr(1);
            }
            recipes.back().parts_.push_back(part);
        }
        std::string problem = or_empty(text.get());
        for (const Options &options : recipes) {
            const auto info = own_->infos.find(options.recipe_);
            if (problem.empty() && info != own_->infos.end() && info->second.check_args)
                problem = info->second.check_args(options);
        }
        return problem;
    }
    bool create_own(const char *config, bool allow_extra, ChannelList &channels)
    {
        std::vector<Options> recipes;
        const std::string problem =
            own_->infos.empty() ? "" : examine(config, allow_extra, recipes);
        if (!problem.empty()) {
            cali_bpf_manager_set_error(manager_.get(), problem.c_str());
            return false;
        }
        for (const Options &options : recipes) {
            const auto info = own_->infos.find(options.recipe_);
            if (info == own_->infos.end() || !info->second.create)
                continue;
            config_map_t initial;
            options.copy(CALI_BPF_OF_INITIAL_CONFIG, initial);
            const ChannelPtr made(info->second.create(options.recipe_.c_str(), initial, options));
            if (made)
                channels.push_back(made);
        }
        return true;
    }

    std::shared_ptr<cali_ConfigManager> manager_;
    std::shared_ptr<Own> own_;
};

/* For the managers that are made later. The list ends with a null pointer. */
CALI_CLASS_ inline void add_global_config_specs(const ConfigManager::ConfigInfo **specs)
{
    for (; specs && *specs; specs++)
        ConfigManager::global_specs().push_back(**specs);
}

} // namespace cali
} /* extern "C++" */

#endif
