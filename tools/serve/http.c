#include "tools/serve/serve.h"

#include "loader/base/error.h"

#include <errno.h>
#include <microhttpd.h>
#include <netdb.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

#define LOOPBACK "127.0.0.1"
/* Each connection may hold one answer in memory. */
#define MOST_CONNECTIONS 64U
#define MOST_OF_ONE_CLIENT 32U
#define IDLE_SECONDS 10U
#define GZIP_WINDOW (16 + MAX_WBITS)

struct CbHttp {
    int socket; /* the daemon's, once there is one */
    char *url;
    struct MHD_Daemon *daemon;
    GString *(*scrape)(void *data);
    void *data;
};

/* ---- Listening ---- */

static int listen_at(const struct addrinfo *address)
{
    const int fd = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0)
        return -errno;
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    if (address->ai_family == AF_INET6)
        setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &(int){0}, sizeof(int));
    if (bind(fd, address->ai_addr, address->ai_addrlen) == 0 && listen(fd, SOMAXCONN) == 0)
        return fd;
    const int failure = errno;
    close(fd);
    return -failure;
}

/* A descriptor, or -1 and the reason. */
static int listen_on(const char *host, const char *port, const char **reason)
{
    const struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    struct addrinfo *found = NULL;
    const int failure = getaddrinfo(host, port, &hints, &found);
    if (failure) {
        *reason = gai_strerror(failure);
        return -1;
    }
    int fd = listen_at(found);
    /* Only if this machine lacks that address: half of a name must not go to another server. */
    for (const struct addrinfo *next = found->ai_next;
         next && (fd == -EAFNOSUPPORT || fd == -EADDRNOTAVAIL); next = next->ai_next)
        fd = listen_at(next);
    freeaddrinfo(found);
    *reason = fd < 0 ? g_strerror(-fd) : NULL;
    return MAX(fd, -1);
}

static char *url_of(int fd)
{
    struct sockaddr_storage address;
    socklen_t size = sizeof address;
    char host[NI_MAXHOST] = "", port[NI_MAXSERV] = "";
    getsockname(fd, (struct sockaddr *)&address, &size);
    getnameinfo((struct sockaddr *)&address, size, host, sizeof host, port, sizeof port,
                NI_NUMERICHOST | NI_NUMERICSERV);
    return g_strdup_printf(strchr(host, ':') ? "http://[%s]:%s/metrics" : "http://%s:%s/metrics",
                           host, port);
}

CbHttp *cb_http_open(const char *address, GError **error)
{
    g_auto(GStrv) parts = g_regex_split_simple("^(?|\\[([^]]+)\\](:)|([^:]*)(:)|()())([0-9]+)$",
                                               address, G_REGEX_RAW, 0);
    if (g_strv_length(parts) != 5 ||
        !g_ascii_string_to_unsigned(parts[3], 10, 0, 65535, NULL, NULL)) {
        cb_fail_usage(error,
                      "--listen takes a port or an address with one, such as " CB_DEFAULT_PORT
                      " or 10.0.0.5:" CB_DEFAULT_PORT ", not '%s'",
                      address);
        return NULL;
    }
    const char *host = *parts[1] ? parts[1] : *parts[2] ? NULL : LOOPBACK, *port = parts[3];
    const char *reason = NULL;
    int fd = listen_on(host ? host : "::", port, &reason);
    if (fd < 0 && !host) /* no IPv6 */
        fd = listen_on("0.0.0.0", port, &reason);
    if (fd < 0) {
        cb_fail(error, "cannot listen on %s: %s; choose another address with --listen", address,
                reason);
        return NULL;
    }
    CbHttp *http = g_new0(CbHttp, 1);
    http->socket = fd;
    http->url = url_of(fd);
    return http;
}

void cb_http_free(CbHttp *http)
{
    if (http->daemon)
        MHD_stop_daemon(http->daemon);
    else
        close(http->socket);
    g_free(http->url);
    g_free(http);
}

const char *cb_http_url(const CbHttp *http)
{
    return http->url;
}

/* ---- Answering ---- */

