/* What the values of a column of text say about its type and its spelling. */
#ifndef TF_OFFLINE_SOURCES_SURVEY_H
#define TF_OFFLINE_SOURCES_SURVEY_H

#include "model/value.h"

/* Zeroed, it has seen nothing. */
typedef struct {
    size_t values; /* Those that do not stand for null. */
    size_t integers, reals, booleans, dates, times;
    size_t pointed, commaed; /* Such as 1.200 and 1,200, which the decimal mark decides. */
    size_t number_like;      /* Meant as numbers, but in no form that is read. */
    size_t placeholders;     /* Such as a dash. */
    size_t date_like;   /* Including those that are not sound dates, or have two-digit years. */
    tf_style style;     /* The first that a value proved. */
    bool out_of_range;  /* Some time lies beyond what a timestamp holds. */
    bool long_integers; /* A Float64 would round some integer. */
    bool needs_order;   /* Some date would be read differently in the other order. */
} tf_survey;

void tf_survey_see(tf_survey *survey, tiffin_text text);
void tf_survey_merge(tf_survey *survey, const tf_survey *other);

/* The narrowest kind that holds every value. Unless `any_kind`, only times are told from text. */
tiffin_kind tf_survey_kind(const tf_survey *survey, bool any_kind);

/* Whether all values are meant as numbers, though some cannot be read. */
bool tf_survey_is_number_like(const tf_survey *survey);
/* Whether at least half are meant as dates. */
bool tf_survey_is_date_like(const tf_survey *survey);

#endif
