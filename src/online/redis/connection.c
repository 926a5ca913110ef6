#include "online/redis/connection.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "base/fork.h"

/* hiredis moves the rest of its buffer after each kilobyte that it parses, so it is fed little. */
enum { RECEIVE_SIZE = 16384 };

static tiffin_status lost(tiffin_error *error, const char *what)
{
    tf_error_set_errno(error, "%s", what);
    return error->status = TIFFIN_UNAVAILABLE;
}

static int64_t clock_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

/* The events that happened, or 0 with errno set. Signals do not make the wait longer. */
static int await(int socket, short events, int timeout_ms)
{
    struct pollfd watched = {socket, events};
    int64_t deadline = clock_ms() + timeout_ms;
    int ready = poll(&watched, 1, timeout_ms);
    while (ready < 0 && errno == EINTR)
        ready = poll(&watched, 1, (int)TF_MAX(deadline - clock_ms(), 0));
    if (ready == 0)
        errno = ETIMEDOUT;
    return ready > 0 ? watched.revents : 0;
}

static bool connect_to(int socket, const struct addrinfo *address, int timeout_ms)
{
    setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    /* Probes keep a firewall from forgetting a pooled connection without a word. */
    setsockopt(socket, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
    setsockopt(socket, IPPROTO_TCP, TCP_KEEPIDLE, &(int){60}, sizeof(int));
    if (connect(socket, address->ai_addr, address->ai_addrlen) == 0)
        return true;
    int problem;
    if (errno != EINPROGRESS || !await(socket, POLLOUT, timeout_ms) ||
        getsockopt(socket, SOL_SOCKET, SO_ERROR, &problem, &(socklen_t){sizeof problem}) != 0)
        return false;
    errno = problem;
    return problem == 0;
}

static tiffin_status dial(const tf_redis_settings *settings, int *out, tiffin_error *error)
{
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV}, *addresses;
    int code = getaddrinfo(settings->host, settings->port, &hints, &addresses);
    if (code != 0)
        return tf_fail(error, TIFFIN_UNAVAILABLE, "cannot find the host: %s", gai_strerror(code));
    for (const struct addrinfo *address = addresses; address != NULL; address = address->ai_next) {
        *out = socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
        if (*out >= 0 && connect_to(*out, address, settings->connect_timeout_ms))
            break;
        lost(error, "cannot connect");
        if (*out >= 0)
            close(*out);
        *out = -1;
    }
    freeaddrinfo(addresses);
    if (*out < 0)
        return tf_fail_with(error,
                            "; check that it is running, and online_store.connection_string");
    return TIFFIN_OK;
}

/* Sends from the front of `unsent` until something arrives in `space`. Doing both at once keeps a
 * long pipeline from filling the buffers of both sides. */
static tiffin_status transfer(tf_connection *self, tiffin_text *unsent, int timeout_ms,
                              char space[RECEIVE_SIZE], tiffin_text *received, tiffin_error *error)
{
    for (;;) {
        ssize_t sent =
            unsent->size ? send(self->socket, unsent->data, unsent->size, MSG_NOSIGNAL) : 0;
        if (sent > 0)
            *unsent = (tiffin_text){unsent->data + sent, unsent->size - (size_t)sent};
        else if (sent < 0 && errno != EAGAIN)
            unsent->size = 0; /* The server may have said why before it hung up. */
        int events = await(self->socket, unsent->size ? POLLIN | POLLOUT : POLLIN, timeout_ms);
        self->timed_out = events == 0;
        if (self->timed_out)
            return tf_fail(error, TIFFIN_UNAVAILABLE,
                           "no answer in %d ms; check the server and whether it needs ssl=true, or "
                           "raise socket_timeout= in online_store.connection_string",
                           timeout_ms);
        if (events == POLLOUT)
            continue;
        ssize_t got = recv(self->socket, space, RECEIVE_SIZE, 0);
        if (got > 0) {
            *received = (tiffin_text){space, (size_t)got};
            return TIFFIN_OK;
        }
        if (got == 0)
            errno = ECONNRESET;
        if (errno != EAGAIN)
            return lost(error, "the connection was lost");
    }
}

