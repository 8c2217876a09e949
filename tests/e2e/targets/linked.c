/* Built by the tests themselves, in many ways. It follows the puppet's `pause`. */
#include <caliper/cali.h>
#include <unistd.h>

int main(void)
{
    char byte;
    CALI_MARK_FUNCTION_BEGIN;
    if (write(STDOUT_FILENO, "paused\n", 7) != 7 || read(STDIN_FILENO, &byte, 1) != 1)
        return 1;
    for (int i = 0; i < 1000; i++)
        CALI_WRAP_STATEMENT("step", (void)0);
    CALI_MARK_FUNCTION_END;
    return 0;
}
