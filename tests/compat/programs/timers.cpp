// The self-profile's C++ class, on OpenMP's threads. Thread N of 4 has N + 1 occurrences.
#include <cali-bpf/self_profile.h>
#include <caliper/cali.h>

#include <atomic>
#include <iostream>

using cali::SelfProfile;

int main()
{
    std::atomic<uint64_t> started(0), right(0);
    SelfProfile::activate();
#ifdef _OPENMP
#pragma omp parallel num_threads(4)
#endif
    {
        const uint64_t mine = ++started;
        for (uint64_t i = 0; i < mine; i++) {
            SelfProfile::Piece timer("work");
            if (i > 0)
                continue;
#ifdef _OPENMP
#pragma omp barrier // all have the timer running at once
#endif
        }
        right += SelfProfile::get("work").occurrences == mine;
    }
    std::cout << "right " << right << "\nall "
              << SelfProfile::get("work", SelfProfile::AllThreads).occurrences << '\n';
    SelfProfile::print_wall(std::cout);

    {
        SelfProfile::Piece outer("once"), refused("once");
        std::cout << SelfProfile::error() << '\n';
    }
    std::cout << "once " << SelfProfile::get("once").occurrences << '\n';

    CALI_CXX_MARK_SCOPE("here");
    for (const cali_bpf_entry &entry : SelfProfile::snapshot())
        std::cout << entry.attribute << '=' << cali::Variant(entry.value) << '\n';

    cali_bpf_regions_start(0);
    for (int i = 0; i < 3; i++)
        cali::ScopeAnnotation scope("marked");
    std::cout << "marked " << SelfProfile::get("marked").occurrences << '\n';
    SelfProfile::reset("marked");
    std::cout << "reset " << SelfProfile::get("marked").occurrences << '\n';
}
