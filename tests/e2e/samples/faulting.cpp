// Names that need demangling. The toolchain tests compile this in several ways.
#include <sys/mman.h>

namespace grid
{
template <typename T> struct Mesh {
    __attribute__((always_inline)) void set(long at)
    {
        cells[at] = 1;
    }

    __attribute__((noinline)) void fill(long count)
    {
        for (long i = 0; i < count; i++)
            set(i * 65536);
    }

    volatile T *cells;
};
} // namespace grid

int main(int argc, char **)
{
    const long count = 100L * argc;
    void *pages =
        mmap(nullptr, count * 65536, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(pages, count * 65536, MADV_NOHUGEPAGE);
    grid::Mesh<char> mesh{static_cast<char *>(pages)};
    mesh.fill(count);
    return mesh.cells[0] - 1;
}
