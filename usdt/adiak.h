/*
 * Adiak is the library in which applications keep a run's metadata: named values, which may be
 * lists, sets, ranges and tuples. If the process has it, the annotation library registers as one of
 * its tools, by weak symbols, so neither needs the other to build. Adiak then calls us at each
 * change, in the thread that made it. Its own tables have no lock, and are read at few other times.
 *
 * Each change becomes an entry of a log, in the text that Caliper's adiak_import service would
 * make. An entry is one or more pieces. A piece is a name of the probe ABI, which links to the
 * piece before it, and is set as the value of one hidden global. So a recorder that listens gets
 * the pieces as it gets any string, and one that comes late follows the links from the newest
 * (loader/tables/adiak_log.c). The values take none of the program's own room for attributes.
 *
 * The log is never freed. So a value that keeps changing is held back until the next flush or the
 * exit, and the log says only that its last entry is out of date.
 */
#pragma once

#include <stdbool.h>

#define ADIAK_LOG_NAME "cali-bpf.adiak"
#define ADIAK_MAX_VALUE_MB 4

/* A piece's text is the hash of the text before it, in so many hex digits; a digit with the two
 * flags; and its part of the entry. By the hash a reader knows what it has had, even from a parent
 * process. */
#define ADIAK_HASH_DIGITS 16
#define ADIAK_PIECE_HEAD (ADIAK_HASH_DIGITS + 1)
#define ADIAK_FIRST_PIECE 1
#define ADIAK_LAST_PIECE 2

/* An entry is one of these; the category, and the lengths of the name, type and subcategory, each
 * with a space after it; those three; and the value. */
enum adiak_form {
    ADIAK_SIGNED = 'i', /* these three as 64 bits, in hex */
    ADIAK_UNSIGNED = 'u',
    ADIAK_DOUBLE = 'd',
    ADIAK_TEXT = 's',
    ADIAK_HELD_BACK = '?',
    ADIAK_UNREADABLE = '!',
};

enum adiak_moment {
    ADIAK_AT_LOAD, /* of a module with a copy of the annotation library */
    ADIAK_AT_FLUSH,
    ADIAK_AT_EXIT
};

struct adiak_functions;

/* For the copy whose state the process uses. `linked` is what another copy is linked with, or NULL.
 * It may load libraries and make marks. */
typedef void adiak_importer(enum adiak_moment moment, const struct adiak_functions *linked);

#pragma GCC visibility push(hidden)

adiak_importer cali_usdt_import_adiak;
void cali_usdt_adiak_after_fork(void);
/* Calls the process's importer, if it has one. */
void cali_usdt_tell_adiak(enum adiak_moment moment);

#pragma GCC visibility pop
