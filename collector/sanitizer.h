/*
 * In a program built with ThreadSanitizer, the sanitizer sees our calls of memcpy, malloc and the
 * like, but not the atomics that order them. So it is told to look away. A collector that is itself
 * built with it hides nothing.
 */
#pragma once

#define CB_ANNOTATION(name) __attribute__((weak)) void name(const char *file, int line)
CB_ANNOTATION(AnnotateIgnoreReadsBegin); /* it covers writes too */
CB_ANNOTATION(AnnotateIgnoreReadsEnd);
CB_ANNOTATION(AnnotateIgnoreSyncBegin);
CB_ANNOTATION(AnnotateIgnoreSyncEnd);

static inline void cb_sanitizer_look_away(void)
{
#ifndef CALI_BPF_SANITIZE_THREADS
    if (AnnotateIgnoreReadsBegin && AnnotateIgnoreSyncBegin) {
        AnnotateIgnoreReadsBegin(__FILE__, __LINE__);
        AnnotateIgnoreSyncBegin(__FILE__, __LINE__);
    }
#endif
}

static inline void cb_sanitizer_look_back(void)
{
#ifndef CALI_BPF_SANITIZE_THREADS
    if (AnnotateIgnoreReadsEnd && AnnotateIgnoreSyncEnd) {
        AnnotateIgnoreSyncEnd(__FILE__, __LINE__);
        AnnotateIgnoreReadsEnd(__FILE__, __LINE__);
    }
#endif
}