static tiffin_status shake_hands(tf_connection *self, int timeout_ms, tiffin_error *error)
{
    char space[RECEIVE_SIZE];
    tiffin_text received = {0};
    tiffin_status status = TIFFIN_OK;
    size_t sent = 0;
    for (bool done = false; !done && status == TIFFIN_OK;) {
        status = tf_tls_handshake(self->tls, received, &self->sealed, &done, error);
        tiffin_text unsent = {self->sealed.data + sent, self->sealed.size - sent};
        if (status == TIFFIN_OK && !done)
            status = transfer(self, &unsent, timeout_ms, space, &received, error);
        sent = self->sealed.size - unsent.size;
    }
    /* The last words of the handshake go out with the first command. */
    if (status == TIFFIN_OK)
        memmove(self->sealed.data, self->sealed.data + sent, self->sealed.size -= sent);
    return status;
}

tiffin_status tf_connection_open(const tf_redis_settings *settings, tf_tls_context *context,
                                 tf_connection **out, tiffin_error *error)
{
    tf_connection *self = *out = malloc(sizeof *self);
    if (self == NULL)
        return tf_no_memory(error);
    *self = (tf_connection){.socket = -1, .epoch = tf_fork_epoch};
    if ((self->reader = tf_reply_reader_new(&self->arena)) == NULL)
        return tf_no_memory(error);
    TF_TRY(dial(settings, &self->socket, error));
    if (context == NULL)
        return TIFFIN_OK;
    TF_TRY(tf_tls_new(context, settings, &self->tls, error));
    return shake_hands(self, settings->timeout_ms, error);
}

void tf_connection_close(tf_connection *connection)
{
    if (connection == NULL)
        return;
    /* A child may since have given an inherited descriptor's number to something else. */
    if (connection->socket >= 0 && connection->epoch == tf_fork_epoch)
        close(connection->socket);
    tf_tls_free(connection->tls);
    tf_buffer_free(&connection->sealed);
    if (connection->reader != NULL)
        redisReaderFree(connection->reader);
    free(connection);
}

/* Counts the replies that `received` completes, of which there may be `expected` in all. */
static tiffin_status parse(redisReader *reader, tiffin_text received, tf_reply *replies,
                           size_t *count, size_t expected, tiffin_error *error)
{
    redisReaderFeed(reader, received.data, received.size);
    for (void *reply; redisReaderGetReply(reader, &reply) == REDIS_OK;) {
        if (reply == NULL)
            return TIFFIN_OK;
        if (*count == expected)
            break;
        replies[(*count)++] = *(tf_reply *)reply;
    }
    if (reader->err == REDIS_ERR_OOM)
        return tf_no_memory(error);
    return tf_fail(
        error, TIFFIN_UNAVAILABLE,
        "its answer is not Redis's; check the port and ssl= in online_store.connection_string");
}

tiffin_status tf_connection_exchange(tf_connection *connection, const tf_commands *commands,
                                     int timeout_ms, tf_arena *arena, tf_reply *replies,
                                     tiffin_error *error)
{
    tiffin_text unsent = {commands->bytes.data, commands->bytes.size};
    if (connection->tls != NULL) {
        TF_TRY(tf_tls_encrypt(connection->tls, unsent, &connection->sealed, error));
        unsent = (tiffin_text){connection->sealed.data, connection->sealed.size};
    }
    connection->arena = arena;
    char space[RECEIVE_SIZE];
    tf_buffer plain = {0};
    tiffin_status status = TIFFIN_OK;
    for (size_t count = 0; count < commands->count && status == TIFFIN_OK;) {
        tiffin_text received;
        status = transfer(connection, &unsent, timeout_ms, space, &received, error);
        if (status == TIFFIN_OK && connection->tls != NULL) {
            tf_buffer_clear(&plain);
            status = tf_tls_decrypt(connection->tls, received, &plain, error);
            received = (tiffin_text){plain.data, plain.size};
        }
        if (status == TIFFIN_OK)
            status = parse(connection->reader, received, replies, &count, commands->count, error);
    }
    tf_buffer_free(&plain);
    tf_buffer_free(&connection->sealed);
    return status;
}
