// Marks, exceptions and functions to probe, all within each other.
#include <caliper/cali.h>

#include <cstdio>
#include <stdexcept>
#include <unistd.h>

#define REAL __attribute__((noinline))

static volatile int sink;

namespace app
{

REAL void leaf(int amount)
{
    sink = sink + amount;
}

REAL void leaf(double amount)
{
    sink = sink - static_cast<int>(amount);
}

struct Guard {
    REAL ~Guard()
    {
        sink = sink + 1;
    }
};

REAL void thrower()
{
    if (sink >= 0)
        throw std::runtime_error("on purpose");
}

REAL void middle()
{
    const Guard guard;
    CALI_CXX_MARK_SCOPE("scope");
    thrower();
    sink = sink + 1;
}

REAL void catcher()
{
    try {
        middle();
    } catch (const std::runtime_error &) {
        std::puts("caught");
    }
    leaf(sink & 1);
    sink = sink + 1;
}

REAL void start_timer()
{
    CALI_MARK_BEGIN("timer");
    sink = sink + 1;
}

REAL void stop_timer()
{
    CALI_MARK_END("timer");
    leaf(sink * 0.0);
    sink = sink + 1;
}

REAL void solve()
{
    CALI_CXX_MARK_LOOP_BEGIN(steps, "steps");
    for (int i = 0; i < 10; i++) {
        CALI_CXX_MARK_LOOP_ITERATION(steps, i);
        leaf(i);
    }
    CALI_CXX_MARK_LOOP_END(steps);
}

/* Long enough to be timed. */
REAL void rest()
{
    usleep(5000);
    CALI_CXX_MARK_SCOPE("nap");
    usleep(5000);
}

} // namespace app

int main()
{
    app::solve();
    app::rest();
    for (int i = 0; i < 3; i++) {
        app::catcher();
        app::start_timer();
        app::leaf(i);
        app::stop_timer();
    }
}
