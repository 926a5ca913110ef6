#include "server/listener.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/in.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

static bool is_loopback(const struct sockaddr *address)
{
    if (address->sa_family == AF_INET6)
        return IN6_IS_ADDR_LOOPBACK(&((const struct sockaddr_in6 *)address)->sin6_addr);
    return ntohl(((const struct sockaddr_in *)address)->sin_addr.s_addr) >> 24 == IN_LOOPBACKNET;
}

tiffin_status tf_address_resolve(const char *host, unsigned port, tf_address *out,
                                 tiffin_error *error)
{
    char service[16];
    snprintf(service, sizeof service, "%u", port);
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV}, *found;
    int code = getaddrinfo(host, service, &hints, &found);
    if (code != 0)
        return tf_server_invalid(error, "cannot listen on '%s': %s", host, gai_strerror(code));

    /* Where a name such as localhost has both kinds, more clients reach its IPv4 address. */
    const struct addrinfo *chosen = found;
    for (const struct addrinfo *each = found->ai_next; each; each = each->ai_next)
        if (each->ai_family == AF_INET && chosen->ai_family != AF_INET)
            chosen = each;
    *out = (tf_address){.size = chosen->ai_addrlen, .loopback = is_loopback(chosen->ai_addr)};
    memcpy(&out->socket, chosen->ai_addr, chosen->ai_addrlen);
    freeaddrinfo(found);
    return TIFFIN_OK;
}

static void write_url(tf_listener *listener, const tf_address *address)
{
    char host[80] = "", port[8] = "";
    getnameinfo((const struct sockaddr *)&address->socket, address->size, host, sizeof host, port,
                sizeof port, NI_NUMERICHOST | NI_NUMERICSERV);
    snprintf(listener->url, sizeof listener->url,
             address->socket.ss_family == AF_INET6 ? "%s://[%s]:%s" : "%s://%s:%s",
             listener->tls ? "https" : "http", host, port);
}

/* Clients must never take the descriptors that the store needs. */
static void fit_descriptors(tf_listener *listener)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0)
        return;
    if (setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max}) == 0)
        limit.rlim_cur = limit.rlim_max;
    rlim_t for_clients = limit.rlim_cur - limit.rlim_cur / 4;
    if (listener->connections_max > for_clients)
        listener->connections_max = for_clients;
}

tiffin_status tf_listener_open(tf_listener *listener, const tf_address *address,
                               tiffin_error *error)
{
    tf_address bound = *address;
    struct sockaddr *name = (struct sockaddr *)&bound.socket;
    write_url(listener, address);
    fit_descriptors(listener);

    int yes = 1;
    int fd = listener->socket =
        socket(name->sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes) != 0 ||
        bind(fd, name, bound.size) != 0 || listen(fd, SOMAXCONN) != 0 ||
        getsockname(fd, name, &bound.size) != 0) {
        tf_server_error(error, TIFFIN_IO,
                        "cannot listen on %s: %s; choose another --port or --host", listener->url,
                        strerror(errno));
        tf_listener_close(listener);
        return TIFFIN_IO;
    }
    write_url(listener, &bound);
    return TIFFIN_OK;
}

/* A TLS client is only hung up on: it could not read this without a handshake. */
static void turn_away(const tf_listener *listener, int client)
{
    char body[128], reply[320];
    int body_size =
        snprintf(body, sizeof body,
                 "{\"detail\":\"the server is at its limit of %zu connections; try again\"}",
                 listener->connections_max);
    int size = snprintf(reply, sizeof reply,
                        "HTTP/1.1 503 Service Unavailable\r\nConnection: close\r\n"
                        "Content-Type: " TF_JSON_TYPE "\r\nContent-Length: %d\r\n\r\n%s",
                        body_size, body);
    if (!listener->tls)
        send(client, reply, (size_t)size, MSG_NOSIGNAL);
    close(client);
}

static void share_out(const tf_listener *listener, int client, tf_http_loop *const *loops,
                      size_t loop_count)
{
    size_t total = 0, fewest = SIZE_MAX;
    tf_http_loop *chosen = NULL;
    for (size_t i = 0; i < loop_count; i++) {
        size_t count = tf_http_connections(loops[i]);
        total += count;
        if (count < fewest) {
            fewest = count;
            chosen = loops[i];
        }
    }
    if (total < listener->connections_max)
        tf_http_adopt(chosen, client);
    else
        turn_away(listener, client);
}

void tf_listener_run(const tf_listener *listener, tf_http_loop *const *loops, size_t loop_count,
                     int stop)
{
    struct pollfd watched[] = {{.fd = stop, .events = POLLIN},
                               {.fd = listener->socket, .events = POLLIN}};
    while (!watched[0].revents) {
        if (poll(watched, TF_LENGTH(watched), -1) <= 0)
            continue;
        int client = accept4(listener->socket, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
        if (client >= 0)
            share_out(listener, client, loops, loop_count);
        else if (errno != EAGAIN && errno != ECONNABORTED)
            poll(watched, 1, 10); /* Out of descriptors or memory: let some be given back. */
    }
}

void tf_listener_close(tf_listener *listener)
{
    if (listener->socket >= 0)
        close(listener->socket);
    listener->socket = -1;
}
