/* Assertions on what the fold has left in the arrays. */
#pragma once

#include "tests/unit/fold/program.h"

/* Every path and total is the model's. */
void assert_matches_model(const Program *program);
/* What must hold whatever the ring held, since the loader relies on it. */
void assert_sound(const struct cb_thread *thread);
/* A path's whole visits are the model's. */
void assert_visits_match(const struct cb_node *node, const struct model_path *path);

/* The model's path for a node, or NULL. */
const struct model_path *path_of(const Program *program, uint32_t node);
/* Never NULL: it fails the test. */
struct cb_node *child_of(const struct cb_thread *thread, uint32_t parent, uint64_t name);
uint64_t histogram_total(const struct cb_node *node);
