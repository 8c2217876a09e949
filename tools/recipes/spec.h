/* All that is known of one of Caliper's channels, as plain text. */
#pragma once

#include <glib.h>

#define CB_SERVICES "CALI_SERVICES_ENABLE"
/* True of a channel that started with the program, and not at its call. */
#define CB_STARTS_ITSELF "CALI_BPF_STARTS_ITSELF"

typedef struct {
    char *name;           /* the recipe's, or "default": the global cali.channel */
    GHashTable *settings; /* "CALI_REPORT_CONFIG" -> text. Caliper's keys; ours begin CALI_BPF_ */
    GPtrArray *metadata;  /* key, value, ...: metadata(...) and opts:NAME, which become globals */
    GPtrArray *unserved;  /* the names of options and services that are left out */
    GPtrArray *warnings;  /* sentences for stderr at the start; they are not packed */
} CbChannelSpec;

CbChannelSpec *cb_spec_new(const char *name);
void cb_spec_free(CbChannelSpec *spec);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CbChannelSpec, cb_spec_free)
/* An array that owns its specs. */
GPtrArray *cb_specs_new(void);

/* These copy their texts, and replace an earlier value. */
void cb_spec_set(CbChannelSpec *spec, const char *key, const char *value);
void cb_spec_add_metadata(CbChannelSpec *spec, const char *key, const char *value);
void cb_spec_add_service(CbChannelSpec *spec, const char *service);
void cb_spec_note_unserved(CbChannelSpec *spec, const char *name);
void cb_spec_warn(CbChannelSpec *spec, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* An empty value is as none. So is one of the wrong type, which cb_config_add_spec refuses. */
const char *cb_spec_text(const CbChannelSpec *spec, const char *key, const char *otherwise);
gboolean cb_spec_flag(const CbChannelSpec *spec, const char *key, gboolean otherwise);
double cb_spec_number(const CbChannelSpec *spec, const char *key, double otherwise);
/* Of names with commas between, and maybe in quotes. Never NULL; the caller frees it. */
GStrv cb_spec_list(const CbChannelSpec *spec, const char *key);

/* The caller frees the list. */
GStrv cb_spec_services(const CbChannelSpec *spec);
gboolean cb_spec_has_service(const CbChannelSpec *spec, const char *service);

/* As Caliper reads them. FALSE if the text is no such value. */
gboolean cb_text_to_flag(const char *text, gboolean *flag);
gboolean cb_text_to_number(const char *text, double *number);
/* The same, as an error that names the option or setting. `type` is Caliper's word: any other than
 * bool, int, uint and double takes every text. */
gboolean cb_text_check_type(const char *name, const char *type, const char *text, GError **error);
