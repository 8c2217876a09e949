/*
 * A program built with ThreadSanitizer or MemorySanitizer links this library as it is. The
 * sanitizer then sees our calls of libc, but not our stores or how we order them, and would blame
 * the program for both. These tell it to look away; without one they do nothing.
 */
#pragma once

#include <stddef.h>

// NOLINTBEGIN(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp)
#define HOOK extern __attribute__((weak, visibility("default"))) void
HOOK AnnotateIgnoreWritesBegin(const char *file, int line);
HOOK AnnotateIgnoreWritesEnd(const char *file, int line);
HOOK AnnotateIgnoreSyncBegin(const char *file, int line);
HOOK AnnotateIgnoreSyncEnd(const char *file, int line);
HOOK __msan_scoped_disable_interceptor_checks(void);
HOOK __msan_scoped_enable_interceptor_checks(void);
HOOK __msan_unpoison(const volatile void *memory, size_t size);
#undef HOOK
// NOLINTEND(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp)

/* A build of ours with ThreadSanitizer is there to be checked, and hides only its glimpses. */
#ifdef CALI_BPF_SANITIZE_THREADS
#define IS_CHECKED 1
#else
#define IS_CHECKED 0
#endif

static inline void check_races(int checks)
{
    if (IS_CHECKED)
        (checks ? AnnotateIgnoreWritesEnd : AnnotateIgnoreWritesBegin)("", 0);
}

/* Copies what another thread may be changing. The caller finds out whether it held still. */
static inline void glimpse(void *to, const void *from, size_t size)
{
    check_races(0);
    __builtin_memcpy(to, from, size);
    check_races(1);
}

/* Ignoring our locks too keeps them from hiding the program's own races. */
static inline int hide_from_sanitizers(void)
{
    if (!IS_CHECKED && AnnotateIgnoreSyncBegin && AnnotateIgnoreWritesBegin) {
        AnnotateIgnoreWritesBegin("", 0);
        AnnotateIgnoreSyncBegin("", 0);
    }
    if (__msan_scoped_disable_interceptor_checks)
        __msan_scoped_disable_interceptor_checks();
    return 0;
}

static inline void show_to_sanitizers(const int *unused)
{
    (void)unused;
    if (__msan_scoped_enable_interceptor_checks)
        __msan_scoped_enable_interceptor_checks();
    if (!IS_CHECKED && AnnotateIgnoreSyncEnd && AnnotateIgnoreWritesEnd) {
        AnnotateIgnoreSyncEnd("", 0);
        AnnotateIgnoreWritesEnd("", 0);
    }
}

/* To the end of the scope. */
#define HIDDEN_FROM_SANITIZERS                                                                     \
    __attribute__((cleanup(show_to_sanitizers), unused)) const int hidden_ = hide_from_sanitizers()

/* We have filled in memory that the program or libc is going to read. */
static inline void mark_initialized(const void *memory, size_t size)
{
    if (__msan_unpoison)
        __msan_unpoison(memory, size);
}
