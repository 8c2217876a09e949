// Caliper.h, metadata and channels, as applications use them. The argument names a scenario, which
// prints what the test looks for.
#include <caliper/Caliper.h>
#include <caliper/ChannelController.h>
#include <caliper/RegionProfile.h>
#include <caliper/cali-manager.h>
#include <caliper/cali.h>
#include <caliper/common/OutputStream.h>

#include <thread>

namespace cali
{
extern Attribute region_attr;
}

namespace
{

void visit(const char *name, int times)
{
    for (int i = 0; i < times; i++)
        const cali::Function CALI_CREATE_VAR_NAME(guard, __LINE__)(name);
}

std::string path_of(const cali::Entry &entry)
{
    std::string path;
    for (const cali::Node *node = entry.node(); node; node = node->parent())
        if (cali::Caliper().get_attribute(node->attribute()))
            path.insert(0, "/" + node->data().to_string());
    return path;
}

void attributes()
{
    cali::Caliper caliper;
    const cali::Attribute solver = caliper.create_attribute("solver", CALI_TYPE_STRING);
    const cali::Attribute step = caliper.create_attribute("step", CALI_TYPE_INT, CALI_ATTR_ASVALUE);
    caliper.begin(cali::region_attr, cali::Variant("outer"));
    caliper.begin(solver, cali::Variant("cg"));
    CALI_MARK_PHASE_BEGIN("middle");
    caliper.begin(solver, cali::Variant("gmres"));
    cali_begin_string(cali_loop_attr_id, "inner");
    caliper.set(step, cali::Variant(4));

    const cali::Entry path = caliper.get_path_node();
    std::cout << "path " << path_of(path) << "\nregion " << path.value(cali::region_attr)
              << "\nsolvers " << path_of(caliper.get(solver)) << ' '
              << caliper.get(solver).count(solver) << "\nexchanged "
              << caliper.exchange(step, cali::Variant(5)) << ' ' << caliper.get(step).value() << ' '
              << caliper.get(step).is_immediate() << "\nsame "
              << (caliper.get_attribute("region") == cali::region_attr) << "\nlevel "
              << caliper.get_attribute("phase").level() << "\nunknown "
              << bool(caliper.get_attribute("nonesuch")) << '\n';
    cali_end(cali_loop_attr_id);
    CALI_MARK_PHASE_END("middle");
    caliper.end(cali::region_attr);
    std::cout << "ended " << caliper.get(cali::region_attr).empty() << '\n';

    cali_set_global_int_byname("size", 64);
    cali_set_global_string_byname("case", "small");
    for (const cali::Entry &global : caliper.get_globals())
        std::cout << "global " << caliper.get_attribute(global.attribute()).name() << '='
                  << global.value() << '\n';
}

void metadata()
{
    cali::Caliper caliper;
    const cali::Attribute describing[] = {caliper.get_attribute("attribute.unit"),
                                          caliper.get_attribute("class.aggregatable")};
    const cali::Variant values[] = {cali::Variant("k g,\n="), cali::Variant(true)};
    const cali::Attribute mass =
        caliper.create_attribute("mass", CALI_TYPE_INT, CALI_ATTR_ASVALUE, 2, describing, values);
    std::cout << "described " << caliper.find_attributes_with(describing[0]).at(0).name() << ' '
              << (mass.get(describing[0]) == values[0]) << '\n';

    cali::Annotation("size", {{"category", cali::Variant("input")}}, CALI_ATTR_GLOBAL).set(64);
    cali::Annotation stage("stage", {{"weight", cali::Variant(-2.5)}},
                           CALI_ATTR_NESTED | CALI_ATTR_LEVEL_3);
    const cali::Annotation::Guard guard(stage.begin("setup"));
    caliper.set(mass, cali::Variant(7));
}

cali::config_map_t counting(const char *file)
{
    return {{"CALI_SERVICES_ENABLE", "aggregate,event,report"},
            {"CALI_REPORT_CONFIG", "SELECT region,sum(sum#region.count) AS n WHERE region "
                                   "GROUP BY region ORDER BY region FORMAT expand"},
            {"CALI_REPORT_APPEND", "true"},
            {"CALI_REPORT_FILENAME", file}};
}

void channels()
{
    cali::config_map_t silent = counting("silent.txt");
    silent["CALI_CHANNEL_FLUSH_ON_EXIT"] = "false";
    const cali_id_t first = cali::create_channel("first", 0, counting("first.txt"));
    const cali_id_t late =
        cali::create_channel("late", CALI_CHANNEL_LEAVE_INACTIVE, counting("late.txt"));
    const cali_id_t deleted = cali::create_channel("deleted", 0, counting("deleted.txt"));
    cali::create_channel("silent", 0, silent);
    visit("a", 2);
    std::cout << "active " << cali_channel_is_active(first) << cali_channel_is_active(late) << '\n';
    cali_deactivate_channel(first);
    cali_activate_channel(late);
    std::thread(visit, "b", 3).join();
    cali_channel_flush(late, CALI_FLUSH_CLEAR_BUFFERS);
    cali_activate_channel(first);
    visit("c", 4);
    cali_delete_channel(deleted);
    for (const cali::Channel &channel : cali::Caliper().get_all_channels())
        std::cout << "channel " << channel.name() << '\n';
}

// More than can run at once, as RAJAPerf has with one for each variant and tuning.
void turns()
{
    std::vector<cali_id_t> all(40);
    for (size_t i = 0; i < all.size(); i++)
        all[i] = cali::create_channel("turn", CALI_CHANNEL_LEAVE_INACTIVE,
                                      {{"CALI_SERVICES_ENABLE", "aggregate,event,recorder"},
                                       {"CALI_RECORDER_FILENAME", std::to_string(i) + ".cali"}});
    CALI_CXX_MARK_SCOPE("all");
    for (int round = 0; round < 3; round++)
        for (size_t i = 0; i < all.size(); i++) {
            cali_activate_channel(all[i]);
            visit("own", static_cast<int>(i) + 1);
            std::thread(visit, "other", 2).join();
            cali_deactivate_channel(all[i]);
        }
}

void mistakes()
{
    std::cout << "refused "
              << (cali::create_channel("bad", 0, {{"CALI_CHANNEL_FLUSH_ON_EXIT", "maybe"}}) ==
                  CALI_INV_ID)
              << '\n';
    cali::config_map_t odd = counting("odd.txt");
    odd["CALI_NONESUCH"] = "1";
    const cali_id_t channel = cali::create_channel("odd", 0, odd);
    cali::write_report_for_query(channel, "SELECT (", 0, std::cout);
    cali_delete_channel(channel);
    cali_channel_flush(channel, 0);
}

void environment()
{
    cali::config_map_t settings = counting("own.txt");
    cali::create_channel("own", CALI_CHANNEL_ALLOW_READ_ENV, settings);
    settings.erase("CALI_REPORT_FILENAME");
    cali::create_channel("reading", CALI_CHANNEL_ALLOW_READ_ENV, settings);
    cali::create_channel("deaf", 0, settings);
    visit("a", 1);
}

void reports()
{
    const cali::config_map_t sums = {{"CALI_SERVICES_ENABLE", "aggregate,event"}};
    const cali_id_t mine = cali::create_channel("mine", 0, sums);
    const cali_id_t other = cali::create_channel("other", 0, sums);
    const cali_id_t traced = cali::create_channel("traced", 0, {{"CALI_SERVICES_ENABLE", "trace"}});
    const cali_id_t bytes =
        cali_create_attribute("bytes", CALI_TYPE_INT, CALI_ATTR_ASVALUE | CALI_ATTR_AGGREGATABLE);
    const auto push = [bytes](cali_id_t channel, int value) {
        const cali_variant_t variant = cali_make_variant_from_int(value);
        cali_channel_push_snapshot(channel, CALI_SCOPE_THREAD, 1, &bytes, &variant);
    };
    const auto print = [](const char *title, cali_id_t channel, const char *query, int options) {
        cali::write_report_for_query(channel, query, options, std::cout << title << ":\n");
    };
    const char *sum =
        "SELECT region,sum(sum#bytes) AS b WHERE sum#bytes GROUP BY region FORMAT expand";
    const char *each = "SELECT region,bytes WHERE bytes FORMAT expand";

    CALI_CXX_MARK_SCOPE("send");
    push(mine, 1);
    push(other, 20);
    push(traced, 300);
    push(mine, 4000);
    print("mine", mine, sum, CALI_FLUSH_CLEAR_BUFFERS);
    print("other", other, sum, 0);
    print("traced", traced, each, 0);
    push(traced, 5);
    print("traced", traced, each, CALI_FLUSH_CLEAR_BUFFERS);
    push(mine, 6);
    push(traced, 7);
    print("mine", mine, sum, 0);
    print("traced", traced, each, 0);
}

class Controller : public cali::ChannelController
{
  public:
    Controller() : ChannelController("own", 0, {{"CALI_CHANNEL_FLUSH_ON_EXIT", "false"}})
    {
        config()["CALI_SERVICES_ENABLE"] = "aggregate,event,recorder";
        config()["CALI_RECORDER_FILENAME"] = "out.cali";
        metadata()["made.by"] = "constructor";
    }

