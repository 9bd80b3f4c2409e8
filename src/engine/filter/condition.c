/* What a condition reads of a file, and which events of a record meet it. */
#include "engine/filter/condition.h"

#include "engine/compute/rows.h"
#include "engine/core/error.h"
#include "engine/filter/event_list.h"
#include "engine/filter/runs.h"

/* Parts of the keys in the disk cache. They must change whenever a condition gets another meaning,
 * or other events are spared. */
#define MEANING "condition 1"
#define SPARING 2

/* Skims have these under tag 0, though the reconstruction writes them under tag 1. */
static const char *const scaler_banks[] = {"RUN::scaler", "RAW::scaler", "RAW::epics", "HEL::flip",
                                           "HEL::scaler"};

struct Condition {
    Dictionary *dictionary;
    const HipoSchema *bank;
    gboolean spares_scalers;
    GArray *of_rows;   /* Comparison */
    GArray *of_count;  /* Comparison */
    GArray *of_record; /* Comparison, of the columns of _events that no record stores */
    ColumnSet *inputs; /* the stored columns that it reads */
    Picks *runs;       /* or NULL */
    RunColumns run_columns;
    gboolean tests_member;
    Digest id;
};

Condition *condition_new(Dictionary *dictionary, const HipoSchema *bank, gboolean spares_scalers)
{
    Condition *condition = g_atomic_rc_box_new(Condition);
    *condition = (Condition){dictionary_ref(dictionary),
                             bank,
                             spares_scalers,
                             comparisons_new(),
                             comparisons_new(),
                             comparisons_new(),
                             column_set_new()};
    column_set_add(condition->inputs, bank, PART_OFFSETS);
    digest_add_text(&condition->id, MEANING);
    digest_add_text(&condition->id, bank_is_made_up(bank) ? "" : dictionary_key(dictionary, bank));
    digest_add_number(&condition->id, spares_scalers ? SPARING : 0);
    return condition;
}

Condition *condition_ref(Condition *condition)
{
    return g_atomic_rc_box_acquire(condition);
}

static void condition_clear(gpointer pointer)
{
    Condition *condition = pointer;
    g_clear_pointer(&condition->runs, picks_free);
    column_set_free(condition->inputs);
    g_array_unref(condition->of_record);
    g_array_unref(condition->of_count);
    g_array_unref(condition->of_rows);
    dictionary_unref(condition->dictionary);
}

void condition_unref(Condition *condition)
{
    g_atomic_rc_box_release_full(condition, condition_clear);
}

static GArray *comparisons_for(const Condition *condition, Subject subject, guint column)
{
    if (subject == SUBJECT_COLUMN && condition->bank->id == HIPO_ID_EVENTS &&
        column != HIPO_EVENTS_TAG)
        return condition->of_record;
    return subject == SUBJECT_COUNT ? condition->of_count : condition->of_rows;
}

gboolean condition_add(Condition *condition, Subject subject, guint column, const char *relation,
                       const char *operand, GError **error)
{
    GArray *comparisons = comparisons_for(condition, subject, column);
    const Comparison *added =
        comparisons_add(comparisons, condition->bank, subject, column, relation, operand, error);
    if (!added)
        return FALSE;
    comparison_digest(added, &condition->id);
    if (subject == SUBJECT_COLUMN)
        formula_digest_column(condition->bank, column, &condition->id);
    if (comparisons == condition->of_record)
        condition->tests_member |= column == HIPO_EVENTS_FILE;
    else if (subject == SUBJECT_COLUMN)
        column_set_add(condition->inputs, condition->bank, part_of_column(column));
    return TRUE;
}

gboolean condition_add_runs(Condition *condition, Picks *runs, GError **error)
{
    condition->runs = runs;
    if (!runs_find_columns(condition->bank, &condition->run_columns, error))
        return FALSE;
    column_set_add(condition->inputs, condition->bank, part_of_column(condition->run_columns.run));
    column_set_add(condition->inputs, condition->bank,
                   part_of_column(condition->run_columns.event));
    digest_add_text(&condition->id, "runs");
    digest_add(&condition->id, runs->numbers, runs->count * sizeof *runs->numbers);
    return TRUE;
}

gsize condition_size(const Condition *condition)
{
    return sizeof *condition + comparisons_size(condition->of_rows) +
           comparisons_size(condition->of_count) + comparisons_size(condition->of_record);
}

