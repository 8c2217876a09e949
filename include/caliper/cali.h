/*
 * Region annotations, source-compatible with those of LLNL's Caliper. Link with libcali-usdt.
 *
 * A name is any C string; it is evaluated once, and may be changed or freed as soon as the mark
 * returns. Marks nest, work on any thread and in signal handlers, and leave errno alone.
 *
 * Define before including this header:
 *   CALI_DISABLE          to compile every mark away; the library is then not needed
 *   CALI_FULL_SIGNATURES  to name function regions by signature, so that C++ overloads and
 *                         template instances stay apart
 */
#ifndef CALI_CALI_H
#define CALI_CALI_H

#include "cali_attributes.h"
#include "cali_channels.h"
#include "cali_config.h"
#include "cali_snapshots.h"
#include "caliper-config.h"

#ifdef __cplusplus
#include "Annotation.h"

/* Programs name their own guards with these. */
#define CALI_CONCAT_(prefix, suffix) prefix##suffix
#define CALI_CREATE_VAR_NAME(prefix, suffix) CALI_CONCAT_(prefix, suffix)
#endif

#ifndef CALI_DISABLE

#include "../cali-bpf/marks.h"

/* A region. The end names the region that it ends. */
#define CALI_MARK_BEGIN(name) ((void)cali_begin_(CALI_NAMED_(CALI_ABI_REGION, name)))
#define CALI_MARK_END(name) cali_end_(CALI_NAMED_(CALI_ABI_REGION, name))

/* A region named after the enclosing function. Put the end before every return. */
#define CALI_MARK_FUNCTION_BEGIN ((void)cali_begin_(CALI_THIS_FUNCTION_))
#define CALI_MARK_FUNCTION_END cali_end_(CALI_THIS_FUNCTION_)

/* A large stage of the program. */
#define CALI_MARK_PHASE_BEGIN(name) ((void)cali_begin_(CALI_NAMED_(CALI_ABI_PHASE, name)))
#define CALI_MARK_PHASE_END(name) cali_end_(CALI_NAMED_(CALI_ABI_PHASE, name))

/* A region that communicates. */
#define CALI_MARK_COMM_REGION_BEGIN(name)                                                          \
    ((void)cali_begin_(CALI_NAMED_(CALI_ABI_COMM_REGION, name)))
#define CALI_MARK_COMM_REGION_END(name) cali_end_(CALI_NAMED_(CALI_ABI_COMM_REGION, name))

/* A loop and its iterations. `id` is an identifier that ties them together. The begin declares a
 * variable; the statement before it lets it follow a label. */
#define CALI_MARK_LOOP_BEGIN(id, name)                                                             \
    (void)0;                                                                                       \
    uint64_t cali_loop_##id __attribute__((unused)) =                                              \
        cali_usdt_iteration_of(cali_begin_(CALI_NAMED_(CALI_ABI_LOOP, name)))
#define CALI_MARK_LOOP_END(id) cali_usdt_end_loop()
#define CALI_MARK_ITERATION_BEGIN(id, iteration)                                                   \
    cali_begin_iteration_(cali_loop_##id, (int64_t)(iteration))
#define CALI_MARK_ITERATION_END(id) cali_end_name_(cali_loop_##id)

/* A region around one statement, however that is left. What it declares is local to it. */
#define CALI_WRAP_STATEMENT(name, ...)                                                             \
    __extension__({                                                                                \
        const uint64_t CALI_UNIQUE_ __attribute__((cleanup(cali_end_wrapped_), unused)) =          \
            cali_begin_(CALI_NAMED_(CALI_ABI_REGION, name));                                       \
        __VA_ARGS__;                                                                               \
        (void)0;                                                                                   \
    })

#ifdef __cplusplus
/* Regions that end with their scope, by an exception too. */
#define CALI_CXX_MARK_FUNCTION ::cali::marks::Scope CALI_UNIQUE_(CALI_THIS_FUNCTION_)
#define CALI_CXX_MARK_SCOPE(name)                                                                  \
    ::cali::marks::Scope CALI_UNIQUE_(CALI_NAMED_(CALI_ABI_REGION, name))
#define CALI_CXX_MARK_LOOP_BEGIN(id, name)                                                         \
    ::cali::marks::Loop cali_cxx_loop_##id(CALI_NAMED_(CALI_ABI_LOOP, name))
#define CALI_CXX_MARK_LOOP_END(id) cali_cxx_loop_##id.scope.end()
#define CALI_CXX_MARK_LOOP_ITERATION(id, iteration)                                                \
    ::cali::marks::Scope CALI_UNIQUE_(cali_cxx_loop_##id.iteration_name,                           \
                                      static_cast<int64_t>(iteration))

extern "C" {
#endif

/* The same marks as functions, for other languages and for taking their address. */
#pragma GCC visibility push(default)
void cali_begin_region(const char *name);
void cali_end_region(const char *name);
void cali_begin_phase(const char *name);
void cali_end_phase(const char *name);
void cali_begin_comm_region(const char *name);
void cali_end_comm_region(const char *name);
#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#else /* CALI_DISABLE: arguments count as used, but are not evaluated */

#define CALI_UNUSED_(iteration) ((void)sizeof((long)(iteration)))

#define CALI_MARK_BEGIN(name) ((void)sizeof((const char *)(name)))
#define CALI_MARK_END(name) ((void)sizeof((const char *)(name)))
#define CALI_MARK_FUNCTION_BEGIN ((void)0)
#define CALI_MARK_FUNCTION_END ((void)0)
#define CALI_MARK_PHASE_BEGIN(name) CALI_MARK_BEGIN(name)
#define CALI_MARK_PHASE_END(name) CALI_MARK_END(name)
#define CALI_MARK_COMM_REGION_BEGIN(name) CALI_MARK_BEGIN(name)
#define CALI_MARK_COMM_REGION_END(name) CALI_MARK_END(name)
#define CALI_MARK_LOOP_BEGIN(id, name) CALI_MARK_BEGIN(name)
#define CALI_MARK_LOOP_END(id) ((void)0)
#define CALI_MARK_ITERATION_BEGIN(id, iteration) CALI_UNUSED_(iteration)
#define CALI_MARK_ITERATION_END(id) ((void)0)
#define CALI_WRAP_STATEMENT(name, ...)                                                             \
    __extension__({                                                                                \
        CALI_MARK_BEGIN(name);                                                                     \
        __VA_ARGS__;                                                                               \
        (void)0;                                                                                   \
    })
#define CALI_CXX_MARK_FUNCTION ((void)0)
#define CALI_CXX_MARK_SCOPE(name) CALI_MARK_BEGIN(name)
#define CALI_CXX_MARK_LOOP_BEGIN(id, name) CALI_MARK_BEGIN(name)
#define CALI_CXX_MARK_LOOP_END(id) ((void)0)
#define CALI_CXX_MARK_LOOP_ITERATION(id, iteration) CALI_UNUSED_(iteration)

#define cali_begin_region(name) CALI_MARK_BEGIN(name)
#define cali_end_region(name) CALI_MARK_END(name)
#define cali_begin_phase(name) CALI_MARK_BEGIN(name)
#define cali_end_phase(name) CALI_MARK_END(name)
#define cali_begin_comm_region(name) CALI_MARK_BEGIN(name)
#define cali_end_comm_region(name) CALI_MARK_END(name)

#endif
#endif
