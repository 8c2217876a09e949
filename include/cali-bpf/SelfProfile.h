/* The calls of self_profile.h as a C++ class. None throws for a mistake: see error(). */
#ifndef CALI_BPF_SELFPROFILE_H
#define CALI_BPF_SELFPROFILE_H

#include "classes.h"
#include "self_profile.h"

extern "C++" {

#include <ostream>
#include <stdlib.h>
#include <string>
#include <utility>
#include <vector>

namespace cali
{

class CALI_CLASS_ SelfProfile
{
  public:
    typedef cali_bpf_region_stats Stats;

    enum Threads {
        ThisThread = CALI_BPF_THIS_THREAD,
        AllThreads = CALI_BPF_ALL_THREADS
    };

    /* A timer that ends with its scope. If the start is refused, there is no end. */
    class Piece
    {
      public:
        explicit Piece(std::string name, unsigned max_running = 1)
            : name_(std::move(name)), started_(start(name_.c_str(), max_running) == 0)
        {
        }
        Piece(const Piece &) = delete;
        Piece &operator=(const Piece &) = delete;
        ~Piece()
        {
            if (started_)
                end(name_.c_str());
        }

      private:
        std::string name_;
        bool started_;
    };

    static void activate()
    {
        cali_bpf_self_activate();
    }
    static void deactivate()
    {
        cali_bpf_self_deactivate();
    }
    static bool is_active()
    {
        return cali_bpf_self_is_active();
    }
    static int start(const char *name, unsigned max_running = 1)
    {
        return cali_bpf_self_start_nested(name, max_running);
    }
    static int end(const char *name)
    {
        return cali_bpf_self_end(name);
    }
    /* No occurrences, for a name that nothing has measured. */
    static Stats get(const char *name, Threads threads = ThisThread)
    {
        Stats stats;
        cali_bpf_self_get(name, threads, &stats);
        return stats;
    }
    static int reset(const char *name, Threads threads = ThisThread)
    {
        return cali_bpf_self_reset(name, threads);
    }
    static uint64_t ticks_per_second()
    {
        return cali_bpf_self_ticks_per_second();
    }
    static std::ostream &print(std::ostream &out)
    {
        return print_by(cali_bpf_self_print, out);
    }
    static std::ostream &print_wall(std::ostream &out)
    {
        return print_by(cali_bpf_self_print_wall, out);
    }
    static std::string error()
    {
        return cali_bpf_self_error();
    }
    static std::vector<cali_bpf_entry> snapshot()
    {
        std::vector<cali_bpf_entry> entries;
        size_t count;
        /* Another thread may add a value of the process meanwhile. */
        while ((count = cali_bpf_self_snapshot(entries.data(), entries.size())) > entries.size())
            entries.resize(count);
        entries.resize(count);
        return entries;
    }

  private:
    static std::ostream &print_by(int (*printer)(FILE *), std::ostream &out)
    {
        char *text = nullptr;
        size_t size = 0;
        FILE *memory = open_memstream(&text, &size);
        const bool printed = memory && printer(memory) == 0;
        const bool closed = memory && fclose(memory) == 0;
        const std::string report = closed ? std::string(text, size) : std::string();
        free(text);
        if (!printed || !closed)
            out.setstate(std::ios::failbit);
        return out << report;
    }
};

} // namespace cali
} /* extern "C++" */

#endif