void condition_digest(const Condition *condition, guint32 member, Digest *digest)
{
    digest_add(digest, &condition->id, sizeof condition->id);
    if (condition->tests_member)
        digest_add_number(digest, member);
}

static gboolean has_columns(const BankParts *input, const HipoSchema *own)
{
    for (guint c = 0; c < input->bank->n_columns; c++) {
        if (!input->parts[part_of_column(c)])
            continue;
        const HipoColumn *column = &input->bank->columns[c];
        guint part = dictionary_match_part(input->bank, part_of_column(c), own);
        if (part == PART_OFFSETS || own->columns[part - 1].type != column->type ||
            own->columns[part - 1].is_array != column->is_array ||
            own->columns[part - 1].width != column->width)
            return FALSE;
    }
    return TRUE;
}

/* own is the bank of this name in the file's dictionary, or NULL. input may be NULL too. */
static gboolean check_bank(const char *name, const HipoSchema *own, const BankParts *input,
                           const Dictionary *dictionary, GError **error)
{
    const char *cause = NULL;
    if (!own && hipo_dictionary_faults(dictionary->banks)->len > 0)
        cause = "may be the bank whose schema could not be parsed";
    else if (own && own->ambiguous)
        cause = "shares its group and item with another schema";
    else if (own && input && !has_columns(input, own))
        cause = "has other columns here";
    if (cause)
        g_set_error(error, ENGINE_ERROR, ENGINE_ERROR_AMBIGUOUS,
                    "%s %s, so it is not known which events meet the condition", name, cause);
    return !cause;
}

gboolean condition_check(const Condition *condition, const Dictionary *dictionary, GError **error)
{
    for (guint i = 0; i < condition->inputs->banks->len; i++) {
        const BankParts *input = column_set_at(condition->inputs, i);
        if (!check_bank(input->bank->name,
                        dictionary_translate(condition->dictionary, input->bank, dictionary), input,
                        dictionary, error))
            return FALSE;
    }
    for (gsize i = 0; condition->spares_scalers && i < G_N_ELEMENTS(scaler_banks); i++)
        if (!check_bank(scaler_banks[i], dictionary_find_name(dictionary, scaler_banks[i]), NULL,
                        dictionary, error))
            return FALSE;
    return TRUE;
}

static void add_scalers(const Condition *condition, const Dictionary *dictionary,
                        ColumnSet *columns)
{
    for (gsize i = 0; condition->spares_scalers && i < G_N_ELEMENTS(scaler_banks); i++) {
        const HipoSchema *bank = dictionary_find_name(dictionary, scaler_banks[i]);
        if (bank)
            column_set_add(columns, bank, PART_OFFSETS);
    }
}

static void add_inputs(const Condition *condition, const Dictionary *dictionary, ColumnSet *columns)
{
    for (guint i = 0; i < condition->inputs->banks->len; i++) {
        const BankParts *input = column_set_at(condition->inputs, i);
        const HipoSchema *own =
            dictionary_translate(condition->dictionary, input->bank, dictionary);
        for (guint part = 0; own && part < parts_in_bank(input->bank); part++)
            if (input->parts[part])
                column_set_add(columns, own, dictionary_match_part(input->bank, part, own));
    }
}

void condition_columns(const Condition *condition, const Dictionary *dictionary, ColumnSet *columns)
{
    add_inputs(condition, dictionary, columns);
    add_scalers(condition, dictionary, columns);
}

/* A condition at work on one record. */
typedef struct {
    const Condition *condition;
    const ConditionRecord *record;
    ColumnSet *columns;     /* its inputs, in the file's terms */
    const HipoSchema *held; /* the bank of rows */
    ConditionRows rows;
    guint32 *offsets; /* these two have the last input, if its events lay apart */
    guint8 *values;
} Judge;

static void judge_clear(Judge *judge)
{
    column_set_free(judge->columns);
    g_free(judge->offsets);
    g_free(judge->values);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Judge, judge_clear)

