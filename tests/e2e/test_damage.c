/* Damaged memory and damaged files hurt neither the profiler nor anybody else's numbers. */
#include "tests/e2e/harness.h"

#include <cali-bpf/abi.h>
#include <elf.h>

/* ---- Memory ---- */

static const char *const parts[] = {"ring", "marks", "ring-count", "stack",
                                    "name", "head",  "list-cycle", "list-start"};

DEFINE_TEST(scribbled_memory)
{
    Child *honest = start("./puppet pause work 100 pause work 20");
    Child *faulty[G_N_ELEMENTS(parts)];
    const char *pids = text_of("%d", honest->pid);
    const gboolean early = strcmp(*state, "before the attach") == 0;
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++) {
        faulty[i] = start(early ? "./puppet begin outer work 5 scribble %s pause pause work 5"
                                : "./puppet pause begin outer work 5 scribble %s pause work 5",
                          parts[i]);
        pids = text_of("%s,%d", pids, faulty[i]->pid);
    }
    Child *recorder = attach("-p %s", pids);
    advance(honest);
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++) {
        advance(faulty[i]);
        Child *snapshot = spawn(NULL, "cali-bpf snapshot --format json -p %d", faulty[i]->pid);
        EXPECT_BETWEEN(finish(snapshot), 0, 1);
        if (snapshot->status == 0)
            EXPECT_AT_MOST(json_array_size(member(parse_json(snapshot->out.text->str), "threads")),
                           1);
        resume(faulty[i]);
        finish(faulty[i]);
    }
    resume(honest);
    json_t *profile = collect(recorder);
    EXPECT_AT_LEAST(loss(profile, "corrupt") + (early ? loss(profile, "name_text") : 0), 1);

    json_t *rows = rows_with(report("--by process out.cali"), "pid", honest->pid);
    expect_work(rows, "", 120);
    EXPECT_EQUAL(n_regions(rows), 3);
    output_of("cali-bpf report out.cali");
}

DEFINE_TEST(seccomp_filter)
{
    /* The first marks come before the filter, because they take memory. */
    expect_only_work(record_rest(start("./puppet work 1 seccomp pause work 1000"), ""), 1000);
}

/* ---- Files ---- */

typedef struct {
    uint64_t site, base, semaphore;
} ProbeNote;

/* Rewrites the puppet, with `edit` applied to each note of this owner. */
static void edit_notes(const char *owner, uint32_t type, void (*edit)(Elf64_Nhdr *, char *body))
{
    size_t size = 0;
    char *file = read_file("puppet", &size);
    const Elf64_Ehdr *elf = (const Elf64_Ehdr *)file;
    const Elf64_Shdr *sections = (const Elf64_Shdr *)(file + elf->e_shoff);
    int edited = 0;
    for (const Elf64_Shdr *section = sections; section < sections + elf->e_shnum; section++) {
        for (size_t at = 0; section->sh_type == SHT_NOTE && at < section->sh_size;) {
            Elf64_Nhdr *note = (Elf64_Nhdr *)(file + section->sh_offset + at);
            const size_t before_body = sizeof *note + ((note->n_namesz + 3) & ~3U);
            at += before_body + ((note->n_descsz + 3) & ~3U);
            if (note->n_type == type && strcmp((char *)(note + 1), owner) == 0) {
                edit(note, (char *)note + before_body);
                edited++;
            }
        }
    }
    EXPECT_AT_LEAST(edited, 1);
    write_file("puppet", file, size);
}

static void raise_version(Elf64_Nhdr *note G_GNUC_UNUSED, char *body)
{
    ((struct cali_abi_note *)body)->version = 99;
}

DEFINE_TEST(unknown_format_version)
{
    edit_notes(CALI_ABI_NOTE_OWNER, CALI_ABI_NOTE_TYPE, raise_version);
    Child *target = start("./puppet work 1 show-semaphores pause");
    expect_refusal(spawn_recorder(NULL, "attach -d 1 -p %d", target->pid), 1,
                   "(version|format) 99");
    expect_refusal(spawn(NULL, "cali-bpf snapshot -p %d", target->pid), 1, "(version|format) 99");

    Child *runner = spawn_recorder(NULL, "run -- ./puppet work 1");
    finish(runner);
    expect_match(runner->err.text->str, "(version|format) 99");
}

/* Makes the puppet look as if it had been built with a later library. */
static void add_features(uint32_t features)
{
    const struct cali_abi_process start = {
        .magic = CALI_ABI_MAGIC, .mute_token = CALI_ABI_NO_TOKEN, .flags = CALI_ABI_FEATURES};
    size_t size = 0;
    char *file = read_file("puppet", &size);
    struct cali_abi_process *process =
        memmem(file, size, &start, offsetof(struct cali_abi_process, values));
    EXPECT(process != NULL);
    process->flags |= features;
    write_file("puppet", file, size);
}

