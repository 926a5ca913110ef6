/* Redis's commands and replies. Commands go straight into one buffer, and hiredis parses replies
 * into an arena, so that neither costs a malloc for each value. */
#ifndef TF_ONLINE_REDIS_PROTOCOL_H
#define TF_ONLINE_REDIS_PROTOCOL_H

#include <hiredis/hiredis.h>

#include "base/buffer.h"

/* A pipeline. A zeroed one is empty. */
typedef struct {
    tf_buffer bytes;
    size_t count;
    bool bulk; /* Part of long work. */
} tf_commands;

/* Starts a command of that many words, its name included. */
void tf_command_begin(tf_commands *commands, size_t words);
void tf_command_word(tf_buffer *out, tiffin_text word);
void tf_command_number(tf_buffer *out, int64_t number);
/* Each adds a whole command. The words of the second end with NULL. */
void tf_command_of(tf_commands *commands, const tiffin_text *words, size_t count);
void tf_command(tf_commands *commands, const char *const *words);

static inline void tf_commands_clear(tf_commands *commands)
{
    tf_buffer_clear(&commands->bytes);
    commands->count = 0;
}

typedef struct tf_reply {
    int type;         /* One of hiredis's REDIS_REPLY_ values. */
    tiffin_text text; /* With a terminating zero. `data` is NULL for a nil, a number or an array. */
    union {
        int64_t integer;
        size_t count;
    };
    struct tf_reply *items;
} tf_reply;

static inline bool tf_reply_has(const tf_reply *reply, size_t count)
{
    return reply->type == REDIS_REPLY_ARRAY && reply->count == count;
}

/* It makes tf_replies, in whichever arena `*arena` is at the time. NULL if memory runs out. */
redisReader *tf_reply_reader_new(tf_arena **arena);

#endif
