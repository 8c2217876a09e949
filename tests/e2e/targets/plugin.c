/* Built under several NAMEs of equal length, so that one fits exactly where another was. */
#include <caliper/cali.h>

void plugin_work(long times);

__attribute__((constructor)) static void on_load(void)
{
    CALI_WRAP_STATEMENT(NAME " loaded", (void)0);
}

void plugin_work(long times)
{
    for (; times > 0; times--) {
        CALI_MARK_BEGIN(NAME);
        CALI_MARK_BEGIN("inner");
        CALI_MARK_END("inner");
        CALI_MARK_END(NAME);
    }
}
