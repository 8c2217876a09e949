// Calls the library as Caliper's macros would, once it is told to.
#include "stand_in.h"

#include <cstdio>

int main()
{
    const uint64_t loop = 40, iteration = 41;
    std::puts("paused");
    std::fflush(stdout);
    std::getchar();

    const cali::Function function("main");
    cali_begin_phase("setup");
    cali_end_phase("setup");
    cali::Loop outer("outer");
    for (int i = 0; i < 3; i++) {
        cali::Loop inner("inner");
        cali_begin_region("work");
        cali_end_region("work");
        inner.end();
    }
    cali_begin_string(loop, "c loop");
    for (int i = 0; i < 4; i++) {
        cali_end(iteration);
        cali_begin_region("work");
        cali_end_region("work");
    }
    cali_end(loop);
}
