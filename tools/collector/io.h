/*
 * Counts the calls that read and write, and their bytes, for --counters io.
 *
 * The kernel shows an ordinary user no system calls, and its totals could only be polled, which
 * would give a region bytes for its time and not for its I/O. So the C library's functions are
 * redirected to wrappers (usdt/adapters/hooks.h), and so are the entries by which its streams fill
 * and empty their buffers. A wrapper charges the region on top at once, as BPF does.
 */
#pragma once

#pragma GCC visibility push(hidden)

/* After a call, since it takes the dynamic linker's lock: if some slot has asked, and only once. */
void cb_io_redirect_if_wanted(void);

#pragma GCC visibility pop
