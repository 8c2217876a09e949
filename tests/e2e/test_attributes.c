/* Attributes in profiles: --group-by, sums, nested values, globals and snapshots. */
#include "tests/e2e/harness.h"

static int64_t visits_where(const char *where)
{
    return query_number("sum(region.count)", where);
}

DEFINE_TEST(group_by_one_attribute)
{
    json_t *profile =
        record_run("--group-by solver -- ./puppet in outer { visit a 1"
                   " with solver cg { visit a 3000 with solver gmres { visit a 7 } visit a 20 }"
                   " visit a 2 }");
    expect_healthy(profile);
    EXPECT_EQUAL(visits_where("region=a, solver=cg"), 3020);
    EXPECT_EQUAL(visits_where("region=a, solver=gmres"), 7);
    EXPECT_EQUAL(visits_where("region=a, NOT solver"), 3);
}

DEFINE_TEST(attributes_change_nothing_unless_grouped_by)
{
    expect_only_work(record_run("-- ./puppet each-value step 50 { with solver cg { work 2 } }"),
                     100);
}

DEFINE_TEST(group_by_several_of_each_type)
{
    record_run("--group-by n --group-by big --group-by x --group-by on -- ./puppet"
               " attribute n int - attribute big uint - attribute x double - attribute on bool -"
               " set n -5 set big 18446744073709551615 set x 0.25 set on true visit a 4 set on "
               "false visit a 6"
               " set n 0 visit a 9");
    EXPECT_EQUAL(visits_where("n=-5, big=18446744073709551615, x=0.25, on=true"), 4);
    EXPECT_EQUAL(visits_where("n=-5, on=false"), 6);
    EXPECT_EQUAL(visits_where("n=0"), 9);
}

DEFINE_TEST(group_by_iteration)
{
    expect_healthy(record_run("--group-by iteration#steps -- ./puppet loop steps 5 0 { }"));
    for (int i = 0; i < 5; i++)
        EXPECT_EQUAL(visits_where(text_of("region=left, \"iteration#steps\"=%d", i)), 1);
    EXPECT_EQUAL(visits_where("NOT \"iteration#steps\""), 1);
}

DEFINE_TEST(time_and_counters_follow_a_change_inside_a_region)
{
    record_run("--group-by stage -- ./puppet in a { set stage sleeping sleep 50000 set stage "
               "touching touch 200 }");
    EXPECT_AT_LEAST(query_number("sum(time.blocked.ns)", "stage=sleeping"),
                    emulated() ? 1 : 45 * MS);
    EXPECT_AT_MOST(query_number("sum(page_faults)", "stage=sleeping"), 20);
    EXPECT_AT_LEAST(query_number("sum(page_faults)", "stage=touching"), 200);
    EXPECT_EQUAL(visits_where("stage=touching"), 1);
}

DEFINE_TEST(values_from_before_the_attach)
{
    json_t *profile =
        record_rest(start("./puppet attribute case string global attribute mesh int process"
                          " set case demo set mesh 64 with solver cg { in outer { pause visit a 5"
                          " threads 2 { visit b 3 } } }"),
                    "--group-by solver --group-by mesh");
    expect_healthy(profile);
    EXPECT_EQUAL(visits_where("region=a, solver=cg, mesh=64"), 5);
    EXPECT_EQUAL(visits_where("region=b, NOT solver, mesh=64"), 6);
    expect_match(output_of("cali-bpf query -G -e out.cali"), "case=demo");
}

DEFINE_TEST(process_scope_is_seen_by_other_threads)
{
    record_run("--group-by mesh -- ./puppet attribute mesh int process set mesh 1 visit a 2"
               " threads 1 { set mesh 2 } visit a 30");
    EXPECT_EQUAL(visits_where("mesh=1"), 2);
    EXPECT_EQUAL(visits_where("mesh=2"), 30);
}

DEFINE_TEST(last_value_of_a_global_is_kept)
{
    record_run("-- ./puppet attribute size int global set size 1 set size 2 set size 1 work 1");
    expect_match(output_of("cali-bpf query -G -e out.cali"), "(^|,)size=1(,|$)");
}

