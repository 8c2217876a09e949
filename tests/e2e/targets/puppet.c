#include "puppet.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static Step *steps;
void (*after_pause)(void);

void add_step(Step *step)
{
    step->next = steps;
    steps = step;
}

void give_up(const char *what)
{
    fprintf(stderr, "puppet: failed: %s (%m)\n", what);
    _exit(99);
}

void say(const char *format, ...)
{
    char line[256];
    va_list arguments;
    va_start(arguments, format);
    // NOLINTNEXTLINE(clang-analyzer-valist.Uninitialized): it errs on a file that is built twice
    const int length = vsnprintf(line, sizeof line - 1, format, arguments);
    va_end(arguments);
    REQUIRE(length >= 0 && length < (int)sizeof line - 1);
    line[length] = '\n';
    REQUIRE(write(STDOUT_FILENO, line, length + 1) == length + 1);
}

int64_t clock_ns(int clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

void sleep_us(long duration_us)
{
    struct timespec left = {duration_us / 1000000, duration_us % 1000000 * 1000};
    while (nanosleep(&left, &left) != 0)
        ;
}

char *take_word(Script *script)
{
    REQUIRE(*script->next);
    return *script->next++;
}

long take_number(Script *script)
{
    char *end;
    const long number = strtol(take_word(script), &end, 10);
    REQUIRE(*end == '\0');
    return number;
}

char **take_block(Script *script)
{
    REQUIRE(strcmp(take_word(script), "{") == 0);
    char **block = script->next;
    for (int depth = 1; depth > 0;) {
        const char *word = take_word(script);
        depth += (strcmp(word, "{") == 0) - (strcmp(word, "}") == 0);
    }
    return block;
}

void perform(char **block)
{
    Script script = {block};
    while (*script.next && strcmp(*script.next, "}") != 0) {
        const char *name = take_word(&script);
        const Step *step = steps;
        while (step && strcmp(step->name, name) != 0)
            step = step->next;
        if (!step)
            give_up(name);
        step->perform(&script);
    }
}

/* Says "paused", and waits for the test to send a byte. */
STEP(pause, "pause")
{
    char byte;
    say("paused");
    if (TEMP_FAILURE_RETRY(read(STDIN_FILENO, &byte, 1)) != 1)
        _exit(98);
    if (after_pause)
        after_pause();
}

/* repeat TIMES { ... } */
STEP(repeat, "repeat")
{
    const long times = take_number(script);
    char **block = take_block(script);
    for (long i = 0; i < times; i++)
        perform(block);
}

int main(int argc, char **argv)
{
    perform(argv + (argc > 0));
    return 0;
}
