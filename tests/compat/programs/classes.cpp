// Caliper's C++ classes. Every number here is one that the test looks for in the recording.
#include <caliper/AsyncEvent.h>
#include <caliper/cali.h>

#include <thread>
#include <vector>

namespace
{

void loops()
{
    cali::Function function("loops");
    cali::Loop loop("steps");
    for (int i = 0; i < 4; i++) {
        const cali::Loop copy(loop); // NOLINT(performance-unnecessary-copy-initialization)
        cali::Loop::Iteration iteration(copy.iteration(i));
        cali::ScopeAnnotation scope("body");
    }
    loop.end();
    cali::ScopeAnnotation scope("after");
}

void attributes()
{
    cali::Annotation solver("solver");
    solver.begin("cg");
    {
        cali::Annotation::Guard guard(cali::Annotation("solver").begin("gmres"));
        cali::ScopeAnnotation scope("inner");
    }
    solver.set(cali::Variant(CALI_TYPE_STRING, "jacobi and more", 6));
    {
        cali::ScopeAnnotation scope("outer");
    }
    solver.end();

    cali::Annotation level("level", CALI_ATTR_NESTED);
    try {
        cali::Annotation::Guard early(level);
        level.begin(3);
        throw 0;
    } catch (int) {
        cali::ScopeAnnotation scope("caught");
    }
    cali::Annotation("cells", CALI_ATTR_GLOBAL).set(size_t(5000000000));
    cali::Annotation("offset", CALI_ATTR_GLOBAL).set(-5000000000LL);
    cali::Annotation("step", CALI_ATTR_GLOBAL).set(0.5F).set(2);
    cali::Annotation("sorted", CALI_ATTR_GLOBAL).set(true);
}

void async_events()
{
    std::vector<cali::TimedAsyncEvent> queue(1); // that one never began
    for (int i = 0; i < 3; i++)
        queue.push_back(cali::TimedAsyncEvent::begin(std::string("queued").c_str()));
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
    queue.push_back(cali::TimedAsyncEvent::begin("late"));
    std::thread([&queue] {
        for (cali::TimedAsyncEvent &event : queue)
            event.end();
    }).join();
}

} // namespace

int main()
{
    loops();
    attributes();
    async_events();
    std::cout << cali::Variant(-7) << ' ' << cali::Variant("text") << ' '
              << (cali::Variant(1U) == cali::Variant(1UL))
              << (cali::Variant(1U) == cali::Variant(1)) << '\n';
    return 0;
}
