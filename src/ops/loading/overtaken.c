#include "ops/loading/overtaken.h"

#include "base/text.h"
#include "offline/history.h"
#include "registry/ledger.h"

typedef struct {
    tf_registry *registry;
    const tf_catalog *then;
    tf_catalog *now;
    const tf_tail_entry *end;
    json_t *seen; /* A key for each view that has been looked at. */
    tf_arena scratch;
} looking;

static tiffin_status holds_erased(looking *l, const tf_view *view, const tf_tail_entry *entry,
                                  bool *out, tiffin_error *error)
{
    tf_shape shape;
    tf_chunk chunk;
    tf_arena_reset(&l->scratch);
    TF_TRY(tf_shape_new(view, NULL, view->feature_count, &l->scratch, &shape, error));
    tiffin_status status = tf_tail_decode(&shape, entry, &l->scratch, &chunk, error);
    for (size_t row = 0; status == TIFFIN_OK && chunk.hidden != NULL && row < chunk.rows; row++)
        *out |= chunk.hidden[row];
    return status == TIFFIN_INVALID ? TIFFIN_OK : status;
}

/* `first` is the view's first entry. */
static tiffin_status look_at_view(looking *l, const tf_tail_entry *first, tiffin_error *error)
{
    const tf_view *target = tf_catalog_view(l->now, first->view);
    bool is_late;
    if (target == NULL)
        return TIFFIN_OK;
    TF_TRY(tf_ledger_took_back(l->registry, target->name, first->arrival, l->end[-1].arrival,
                               &is_late, error));
    bool may_have_erased = l->now->revision != l->then->revision && target->tombstones != NULL;
    for (const tf_tail_entry *entry = first; may_have_erased && !is_late && entry < l->end; entry++)
        if (tf_same(entry->view, target->name))
            TF_TRY(holds_erased(l, target, entry, &is_late, error));
    for (size_t i = 0; is_late && i < l->now->view_count; i++) {
        const tf_view *view = &l->now->views[i];
        if (view == target || tf_view_feeds(target, view))
            TF_TRY(tf_late_writes_add(l->registry, view->name, error));
    }
    return TIFFIN_OK;
}

static tiffin_status look(looking *l, const tf_tail_entry *entries, tiffin_error *error)
{
    TF_TRY(tf_registry_catalog(l->registry, &l->now, error));
    for (const tf_tail_entry *entry = entries; entry < l->end; entry++) {
        if (json_object_get(l->seen, entry->view) != NULL)
            continue;
        TF_TRY(tf_json_set(l->seen, entry->view, json_null(), error));
        TF_TRY(look_at_view(l, entry, error));
    }
    return TIFFIN_OK;
}

tiffin_status tf_note_if_overtaken(tf_registry *registry, const tf_catalog *catalog,
                                   const tf_tail_entry *entries, size_t count, tiffin_error *error)
{
    json_auto_t *seen = json_object();
    looking l = {registry, catalog, .end = entries + count, .seen = seen};
    tiffin_status status = look(&l, entries, error);
    tf_catalog_release(l.now);
    tf_arena_free(&l.scratch);
    return status;
}

static tiffin_status look_at_writes(tf_registry *registry, const tf_catalog *now,
                                    const tf_write *writes, size_t count, tiffin_error *error)
{
    const tf_view *noted = NULL;
    for (const tf_write *write = writes; write < writes + count; write++) {
        const tf_view *view = write->view;
        bool erased;
        TF_TRY(tf_key_is_erased(&now->tombstones, view->key_fields, view->key_count, write->key,
                                &erased, error));
        if (erased && view != noted)
            TF_TRY(tf_late_writes_add(registry, (noted = view)->name, error));
    }
    return TIFFIN_OK;
}

tiffin_status tf_note_if_erased(tf_registry *registry, const tf_catalog *catalog,
                                const tf_write *writes, size_t count, tiffin_error *error)
{
    tf_catalog *now;
    if (count == 0 || tf_registry_is_current(registry, catalog->revision))
        return TIFFIN_OK;
    TF_TRY(tf_registry_known_catalog(registry, &now, error));
    tiffin_status status = look_at_writes(registry, now, writes, count, error);
    tf_catalog_release(now);
    return status;
}
