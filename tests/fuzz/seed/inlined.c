/* Small code with lines, inlined calls and call frame information. */
static inline __attribute__((always_inline)) int inner(int (*step)(int), int value)
{
    return step(value) + step(value + 1);
}

int outer(int (*step)(int), int value)
{
    return inner(step, value) * inner(step, -value);
}
