/* Answers GET /metrics, in a thread of its own. */
#pragma once

#include <glib.h>

#define CB_DEFAULT_PORT "10944"

typedef struct CbHttp CbHttp;

/* Binds to "HOST:PORT", "[IPV6]:PORT", ":PORT" for every address, or "PORT" for loopback. */
CbHttp *cb_http_open(const char *address, GError **error);
/* Waits for the request that is being answered, and drops the connections. */
void cb_http_free(CbHttp *http);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CbHttp, cb_http_free)

/* With the port that it really has. */
const char *cb_http_url(const CbHttp *http);

/* `scrape` gives a new text, and is called for one request at a time. */
gboolean cb_http_start(CbHttp *http, GString *(*scrape)(void *data), void *data, GError **error);
