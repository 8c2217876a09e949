/*
 * Every macro, in the places where macros go wrong. Compiled as C and as C++, and with
 * CALI_DISABLE. It checks its own stack of open regions, and exits with the line that failed.
 */
#include <cali-bpf/self_profile.h>
#include <caliper/cali.h>
#include <caliper/cali.h> /* twice on purpose */
#include <caliper/cali_datatracker.h>

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(condition) ((condition) ? (void)0 : exit(__LINE__))

#ifdef CALI_DISABLE
#define ONCE 0
#define CHECK_OPEN(depth, name) ((void)0)
#else
#define ONCE 1
#define CHECK_OPEN(depth, name) CHECK(is_open(depth, name))

int is_open(uint64_t depth, const char *name);
int is_open(uint64_t depth, const char *name)
{
    if ((cali_usdt_self->head.position & CALI_ABI_DEPTH_MASK) != depth)
        return 0;
    return depth == 0 || strcmp((const char *)cali_usdt_self->stack[depth - 1].name +
                                    sizeof(struct cali_abi_name),
                                name) == 0;
}
#endif

static int evaluations;

const char *counted(const char *name);
const char *counted(const char *name)
{
    evaluations++;
    return name;
}

static void side_effects(void)
{
    int number = 0;
    CALI_MARK_BEGIN(counted("a"));
    CALI_MARK_PHASE_BEGIN(counted("b"));
    CALI_MARK_COMM_REGION_BEGIN(counted("c"));
    CALI_MARK_LOOP_BEGIN(loop, counted("d"));
    CALI_MARK_ITERATION_BEGIN(loop, number++);
    CALI_WRAP_STATEMENT(counted("e"), CHECK_OPEN(6, "e"));
    CALI_MARK_ITERATION_END(loop);
    CALI_MARK_LOOP_END(loop);
    CALI_MARK_COMM_REGION_END(counted("c"));
    CALI_MARK_PHASE_END(counted("b"));
    CALI_MARK_END(counted("a"));
    CHECK(evaluations == 8 * ONCE && number == ONCE);
    CHECK_OPEN(0, "");
}

static void unbraced(int yes)
{
    int ran = 0;
    if (yes)
        CALI_MARK_BEGIN("then");
    else
        CALI_MARK_BEGIN("else");
    CHECK_OPEN(1, yes ? "then" : "else");
    CALI_MARK_END(yes ? "then" : "else");

    if (yes)
        CALI_WRAP_STATEMENT("wrapped", ran = 1);
    else
        CALI_MARK_FUNCTION_BEGIN;
    if (!yes)
        CALI_MARK_FUNCTION_END;
    CHECK(ran == yes);
    CHECK_OPEN(0, "");
}

static int leaves_early(int value)
{
    CALI_WRAP_STATEMENT("outer", CALI_WRAP_STATEMENT("inner", if (value) return value));
    return 0;
}

/* One mark, with another constant name for each caller once it is inlined. */
static inline void wrapper(const char *name)
{
    CALI_MARK_BEGIN(name);
    CHECK_OPEN(1, name);
    CALI_MARK_END(name);
}

static void changing_names(void)
{
    char buffer[] = "first";
    wrapper("one");
    wrapper("two");
    for (int i = 0; i < 2; i++) {
        buffer[0] = 'f';
        CALI_MARK_BEGIN(buffer);
        buffer[0] = 'F';
        CHECK_OPEN(1, "first");
        CALI_MARK_END("first");

        CALI_MARK_BEGIN(i ? "odd" : "even");
        CHECK_OPEN(1, i ? "odd" : "even");
        CALI_MARK_END(i ? "odd" : "even");
    }
}

/* ---- Each kind of function, with all the marks on one line ---- */

#ifdef __cplusplus
#define SCOPE_MARKS()                                                                              \
    do {                                                                                           \
        CALI_CXX_MARK_FUNCTION;                                                                    \
        CALI_CXX_MARK_SCOPE("one");                                                                \
        CALI_CXX_MARK_SCOPE("two");                                                                \
        CALI_CXX_MARK_LOOP_BEGIN(inner, "inner");                                                  \
        {                                                                                          \
            CALI_CXX_MARK_LOOP_ITERATION(inner, 0);                                                \
            CHECK_OPEN(5, "inner");                                                                \
        }                                                                                          \
        CALI_CXX_MARK_LOOP_END(inner);                                                             \
    } while (0)
#else
#define SCOPE_MARKS() ((void)0)
#endif

