/* A library with no marks. */
static volatile int sink;

__attribute__((noinline)) void plain_step(void)
{
    sink++;
}

__attribute__((constructor)) static void plain_start(void)
{
    plain_step();
    sink++;
}

void plain_work(void)
{
    plain_step();
    plain_step();
}