  protected:
    void on_create(cali::Caliper *, cali::Channel &made) override
    {
        metadata()["made.as"] = made.name();
    }
};

void print_state(const cali::ChannelController &controller)
{
    std::cout << controller.name() << ' ' << controller.is_instantiated() << controller.is_active()
              << '\n';
}

void controllers()
{
    Controller own;
    cali::RegionProfile profile;
    cali::ChannelController *const both[] = {&own, &profile};
    for (cali::ChannelController *controller : both) {
        print_state(*controller);
        controller->start();
        print_state(*controller);
    }
    visit("a", 3);
    for (cali::ChannelController *controller : both) {
        controller->stop();
        print_state(*controller);
        visit(controller == &own ? "b" : "c", 1);
        controller->flush();
    }
    cali::OutputStream out;
    out.set_filename("new/folder/names.txt");
    const cali::RegionProfile::region_profile_t times = profile.inclusive_region_times();
    for (const auto &name : std::get<0>(times))
        *out.stream() << name.first;
}

} // namespace

int main(int argc, char **argv)
{
    const std::map<std::string, void (*)()> scenarios = {
        {"attributes", attributes},   {"metadata", metadata},
        {"channels", channels},       {"mistakes", mistakes},
        {"environment", environment}, {"reports", reports},
        {"controllers", controllers}, {"turns", turns}};
    const auto scenario = scenarios.find(argc > 1 ? argv[1] : "");
    if (scenario == scenarios.end())
        return 2;
    scenario->second();
}