DEFINE_TEST(aggregatable_values_are_summed)
{
    record_run("-- ./puppet attribute bytes uint summed attribute delta int summed attribute mass "
               "double summed"
               " repeat 1000 { in copy { set bytes 4096 event bytes 1 set delta -7 set delta 2 set "
               "mass 0.25 set mass -1.5 } }"
               " in other { set bytes 5 }");
    EXPECT_EQUAL(query_number("sum(\"sum#bytes\")", "region=copy"), 4097000);
    EXPECT_EQUAL(query_number("min(\"min#bytes\")", "region=copy"), 1);
    EXPECT_EQUAL(query_number("max(\"max#bytes\")", "region=copy"), 4096);
    EXPECT_EQUAL(query_number("sum(\"sum#delta\")", "region=copy"), -5000);
    EXPECT_EQUAL(query_number("min(\"min#delta\")", "region=copy"), -7);
    EXPECT_EQUAL(query_number("sum(\"sum#mass\")", "region=copy"), -1250);
    EXPECT_EQUAL(query_number("sum(\"sum#bytes\")", "region=other"), 5);
}

DEFINE_TEST(nested_values_are_part_of_the_path)
{
    json_t *profile =
        record_run("-- ./puppet attribute grid int nested attribute kernel string nested"
                   " in outer { with grid 3 { with kernel smooth { visit a 2 } } }");
    expect_healthy(profile);
    expect_visits(profile, "outer/3/smooth/a", 2);
    EXPECT_EQUAL(visits_where("kernel=smooth, region=a"), 2);
}

DEFINE_TEST(too_many_values_keep_the_totals)
{
    json_t *profile = record_run("--group-by id --max-paths 100 --max-threads 2 -- ./puppet "
                                 "each-value id 1000 { visit a 1 }");
    expect_visits(profile, "a", 1000);
    expect_match(remarks(profile), "--max-paths");
}

DEFINE_TEST(update_of_the_wrong_type_is_counted)
{
    EXPECT_EQUAL(
        loss(record_run("-- ./puppet set id text each-value id 3 { work 1 }"), "attributes"), 3);
}

DEFINE_TEST(unknown_attribute_is_told_of)
{
    expect_match(remarks(record_run("--group-by sovler -- ./puppet with solver cg { work 1 }")),
                 "sovler");
}

DEFINE_TEST(snapshot_shows_attributes)
{
    const Child *target =
        start("./puppet attribute mesh int process attribute x double - set mesh 64 set x 0.5"
              " with solver cg { with solver 'g\033m' { in outer { pause } } }");
    json_t *snapshot = parse_json(output_of("cali-bpf snapshot -p %d --format json", target->pid));
    json_t *thread = json_array_get(member(snapshot, "threads"), 0);
    EXPECT_EQUAL(number(thread, "attributes/mesh"), 64);
    EXPECT(json_real_value(member(thread, "attributes/x")) == 0.5);
    assert_string_equal(string(thread, "attributes/solver"), "g\033m");
    expect_match(output_of("cali-bpf snapshot -p %d", target->pid), "with solver = g\\\\x1bm$");
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        BOTH_MODES(group_by_one_attribute),
        TEST(attributes_change_nothing_unless_grouped_by),
        TEST(group_by_several_of_each_type),
        TEST(group_by_iteration),
        BPF_ONLY(time_and_counters_follow_a_change_inside_a_region),
        TEST(values_from_before_the_attach),
        TEST(process_scope_is_seen_by_other_threads),
        TEST(last_value_of_a_global_is_kept),
        BOTH_MODES(aggregatable_values_are_summed),
        TEST(nested_values_are_part_of_the_path),
        TEST(too_many_values_keep_the_totals),
        TEST(update_of_the_wrong_type_is_counted),
        TEST(unknown_attribute_is_told_of),
        BPF_ONLY(snapshot_shows_attributes),
    };
    return RUN_TESTS(tests, NEEDS_PRIVILEGE);
}
