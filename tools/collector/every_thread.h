/*
 * For a recording of every thread, with marks or none: a new thread enters the arenas before its
 * start routine runs. That takes a hook (usdt/adapters/hooks.h) of pthread_create. Others tell the
 * sampler (sampling.h) of what would make its signal or its samples do harm, or take a thread's
 * last events (events.h) before exec and _exit.
 */
#pragma once

/* After a call, since it takes the dynamic linker's lock. Does nothing until a slot needs it. */
void cb_every_thread_hook(void);
