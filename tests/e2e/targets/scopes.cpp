// The C++ macros. It needs no more of the C++ library than exceptions.
#include <caliper/cali.h>

namespace
{

struct Marked {
    const char *name;
    ~Marked()
    {
        CALI_CXX_MARK_SCOPE(name);
    }
};

const Marked global{"global destructor"};

void thrower(int i)
{
    CALI_CXX_MARK_FUNCTION;
    CALI_CXX_MARK_SCOPE("first");
    CALI_CXX_MARK_SCOPE("second");
    if (i % 2)
        throw i;
}

void overloaded(int)
{
    CALI_CXX_MARK_FUNCTION;
}

void overloaded(double)
{
    CALI_CXX_MARK_FUNCTION;
}

template <typename T> void generic()
{
    CALI_CXX_MARK_FUNCTION;
}

void abandon_loop()
{
    CALI_CXX_MARK_LOOP_BEGIN(loop, "abandoned");
    for (int i = 0; i < 10; i++) {
        CALI_CXX_MARK_LOOP_ITERATION(loop, i);
        if (i == 4)
            throw i;
    }
    CALI_CXX_MARK_LOOP_END(loop);
}

} // namespace

int main()
{
    thread_local const Marked local{"thread_local destructor"};

    CALI_CXX_MARK_LOOP_BEGIN(loop, "loop");
    for (int i = 0; i < 100; i++) {
        CALI_CXX_MARK_LOOP_ITERATION(loop, i);
        try {
            thrower(i);
        } catch (int) {
            CALI_CXX_MARK_SCOPE("caught");
        }
    }
    CALI_CXX_MARK_LOOP_END(loop);

    try {
        abandon_loop();
    } catch (int) {
        CALI_CXX_MARK_SCOPE("caught");
    }
    overloaded(1);
    overloaded(1.0);
    generic<char>();
    generic<long>();
}
