/* The user behind sudo, who owns the recordings and runs the commands. */
#pragma once

#include <sys/types.h>

typedef struct {
    uid_t uid; /* both are -1 unless we are root by way of sudo */
    gid_t gid;
} CbCaller;

CbCaller cb_caller(void);
