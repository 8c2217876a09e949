/* Settings for Caliper::create_channel. */
#ifndef CALI_RUNTIMECONFIG_H
#define CALI_RUNTIMECONFIG_H

#include "../cali_channels.h"

extern "C++" {

namespace cali
{

class CALI_CLASS_ RuntimeConfig
{
  public:
    void set(const char *key, const std::string &value)
    {
        settings_[key] = value;
    }
    void import(const config_map_t &settings)
    {
        for (const auto &setting : settings)
            settings_[setting.first] = setting.second;
    }
    /* Whether the environment gives the settings that it lacks, as it does at first. */
    bool allow_read_env() const
    {
        return reads_environment_;
    }
    bool allow_read_env(bool allow)
    {
        return reads_environment_ = allow;
    }
    const config_map_t &settings() const
    {
        return settings_;
    }

  private:
    config_map_t settings_;
    bool reads_environment_ = true;
};

} // namespace cali
} /* extern "C++" */

#endif
