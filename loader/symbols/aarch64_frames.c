#include "loader/symbols/aarch64_frames.h"

#define FP 29
#define LINK 30
#define SP 31

#define MOV_X8_SIGRETURN 0xd2801168
#define SVC 0xd4000001
#define REGISTERS_IN_SIGNAL_FRAME 312
/* A PLT's first stub pushes these, for the dynamic linker to pop, and then takes four steps. */
#define PUSH_X16_LINK 0xa9bf7bf0
#define STEPS_AFTER_PUSH 4

typedef struct {
    const uint32_t *code;
    size_t n_words;
    uint8_t seen[CB_AARCH64_MAX_WORDS];
} Code;

typedef struct {
    CbAarch64Frame frame; /* so far */
    gboolean has_link;    /* no call has overwritten the register */
    gboolean is_prologue; /* the two were yet to be saved, so loads bring back what they hold */
} Path;

static int64_t signed_field(uint32_t word, int low, int bits)
{
    return (int64_t)((uint64_t)word << (64 - low - bits)) >> (64 - bits);
}

static gboolean transfer(Path *path, gboolean loads, uint32_t number, int64_t offset)
{
    if (number == LINK && !loads)
        return path->is_prologue = path->has_link && path->frame.link == CB_IN_REGISTER;
    if (loads && !path->is_prologue && (number == FP || number == LINK))
        *(number == FP ? &path->frame.fp : &path->frame.link) = offset;
    path->has_link |= loads && number == LINK;
    return TRUE;
}

/* A load or store at the stack pointer, which it may move. */
static gboolean access_stack(Path *path, uint32_t word)
{
    const gboolean is_pair = (word & 0x3a000000) == 0x28000000, is_vector = (word & 1U << 26) != 0;
    const gboolean loads = (word & 1U << 22) != 0;
    uint32_t mode = 2; /* 1 moves the pointer afterwards, and 3 before */
    int64_t offset;
    if (is_pair) {
        mode = word >> 23 & 3;
        offset = signed_field(word, 15, 7) * (4 << (is_vector ? word >> 30 : word >> 31));
    } else if ((word & 0x3b200000) == 0x38000000) {
        mode = word >> 10 & 3;
        offset = signed_field(word, 12, 9);
    } else if ((word & 0x3b000000) == 0x39000000) {
        offset = (int64_t)(word >> 10 & 0xfff) << (word >> 30);
    } else {
        return TRUE;
    }
    const int64_t place = path->frame.callers_sp + (mode == 1 ? 0 : offset);
    path->frame.callers_sp += mode & 1 ? offset : 0;
    return is_vector || (transfer(path, loads, word & 31, place) &&
                         (!is_pair || transfer(path, loads, word >> 10 & 31, place + 8)));
}

/* Any instruction but a jump. FALSE if the stack pointer is then unknown. */
static gboolean run(Path *path, uint32_t word)
{
    if ((word & 0xfc000000) == 0x94000000 || (word & 0xfeff0000) == 0xd63f0000) { /* bl, blr */
        path->has_link = FALSE;
    } else if ((word & 0x0a0003e0) == (0x08000000 | SP << 5)) {
        return access_stack(path, word);
    } else if ((word & 0xbf8003ff) == (0x91000000 | SP << 5 | SP)) { /* add or sub sp, sp, #n */
        const int64_t bytes = (int64_t)(word >> 10 & 0xfff) << (word >> 22 & 1) * 12;
        path->frame.callers_sp += word >> 30 & 1 ? -bytes : bytes;
    } else if ((word & 31) == SP) { /* other sums, and masks, that set no flags */
        return (word & 0x3f000000) != 0x11000000 && (word & 0x3fe00000) != 0x0b200000 &&
               ((word & 0x1f800000) != 0x12000000 || (word >> 29 & 3) == 3);
    }
    return TRUE;
}

static gboolean follow(Code *code, size_t at, Path path, CbAarch64Frame *frame)
{
    while (at < code->n_words && !code->seen[at]) {
        const uint32_t word = code->code[at];
        code->seen[at] = TRUE;
        /* ret, retaa or retab; or a stub's br x16 or x17 */
        if (word == 0xd65f03c0 || (word & ~0x400U) == 0xd65f0bff || (word & ~0x20U) == 0xd61f0200) {
            if (at >= STEPS_AFTER_PUSH && code->code[at - STEPS_AFTER_PUSH] == PUSH_X16_LINK)
                path.frame.callers_sp += 16;
            *frame = path.frame;
            return path.has_link && frame->callers_sp >= 0;
        }
        if ((word & 0xfc000000) == 0x14000000) { /* b */
            at += (size_t)signed_field(word, 0, 26);
            continue;
        }
        /* Any other jump through a register, brk, or padding. */
        if ((word & 0xfe200000) == 0xd6000000 || (word & 0xffe00000) == 0xd4200000 || word == 0 ||
            !run(&path, word))
            return FALSE;
        const gboolean tests_bit = (word & 0x7e000000) == 0x36000000;
        if (!tests_bit && (word & 0xff000000) != 0x54000000 && (word & 0x7e000000) != 0x34000000)
            at++;
        else if (follow(code, at + 1, path, frame))
            return TRUE;
        else
            at += (size_t)signed_field(word, 5, tests_bit ? 14 : 19);
    }
    return FALSE;
}

gboolean cb_aarch64_frame(const uint32_t *words, size_t n_words, size_t at, gboolean interrupted,
                          CbAarch64Frame *frame)
{
    Code code = {words, MIN(n_words, CB_AARCH64_MAX_WORDS), {0}};
    *frame = (CbAarch64Frame){0, CB_IN_REGISTER, CB_IN_REGISTER, CB_IN_REGISTER};
    for (size_t first = at - MIN(at, 2); first <= at && first + 1 < n_words; first++) {
        if (words[first] == MOV_X8_SIGRETURN && words[first + 1] == SVC) {
            frame->registers = REGISTERS_IN_SIGNAL_FRAME;
            return TRUE;
        }
    }
    return follow(&code, at, (Path){*frame, interrupted, FALSE}, frame);
}
