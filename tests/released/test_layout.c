/*
 * What is built apart and must agree: a program's layout as a profiler reads it, and as its
 * plug-ins' copies of the library and the collector do. If this fails, move the new field to room
 * that was zero, and give it a feature bit (<cali-bpf/abi.h>).
 */
#include "usdt/collector.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#define SIZE(type, bytes) assert_int_equal(sizeof(struct type), bytes)
#define FIELD(type, field, offset) assert_int_equal(offsetof(struct type, field), offset)

static void what_a_profiler_reads_in_version_1(void **state __attribute__((unused)))
{
    assert_int_equal(CALI_ABI_VERSION, 1);
    SIZE(cali_abi_note, 8);
    FIELD(cali_abi_note, process_offset, 4);
    SIZE(cali_abi_name, 32);
    FIELD(cali_abi_name, attribute, 8);
    FIELD(cali_abi_name, muted, 16);
    FIELD(cali_abi_name, kind, 20);
    FIELD(cali_abi_name, length, 22);
    FIELD(cali_abi_name, properties, 24);
    FIELD(cali_abi_name, type, 28);
    FIELD(cali_abi_name, id, 30);
    SIZE(cali_abi_mark, 16);
    FIELD(cali_abi_mark, word, 8);
    SIZE(cali_abi_values, 2040);
    FIELD(cali_abi_values, version, 4);
    FIELD(cali_abi_values, entries, 8);
    SIZE(cali_abi_process, 2080);
    FIELD(cali_abi_process, magic, 16);
    FIELD(cali_abi_process, threads, 24);
    FIELD(cali_abi_process, mute_token, 32);
    FIELD(cali_abi_process, flags, 36);
    FIELD(cali_abi_process, values, 40);
    SIZE(cali_abi_head, 56);
    FIELD(cali_abi_head, semaphores, 8);
    FIELD(cali_abi_head, mask, 16);
    FIELD(cali_abi_head, written, 24);
    FIELD(cali_abi_head, self, 32);
    FIELD(cali_abi_head, next, 40);
    FIELD(cali_abi_head, tid, 48);
    FIELD(cali_abi_head, busy, 52);
    SIZE(cali_abi_frame, 16);
    FIELD(cali_abi_frame, iteration, 8);
    SIZE(cali_abi_thread, 84096);
    FIELD(cali_abi_thread, owner, 56);
    FIELD(cali_abi_thread, counts, 104);
    FIELD(cali_abi_thread, stack, 120);
    FIELD(cali_abi_thread, ring, 16520);
    FIELD(cali_abi_thread, values, 82056);
    assert_int_equal(CALI_ABI_REQUIRED_FEATURES, 0xffff0000);
    assert_int_equal(CALI_ABI_KINDS, 10);
    assert_int_equal(CALI_ABI_UNRECORDED, 0x1000000);
    assert_int_equal(CALI_ABI_WORD(CALI_ABI_OP_END, 3, 0x4000), 0x40000032);
    assert_int_equal(CALI_ABI_WORD(CALI_ABI_OP_SHOW, CALI_ABI_VALUE_STRING, 1), 0x1180e);
}

static void what_modules_and_the_collector_share_in_version_1(void **state __attribute__((unused)))
{
    FIELD(name, iteration, 32);
    FIELD(name, abi, 40);
    FIELD(name, text, 72);
    FIELD(thread, trap_written, 16);
    FIELD(thread, busy_frame, 40);
    FIELD(thread, generation, 184);
    FIELD(thread, collector_state, 200);
    FIELD(thread, abi, 720);
    FIELD(process, this_thread, 2080);
    FIELD(process, mask, 2120);
    FIELD(process, collector, 2144);
    FIELD(process, attributes, 2192);
    FIELD(process, too_deep, 2224);
    FIELD(process, names, 2384);
    FIELD(process, collector_size, 4448);
    FIELD(collector, join, 24);
    FIELD(collector, add, 48);
    FIELD(collector, regions_start, 80);
    FIELD(collector, regions_reset, 112);
    SIZE(setting, 32);
    FIELD(setting, key, 16);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_a_profiler_reads_in_version_1),
        cmocka_unit_test(what_modules_and_the_collector_share_in_version_1)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
