/* The calls of <cali-bpf/region_profile.h> as Caliper's C++ class. Copies share one profile. */
#ifndef CALI_REGIONPROFILE_H
#define CALI_REGIONPROFILE_H

#include "../cali-bpf/region_profile.h"
#include "ChannelController.h"

extern "C++" {

#include <map>
#include <memory>
#include <string>
#include <tuple>

namespace cali
{

class CALI_CLASS_ RegionProfile : public ChannelController
{
  public:
    /* In seconds: of each name, of all regions, and from start to stop. */
    typedef std::tuple<std::map<std::string, double>, double, double> region_profile_t;

    /* It has no channel: all of them read one recording. */
    RegionProfile()
        : ChannelController("region-profile", 0, config_map_t()),
          profile_(cali_bpf_region_profile_new(), cali_bpf_region_profile_free)
    {
        const auto profile = profile_;
        state_->run_stand_in = [profile](bool starts) {
            if (!starts)
                cali_bpf_region_profile_stop(profile.get());
            return starts && cali_bpf_region_profile_start(profile.get()) == 0;
        };
    }
    void clear()
    {
        cali_bpf_region_profile_clear(profile_.get());
    }
    /* `attribute`, such as "loop", leaves out the regions of other kinds. */
    region_profile_t exclusive_region_times(const std::string &attribute = "")
    {
        return times(false, attribute);
    }
    region_profile_t inclusive_region_times(const std::string &attribute = "")
    {
        return times(true, attribute);
    }

  private:
    region_profile_t times(bool inclusive, const std::string &attribute)
    {
        cali_bpf_region_profile *profile = profile_.get();
        std::map<std::string, double> seconds;
        cali_bpf_region_profile_fetch(profile, inclusive, attribute.c_str());
        while (const char *name = cali_bpf_region_profile_name(profile, seconds.size()))
            seconds[name] = cali_bpf_region_profile_seconds(profile, name);
        return region_profile_t(seconds, cali_bpf_region_profile_total_seconds(profile),
                                cali_bpf_region_profile_elapsed_seconds(profile));
    }

    std::shared_ptr<cali_bpf_region_profile> profile_;
};

} // namespace cali
} /* extern "C++" */

#endif
