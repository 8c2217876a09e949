#include "tests/unit/tools/support.h"

#include "loader/base/lines.h"
#include "tools/cali/reader.h"
#include "tools/cali/writer.h"

#include <fcntl.h>
#include <unistd.h>

#define DECLARE                                                                                    \
    "__rec=node,id=20,attr=8,data=s,parent=3\n"                                                    \
    "__rec=node,id=21,attr=8,data=n,parent=1\n"

static void describe_entry(GString *out, const CbAttribute *attribute, CbValue value)
{
    g_string_append_printf(out, "%s:", attribute->name);
    cb_value_append(out, attribute->type, value);
    g_string_append_c(out, ' ');
}

/* The records as "name:value name:value ;", then the error or "cut". */
static char *describe_file(const char *name)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(CbStore) store = cb_store_new();
    g_autoptr(CbReader) reader = cb_reader_open(name, store, &error);
    GString *out = g_string_new(NULL);
    for (const CbRecord *record; reader && (record = cb_reader_next(reader, &error));) {
        for (size_t i = 0; i < record->n_refs; i++)
            for (const CbNode *node = record->refs[i]; node; node = node->parent)
                describe_entry(out, node->attribute, node->value);
        for (size_t i = 0; i < record->n_entries; i++)
            describe_entry(out, record->entries[i].attribute, record->entries[i].value);
        g_string_append_c(out, ';');
    }
    g_string_append(out, error ? error->message : cb_reader_truncated(reader) ? "cut" : "");
    return g_string_free(out, FALSE);
}

static char *describe(const char *text)
{
    write_file("in.cali", text);
    return describe_file("in.cali");
}

static void untidy_files_read_like_clean_ones(void **state G_GNUC_UNUSED)
{
    static const char *const files[] = {
        "__rec=node,id=20,attr=8,data=s,parent=3\n__rec=ctx,attr=20,data=a\\,b\\=\\\\\\n\n",
        "__rec=node,id=20,attr=8,data=s,parent=3\r\n__rec=ctx,attr=20,data=a\\,b\\=\\\\\\n\r\n",
        "\xef\xbb\xbf__rec=node,id=20,attr=8,data=s,parent=3\n__rec=ctx,attr=20,data=a\\,b\\="
        "\\\\\\n",
        "\n \n__rec=node,parent=3,data=s,attr=8,id=20 "
        "\n\r\n__rec=ctx,data=a\\,b\\=\\\\\\n,attr=20\n\n",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(files); i++)
        assert_text(describe(files[i]), "s:a,b=\\\n ;");
}

static void nodes_may_come_before_what_they_refer_to(void **state G_GNUC_UNUSED)
{
    assert_text(describe("__rec=node,id=3,attr=9,data=string\n"
                         "__rec=node,id=99999999999,attr=21,data=-5,parent=30\n"
                         "__rec=node,id=30,attr=20,data=x\n" DECLARE "__rec=ctx,ref=99999999999\n"),
                "n:-5 s:x ;");
}

