/* What a program might tell Adiak. This is also a plug-in, with no marks. */
#include "tests/adiak/values.h"

#include "tests/adiak/mock.h"

#include <stdio.h>
#include <string.h>
#include <sys/time.h>

#define OF(...)                                                                                    \
    .subtypes = (Datatype *[])                                                                     \
    {                                                                                              \
        __VA_ARGS__                                                                                \
    }

static Datatype plain[] = {{0},          {.id = LONG},     {.id = UNSIGNED_LONG},
                           {.id = INT},  {.id = UNSIGNED}, {.id = DOUBLE},
                           {.id = DATE}, {.id = TIMEVAL},  [STRING] = {.id = STRING}};
static Datatype pair = {.id = TUPLE, .n_elements = 2, OF(&plain[STRING], &plain[DOUBLE])};
static Datatype pairs = {.id = LIST, .n_elements = 2, OF(&pair)};
static Datatype set = {.id = SET, .n_elements = 2, OF(&plain[INT])};
static Datatype range = {.id = RANGE, .n_elements = 2, OF(&plain[INT])};
static Datatype empty = {.id = LIST, OF(&plain[INT])};

static void set_general(const char *name, Datatype *type, Value value)
{
    mock_set(name, GENERAL, NULL, type, value);
}

static void set_one_of_each(void)
{
    static const struct timeval time = {2, 500000};
    static Value numbers[] = {{.narrow = -1}, {.narrow = 4}};
    static Value first[] = {{.pointer = "a,b"}, {.real = 1.0 / 3}};
    static Value second[] = {{.pointer = ""}, {.real = 1e10}};
    static Value both[] = {{.elements = first}, {.elements = second}};
    static char long_text[LONG_TEXT_BYTES + 1];
    set_general("size", &plain[STRING], (Value){.pointer = "not known yet"});
    set_general("size", &plain[INT], (Value){.narrow = -30});
    set_general("cells", &plain[LONG], (Value){.wide = -5000000000});
    set_general("seed", &plain[UNSIGNED], (Value){.narrow = -1});
    set_general("cfl", &plain[DOUBLE], (Value){.real = 0.123456789});
    set_general("a name=", &plain[STRING], (Value){.pointer = "1 2 3 \n"});
    mock_set("launchdate", GENERAL, "runinfo", &plain[DATE], (Value){.wide = 1700000000});
    mock_set("walltime", PERFORMANCE, "timing", &plain[TIMEVAL], (Value){.pointer = &time});
    mock_set("private", 1001, "", &plain[INT], (Value){.narrow = 7});
    set_general("pairs", &pairs, (Value){.elements = both});
    set_general("set", &set, (Value){.elements = numbers});
    set_general("range", &range, (Value){.elements = numbers});
    set_general("empty", &empty, (Value){0});
    for (int i = 0; i < LONG_TEXT_BYTES; i++)
        long_text[i] = LONG_TEXT_AT(i);
    set_general("long", &plain[STRING], (Value){.pointer = long_text});
}

void use_adiak(const char *step)
{
    char name[32];
    if (strcmp(step, "each") == 0)
        set_one_of_each();
    if (strcmp(step, "change") == 0)
        set_general("size", &plain[INT], (Value){.narrow = 45});
    if (strcmp(step, "null") == 0)
        set_general("unset", &plain[STRING], (Value){.pointer = (void *)0x55555});
    for (int i = 0; strcmp(step, "count") == 0 && i <= LAST_STEP; i++)
        set_general("step", &plain[INT], (Value){.narrow = i});
    for (int i = 0; strcmp(step, "many") == 0 && i < MANY_VALUES; i++) {
        snprintf(name, sizeof name, "v%d", i);
        set_general(name, &plain[INT], (Value){.narrow = i});
    }
    if (strcmp(step, "fini") == 0)
        mock_set("fini", CONTROL, NULL, &plain[INT], (Value){0});
    if (strcmp(step, "clean") == 0)
        mock_clean();
#ifndef OLD_ADIAK
    static int own[2] = {1, 2};
    static Datatype *of_int[] = {&plain[INT]};
    static Datatype reference = {LIST, .subtypes = of_int, .is_reference = 1, .n_referred = 2};
    if (strcmp(step, "refer") == 0) {
        set_general("own", &reference, (Value){.pointer = own});
        own[1] = 3;
    }
#endif
}
