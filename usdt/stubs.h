/*
 * Stubs to put in a GOT in place of a function whose arguments and result are all integers or
 * pointers, however many. A stub hands the call to C, which may look at it, change an argument or
 * make the call itself. Otherwise the stub jumps to the function, which then finds the stack and
 * the return address just as its caller left them.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#pragma GCC visibility push(hidden)

#define N_STUBS 640
#define STUB_SIZE 16
#ifdef __x86_64__
#define ARGUMENT_REGISTERS 6
#else
#define ARGUMENT_REGISTERS 8
#endif

struct stub_call {
    uintptr_t registers[8];
    uintptr_t result;
    const uintptr_t *stack; /* the further arguments */
    const void *return_address;
};

extern const char cali_usdt_stubs[N_STUBS][STUB_SIZE];

/* The stubs' user defines this. It gives the function to jump to, or NULL to return `result`. */
void *cali_usdt_handle_stub(uint32_t stub, struct stub_call *call);

/* `words` has room for one more than `n_words`, and for 8 at least. */
uintptr_t cali_usdt_call(void *function, const uintptr_t *words, size_t n_words);
#define ROOM_FOR_WORDS(n_words) ((n_words) + 8)

#pragma GCC visibility pop

static inline uintptr_t argument_of(const struct stub_call *call, size_t index)
{
    return index < ARGUMENT_REGISTERS ? call->registers[index]
                                      : call->stack[index - ARGUMENT_REGISTERS];
}

#define MOST_FIXED_ARGUMENTS 11

/* Makes the call, of a function that has so many arguments. Gives NULL, for the stub. */
static inline void *make_call(void *function, struct stub_call *call, size_t n_arguments)
{
    uintptr_t words[MOST_FIXED_ARGUMENTS + 1];
    memcpy(words, call->registers, sizeof call->registers);
    for (size_t i = ARGUMENT_REGISTERS; i < n_arguments; i++)
        words[i] = argument_of(call, i);
    call->result = cali_usdt_call(function, words, n_arguments);
    return NULL;
}