#define EVERY_MARK()                                                                               \
    do {                                                                                           \
        struct cali_bpf_region_stats stats;                                                        \
        const size_t one = 1;                                                                      \
        CALI_MARK_FUNCTION_BEGIN;                                                                  \
        CALI_MARK_BEGIN("a");                                                                      \
        CALI_MARK_PHASE_BEGIN("b");                                                                \
        CALI_MARK_COMM_REGION_BEGIN("c");                                                          \
        CALI_MARK_LOOP_BEGIN(loop, "d");                                                           \
        CALI_MARK_ITERATION_BEGIN(loop, 0);                                                        \
        CALI_WRAP_STATEMENT("e", CALI_WRAP_STATEMENT("f", CHECK_OPEN(8, "f")));                    \
        CALI_MARK_ITERATION_END(loop);                                                             \
        CALI_MARK_LOOP_END(loop);                                                                  \
        CALI_MARK_COMM_REGION_END("c");                                                            \
        CALI_MARK_PHASE_END("b");                                                                  \
        CHECK_OPEN(2, "a");                                                                        \
        CALI_MARK_END("a");                                                                        \
        CHECK_OPEN(1, __func__);                                                                   \
        CALI_MARK_FUNCTION_END;                                                                    \
        SCOPE_MARKS();                                                                             \
        CALI_DATATRACKER_TRACK(&one, sizeof one);                                                  \
        CALI_DATATRACKER_UNTRACK(&one);                                                            \
        CALI_DATATRACKER_TRACK_DIMENSIONAL(&one, sizeof one, &one, 1);                             \
        CALI_DATATRACKER_UNTRACK(&one);                                                            \
        CALI_BPF_SELF_ACTIVATE();                                                                  \
        CALI_BPF_SELF_START("timer");                                                              \
        CALI_BPF_SELF_START_NESTED("timer", 2);                                                    \
        CALI_BPF_SELF_END("timer");                                                                \
        CALI_BPF_SELF_END("timer");                                                                \
        if (CALI_BPF_SELF_IS_ACTIVE())                                                             \
            CHECK(CALI_BPF_SELF_GET("timer", CALI_BPF_THIS_THREAD, &stats) == 0);                  \
        CALI_BPF_SELF_PRINT(stdout);                                                               \
        CALI_BPF_SELF_PRINT_WALL(stdout);                                                          \
        CALI_BPF_SELF_RESET("timer", CALI_BPF_ALL_THREADS);                                        \
        CALI_BPF_SELF_DEACTIVATE();                                                                \
    } while (0)

/* In C, this one has no definition to call. */
inline __attribute__((always_inline)) void in_inline(void)
{
    EVERY_MARK();
}

static inline void in_static_inline(void)
{
    EVERY_MARK();
}

extern inline void in_extern_inline(void)
{
    EVERY_MARK();
}

extern inline __attribute__((gnu_inline, always_inline)) void in_gnu_inline(void)
{
    EVERY_MARK();
}

#ifdef __cplusplus
template <typename T> void in_template()
{
    EVERY_MARK();
    [] { EVERY_MARK(); }();
}

template <typename A, typename B> struct Pair {
    static const char *name()
    {
        return "pair";
    }
};

static void scopes()
{
    CALI_CXX_MARK_FUNCTION;
    CHECK_OPEN(1, "scopes");
    // clang-format off
    CALI_CXX_MARK_SCOPE("one"); CALI_CXX_MARK_SCOPE("line");
    // clang-format on
    evaluations = 0;
    CALI_CXX_MARK_SCOPE(counted("counted"));
    CHECK(evaluations == ONCE);
    if (evaluations)
        CALI_CXX_MARK_SCOPE("unbraced");
    CHECK_OPEN(4, "counted");

    CALI_WRAP_STATEMENT("commas", Pair<int, int>::name());
    CALI_CXX_MARK_LOOP_BEGIN(loop, "loop");
    for (unsigned long i = 0; i < 2; i++) {
        CALI_CXX_MARK_LOOP_ITERATION(loop, i);
        [] { CALI_CXX_MARK_FUNCTION; }();
        CHECK_OPEN(6, "loop");
    }
    CALI_CXX_MARK_LOOP_END(loop);
    CHECK_OPEN(4, "counted");
}
#endif

int main(void)
{
    errno = EDOM;
    side_effects();
    unbraced(0);
    unbraced(1);
    CHECK(leaves_early(3) == 3);
    changing_names();
    in_inline();
    in_static_inline();
    in_extern_inline();
    in_gnu_inline();
#ifdef __cplusplus
    in_template<int>();
    in_template<long>();
    [] { EVERY_MARK(); }();
    scopes();
#endif
    CHECK_OPEN(0, "");
    CHECK(errno == EDOM);
    return 0;
}
