#include "offline/sources/widen.h"

#include <string.h>

/* The members of `a`, and then those that only `b` has. No survey tells whether a member that is
 * text has words or only nulls, so there the first stands. */
static const tf_type *wider_struct(const tf_type *a, const tf_type *b, tf_arena *arena)
{
    tf_type *both = TF_NEW(arena, tf_type, 1);
    tf_field *members = TF_NEW(arena, tf_field, a->member_count + b->member_count);
    if (both == NULL || members == NULL)
        return a;
    *both = *a;
    both->members = memcpy(members, a->members, a->member_count * sizeof *members);
    for (const tf_field *m = b->members; m < b->members + b->member_count; m++) {
        size_t at = tf_field_index(members, both->member_count, m->name);
        if (at == both->member_count)
            members[both->member_count++] = *m;
        else if (members[at].type->kind != TIFFIN_STRING)
            members[at].type = tf_type_wider(members[at].type, m->type, &(tf_survey){0}, arena);
    }
    return both;
}

/* For two types of one kind. */
static const tf_type *wider_alike(const tf_type *a, const tf_type *b, tf_arena *arena)
{
    if (a->members != NULL && b->members != NULL)
        return b->member_count > a->member_count ? wider_struct(b, a, arena)
                                                 : wider_struct(a, b, arena);
    tf_type *both =
        a->kind == TIFFIN_DECIMAL || a->kind == TIFFIN_LIST ? TF_NEW(arena, tf_type, 1) : NULL;
    if (both == NULL)
        return a;
    int whole_digits = TF_MAX(a->precision - a->scale, b->precision - b->scale);
    both->kind = a->kind;
    both->scale = TF_MAX(a->scale, b->scale);
    both->precision = TF_MIN(whole_digits + both->scale, (int)TF_DECIMAL_DIGITS_MAX);
    if (a->kind == TIFFIN_LIST)
        both->element = tf_type_wider(a->element, b->element, &(tf_survey){0}, arena);
    return both;
}

const tf_type *tf_type_wider(const tf_type *a, const tf_type *b, const tf_survey *text,
                             tf_arena *arena)
{
    if (a == NULL || a->kind == b->kind)
        return a ? wider_alike(a, b, arena) : b;
    /* A column of nothing but nulls is taken for text, so only words speak for a String. */
    if (a->kind == TIFFIN_STRING || b->kind == TIFFIN_STRING) {
        bool has_words = text->values > 0 && tf_survey_kind(text, true) == TIFFIN_STRING;
        const tf_type *other = a->kind == TIFFIN_STRING ? b : a;
        return !has_words ? other : tf_kind_is_integer(other->kind) ? tf_type_of(TIFFIN_STRING) : a;
    }
    if (tf_kind_is_integer(a->kind) && tf_kind_is_integer(b->kind))
        return tf_type_of(TIFFIN_INT64);
    if (a->kind >= TIFFIN_INT32 && b->kind >= TIFFIN_INT32 &&
        TF_MAX(a->kind, b->kind) <= TIFFIN_FLOAT64)
        return tf_type_of(TIFFIN_FLOAT64);
    return a->kind == TIFFIN_DATE && b->kind == TIFFIN_TIMESTAMP ? b : a;
}

bool tf_type_holds(const tf_type *type, tiffin_kind kind)
{
    for (size_t i = 0; i < type->member_count; i++)
        if (tf_type_holds(type->members[i].type, kind))
            return true;
    return type->kind == kind || (type->element != NULL && tf_type_holds(type->element, kind));
}
