/* Reads and scans, which are plain HMGETs, so that they work on a replica too. */
#include "online/redis/feast_value.h"
#include "online/redis/store.h"

/* A view's part of an HMGET is its time, its mark, and then the features wanted. */
enum { TIME, MARK, FEATURES };

static void put_standing_words(tf_buffer *out, const tf_view *view, tf_buffer *scratch)
{
    const char *const prefixes[] = {[TIME] = TF_TIME_FIELD, [MARK] = TF_MARK_FIELD};
    for (size_t i = 0; i < TF_COUNT(prefixes); i++) {
        tf_buffer_clear(scratch);
        tf_buffer_text(scratch, prefixes[i]);
        tf_buffer_text(scratch, view->name);
        tf_command_word(out, tf_buffer_view(scratch));
        out->failed |= scratch->failed;
    }
}

static void put_hmget(tf_commands *commands, tiffin_text key, const tf_buffer *fields, size_t count)
{
    tf_command_begin(commands, 2 + count);
    tf_command_word(&commands->bytes, tf_text("HMGET"));
    tf_command_word(&commands->bytes, key);
    tf_buffer_add(&commands->bytes, fields->data, fields->size);
    commands->bytes.failed |= fields->failed;
}

/* Where the reply to one HMGET goes. */
typedef struct {
    const tf_read *reads;
    size_t read_count;
    size_t field_count;
    size_t row;
} destination;

typedef struct {
    tf_redis *store;
    tf_commands commands;
    tf_buffer destinations;
    tf_buffer key, fields;
    tf_arena scratch;
} lookup;

/* Asks for the records of as many reads as share them, and returns how many do. */
static size_t ask(lookup *self, const tf_read *reads, size_t read_count, size_t rows)
{
    destination to = {reads};
    size_t most = tf_reads_of_records(reads, read_count);
    tf_buffer_clear(&self->fields);
    for (; to.read_count < most && tf_feast_keys_alike(reads->view, reads[to.read_count].view);
         to.read_count++) {
        const tf_read *read = &reads[to.read_count];
        put_standing_words(&self->fields, read->view, &self->key);
        for (size_t i = 0; i < read->feature_count; i++) {
            uint32_t field = tf_feast_field(read->view->name, read->features[i]->name);
            tf_command_word(&self->fields, (tiffin_text){(char *)&field, sizeof field});
        }
        to.field_count += FEATURES + read->feature_count;
        memset(read->found, 0, rows * sizeof *read->found);
    }

    const tf_config *config = self->store->config;
    tf_buffer_clear(&self->key);
    tf_feast_key_prefix(&self->key, config, reads->view);
    size_t prefix_size = self->key.size;
    for (; to.row < rows; to.row++) {
        self->key.size = prefix_size;
        tiffin_text key = reads->keys[to.row];
        if (key.data == NULL || !tf_feast_key_finish(&self->key, config, reads->view, key))
            continue;
        put_hmget(&self->commands, tf_buffer_view(&self->key), &self->fields, to.field_count);
        TF_PUSH(&self->destinations, to);
    }
    self->commands.bytes.failed |= self->key.failed || self->destinations.failed;
    return to.read_count;
}

/* Whether a value of its declared kind could still break its declared type. */
static bool needs_cast(const tiffin_value *value, const tf_type *type, bool marked)
{
    if (value->kind != type->kind)
        return value->kind != TIFFIN_NULL;
    return value->kind == TIFFIN_DECIMAL || tf_kind_is_nested(value->kind) ||
           (!marked && tf_kind_width(value->kind) == 0);
}

/* Sets `values[i]` to the exact value of wanted feature i, where the mark has one. */
static tiffin_status restore_losses(const tf_read *read, tiffin_text losses, tf_arena *scratch,
                                    tiffin_value *values, tiffin_error *error)
{
    while (losses.size > 0) {
        uint32_t field;
        tiffin_value exact;
        TF_TRY(tf_mark_take_loss(&losses, scratch, &field, &exact, error));
        for (size_t i = 0; i < read->feature_count; i++)
            if (tf_feast_field(read->view->name, read->features[i]->name) == field)
                values[read->features[i]->slot.index] = exact;
    }
    return TIFFIN_OK;
}

static tiffin_status decode(const tf_read *read, const tf_reply *fields, tf_arena *scratch,
                            tf_arena *arena, tf_compartment *out, tiffin_error *error)
{
    const tf_layout *layout = &read->view->layout;
    tf_standing standing;
    TF_TRY(tf_mark_read(read->view, fields[TIME].text, fields[MARK].text, &standing, error));
    if (!standing.exists)
        return TIFFIN_OK;
    tiffin_value *values = TF_NEW(scratch, tiffin_value, layout->count);
    uint8_t *absent = TF_NEW(arena, uint8_t, layout->count / 8 + 1);
    if (values == NULL || absent == NULL)
        return tf_no_memory(error);
    TF_TRY(restore_losses(read, standing.losses, scratch, values, error));

    for (size_t i = 0; i < read->feature_count; i++) {
        const tf_feature *feature = read->features[i];
        tiffin_text bytes = fields[FEATURES + i].text;
        tiffin_value *value = &values[feature->slot.index];
        tiffin_status status = TIFFIN_OK;
        if (bytes.data == NULL || feature->slot.index >= standing.slot_count)
            status = TIFFIN_NOT_FOUND;
        else if (value->kind == TIFFIN_NULL)
            status = tf_feast_value_read(bytes, scratch, value);
        if (status == TIFFIN_OK && needs_cast(value, feature->type, standing.marked))
            status = tf_value_cast(value, feature->type, (tf_style){0}, scratch, value, error);
        if (status == TIFFIN_NOMEM)
            return tf_no_memory(error);
        if (status != TIFFIN_OK) {
            *value = (tiffin_value){0};
            tf_bit_set(absent, feature->slot.index);
            out->absent = absent;
        }
    }
    out->stamp = standing.stamp;
    return tf_row_from_values(layout, values, arena, &out->row, error);
}

