/* A small process that puts the terminal right if this one dies with it taken over, even by
 * SIGKILL. */
#pragma once

#include <sys/types.h>
#include <termios.h>

typedef struct {
    pid_t pid;
    int fd;
} CbGuard;

/* Call it once the terminal is taken over. `usual` are the modes from before, and `leave` is what
 * to write to it. */
CbGuard cb_guard_start(const struct termios *usual, const char *leave);
void cb_guard_dismiss(const CbGuard *guard);