DEFINE_TEST(unknown_feature_that_is_required)
{
    const char *refusal = "need features \\(0x80000000\\).*newer";
    add_features(0x80008000);
    expect_match(output_of("cali-bpf list ./puppet"), refusal);
    Child *target = start("./puppet work 1 pause");
    expect_refusal(spawn_recorder(NULL, "attach -d 1 -p %d", target->pid), 1, refusal);
    expect_refusal(spawn(NULL, "cali-bpf snapshot -p %d", target->pid), 1, refusal);
    Child *runner = spawn_recorder(NULL, "run -- ./puppet work 1");
    finish(runner);
    expect_match(runner->err.text->str, refusal);

    expect_refusal(spawn(NULL, "env CALI_CONFIG=runtime-report ./puppet work 1"), 0,
                   "runs on without.*too old for this program");
    runner = spawn_recorder(NULL, "run --collector in-process -- ./puppet work 1");
    expect_exit(runner, 0);
    expect_match(runner->err.text->str, "too old for this program");
    EXPECT(json_is_false(member(report("out.cali"), "health/complete")));
}

DEFINE_TEST(unknown_feature_that_is_optional)
{
    EXPECT(!strstr(output_of("cali-bpf list ./puppet"), "features"));
    add_features(0x8000);
    expect_match(output_of("cali-bpf list ./puppet"), "marked .*features \\(0x8000\\)");
    expect_only_work(record_run("-- ./puppet work 10"), 10);
    expect_only_work(record_run("--collector in-process -- ./puppet work 10"), 10);
}

#define PRELINK_SHIFT 0x3000000

static const char *damage;

static void damage_probe(Elf64_Nhdr *note, char *body)
{
    ProbeNote probe;
    memcpy(&probe, body, sizeof probe);
    if (strcmp(damage, "base 0") == 0)
        probe.base = 0;
    else if (strcmp(damage, "prelinked") == 0) /* which moves all but what the notes say */
        probe = (ProbeNote){probe.site + PRELINK_SHIFT, probe.base + PRELINK_SHIFT,
                            probe.semaphore + PRELINK_SHIFT};
    else if (strcmp(damage, "semaphore on other data") == 0)
        probe.semaphore += offsetof(struct cali_abi_process, magic);
    else if (strcmp(damage, "semaphore in the code") == 0)
        probe.semaphore = probe.site;
    else if (strcmp(damage, "site outside the file") == 0)
        probe.site = UINT64_MAX - 8;
    else if (strcmp(damage, "site in the data") == 0)
        probe.site = probe.semaphore;
    else if (strcmp(damage, "endless size") == 0)
        note->n_descsz = UINT32_MAX;
    else
        memset(body + sizeof probe, 'x', note->n_descsz - sizeof probe);
    memcpy(body, &probe, sizeof probe);
}

static void damage_probes(const char *how)
{
    damage = how;
    edit_notes("stapsdt", 3, damage_probe);
}

DEFINE_TEST(note_with_another_base)
{
    damage_probes(*state);
    expect_only_work(record_rest(start("./puppet pause work 100"), ""), 100);
}

DEFINE_TEST(foreign_probe_with_odd_arguments)
{
    bring("puppet-foreign");
    expect_only_work(record_rest(start("./puppet-foreign pause work 100"), ""), 100);
    expect_match(output_of("cali-bpf list puppet-foreign"), "foreign\\W+begin");
}

DEFINE_TEST(malformed_note)
{
    damage_probes(*state);
    EXPECT_BETWEEN(finish(spawn(NULL, "cali-bpf list puppet")), 0, 1);
    Child *target = start("./puppet work 1 show-semaphores pause work 100");
    Child *recorder = spawn_recorder(NULL, "attach -p %d", target->pid);
    const gboolean recording = text_comes(recorder, &recorder->err, "cali-bpf: recording");

    /* The word after the semaphores is the magic number. */
    for (int i = 0; i < 4; i++)
        EXPECT_EQUAL(semaphore(target, CALI_ABI_SEMAPHORES + i), CALI_ABI_MAGIC >> 16 * i & 0xffff);
    resume(target);
    expect_exit(target, 0);
    if (recording)
        expect_only_work(collect(recorder), 100);
    else
        expect_refusal(recorder, 1, "puppet");
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        CASE(scribbled_memory, "before the attach"),
        CASE_IN_BOTH_MODES(scribbled_memory, "during the recording"),
        BOTH_MODES(seccomp_filter),
        TEST(unknown_format_version),
        TEST(unknown_feature_that_is_required),
        TEST(unknown_feature_that_is_optional),
        CASE(note_with_another_base, "base 0"),
        CASE(note_with_another_base, "prelinked"),
        TEST(foreign_probe_with_odd_arguments),
        CASE(malformed_note, "semaphore on other data"),
        CASE(malformed_note, "semaphore in the code"),
        CASE(malformed_note, "site outside the file"),
        CASE(malformed_note, "site in the data"),
        CASE(malformed_note, "endless size"),
        CASE(malformed_note, "endless text"),
    };
    return RUN_TESTS(tests, NEEDS_PRIVILEGE);
}
