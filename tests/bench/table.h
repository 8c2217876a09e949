/* The table of figures. A row is printed as soon as it is known. */
#pragma once

#include "tests/bench/rivals.h"

typedef struct {
    enum {
        NO_TARGET,
        AT_MOST,
        AT_LEAST,
        UNDER,
        WITHIN
    } kind;
    double value;
} Target;

typedef struct {
    const char *label;
    const char *unit; /* "%" is shown with its sign and its margin, others with their spread */
    Figure ours;
    Target target;
    unsigned applies; /* a bit for each rival that has a figure, if it plays */
    double rivals[N_RIVALS];
} Row;

/* A figure that was measured once. */
Figure figure_once(double value);
void table_print_head(void);
/* The format gives a few characters on what is behind our figure. */
void table_print(const Row *row, const char *format, ...) G_GNUC_PRINTF(2, 3);
void table_print_plain(const Row *row);
void table_print_notes(void);
