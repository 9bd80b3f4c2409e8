/* From the words of a name to a condition, a join or a pick file. */
#include "tree/selections.h"

#include <errno.h>
#include <string.h>

#include "engine/catalog/joined.h"
#include "engine/catalog/narrow.h"
#include "engine/catalog/sparse.h"
#include "engine/core/error.h"
#include "tree/words.h"
#include "view/escape.h"

/* Like any made-up name, _count gains underscores until the bank has no such column. */
static gboolean is_count(const Names *names, const char *word)
{
    const char *bare = word + strspn(word, "_");
    if (bare == word || !g_str_equal(bare, "count") || names_find(names, word))
        return FALSE;
    for (const char *shorter = bare - 1; shorter > word; shorter--)
        if (!names_find(names, shorter))
            return FALSE;
    return TRUE;
}

/* COLUMN.OPERATOR.NUMBER */
typedef struct {
    GStrv words;
    Subject subject;
    guint column;
} Term;

static void term_clear(Term *term)
{
    g_strfreev(term->words);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Term, term_clear)

static gboolean parse_term(const Dataset *dataset, const HipoSchema *bank, const char *text,
                           Term *term, GError **error)
{
    g_autoptr(Names) names = names_of_bank(bank);
    term->words = g_strsplit(text, ".", 3);
    if (g_strv_length(term->words) != 3)
        return tree_complain(error, ENOENT, "\"%s\" is not a condition such as pid.eq.11", text);

    ColumnId column = {0};
    term->subject = is_count(names, term->words[0]) ? SUBJECT_COUNT : SUBJECT_COLUMN;
    if (term->subject == SUBJECT_COLUMN &&
        !words_find_column(dataset, bank, names, term->words[0], &column, error))
        return FALSE;
    term->column = column.index;
    if (column.kind == COLUMN_ROW)
        term->subject = SUBJECT_ROW;
    else if (column.kind != COLUMN_VALUES)
        return tree_complain(error, ENOENT,
                             "a condition cannot test %s; take events by their position with "
                             "@FIRST-END or @pick",
                             term->words[0]);
    return TRUE;
}

static gboolean add_test(Condition *condition, const Dataset *dataset, const HipoSchema *bank,
                         const char *text, GError **error)
{
    g_auto(Term) term = {0};
    g_autoptr(GError) fault = NULL;
    return parse_term(dataset, bank, text, &term, error) &&
           (condition_add(condition, term.subject, term.column, term.words[1], term.words[2],
                          &fault) ||
            tree_complain(error, ENOENT, "in %s: %s", text, fault->message));
}

static gboolean check_length(const UnlistedUse *use, GError **error)
{
    /* The kernel passes on longer names than a path may have elsewhere. */
    return strlen(use->argument) <= ESCAPE_NAME_MAX ||
           tree_complain(error, ENAMETOOLONG, "a name may have %d bytes", ESCAPE_NAME_MAX);
}

static gboolean check_name(const UnlistedUse *use, const char *example, GError **error)
{
    if (!use->argument[0] || !use->argument[1])
        return tree_complain(error, ENOENT, "say which events, as in %s", example);
    if (!check_length(use, error))
        return FALSE;
    return catalog_sparse_depth(use->dataset) < CATALOG_MAX_SPARSE ||
           tree_complain(error, ENOENT,
                         "a path may have %d of @where, @skim, @runs and @pick at most",
                         CATALOG_MAX_SPARSE);
}

/* terms are the bank and its tests. banks are the names in the dataset. */
static Condition *parse_condition(const Dataset *dataset, const Names *banks, char **terms,
                                  gboolean spares_scalers, GError **error)
{
    const HipoSchema *bank = words_find_bank(dataset, banks, terms[0], error);
    if (!bank)
        return NULL;
    g_autoptr(Condition) condition = catalog_condition(dataset, bank, spares_scalers);
    for (char **term = terms + 1; *term; term++)
        if (!add_test(condition, dataset, bank, *term, error))
            return NULL;
    return g_steal_pointer(&condition);
}

/* A condition may test what @only or @filled has left out. If it fits nowhere, the complaint is
 * that of the dataset with the most columns. */
static Dataset *make_conditional(const UnlistedUse *use, gboolean spares_scalers, GError **error)
{
    if (!check_name(use, "@where,REC_Particle,pid.eq.11", error))
        return NULL;
    g_auto(GStrv) terms = g_strsplit(use->argument + 1, ",", -1);
    g_autoptr(GError) complaint = NULL;
    gsize widest = 0;
    for (Dataset *scope = use->dataset; scope; scope = catalog_before_narrowing(scope)) {
        const HipoDictionary *dictionary = dataset_dictionary(scope);
        g_autoptr(Names) banks = scope == use->dataset ? names_ref((Names *)use->names)
                                                       : names_of_dataset(dictionary, FALSE);
        gboolean is_widest = hipo_dictionary_size(dictionary) >= widest;
        if (is_widest) {
            widest = hipo_dictionary_size(dictionary);
            g_clear_error(&complaint);
        }
        g_autoptr(Condition) condition =
            parse_condition(scope, banks, terms, spares_scalers, is_widest ? &complaint : NULL);
        if (condition)
            return catalog_where(engine_catalog(use->engine), use->dataset, condition, error);
    }
    g_propagate_error(error, g_steal_pointer(&complaint));
    return NULL;
}

