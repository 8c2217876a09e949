/*
 * The puppet is the program that most tests profile. Its arguments are a script, so that a test
 * shows what its target does:
 *
 *     puppet begin outer pause threads 4 { work 1000 } end outer
 *
 * Each steps_*.c file adds steps. A step that goes wrong ends the puppet with status 99.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    char **next;
} Script;

typedef struct Step {
    const char *name;
    void (*perform)(Script *script);
    struct Step *next;
} Step;

void add_step(Step *step);

/* Defines the step `name`, whose body takes its arguments from `script`. */
#define STEP(id, name)                                                                             \
    static void step_##id(Script *script);                                                         \
    __attribute__((constructor)) static void add_##id(void)                                        \
    {                                                                                              \
        static Step step = {name, step_##id, 0};                                                   \
        add_step(&step);                                                                           \
    }                                                                                              \
    static void step_##id(Script *script __attribute__((unused)))

char *take_word(Script *script);
long take_number(Script *script);
/* Steps between { and }, to give to perform(). */
char **take_block(Script *script);
void perform(char **block);

/* One line in one write, with no other system call. */
__attribute__((format(printf, 1, 2))) void say(const char *format, ...);
__attribute__((noreturn)) void give_up(const char *what);
#define REQUIRE(condition) ((condition) ? (void)0 : give_up(#condition))

/* Unless NULL, what every `pause` ends with. */
extern void (*after_pause)(void);

int64_t clock_ns(int clock);
void sleep_us(long duration_us);
/* One visit of work, work/left and work/right. */
void work_once(void);
