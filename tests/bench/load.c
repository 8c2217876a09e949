#include "tests/bench/load.h"

#include "tests/bench/programs/workload.h"

#define BRANCHES                                                                                   \
    "hot_0", "hot_1", "hot_2", "hot_3", "hot_4", "hot_5", "hot_6", "hot_7", "hot_8", "hot_9"

const Shape literal_shape = {"literal", 3, {PARENT, LEFT, RIGHT}, FALSE};
const Shape named_shape = {"named", 3, {PARENT, LEFT, RIGHT}, FALSE};
const Shape paced_shape = {"paced", 3, {PARENT, LEFT, RIGHT}, FALSE};
const Shape tree_1_shape = {"tree-1", TREE_WIDTH, {BRANCHES}, FALSE};
const Shape tree_4_shape = {"tree-4", TREE_4_PATHS, {BRANCHES}, FALSE};
const Shape solver_shape = {"solver", 4, {STEP, SMOOTH, COMPARE, RELAX}, FALSE};
const Shape timed_shape = {"timed", 1, {TIMED}, TRUE};
