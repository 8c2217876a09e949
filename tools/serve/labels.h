/* Other people's text as the labels of Prometheus. */
#pragma once

#include <glib.h>

/* Past this many bytes, a value loses its middle and gains a hash of the whole. */
#define CB_MAX_LABEL_BYTES 512

/* UTF-8 of at most that size. Texts that differ stay different. The caller frees it. */
char *cb_label_value(const char *bytes);

/* The value for the path of `name` below a path with the value `parent`, which may be NULL. */
char *cb_label_path(const char *parent, const char *name);

/* Appends name="value", escaped, after a comma if there is something before it. */
void cb_label_append(GString *labels, const char *name, const char *value);

/* The label for an attribute of --group-by: "group_solver". The caller frees it. */
char *cb_label_of_attribute(const char *attribute);
/* Fails if two of the attributes, which may be NULL, would have the same label. */
gboolean cb_labels_check_attributes(char **attributes, GError **error);
