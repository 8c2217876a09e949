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

int main(int argc, char **)
{
    if (argc > 1)
        region_profile();
    else
        manager();
}
