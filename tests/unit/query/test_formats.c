/* What each format prints. */
#include "tests/unit/query/sample.h"

static void table(void **state G_GNUC_UNUSED)
{
    assert_prints("WHERE kind FORMAT table", "s.cali",
                  "region     kind loop    i    t        w\n"
                  "main/solve cg   step    0   30 1.500000\n"
                  "main/solve lu   step    1   41\n");
    assert_prints("SELECT path, w WHERE kind=cg FORMAT table(7,print-globals)", "s.cali",
                  "case : demo\n"
                  "path           w\n"
                  "mai...e 1.500000\n");
    assert_prints("SELECT t WHERE t=0 FORMAT table", "s.cali", "t\n");
}

static void a_long_table_stays_aligned(void **state G_GNUC_UNUSED)
{
    assert_text(
        run("{ cat s.cali; yes __rec=ctx,attr=19,data=7 | head -3000; echo "
            "__rec=ctx,attr=19,data=1234567; } | query -t -q 'SELECT t WHERE NOT path' | uniq",
            0),
        "      t\n"
        "      1\n"
        "      7\n"
        "1234567\n");
}

static void tree_sorts_siblings(void **state G_GNUC_UNUSED)
{
    assert_prints("SELECT kind, t ORDER BY t DESC FORMAT tree", "s.cali",
                  "Path      kind    t\n"
                  "main             10\n"
                  "  io\n"
                  "    put         100\n"
                  "  step           20\n"
                  "    solve\n"
                  "     |-   lu     41\n"
                  "     |-   cg     30\n");
    assert_prints(
        "SELECT sum(t) AS s GROUP BY loop, kind FORMAT tree(path-attributes=\"loop,kind\")",
        "s.cali",
        "Path    s\n"
        "step   20\n"
        "  cg   30\n"
        "  lu   41\n");
    assert_says("query -T -q 'SELECT count() GROUP BY kind' s.cali", 0, "no row has a path");
}

static void json(void **state G_GNUC_UNUSED)
{
    assert_prints("WHERE kind=cg FORMAT json", "s.cali",
                  "[\n"
                  "{\"path\":\"main/step/solve\",\"kind\":\"cg\",\"i\":0,\"t\":30,\"w\":1.500000}\n"
                  "]\n");
    assert_prints("SELECT region, t WHERE kind=cg FORMAT json(split,quote-all)", "s.cali",
                  "{\"t\":\"30\",\"path\":\"main/solve\"}\n");
    assert_prints("SELECT loop WHERE kind=cg FORMAT json(pretty,separate-nested)", "s.cali",
                  "[\n"
                  "{\n"
                  "\t\"loop\":\"step\"\n"
                  "}\n"
                  "]\n");
    assert_prints("WHERE t=0 FORMAT json", "s.cali",
                  "[\n"
                  "\n"
                  "]\n");
    assert_prints("SELECT t UNIT ns WHERE t=1 FORMAT json(object)", "s.cali",
                  "{\n"
                  "\"records\": [\n"
                  "{\"t\":1}\n"
                  "],\n"
                  "\"globals\": {\"case\": \"demo\"},\n"
                  "\"attributes\": {\"t\": {\"is_global\": false, \"is_nested\": false, "
                  "\"cali.attribute.name\": \"t\", \"cali.attribute.prop\": \"1\", "
                  "\"cali.attribute.type\": \"uint\", \"attribute.unit\": \"ns\"}}\n"
                  "}\n");
}

static void json_has_a_path_only_by_alias(void **state G_GNUC_UNUSED)
{
    assert_prints("SELECT path, t WHERE t=10 FORMAT json", "s.cali",
                  "[\n"
                  "{\"t\":10}\n"
                  "]\n");
    g_autofree char *err = read_file("err");
    assert_contains(err, "path AS path");
    assert_prints("SELECT path AS path, t WHERE t=10 FORMAT json", "s.cali",
                  "[\n"
                  "{\"path\":\"main\",\"t\":10}\n"
                  "]\n");
}

