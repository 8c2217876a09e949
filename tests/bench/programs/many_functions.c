/* Calls each of a thousand functions as often as each line of its input says. */
#include <stdio.h>
#include <stdlib.h>

// clang-format off
#define TEN(each, n)                                                                               \
    each(n##0) each(n##1) each(n##2) each(n##3) each(n##4) each(n##5) each(n##6) each(n##7)        \
        each(n##8) each(n##9)
#define HUNDRED(each, n)                                                                           \
    TEN(each, n##0) TEN(each, n##1) TEN(each, n##2) TEN(each, n##3) TEN(each, n##4)                \
    TEN(each, n##5) TEN(each, n##6) TEN(each, n##7) TEN(each, n##8) TEN(each, n##9)
#define THOUSAND(each)                                                                             \
    HUNDRED(each, 10) HUNDRED(each, 11) HUNDRED(each, 12) HUNDRED(each, 13) HUNDRED(each, 14)      \
    HUNDRED(each, 15) HUNDRED(each, 16) HUNDRED(each, 17) HUNDRED(each, 18) HUNDRED(each, 19)
// clang-format on

static volatile int last;

#define DEFINE(n)                                                                                  \
    __attribute__((noinline)) void tiny_##n(void)                                                  \
    {                                                                                              \
        last = (n);                                                                                \
    }
THOUSAND(DEFINE)

#define LIST(n) tiny_##n,
static void (*const functions[])(void) = {THOUSAND(LIST)};

int main(void)
{
    char line[32] = "0";
    do {
        for (long laps = strtol(line, NULL, 10); laps > 0; laps--)
            for (size_t i = 0; i < sizeof functions / sizeof *functions; i++)
                functions[i]();
        puts("done");
        fflush(stdout);
    } while (fgets(line, sizeof line, stdin));
    return 0;
}