/* One part of the held bank, with the events that are judged next to each other. */
static Input gather(Judge *judge, guint part)
{
    const GArray *ranks = judge->rows.ranks;
    const guint32 *offsets = (const guint32 *)judge->rows.parts[PART_OFFSETS];
    const guint8 *values = judge->rows.parts[part];
    if (event_list_at(ranks, ranks->len - 1) - event_list_at(ranks, 0) == ranks->len - 1)
        return (Input){offsets + event_list_at(ranks, 0), values};

    gsize width = part == PART_OFFSETS ? 0 : judge->held->columns[part - 1].width;
    judge->offsets = g_renew(guint32, judge->offsets, ranks->len + 1);
    event_list_copy_offsets(ranks, offsets, judge->offsets);
    judge->values = g_realloc(judge->values, judge->offsets[ranks->len] * width + 1);
    if (width > 0)
        event_list_copy_rows(ranks, offsets, values, width, judge->values);
    return (Input){judge->offsets, judge->values};
}

static gboolean get_input(gpointer data, const HipoSchema *bank, guint part, Input *input,
                          GError **error)
{
    Judge *judge = data;
    const ConditionRecord *record = judge->record;
    const HipoSchema *own =
        dictionary_translate(judge->condition->dictionary, bank, record->dictionary);
    if (own && own != judge->held &&
        !record->find(record->data, g_hash_table_lookup(judge->columns->by_bank, own), &judge->rows,
                      error))
        return FALSE;
    judge->held = own;
    if (own && judge->rows.parts)
        *input = gather(judge, dictionary_match_part(bank, part, own));
    return TRUE;
}

static gboolean record_meets(const Condition *condition, const ConditionRecord *record)
{
    for (guint i = 0; i < condition->of_record->len; i++) {
        const Comparison *comparison = comparisons_at(condition->of_record, i);
        if (!comparison_holds(comparison, comparison->column == HIPO_EVENTS_FILE ? record->member
                                                                                 : record->tag))
            return FALSE;
    }
    return TRUE;
}

static gboolean count_meets(const Condition *condition, guint32 count)
{
    for (guint i = 0; i < condition->of_count->len; i++)
        if (!comparison_holds(comparisons_at(condition->of_count, i), count))
            return FALSE;
    return condition->of_count->len > 0 || count > 0;
}

/* This and the next raise the flags of the events that they take. */
static gboolean take_by_rows(const Condition *condition, const ConditionRecord *record,
                             guint32 n_events, guint8 *taken, GError **error)
{
    g_auto(Judge) judge = {condition, record, column_set_new()};
    add_inputs(condition, record->dictionary, judge.columns);
    Inputs inputs = {n_events, get_input, &judge};
    g_auto(Rows) rows = {0};
    g_autofree guint8 *flags = NULL;
    if (!rows_open(&rows, &inputs, condition->bank, error) ||
        !(flags = rows_compare(&rows, condition->bank, condition->of_rows, error)))
        return FALSE;
    if (condition->runs && !runs_compare(condition->runs, &rows, condition->bank,
                                         condition->run_columns, flags, error))
        return FALSE;

    gboolean rows_count = record_meets(condition, record);
    for (guint32 e = 0; e < n_events; e++) {
        guint32 count = 0;
        for (guint32 row = rows.offsets[e]; rows_count && row < rows.offsets[e + 1]; row++)
            count += flags[row];
        taken[e] |= count_meets(condition, count);
    }
    return TRUE;
}

static gboolean take_scalers(const Condition *condition, const ConditionRecord *record,
                             guint8 *taken, GError **error)
{
    g_autoptr(ColumnSet) scalers = column_set_new();
    add_scalers(condition, record->dictionary, scalers);
    for (guint i = 0; i < scalers->banks->len; i++) {
        ConditionRows rows;
        if (!record->find(record->data, column_set_at(scalers, i), &rows, error))
            return FALSE;
        for (guint e = 0; rows.parts && e < rows.ranks->len; e++) {
            const guint32 *offsets =
                (const guint32 *)rows.parts[PART_OFFSETS] + event_list_at(rows.ranks, e);
            taken[e] |= offsets[0] < offsets[1];
        }
    }
    return TRUE;
}

gboolean condition_apply(const Condition *condition, const ConditionRecord *record, GArray *events,
                         GError **error)
{
    if (events->len == 0 || (condition->spares_scalers && record->tag != 0))
        return TRUE;
    g_autofree guint8 *taken = g_malloc0(events->len);
    if (!take_by_rows(condition, record, events->len, taken, error) ||
        !take_scalers(condition, record, taken, error))
        return FALSE;
    guint kept = 0;
    for (guint e = 0; e < events->len; e++)
        if (taken[e])
            g_array_index(events, guint32, kept++) = event_list_at(events, e);
    g_array_set_size(events, kept);
    return TRUE;
}