static tiffin_status deliver(lookup *self, tf_arena *arena, tiffin_error *error)
{
    tf_client *client = &self->store->client;
    tf_reply *replies;
    TF_TRY(tf_buffer_status(&self->commands.bytes, error));
    TF_TRY(tf_client_run(client, &self->commands, &self->scratch, &replies, error));
    for (size_t i = 0; i < self->commands.count; i++) {
        const destination *to = &TF_ITEMS(&self->destinations, destination)[i];
        if (!tf_reply_has(&replies[i], to->field_count))
            return tf_client_puzzled(client, error);
        const tf_reply *fields = replies[i].items;
        for (const tf_read *read = to->reads; read < to->reads + to->read_count; read++) {
            TF_TRY(decode(read, fields, &self->scratch, arena, &read->found[to->row], error));
            fields += FEATURES + read->feature_count;
        }
    }
    return TIFFIN_OK;
}

tiffin_status tf_redis_read(tf_online *self, const tf_read *reads, size_t read_count, size_t rows,
                            tf_arena *arena, tiffin_error *error)
{
    lookup work = {(tf_redis *)self};
    for (size_t i = 0; i < read_count && rows > 0;)
        i += ask(&work, reads + i, read_count - i, rows);
    tiffin_status status = work.commands.count > 0 ? deliver(&work, arena, error)
                                                   : tf_buffer_status(&work.commands.bytes, error);
    tf_buffer_free(&work.commands.bytes);
    tf_buffer_free(&work.destinations);
    tf_buffer_free(&work.key);
    tf_buffer_free(&work.fields);
    tf_arena_free(&work.scratch);
    return status;
}

typedef struct {
    tf_redis *store;
    const tf_view *view;
    tf_visit visit;
    void *context;
    tf_buffer prefix, fields;
    tf_commands commands;
} scan;

static tiffin_status scan_keys(void *context, const tf_reply *names, tf_arena *arena, bool *enough,
                               tiffin_error *error)
{
    scan *self = context;
    tf_client *client = &self->store->client;
    tiffin_text *keys = TF_UNSET(arena, tiffin_text, names->count);
    if (keys == NULL)
        return tf_no_memory(error);
    tf_commands_clear(&self->commands);
    for (size_t i = 0; i < names->count; i++) {
        tiffin_text name = names->items[i].text;
        if (name.size < self->prefix.size)
            return tf_client_puzzled(client, error);
        tiffin_text rest = {name.data + self->prefix.size, name.size - self->prefix.size};
        tiffin_status status = tf_feast_key_read(rest, self->store->config, self->view, arena,
                                                 &keys[self->commands.count]);
        if (status == TIFFIN_NOMEM)
            return tf_no_memory(error);
        if (status == TIFFIN_OK)
            put_hmget(&self->commands, name, &self->fields, FEATURES);
    }
    if (self->commands.count == 0)
        return TIFFIN_OK;

    tf_reply *replies;
    TF_TRY(tf_client_run(client, &self->commands, arena, &replies, error));
    for (size_t i = 0; i < self->commands.count && !*enough; i++) {
        if (!tf_reply_has(&replies[i], FEATURES))
            return tf_client_puzzled(client, error);
        const tf_reply *fields = replies[i].items;
        tf_standing standing;
        TF_TRY(tf_mark_read(self->view, fields[TIME].text, fields[MARK].text, &standing, error));
        if (standing.exists)
            TF_TRY(self->visit(self->context, keys[i], &standing.stamp, enough, error));
    }
    return TIFFIN_OK;
}

tiffin_status tf_redis_scan(tf_online *self, const tf_view *view, tf_task *task, tf_visit visit,
                            void *context, tiffin_error *error)
{
    scan work = {(tf_redis *)self, view, visit, context, .commands.bulk = true};
    put_standing_words(&work.fields, view, &work.prefix);
    tf_buffer_clear(&work.prefix);
    tf_feast_key_prefix(&work.prefix, work.store->config, view);
    tiffin_status status = tf_buffer_status(&work.prefix, error);
    if (status == TIFFIN_OK)
        status =
            tf_redis_walk(work.store, tf_buffer_view(&work.prefix), task, scan_keys, &work, error);
    tf_buffer_free(&work.prefix);
    tf_buffer_free(&work.fields);
    tf_buffer_free(&work.commands.bytes);
    return status;
}
