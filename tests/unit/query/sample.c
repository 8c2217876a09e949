#include "tests/unit/query/sample.h"

int enter_sample(void **state)
{
    if (enter_scratch(state) != 0)
        return -1;
    write_file("s.cali", "__rec=node,id=12,attr=10,data=256,parent=3\n"
                         "__rec=node,id=13,attr=8,data=region,parent=12\n"
                         "__rec=node,id=14,attr=8,data=loop,parent=12\n"
                         "__rec=node,id=15,attr=8,data=kind,parent=3\n"
                         "__rec=node,id=16,attr=10,data=1,parent=1\n"
                         "__rec=node,id=17,attr=8,data=i,parent=16\n"
                         "__rec=node,id=18,attr=10,data=1,parent=2\n"
                         "__rec=node,id=19,attr=8,data=t,parent=18\n"
                         "__rec=node,id=20,attr=10,data=1,parent=5\n"
                         "__rec=node,id=21,attr=8,data=w,parent=20\n"
                         "__rec=node,id=22,attr=10,data=512,parent=3\n"
                         "__rec=node,id=23,attr=8,data=case,parent=22\n"
                         "__rec=node,id=24,attr=23,data=demo\n"
                         "__rec=node,id=30,attr=13,data=main\n"
                         "__rec=node,id=31,attr=14,data=step,parent=30\n"
                         "__rec=node,id=32,attr=15,data=cg,parent=31\n"
                         "__rec=node,id=33,attr=13,data=solve,parent=32\n"
                         "__rec=node,id=34,attr=15,data=lu,parent=31\n"
                         "__rec=node,id=35,attr=13,data=solve,parent=34\n"
                         "__rec=node,id=36,attr=13,data=io,parent=30\n"
                         "__rec=node,id=37,attr=13,data=put,parent=36\n"
                         "__rec=ctx,attr=19,data=1\n"
                         "__rec=ctx,ref=30,attr=19,data=10\n"
                         "__rec=ctx,ref=31,attr=17=19=21,data=0=20=0.5\n"
                         "__rec=ctx,ref=33,attr=17=19=21,data=0=30=1.5\n"
                         "__rec=ctx,ref=35,attr=17=19,data=1=41\n"
                         "__rec=ctx,ref=37,attr=17=19,data=-3=100\n"
                         "__rec=globals,ref=24\n");
    return 0;
}

void assert_prints(const char *text, const char *arguments, const char *expected)
{
    g_autofree char *quoted = g_shell_quote(text);
    g_autofree char *command = g_strdup_printf("query -q %s %s", quoted, arguments);
    assert_text(run(command, 0), expected);
}

void assert_rows(const char *text, const char *expected)
{
    assert_prints(text, "-e s.cali", expected);
}
