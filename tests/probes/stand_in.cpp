#include "stand_in.h"

// Each differs, or the linker might make them one.
static volatile int last;

void cali_begin_region(const char *)
{
    last = 1;
}

void cali_end_region(const char *)
{
    last = 2;
}

void cali_begin_phase(const char *)
{
    last = 3;
}

void cali_end_phase(const char *)
{
    last = 4;
}

void cali_begin_string(uint64_t, const char *)
{
    last = 5;
}

void cali_end(uint64_t)
{
    last = 6;
}

cali::Function::Function(const char *)
{
    last = 7;
}

cali::Function::~Function()
{
    last = 8;
}

cali::Loop::Loop(const char *)
{
    last = 9;
}

cali::Loop::~Loop()
{
    end();
}

void cali::Loop::end()
{
    last = 10;
}
