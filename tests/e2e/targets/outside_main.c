/* Marks before main and after it. */
#include <caliper/cali.h>
#include <stdlib.h>

/* As early as a program may ask for, which is level with the library's own constructor. */
__attribute__((constructor(101))) static void earliest(void)
{
    CALI_WRAP_STATEMENT("earliest", (void)0);
}

__attribute__((constructor)) static void constructor(void)
{
    CALI_WRAP_STATEMENT("constructor", (void)0);
    CALI_MARK_BEGIN("life");
}

static void at_exit(void)
{
    CALI_WRAP_STATEMENT("atexit", (void)0);
}

__attribute__((destructor)) static void destructor(void)
{
    CALI_MARK_END("life");
    CALI_WRAP_STATEMENT("destructor", (void)0);
}

int main(void)
{
    CALI_MARK_FUNCTION_BEGIN;
    atexit(at_exit);
    CALI_MARK_FUNCTION_END;
    return 0;
}
