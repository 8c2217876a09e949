/* The workload's regions, for checking a recording of it. Each is a function's name too. */
#pragma once

/* Each thread has this region around its round. */
#define ROUND "whole_round"

/* "literal" and "named": every iteration is one visit to each of these. */
#define PARENT "hot_parent"
#define LEFT "hot_left"
#define RIGHT "hot_right"

/* "paced": the same, each iteration's six marks taking so long: 1.2 million marks a second. */
#define PACED_NS 5000

/* "tree-1" and "tree-4": every iteration visits each path of a tree that deep. Its regions are
 * hot_0 to hot_9. */
#define TREE_WIDTH 10
#define TREE_4_PATHS 11110

/* "solver": every iteration is a step, in which each of the others works on SIZE rows. */
#define STEP "hot_step"
#define SMOOTH "hot_smooth"
#define COMPARE "hot_compare"
#define RELAX "hot_relax"

/* "timed": every iteration is a region of SIZE steps of arithmetic. Those of round N are within a
 * region LAP N, so that a profile gives each round's time. */
#define TIMED "hot_timed"
#define LAP "lap_"
