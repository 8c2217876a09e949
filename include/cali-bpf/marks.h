/*
 * The inline half of a mark: while nobody listens, push or pop the thread's stack of open regions.
 * Everything else is a call into libcali-usdt. Applications use <caliper/cali.h>, not this.
 */
#ifndef CALI_BPF_MARKS_H
#define CALI_BPF_MARKS_H

#include "abi.h"
#include "site.h"

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

/* NULL until the thread's first mark. */
extern __thread struct cali_abi_thread *cali_usdt_self __attribute__((tls_model("initial-exec")));
/* Where that is, from the thread pointer; 0 if it has no place that is the same in all threads. */
extern intptr_t cali_usdt_self_offset;

#if defined(__GNUC__) && !defined(__clang__)
#define CALI_CALL_ __attribute__((__nothrow__, __noplt__))
#else
#define CALI_CALL_ __attribute__((__nothrow__))
#endif

/* `site` is NULL for a name that may change. A name is the address of a cali_abi_name. */
CALI_CALL_ uint64_t cali_usdt_begin(uint64_t *site, unsigned kind, const char *text);
CALI_CALL_ void cali_usdt_end(uint64_t *site, unsigned kind, const char *text);
CALI_CALL_ void cali_usdt_push(uint64_t name, int64_t iteration);
CALI_CALL_ void cali_usdt_pop(uint64_t name);
CALI_CALL_ void cali_usdt_end_loop(void);
CALI_CALL_ uint64_t cali_usdt_iteration_of(uint64_t loop);

/* For a caller that knows its thread, the name and who listens. */
CALI_CALL_ void cali_usdt_open(struct cali_abi_thread *thread, uint64_t name, uint64_t listeners);
CALI_CALL_ void cali_usdt_close(struct cali_abi_thread *thread, uint64_t name, uint64_t listeners);

#pragma GCC visibility pop

/* Never compiled on their own, and unlike static ones usable from any C99 inline function. */
#define CALI_INLINE_ extern __inline__ __attribute__((__gnu_inline__, __always_inline__))

#define CALI_LIKELY_(condition) __builtin_expect(!!(condition), 1)

/* Position-independent code must not name cali_usdt_self: every plug-in that did would take from
 * the C library's small reserve of static TLS, and dlopen fails when that is used up. */
CALI_INLINE_ struct cali_abi_thread *cali_self_by_offset_(void)
{
    struct cali_abi_thread *thread = NULL;
    const intptr_t offset = cali_usdt_self_offset;
    if (CALI_LIKELY_(offset))
#ifdef __x86_64__
        __asm__ __volatile__("mov{q %%fs:(%1), %0| %0, qword ptr fs:[%1]}"
                             : "=r"(thread)
                             : "r"(offset));
#else
        thread = *(struct cali_abi_thread **)((char *)__builtin_thread_pointer() + offset);
#endif
    return thread;
}

#ifdef __has_feature
#define CALI_HAS_FEATURE_(feature) __has_feature(feature)
#else
#define CALI_HAS_FEATURE_(feature) 0
#endif

/* A sanitizer that saw the inline half of a mark, and not the library's, would find races in it. */
#if defined(__SANITIZE_THREAD__) || CALI_HAS_FEATURE_(thread_sanitizer) ||                         \
    CALI_HAS_FEATURE_(memory_sanitizer)
#define CALI_SELF_ ((struct cali_abi_thread *)NULL)
#elif defined(__PIC__) && !defined(__PIE__)
#define CALI_SELF_ cali_self_by_offset_()
#else
#define CALI_SELF_ cali_usdt_self
#endif

CALI_INLINE_ uint64_t cali_listeners_(const struct cali_abi_thread *thread)
{
    return *(const volatile uint64_t *)(uintptr_t)thread->head.semaphores & thread->head.mask;
}

CALI_INLINE_ uint64_t cali_position_(const volatile struct cali_abi_thread *thread)
{
    return thread->head.position;
}

/* The name is stored twice: before the depth for a profiler that looks in between, and after it
 * because a signal handler's marks may have used the frame meanwhile. */
CALI_INLINE_ void cali_store_frame_(volatile struct cali_abi_thread *thread, uint64_t depth,
                                    uint64_t name, uint64_t position)
{
    thread->stack[depth].name = name;
    thread->head.position = position;
    thread->stack[depth].name = name;
}

CALI_INLINE_ void cali_open_(struct cali_abi_thread *thread, uint64_t name)
{
    const uint64_t listeners = cali_listeners_(thread);
    if (CALI_LIKELY_(!listeners)) {
        const uint64_t position = cali_position_(thread), depth = position & CALI_ABI_DEPTH_MASK;
        if (CALI_LIKELY_(depth < CALI_ABI_MAX_DEPTH)) {
            cali_store_frame_(thread, depth, name, position + CALI_ABI_UNRECORDED + 1);
            return;
        }
    }
    cali_usdt_open(thread, name, listeners);
}

CALI_INLINE_ int cali_try_pop_(struct cali_abi_thread *thread, uint64_t name)
{
    const uint64_t below = cali_position_(thread) - 1, top = below & CALI_ABI_DEPTH_MASK;
    if (!CALI_LIKELY_(top < CALI_ABI_MAX_DEPTH && thread->stack[top].name == name))
        return 0;
    *(volatile uint64_t *)&thread->head.position = below + CALI_ABI_UNRECORDED;
    return 1;
}

