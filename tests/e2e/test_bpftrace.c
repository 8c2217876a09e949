/* The probes are ordinary USDT probes, which another tracer can use, with us or alone. */
#include "tests/e2e/harness.h"

static Child *trace(const Child *target)
{
    need_program("bpftrace");
    /* Probes are attached before the timer's first line can be printed. */
    Child *tracer = spawn(NULL,
                          "bpftrace -B none -p %d -e 'usdt:./puppet:cali:begin"
                          " { @begins[str(arg0)] = count(); } usdt:./puppet:cali:end"
                          " { @ends[str(arg0)] = count(); } interval:ms:50"
                          " { printf(\"ready\\n\"); }'",
                          target->pid);
    await_text(tracer, &tracer->out, "ready");
    return tracer;
}

static void expect_traced(Child *tracer)
{
    kill(tracer->pid, SIGINT);
    finish(tracer);
    expect_match(tracer->out.text->str, "^@begins\\[left\\]: 100$");
    expect_match(tracer->out.text->str, "^@ends\\[work\\]: 100$");
    expect_match(tracer->out.text->str, "^@begins\\[n1\\]: 1$");
}

#define SCRIPT "./puppet pause work 100 each-name 2 { } pause"

DEFINE_TEST(alone)
{
    Child *target = start(SCRIPT);
    Child *tracer = trace(target);
    advance(target);
    expect_traced(tracer);
}

DEFINE_TEST(beside_a_recording)
{
    Child *target = start(SCRIPT);
    Child *tracer = trace(target);
    Child *recorder = attach("-p %d", target->pid);
    advance(target);
    expect_traced(tracer);
    json_t *profile = stop(recorder);
    expect_work(profile, "", 100);
    expect_healthy(profile);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        TEST(alone),
        TEST(beside_a_recording),
    };
    return RUN_TESTS(tests, NEEDS_PRIVILEGE);
}
