/* Built with several NAMEs of equal length, so that one's code lies exactly where another's was. */
#include <sys/mman.h>
#include <unistd.h>

__attribute__((noinline, visibility("hidden"))) void NAME(volatile char *pages, long size,
                                                          long page)
{
    for (long at = 0; at < size; at += page)
        pages[at] = 1;
}

void plugin_work(long count)
{
    const long page = sysconf(_SC_PAGESIZE), size = count * page;
    char *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(pages, size, MADV_NOHUGEPAGE);
    NAME(pages, size, page);
    munmap(pages, size);
}
