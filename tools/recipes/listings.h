/* What cali-query --help=TOPIC prints. */
#pragma once

#include <glib.h>

/* `topic` is configs, services, a recipe or a service. The caller frees the text. */
char *cb_listing_of(const char *topic, GError **error);