Dataset *selections_make_where(const UnlistedUse *use, GError **error)
{
    return make_conditional(use, FALSE, error);
}

Dataset *selections_make_skim(const UnlistedUse *use, GError **error)
{
    return make_conditional(use, TRUE, error);
}

static gboolean add_join_test(const Join *join, const Dataset *dataset, const char *text,
                              GError **error)
{
    g_auto(Term) term = {0};
    if (!parse_term(dataset, join->bank, text, &term, error))
        return FALSE;
    if (term.subject == SUBJECT_COUNT)
        return tree_complain(error, ENOENT, "a join takes one row, so it cannot test %s",
                             term.words[0]);
    g_autoptr(GError) fault = NULL;
    return comparisons_add(join->comparisons, join->bank, term.subject, term.column, term.words[1],
                           term.words[2], &fault) ||
           tree_complain(error, ENOENT, "in %s: %s", text, fault->message);
}

static Dataset *make_joined(const UnlistedUse *use, const Join *join, GError **error)
{
    g_autoptr(GError) fault = NULL;
    Dataset *dataset = catalog_join(engine_catalog(use->engine), use->dataset, join, &fault);
    if (g_error_matches(fault, ENGINE_ERROR, ENGINE_ERROR_AMBIGUOUS))
        tree_complain(error, ENOENT, "%s", fault->message);
    else if (fault)
        g_propagate_error(error, g_steal_pointer(&fault));
    return dataset;
}

Dataset *selections_make_joined(const UnlistedUse *use, GError **error)
{
    return make_joined(use, NULL, error);
}

static gboolean parse_join(const UnlistedUse *use, const GStrv terms, Join *join, GError **error)
{
    if (g_strv_length(terms) < 3 || !*terms[1])
        return tree_complain(error, ENOENT,
                             "give a name and a bank, as in @join,pcal,REC_Calorimeter,layer.eq.1");
    join->name = terms[1];
    join->bank = words_find_bank(use->dataset, use->names, terms[2], error);
    if (!join->bank)
        return FALSE;
    if (join->bank == hipo_events_schema())
        return tree_complain(error, ENOENT, "%s cannot be joined", terms[2]);
    for (char **term = terms + 3; *term; term++)
        if (!add_join_test(join, use->dataset, *term, error))
            return FALSE;
    return TRUE;
}

Dataset *selections_make_join(const UnlistedUse *use, GError **error)
{
    g_auto(GStrv) terms = g_strsplit(use->argument, ",", -1);
    g_autoptr(GArray) comparisons = comparisons_new();
    Join join = {.comparisons = comparisons};
    return check_length(use, error) && parse_join(use, terms, &join, error)
               ? make_joined(use, &join, error)
               : NULL;
}

static gboolean find_pick_file(const Caller *caller, Source *picks, const char *name,
                               SourceStat *stat, GError **error)
{
    if (!caller_check_right(caller, picks, "", SOURCE_SEARCH, error))
        return FALSE;
    g_autofree char *path = source_describe(picks, name);
    if (g_file_test(path, G_FILE_TEST_IS_SYMLINK))
        return tree_complain(error, ENOENT, "%s is a link, which @pick and @runs do not follow",
                             path);
    g_autoptr(GError) fault = NULL;
    if (!source_stat(picks, name, stat, caller->cancel, &fault)) {
        if (fault->code == EINTR)
            return tree_refuse(error, EIO);
        return tree_complain(error, fault->code == ENOENT ? ENOENT : EIO, "%s: %s", path,
                             fault->message);
    }
    if (stat->kind != SOURCE_FILE)
        return tree_complain(error, ENOENT, "%s is not a file", path);
    return !caller->is_guest ||
           source_check_right(picks, name, &stat->version, &caller->user, SOURCE_READ, &fault) ||
           tree_refuse(error, fault->code == ESTALE ? ESTALE : EACCES);
}

static gboolean find_list(const UnlistedUse *use, PickFile *file, GError **error)
{
    file->source = engine_options(use->engine)->picks;
    if (!file->source || g_str_equal(file->name, ".") || g_str_equal(file->name, ".."))
        return tree_complain(error, ENOENT,
                             "@pick and @runs name a file in the directory of the option picks=");
    return find_pick_file(use->caller, file->source, file->name, &file->stat, error);
}

Dataset *selections_make_pick(const UnlistedUse *use, GError **error)
{
    if (!check_name(use, "@pick,good.txt", error))
        return NULL;
    PickFile file = {use->argument + 1};
    return find_list(use, &file, error) ? catalog_pick(engine_catalog(use->engine), use->dataset,
                                                       &file, use->caller->cancel, error)
                                        : NULL;
}

Dataset *selections_make_runs(const UnlistedUse *use, GError **error)
{
    static const char option[] = ",scalers";
    if (!check_name(use, "@runs,good.txt", error))
        return NULL;
    g_autofree char *name = g_strdup(use->argument + 1);
    gboolean spares_scalers = g_str_has_suffix(name, option);
    if (spares_scalers)
        name[strlen(name) - strlen(option)] = '\0';
    PickFile file = {name};
    if (!find_list(use, &file, error))
        return NULL;
    return catalog_runs(engine_catalog(use->engine), use->dataset, &file, spares_scalers,
                        use->caller->cancel, error);
}