/* Takes the text. */
static GString *compress_text(GString *text)
{
    z_stream stream = {.next_in = (Bytef *)text->str, .avail_in = (uInt)text->len};
    if (deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW, 8, Z_DEFAULT_STRATEGY) != Z_OK)
        g_error("no memory for zlib");
    GString *packed = g_string_new(NULL);
    for (int state = Z_OK; state == Z_OK;) {
        char piece[16384];
        stream.next_out = (Bytef *)piece;
        stream.avail_out = sizeof piece;
        state = deflate(&stream, Z_FINISH);
        g_string_append_len(packed, piece, (gssize)(sizeof piece - stream.avail_out));
    }
    deflateEnd(&stream);
    g_string_free(text, TRUE);
    return packed;
}

/* Takes the body. `header` may be NULL. */
static enum MHD_Result reply(struct MHD_Connection *connection, unsigned status, GString *body,
                             const char *type, const char *header, const char *value)
{
    const size_t size = body->len;
    struct MHD_Response *response = MHD_create_response_from_buffer_with_free_callback(
        size, g_string_free(body, FALSE), g_free);
    MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, type);
    /* Scrapes are further apart than a connection may be idle. */
    MHD_add_response_header(response, MHD_HTTP_HEADER_CONNECTION, "close");
    if (header)
        MHD_add_response_header(response, header, value);
    const enum MHD_Result result = MHD_queue_response(connection, status, response);
    MHD_destroy_response(response);
    return result;
}

static gboolean accepts_gzip(struct MHD_Connection *connection)
{
    const char *list =
        MHD_lookup_connection_value(connection, MHD_HEADER_KIND, MHD_HTTP_HEADER_ACCEPT_ENCODING);
    return list && g_regex_match_simple("(^|,)\\s*gzip\\s*($|,|;\\s*q=[0.]*[1-9])", list,
                                        G_REGEX_CASELESS | G_REGEX_RAW, 0);
}

static enum MHD_Result answer(void *data, struct MHD_Connection *connection, const char *url,
                              const char *method, const char *version G_GNUC_UNUSED,
                              const char *upload G_GNUC_UNUSED, size_t *upload_size G_GNUC_UNUSED,
                              void **request G_GNUC_UNUSED)
{
    const CbHttp *http = data;
    if (!g_str_equal(method, MHD_HTTP_METHOD_GET) && !g_str_equal(method, MHD_HTTP_METHOD_HEAD))
        return reply(connection, MHD_HTTP_METHOD_NOT_ALLOWED, g_string_new("Use GET.\n"),
                     "text/plain", MHD_HTTP_HEADER_ALLOW, "GET, HEAD");
    if (!g_str_equal(url, "/metrics"))
        return reply(connection, g_str_equal(url, "/") ? MHD_HTTP_OK : MHD_HTTP_NOT_FOUND,
                     g_string_new("This is cali-bpf serve. The metrics are at /metrics.\n"),
                     "text/plain", NULL, NULL);
    GString *text = http->scrape(http->data);
    const gboolean gzip = accepts_gzip(connection);
    return reply(connection, MHD_HTTP_OK, gzip ? compress_text(text) : text, CB_EXPOSITION_TYPE,
                 gzip ? MHD_HTTP_HEADER_CONTENT_ENCODING : NULL, "gzip");
}

gboolean cb_http_start(CbHttp *http, GString *(*scrape)(void *data), void *data, GError **error)
{
    http->scrape = scrape;
    http->data = data;
    http->daemon =
        MHD_start_daemon(MHD_USE_AUTO_INTERNAL_THREAD | MHD_USE_ITC, 0, NULL, NULL, answer, http,
                         MHD_OPTION_LISTEN_SOCKET, http->socket, MHD_OPTION_CONNECTION_LIMIT,
                         MOST_CONNECTIONS, MHD_OPTION_PER_IP_CONNECTION_LIMIT, MOST_OF_ONE_CLIENT,
                         MHD_OPTION_CONNECTION_TIMEOUT, IDLE_SECONDS, MHD_OPTION_END);
    return http->daemon || cb_fail(error, "cannot serve %s: %s", http->url, g_strerror(errno));
}
