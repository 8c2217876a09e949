// A library with the symbols of Caliper's that its macros call. They do nothing.
#pragma once

#include <cstdint>

extern "C" {
void cali_begin_region(const char *name);
void cali_end_region(const char *name);
void cali_begin_phase(const char *name);
void cali_end_phase(const char *name);
void cali_begin_string(uint64_t attribute, const char *value);
void cali_end(uint64_t attribute);
}

namespace cali
{

struct Function {
    explicit Function(const char *name);
    ~Function();
};

struct Loop {
    explicit Loop(const char *name);
    ~Loop();
    void end();
};

} // namespace cali
