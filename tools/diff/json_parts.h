/* What the JSON of a comparison and of a benchmark have in common. The caller owns each result.
 */
#pragma once

#include "loader/model/profile.h"

#include <jansson.h>

json_t *cb_json_path(const CbPath *path);
json_t *cb_json_texts(char *const *texts, guint n);
json_t *cb_json_meta(const CbProfile *profile);
/* An integer if it is whole. */
json_t *cb_json_real(double value);

/* Sets nothing for NAN. */
void cb_json_set_number(json_t *object, const char *key, double value);