static void damage_is_told_with_its_line(void **state G_GNUC_UNUSED)
{
    static const char *const cases[][2] = {
        {"hello", "the line is not a record"},
        {"__rec=ctx,ref=77", "node 77 is used but not defined"},
        {"__rec=ctx,ref=x", "the record makes no sense at column 15"},
        {"__rec=ctx,ref=99999999999999999999", "the record makes no sense"},
        {"__rec=ctx,attr=21,data=1.5", "'1.5' is no int"},
        {"__rec=ctx,attr=21,data=9223372036854775808", "'9223372036854775808' is no int"},
        {"__rec=ctx,attr=20=21,data=a", "the record has 2 attributes and 1 values"},
        {"__rec=ctx,attr=3,data=a", "node 3 is not an attribute"},
        {"__rec=ctx,attr=20,data=a\\", "the record makes no sense"},
        {"__rec=node,id=30,attr=8,data=a", "attribute a has no type"},
        {"__rec=node,id=30,data=a", "the node has no id or no attr"},
        {"__rec=node,id=30,attr=20,data=a,parent=30", "node 30 is used but not defined"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *text = g_strconcat(DECLARE, cases[i][0], "\n", NULL);
        g_autofree char *expected = g_strconcat("in.cali:3: ", cases[i][1], NULL);
        g_autofree char *found = describe(text);
        assert_contains(found, expected);
    }
}

static void other_files_get_one_sentence(void **state G_GNUC_UNUSED)
{
    g_autofree char *other = describe("\177ELF\n");
    g_autofree char *empty = describe("\n");
    g_autofree char *newer = describe("__rec=node,id=20,attr=8,data=cali-bpf.format,parent=2\n"
                                      "__rec=globals,attr=20,data=2\nanything\n");
    assert_contains(other, "in.cali is not a profile");
    assert_contains(empty, "in.cali is empty");
    assert_contains(newer, "in.cali is in format 2, and this cali-bpf reads up to format 1");
    assert_text(describe("__rec=ctx\r__rec=ctx\r"),
                "in.cali ends its lines with CR alone; convert them to LF");
    assert_text(describe_file("none"), "cannot read none: No such file or directory");
    assert_text(describe_file("."), "cannot read .: Is a directory");
}

static void a_cut_file_gives_what_is_whole(void **state G_GNUC_UNUSED)
{
    assert_text(describe(DECLARE "__rec=ctx,attr=21,data=1\n__rec=ctx,attr=21,da"), "n:1 ;cut");
    /* The global attribute promises a globals record, so the last number may be cut. */
    assert_text(describe(DECLARE "__rec=node,id=22,attr=10,data=512,parent=3\n"
                                 "__rec=node,id=23,attr=8,data=g,parent=22\n"
                                 "__rec=ctx,attr=21,data=1\n__rec=ctx,attr=21,data=12"),
                "n:1 ;cut");
}

static void limits_are_told(void **state G_GNUC_UNUSED)
{
    g_autoptr(GString) deep = g_string_new(DECLARE "__rec=node,id=100,attr=21,data=0\n");
    for (int id = 101; id <= 100 + CB_MAX_NODE_DEPTH; id++)
        g_string_append_printf(deep, "__rec=node,id=%d,attr=21,data=0,parent=%d\n", id, id - 1);
    g_autofree char *too_deep = describe(deep->str);
    assert_contains(too_deep, "in.cali:16387: nodes are nested more than 16384 deep");

    g_autofree char *line = g_strnfill((CB_MAX_LINE_MIB + 1) << 20, 'x');
    g_autofree char *too_long = describe(line);
    assert_contains(too_long, "in.cali:1: the line is over 16 MiB long");
}

static void every_type_is_written_and_read(void **state G_GNUC_UNUSED)
{
    const CbValue values[CB_N_TYPES] = {
        {.s = "00ff"}, {.i = INT64_MIN}, {.u = UINT64_MAX}, {.s = "a\r\xff "},
        {.u = 0xabc},  {.d = 0.1},       {.u = 1},          {.u = CB_TYPE_ADDR},
    };
    g_autoptr(CbStore) store = cb_store_new();
    CbEntry entries[CB_N_TYPES];
    for (CbType type = 0; type < CB_N_TYPES; type++)
        entries[type] =
            (CbEntry){cb_store_attribute(store, cb_type_name(type), type, 1, NULL), values[type]};

    int fd = creat("out.cali", 0600);
    CbWriter *writer = cb_writer_new(fd, "out.cali", FALSE);
    cb_writer_add(writer, &(CbRecord){.n_entries = CB_N_TYPES, .entries = entries});
    cb_writer_add(writer, &(CbRecord){.n_entries = 1, .entries = &entries[CB_TYPE_STRING]});
    assert_true(cb_writer_finish(writer, NULL));
    close(fd);

    assert_text(describe_file("out.cali"),
                "usr:00ff int:-9223372036854775808 uint:18446744073709551615 string:a\r\xff  "
                "addr:abc double:0.10000000000000001 bool:true type:addr ;string:a\r\xff  ;");
    /* What Caliper's Python reader needs. */
    g_autofree char *text = read_file("out.cali");
    assert_true(g_utf8_validate(text, -1, NULL));
    assert_lacks(text, "\r");
    assert_lacks(text, " \n");
}

static void files_share_the_nodes_of_one_store(void **state G_GNUC_UNUSED)
{
    write_file("0", DECLARE "__rec=node,id=30,attr=20,data=x\n__rec=ctx,ref=30\n");
    write_file("1", "__rec=node,id=50,attr=8,data=s,parent=3\n"
                    "__rec=node,id=20,attr=50,data=x\n__rec=ctx,ref=20\n");
    g_autoptr(CbStore) store = cb_store_new();
    g_autoptr(CbReader) first = cb_reader_open("0", store, NULL);
    g_autoptr(CbReader) second = cb_reader_open("1", store, NULL);
    assert_ptr_equal(cb_reader_next(first, NULL)->refs[0], cb_reader_next(second, NULL)->refs[0]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(untidy_files_read_like_clean_ones),
        SCRATCH_TEST(nodes_may_come_before_what_they_refer_to),
        SCRATCH_TEST(damage_is_told_with_its_line),
        SCRATCH_TEST(other_files_get_one_sentence),
        SCRATCH_TEST(a_cut_file_gives_what_is_whole),
        SCRATCH_TEST(limits_are_told),
        SCRATCH_TEST(every_type_is_written_and_read),
        SCRATCH_TEST(files_share_the_nodes_of_one_store),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
