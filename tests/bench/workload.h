/* What the workload does in a round, for checking a recording of it. */
#pragma once

/* Each thread has this region around its round. */
#define ROUND "round"

/* "literal" and "named": every iteration is one visit to each of these. */
#define PARENT "hot parent"
#define LEFT "hot left"
#define RIGHT "hot right"

/* "paced": the same, each iteration's six marks taking so long: 1.2 million marks a second. */
#define PACED_NS 5000

/* "tree-1" and "tree-4": every iteration visits each path of a tree that deep. */
#define TREE_WIDTH 10
#define TREE_4_PATHS 11110