static void json_split(void **state G_GNUC_UNUSED)
{
    assert_prints("SELECT path, sum(t) AS s UNIT ns WHERE t<25 GROUP BY path FORMAT json-split",
                  "s.cali",
                  "{\n"
                  "  \"data\": [\n"
                  "    [ null, 1 ],\n"
                  "    [ 0, 10 ],\n"
                  "    [ 1, 20 ]\n"
                  "  ],\n"
                  "  \"columns\": [\"path\", \"s\"],\n"
                  "  \"column_metadata\": [{\"is_value\": false}, {\"is_value\": true, "
                  "\"attribute.alias\": \"s\", \"attribute.unit\": \"ns\"}],\n"
                  "  \"nodes\": [{\"label\": \"main\", \"column\": \"path\"}, {\"label\": "
                  "\"step\", \"column\": \"path\", \"parent\": 0}],\n"
                  "  \"case\": \"demo\"\n"
                  "}\n");
}

static void csv(void **state G_GNUC_UNUSED)
{
    assert_prints("LET s=scale(t,1e-9) SELECT path, i, s WHERE NOT loop, t>1 FORMAT csv", "s.cali",
                  "\"path\",\"i\",\"s\"\n"
                  "\"main\",,1e-08\n"
                  "\"main/io/put\",-3,1.0000000000000001e-07\n");
    assert_prints("WHERE t<20 FORMAT csv", "s.cali",
                  "\"t\",\"region\"\n"
                  "1,\n"
                  "10,\"main\"\n");
}

static void template(void **state G_GNUC_UNUSED)
{
    assert_prints("WHERE kind FORMAT format(\"k=%[4]kind%|%t[5r]%|%[3c]i%|\", title=Head)",
                  "s.cali",
                  "Head\n"
                  "k=cg  |   30| 0 |\n"
                  "k=lu  |   41| 1 |\n");
}

static void cali_loses_nothing(void **state G_GNUC_UNUSED)
{
    assert_text(run("query -e s.cali >a; query s.cali -o o.cali.gz; gzip -t o.cali.gz && query -e "
                    "o.cali.gz | cmp - a && query -G -e o.cali.gz",
                    0),
                "case=demo\n");
    assert_text(
        run("query -q 'SELECT sum(t) AS Time WHERE kind=cg' s.cali | query -t -q 'SELECT sum#t'",
            0),
        "Time\n"
        "  30\n");
    assert_text(run("head -21 s.cali | grep -v id=2[234] | query | query -j", 0), "[\n"
                                                                                  "\n"
                                                                                  "]\n");
}

static void names_stay_text(void **state G_GNUC_UNUSED)
{
    write_file("b.cali", "__rec=node,id=40,attr=8,data=n,parent=3\n"
                         "__rec=node,id=41,attr=8,data=x,parent=5\n"
                         "__rec=ctx,attr=40=41,data=\\=1\"\\\\\\x1b[2J\\n\\\\\\xff=inf\n");
    assert_prints("SELECT n", "-t b.cali",
                  "n\n"
                  "=1\"\\x1b[2J\\n\\xff\n");
    assert_prints("SELECT n", "-e b.cali", "n==1\"\\x1b[2J\\n\\xff\n");
    assert_prints("FORMAT csv", "b.cali",
                  "\"n\",\"x\"\n"
                  "\"'=1\"\"\\x1b[2J\\n\\xff\",\"inf\"\n");
    assert_prints("", "-j b.cali",
                  "[\n"
                  "{\"n\":\"=1\\\"\\u001B[2J\\n\\uFFFDFF\",\"x\":null}\n"
                  "]\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SAMPLE_TEST(table),
        SAMPLE_TEST(a_long_table_stays_aligned),
        SAMPLE_TEST(tree_sorts_siblings),
        SAMPLE_TEST(json),
        SAMPLE_TEST(json_has_a_path_only_by_alias),
        SAMPLE_TEST(json_split),
        SAMPLE_TEST(csv),
        SAMPLE_TEST(template),
        SAMPLE_TEST(cali_loses_nothing),
        SAMPLE_TEST(names_stay_text),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
