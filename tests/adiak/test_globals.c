/* The globals of a recipe's output. */
#include "loader/model/declarations.h"
#include "tests/unit/tools/support.h"
#include "tools/recipes/globals.h"

#include <string.h>

static void list(const CbRecord *record, void *text)
{
    assert_int_equal(record->kind, CB_RECORD_GLOBALS);
    for (size_t i = 0; i < record->n_refs; i++) {
        const CbAttribute *attribute = record->refs[i]->attribute;
        assert_true(attribute->properties & CB_PROPERTY_GLOBAL);
        g_string_append_printf(text, "%s %s=", cb_type_name(attribute->type), attribute->name);
        cb_value_append(text, attribute->type, record->refs[i]->value);
        g_string_append_c(text, ';');
    }
}

static void expect_globals(const CbProfile *profile, const CbChannelSpec *spec, const char *pattern)
{
    g_autoptr(CbStore) store = cb_store_new();
    g_autoptr(GString) text = g_string_new(NULL);
    g_autofree char *whole =
        g_strconcat("string cali.caliper.version=2.*;string cali.channel=spot;", pattern, NULL);
    cb_snapshots_globals(profile, spec, store, list, text);
    if (!g_pattern_match_simple(whole, text->str))
        fail_msg("%s", text->str);
}

static CbProfile *finished_profile(void)
{
    CbProfile *profile = cb_profile_new();
    cb_profile_health(profile)->complete = TRUE;
    cb_profile_set_text(profile, "host", "node1");
    return profile;
}

static void a_sound_run_has_only_calipers(void **state G_GNUC_UNUSED)
{
    g_autoptr(CbProfile) profile = finished_profile();
    g_autoptr(CbChannelSpec) spec = cb_spec_new("spot");
    cb_profile_set_text(profile, "start", "1970-01-01T00:01:40+00:00");
    cb_profile_set_number(profile, "start_us", 100000250);
    cb_profile_set_number(profile, "world_size", 8);
    cb_spec_add_service(spec, "mpi");
    cb_spec_add_metadata(spec, "opts:profile.mpi", "true");
    cb_spec_add_metadata(spec, "cali-bpf.format", "9");
    cb_profile_set_global(profile, "cali.channel", CB_TYPE_INT, (CbValue){.i = 1});
    cb_profile_set_global(profile, "count", CB_TYPE_INT, (CbValue){.i = -1});
    expect_globals(profile, spec,
                   "uint starttime.sec=100;uint starttime.nsec=250000;int mpi.world.size=8;"
                   "string opts:profile.mpi=true;string user.cali-bpf.format=9;int count=-1;");
}

static void adiaks_values_go_by_category(void **state G_GNUC_UNUSED)
{
    g_autoptr(CbProfile) profile = finished_profile();
    g_autoptr(CbChannelSpec) spec = cb_spec_new("spot");
    static const int categories[] = {2, 3, 1001};
    for (int i = 0; i < 3; i++) {
        const char name[] = {(char)('a' + i), 0};
        const CbMetadata category = {CB_ADIAK_CATEGORY, CB_TYPE_INT, 0, {.i = categories[i]}};
        cb_profile_declare(profile, &(CbDeclaration){name, CB_TYPE_INT, 0, 1, &category});
        cb_profile_set_global(profile, name, CB_TYPE_INT, (CbValue){.i = i});
    }
    expect_globals(profile, spec, "");
    cb_spec_add_service(spec, "adiak_import");
    expect_globals(profile, spec, "int a=0;int b=1;");
    cb_spec_set(spec, "CALI_ADIAK_IMPORT_CATEGORIES", "3, 1001");
    expect_globals(profile, spec, "int b=1;int c=2;");
    cb_spec_set(spec, "CALI_ADIAK_IMPORT_CATEGORIES", "1");
    expect_globals(profile, spec, "int a=0;int b=1;int c=2;");
}

static void what_is_missing_is_said(void **state G_GNUC_UNUSED)
{
    g_autoptr(CbProfile) profile = finished_profile();
    g_autoptr(CbChannelSpec) spec = cb_spec_new("spot");
    cb_profile_health(profile)->complete = FALSE;
    cb_profile_health(profile)->losses[CB_LOSS_ATTRIBUTES] = 3;
    cb_profile_add_note(profile, "One.");
    cb_profile_add_note(profile, "Two.");
    cb_spec_note_unserved(spec, "profile.cuda");
    cb_spec_note_unserved(spec, "topdown.all");
    expect_globals(profile, spec,
                   "uint cali-bpf.lost.attributes=3;bool cali-bpf.complete=false;"
                   "string cali-bpf.note=One. Two.;"
                   "string cali-bpf.unserved=profile.cuda,topdown.all;");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_sound_run_has_only_calipers),
        cmocka_unit_test(adiaks_values_go_by_category),
        cmocka_unit_test(what_is_missing_is_said),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