CALI_INLINE_ void cali_close_(struct cali_abi_thread *thread, uint64_t name)
{
    const uint64_t listeners = cali_listeners_(thread);
    if (!CALI_LIKELY_(!listeners && cali_try_pop_(thread, name)))
        cali_usdt_close(thread, name, listeners);
}

CALI_INLINE_ uint64_t cali_begin_(uint64_t *site, unsigned kind, const char *text)
{
    const uint64_t name = site ? __atomic_load_n(site, __ATOMIC_RELAXED) : 0;
    struct cali_abi_thread *thread = CALI_SELF_;
    if (!CALI_LIKELY_(name && thread))
        return cali_usdt_begin(site, kind, text);
    cali_open_(thread, name);
    return name;
}

CALI_INLINE_ void cali_end_(uint64_t *site, unsigned kind, const char *text)
{
    const uint64_t name = site ? __atomic_load_n(site, __ATOMIC_RELAXED) : 0;
    struct cali_abi_thread *thread = CALI_SELF_;
    if (CALI_LIKELY_(site && thread)) {
        const uint64_t listeners = cali_listeners_(thread);
        if (CALI_LIKELY_(!listeners && cali_try_pop_(thread, name))) /* no frame's name is 0 */
            return;
        if (name) {
            cali_usdt_close(thread, name, listeners);
            return;
        }
    }
    cali_usdt_end(site, kind, text);
}

CALI_INLINE_ void cali_begin_iteration_(uint64_t name, int64_t iteration)
{
    struct cali_abi_thread *thread = CALI_SELF_;
    if (CALI_LIKELY_(name && thread && !cali_listeners_(thread))) {
        const uint64_t position = cali_position_(thread), depth = position & CALI_ABI_DEPTH_MASK;
        /* Unless a loop is on top, a `continue` may have skipped the last iteration's end. */
        if (CALI_LIKELY_(
                depth - 1 < CALI_ABI_MAX_DEPTH - 1 &&
                ((const struct cali_abi_name *)(uintptr_t)thread->stack[depth - 1].name)->kind ==
                    CALI_ABI_LOOP)) {
            cali_store_frame_(thread, depth, name, position + CALI_ABI_UNRECORDED + 1);
            *(volatile int64_t *)&thread->stack[depth].iteration = iteration;
            return;
        }
    }
    cali_usdt_push(name, iteration);
}

CALI_INLINE_ void cali_end_name_(uint64_t name)
{
    struct cali_abi_thread *thread = CALI_SELF_;
    if (CALI_LIKELY_(thread))
        cali_close_(thread, name);
    else
        cali_usdt_pop(name);
}

static __inline__ void cali_end_wrapped_(const uint64_t *name)
{
    cali_end_name_(*name);
}

/*
 * A mark gets a site only if its name is spelt as a literal or as __func__. Being constant is not
 * enough: an inlined wrapper's one mark has another constant name for each caller.
 */
#define CALI_SITE_FOR_(...)                                                                        \
    (((#__VA_ARGS__)[0] == '"' && (#__VA_ARGS__)[sizeof(#__VA_ARGS__) - 2] == '"' &&               \
      __builtin_constant_p((__VA_ARGS__))) ||                                                      \
             __builtin_strcmp(#__VA_ARGS__, "__func__") == 0                                       \
         ? CALI_NEW_SITE_                                                                          \
         : (uint64_t *)NULL)

/* The arguments of cali_begin_ and cali_end_. */
#define CALI_NAMED_(kind, ...) CALI_SITE_FOR_(__VA_ARGS__), kind, (__VA_ARGS__)
#ifdef CALI_FULL_SIGNATURES
#define CALI_THIS_FUNCTION_ CALI_NEW_SITE_, CALI_ABI_REGION, __extension__ __PRETTY_FUNCTION__
#else
#define CALI_THIS_FUNCTION_ CALI_NEW_SITE_, CALI_ABI_REGION, __func__
#endif

#ifdef __cplusplus
} /* extern "C" */

extern "C++" {
namespace cali
{
namespace marks
{

/* Ends its region when it goes out of scope, unless end() came first. */
class Scope
{
  public:
    __attribute__((__always_inline__)) Scope(uint64_t *site, unsigned kind, const char *text)
        : name_(cali_begin_(site, kind, text))
    {
    }
    __attribute__((__always_inline__)) Scope(uint64_t iteration_name, int64_t iteration)
        : name_(iteration_name)
    {
        cali_begin_iteration_(name_, iteration);
    }
    Scope(const Scope &) = delete;
    Scope &operator=(const Scope &) = delete;
    __attribute__((__always_inline__)) ~Scope()
    {
        end();
    }
    __attribute__((__always_inline__)) void end()
    {
        if (open_)
            cali_end_name_(name_);
        open_ = false;
    }
    uint64_t name() const
    {
        return name_;
    }

  private:
    uint64_t name_;
    bool open_ = true;
};

struct Loop {
    Loop(uint64_t *site, unsigned kind, const char *text)
        : scope(site, kind, text), iteration_name(cali_usdt_iteration_of(scope.name()))
    {
    }
    Scope scope;
    const uint64_t iteration_name;
};

} // namespace marks
} // namespace cali
} /* extern "C++" */
#endif

#endif
