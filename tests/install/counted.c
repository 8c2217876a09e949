/* For use.sh: 4 visits of outer and 40,000 of outer/inner, on four threads. */
#include <caliper/cali.h>
#include <pthread.h>

static __attribute__((noinline)) void compute(void)
{
    for (volatile int i = 0; i < 4000;)
        i = i + 1;
}

static __attribute__((noinline)) void *work(void *unused)
{
    CALI_MARK_BEGIN("outer");
    for (int i = 0; i < 10000; i++) {
        CALI_MARK_BEGIN("inner");
        compute();
        CALI_MARK_END("inner");
    }
    CALI_MARK_END("outer");
    return unused;
}

int main(void)
{
    pthread_t threads[4];
    for (int i = 0; i < 4; i++)
        if (pthread_create(&threads[i], NULL, work, NULL) != 0)
            return 1;
    for (int i = 0; i < 4; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
