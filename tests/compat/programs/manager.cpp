// ConfigManager and RegionProfile. Prints what the test looks for.
#include <caliper/RegionProfile.h>
#include <caliper/cali-manager.h>
#include <caliper/cali.h>

#include <cmath>
#include <unistd.h>

namespace
{

void visit(const char *name, int times)
{
    for (int i = 0; i < times; i++)
        cali::ScopeAnnotation scope(name);
}

void manager()
{
    cali::ConfigManager wrong("runtime-reprot");
    std::cout << "error " << wrong.error() << ": " << wrong.error_msg() << '\n'
              << "check: " << wrong.check("runtime-report(nonsense)") << '\n'
              << "sound: [" << wrong.check("runtime-report") << "]\n";
    for (const std::string &name : wrong.available_config_specs())
        std::cout << "recipe " << name << ": " << wrong.get_description_for_spec(name.c_str())
                  << '\n';

    cali::ConfigManager mgr;
    cali::ConfigManager::argmap_t extra;
    mgr.set_default_parameter("output", "out.cali");
    const bool added = mgr.add("runtime-profile,mine=7", extra);
    std::cout << "added " << added << mgr.error() << " mine " << extra["mine"] << '\n';
    visit("work", 100);
    cali::ConfigManager(mgr).start();
    visit("work", 5);
    mgr.stop();
    visit("work", 100);
    mgr.flush();
}

class Own : public cali::ChannelController
{
  public:
    Own(const char *recipe, const cali::config_map_t &initial,
        const cali::ConfigManager::Options &options)
        : ChannelController(recipe, 0, initial)
    {
        config()["CALI_REPORT_FILENAME"] = options.get("output");
        config()["CALI_REPORT_CONFIG"] =
            options.build_query("local", "GROUP BY path SELECT path FORMAT expand");
        options.update_channel_config(config());
    }
    static cali::ChannelController *create(const char *recipe, const cali::config_map_t &initial,
                                           const cali::ConfigManager::Options &options)
    {
        return new Own(recipe, initial, options);
    }
    static std::string check(const cali::ConfigManager::Options &options)
    {
        return options.is_set("output") ? "" : "own needs an output";
    }
};

// Each channel has another number of visits.
void channels()
{
    cali::ConfigManager mgr;
    mgr.add_option_spec(R"({"name": "visits", "type": "bool", "category": "metric",
        "query": {"local": "SELECT sum(sum#region.count) AS visits"}})");
    mgr.add_config_spec(
        {R"({"name": "own", "description": "Ours", "categories": ["metric", "output"],
        "services": ["event", "aggregate", "report"], "config": {"CALI_CHANNEL_FLUSH_ON_EXIT": false}})",
         Own::create, Own::check});
    mgr.set_default_parameter("visits", "true");
    std::cout << "check: " << mgr.check("own") << '\n'
              << "described: " << mgr.get_description_for_spec("own") << '\n';
    mgr.add(
        "own(output=own.txt),runtime-profile(output=profile),runtime-report(output=report.txt)");
    const cali::ConfigManager::ChannelList parsed = mgr.parse("runtime-profile(output=parsed)");
    mgr.start();
    visit("work", 1);
    mgr.get_channel("runtime-report")->stop();
    parsed.at(0)->start();
    visit("work", 20);
    mgr.get_channel("own")->stop();
    visit("work", 300);
    mgr.flush();
    parsed[0]->flush();
    std::cout << "channels " << mgr.get_all_channels().size() << "\nerror " << mgr.error()
              << "\nunknown " << !mgr.get_channel("spot") << '\n';
}

void print(const char *title, const cali::RegionProfile::region_profile_t &times)
{
    for (const auto &name : std::get<0>(times))
        std::cout << title << '.' << name.first << ' ' << std::llround(name.second * 1e9) << '\n';
    std::cout << title << ".all " << std::llround(std::get<1>(times) * 1e9) << '\n'
              << title << ".elapsed " << std::llround(std::get<2>(times) * 1e9) << '\n';
}

void region_profile()
{
    cali::RegionProfile profile, other;
    other.start();
    visit("before", 1);
    profile.start();
    {
        cali::Loop loop("steps");
        cali::ScopeAnnotation outer("sleep");
        cali::ScopeAnnotation again("sleep");
        usleep(20000);
    }
    profile.stop();
    visit("after", 1);
    print("inclusive", profile.inclusive_region_times());
    print("exclusive", profile.exclusive_region_times());
    print("loops", profile.inclusive_region_times("loop"));
    print("other", other.inclusive_region_times());
    profile.clear();
    print("cleared", profile.inclusive_region_times());
}

} // namespace

int main(int argc, char **argv)
{
    if (argc > 1 && argv[1] == std::string("channels"))
        channels();
    else if (argc > 1)
        region_profile();
    else
        manager();
}
