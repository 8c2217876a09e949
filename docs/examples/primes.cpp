// The C++ marks, which end with their scope, however it is left.
//
//   c++ -O2 primes.cpp $(pkg-config --cflags --libs cali-usdt) -o primes
#include <caliper/cali.h>

#include <algorithm>
#include <cstdio>
#include <vector>

static long count_primes(std::size_t limit)
{
    CALI_CXX_MARK_FUNCTION;
    std::vector<bool> prime(limit, true);
    {
        CALI_CXX_MARK_SCOPE("sieve");
        for (std::size_t n = 2; n * n < limit; n++)
            for (std::size_t multiple = n * n; prime[n] && multiple < limit; multiple += n)
                prime[multiple] = false;
    }
    CALI_CXX_MARK_SCOPE("count");
    return std::count(prime.begin() + 2, prime.end(), true);
}

int main()
{
    CALI_CXX_MARK_FUNCTION;
    CALI_CXX_MARK_LOOP_BEGIN(limits, "limits");
    std::size_t limit = 10;
    for (int i = 0; i < 6; i++, limit *= 10) {
        CALI_CXX_MARK_LOOP_ITERATION(limits, i);
        std::printf("%ld primes below %zu\n", count_primes(limit), limit);
    }
    CALI_CXX_MARK_LOOP_END(limits);
}
