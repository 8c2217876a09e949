/* Work that begins on one thread and ends on any: see <cali-bpf/async_event.h>. */
#ifndef CALI_ASYNC_EVENT_H
#define CALI_ASYNC_EVENT_H

#include "../cali-bpf/async_event.h"
#include "../cali-bpf/classes.h"

extern "C++" {

/* Programs rely on getting these from here. */
#include <chrono>
#include <memory>

namespace cali
{

/* A plain value, to copy and pass on. The end of one that never began does nothing. */
class CALI_CLASS_ TimedAsyncEvent
{
  public:
    static TimedAsyncEvent begin(const char *name)
    {
        TimedAsyncEvent begun;
        cali_bpf_async_begin(&begun.event_, name);
        return begun;
    }
    void end() const
    {
        cali_bpf_async_end(&event_);
    }

  private:
    cali_bpf_async_event event_{nullptr, 0};
};

} // namespace cali
} /* extern "C++" */

#endif
