/* The table of the usual joins, and the columns that a join adds. */
#include "engine/compute/join.h"

#include <string.h>

#include "engine/core/error.h"
#include "hipo/limits.h"

#define PARTICLES "::Particle"
#define RECONSTRUCTED "REC" PARTICLES

/* Joins of joined columns multiply the work for one value. */
#define MAX_COST 256

typedef struct {
    const char *name;
    const char *bank;     /* if it begins with colons, the family's name goes before them */
    const char *detector; /* or NULL for any */
    const char *layer;    /* likewise */
    gboolean is_of_event; /* it needs no pindex */
} UsualJoin;

static const UsualJoin usual_joins[] = {
    {"pcal", "::Calorimeter", "7", "1"},
    {"ecin", "::Calorimeter", "7", "4"},
    {"ecout", "::Calorimeter", "7", "7"},
    {"ftof1a", "::Scintillator", "12", "1"},
    {"ftof1b", "::Scintillator", "12", "2"},
    {"ftof2", "::Scintillator", "12", "3"},
    {"ctof", "::Scintillator", "4"},
    {"cnd1", "::Scintillator", "3", "1"},
    {"cnd2", "::Scintillator", "3", "2"},
    {"cnd3", "::Scintillator", "3", "3"},
    {"htcc", "::Cherenkov", "15"},
    {"ltcc", "::Cherenkov", "16"},
    {"ftcal", "::ForwardTagger", "10"},
    {"fthodo", "::ForwardTagger", "11"},
    {"track", "::Track"},
    {"dc1", "::Traj", "6", "6"},
    {"dc2", "::Traj", "6", "18"},
    {"dc3", "::Traj", "6", "36"},
    {"match", "MC::RecMatch"},
    {"event", "::Event", .is_of_event = TRUE},
    {"config", "RUN::config", .is_of_event = TRUE},
};

typedef struct {
    const HipoDictionary *base;
    GHashTable *by_name; /* the first bank of each name */
    GPtrArray *columns;  /* for each bank, an array of HipoColumn */
    GPtrArray *names;
    GPtrArray *formulas;
    gsize n_columns;
    const char *excess; /* the limit that was passed, if any */
} Builder;

static void formula_free(gpointer formula)
{
    g_array_unref(((Formula *)formula)->comparisons);
    g_free(formula);
}

void joined_clear(Joined *joined)
{
    g_clear_pointer(&joined->banks, hipo_dictionary_free);
    g_clear_pointer(&joined->formulas, g_ptr_array_unref);
}

static Builder builder_of(const HipoDictionary *base)
{
    Builder builder = {base, g_hash_table_new(g_str_hash, g_str_equal),
                       g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref),
                       g_ptr_array_new_with_free_func(g_free),
                       g_ptr_array_new_with_free_func(formula_free)};
    for (guint i = 0; i < hipo_dictionary_count(base); i++) {
        const HipoSchema *bank = hipo_dictionary_at(base, i);
        if (!g_hash_table_contains(builder.by_name, bank->name))
            g_hash_table_insert(builder.by_name, (gpointer)bank->name, (gpointer)bank);
        g_ptr_array_add(builder.columns,
                        g_array_append_vals(g_array_new(FALSE, FALSE, sizeof(HipoColumn)),
                                            bank->columns, bank->n_columns));
        builder.n_columns += bank->n_columns;
    }
    return builder;
}

static void builder_clear(Builder *builder)
{
    g_hash_table_unref(builder->by_name);
    g_ptr_array_unref(builder->columns);
    g_ptr_array_unref(builder->names);
    g_ptr_array_unref(builder->formulas);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Builder, builder_clear)

static guint index_of(const Builder *builder, const HipoSchema *bank)
{
    return (guint)(bank - hipo_dictionary_at(builder->base, 0));
}

guint join_find_column(const HipoSchema *bank, const char *name)
{
    for (guint c = 0; c < bank->n_columns; c++)
        if (g_str_equal(bank->columns[c].name, name))
            return c;
    return NO_COLUMN;
}

gboolean join_is_particle_bank(const HipoSchema *bank)
{
    return g_str_has_suffix(bank->name, PARTICLES) && join_find_column(bank, "pindex") == NO_COLUMN;
}

/* The column of this name, if it has one integer in a row, or else one real number. */
static guint find_number(const HipoSchema *bank, const char *name, gboolean is_real)
{
    guint c = join_find_column(bank, name);
    return c != NO_COLUMN && !bank->columns[c].is_array &&
                   hipo_type_is_real(bank->columns[c].type) == is_real
               ? c
               : NO_COLUMN;
}

/* The bank of this name or, for one that begins with colons, that of another bank's family. */
static const HipoSchema *find_relative(const Builder *builder, const HipoSchema *other,
                                       const char *name)
{
    const char *end = *name == ':' ? strstr(other->name, "::") : NULL;
    g_autofree char *full =
        g_strdup_printf("%.*s%s", end ? (int)(end - other->name) : 0, other->name, name);
    return g_hash_table_lookup(builder->by_name, full);
}

/* A pindex counts reconstructed particles, also in a bank of the simulation. */
static const HipoSchema *particles_of(const Builder *builder, const HipoSchema *bank)
{
    const HipoSchema *own = find_relative(builder, bank, PARTICLES);
    if (own && join_is_particle_bank(own) &&
        !(g_str_has_prefix(bank->name, "MC::") && join_find_column(bank, "pindex") != NO_COLUMN))
        return own;
    return g_hash_table_lookup(builder->by_name, RECONSTRUCTED);
}

/* The column's name follows the prefix, unless that is NULL. */
static void add_column(Builder *builder, const char *prefix, HipoColumn column, Formula formula)
{
    GArray *columns = builder->columns->pdata[formula.particles];
    formula.banks = builder->base;
    g_autoptr(GArray) operands = formula_operands(&formula);
    for (guint i = 0; i < operands->len; i++) {
        const Formula *inner =
            formula_bank(&formula)->columns[g_array_index(operands, guint, i)].formula;
        formula.cost += 1 + (inner ? inner->cost : 0);
    }
    if (formula.cost > MAX_COST)
        builder->excess = "a joined column may draw on " G_STRINGIFY(MAX_COST) " columns";
    if (columns->len >= HIPO_MAX_BANK_COLUMNS || builder->n_columns++ >= HIPO_MAX_COLUMNS)
        builder->excess = "the joins would give more columns than a file may have";
    if (builder->excess)
        return;

    g_array_ref(formula.comparisons);
    column.formula = g_memdup2(&formula, sizeof formula);
    g_ptr_array_add(builder->formulas, (gpointer)column.formula);
    if (prefix) {
        column.name = g_strconcat(prefix, "_", column.name, NULL);
        g_ptr_array_add(builder->names, (gpointer)column.name);
    }
    g_array_append_val(columns, column);
}

static void add_join(Builder *builder, const Join *join, const HipoSchema *particles)
{
    Formula formula = {FORMULA_VALUE,
                       .particles = index_of(builder, particles),
                       .bank = index_of(builder, join->bank),
                       .n_columns = 1,
                       .pindex = join_find_column(join->bank, "pindex"),
                       .comparisons = join->comparisons};
    for (guint c = 0; c < join->bank->n_columns && !builder->excess; c++) {
        formula.columns[0] = c;
        if (c != formula.pindex)
            add_column(builder, join->name, join->bank->columns[c], formula);
    }
    formula.kind = FORMULA_ROW;
    formula.n_columns = 0;
    add_column(builder, join->name,
               (HipoColumn){"row", "The joined row's number in its event, or -1", HIPO_INT32, FALSE,
                            1, sizeof(gint32)},
               formula);
}

static void add_momentum(Builder *builder, const HipoSchema *particles)
{
    static const HipoColumn columns[] = {
        {"p", "sqrt(px^2 + py^2 + pz^2)", HIPO_FLOAT32, FALSE, 1, sizeof(float)},
        {"theta", "atan2(sqrt(px^2 + py^2), pz), in radians", HIPO_FLOAT32, FALSE, 1,
         sizeof(float)},
        {"phi", "atan2(py, px), in radians", HIPO_FLOAT32, FALSE, 1, sizeof(float)},
    };
    g_autoptr(GArray) none = comparisons_new();
    Formula formula = {.particles = index_of(builder, particles),
                       .bank = index_of(builder, particles),
                       .columns = {find_number(particles, "px", TRUE),
                                   find_number(particles, "py", TRUE),
                                   find_number(particles, "pz", TRUE)},
                       .pindex = NO_COLUMN,
                       .comparisons = none};
    for (formula.kind = FORMULA_P; formula.kind <= FORMULA_PHI; formula.kind++) {
        formula.n_columns = formula.kind == FORMULA_PHI ? 2 : 3;
        if (formula.columns[0] != NO_COLUMN && formula.columns[1] != NO_COLUMN &&
            formula.columns[formula.n_columns - 1] != NO_COLUMN)
            add_column(builder, NULL, columns[formula.kind - FORMULA_P], formula);
    }
}

static gboolean add_key(const Join *join, const char *name, const char *value)
{
    guint column = find_number(join->bank, name, FALSE);
    return !value ||
           (column != NO_COLUMN && comparisons_add(join->comparisons, join->bank, SUBJECT_COLUMN,
                                                   column, "eq", value, NULL));
}

static void add_usual(Builder *builder, const UsualJoin *usual, const HipoSchema *particles)
{
    g_autoptr(GArray) comparisons = comparisons_new();
    Join join = {usual->name, find_relative(builder, particles, usual->bank), comparisons};
    if (!join.bank)
        return;
    gboolean fits = find_number(join.bank, "pindex", FALSE) != NO_COLUMN
                        ? particles_of(builder, join.bank) == particles
                        : usual->is_of_event && join_find_column(join.bank, "pindex") == NO_COLUMN;
    if (fits && add_key(&join, "detector", usual->detector) &&
        add_key(&join, "layer", usual->layer))
        add_join(builder, &join, particles);
}

static void add_all_usual(Builder *builder)
{
    for (guint i = 0; i < hipo_dictionary_count(builder->base) && !builder->excess; i++) {
        const HipoSchema *bank = hipo_dictionary_at(builder->base, i);
        if (!join_is_particle_bank(bank) || find_relative(builder, bank, PARTICLES) != bank)
            continue;
        add_momentum(builder, bank);
        for (gsize n = 0; n < G_N_ELEMENTS(usual_joins); n++)
            add_usual(builder, &usual_joins[n], bank);
    }
}

/* These two return what is wrong, or NULL. */
static const char *add_own(Builder *builder, const Join *join)
{
    const HipoSchema *particles = particles_of(builder, join->bank);
    if (!particles)
        return "there is no " RECONSTRUCTED " to join the bank to";
    if (join_find_column(join->bank, "pindex") != find_number(join->bank, "pindex", FALSE))
        return "the bank's pindex is not an integer";
    add_join(builder, join, particles);
    return NULL;
}

static const char *finish(const Builder *builder, Joined *joined)
{
    guint count = hipo_dictionary_count(builder->base);
    g_autofree HipoSchema *banks = g_new(HipoSchema, count + 1);
    for (guint i = 0; i < count; i++) {
        const GArray *columns = builder->columns->pdata[i];
        HipoSchema *bank = &banks[i];
        *bank = *hipo_dictionary_at(builder->base, i);
        for (bank->columns = (HipoColumn *)columns->data; bank->n_columns < columns->len;)
            if ((bank->row_width += bank->columns[bank->n_columns++].width) > HIPO_MAX_ROW_BYTES)
                return "the joins would give longer rows than a file may have";
    }
    *joined = (Joined){hipo_dictionary_new(banks, count), g_ptr_array_ref(builder->formulas)};
    for (guint i = 0; i < joined->formulas->len; i++)
        ((Formula *)joined->formulas->pdata[i])->banks = joined->banks;
    return NULL;
}

const HipoSchema *join_particles_of(const HipoDictionary *banks, const HipoSchema *bank)
{
    g_auto(Builder) builder = builder_of(banks);
    return particles_of(&builder, bank);
}

gboolean join_banks(const HipoDictionary *banks, const Join *join, Joined *joined, GError **error)
{
    g_auto(Builder) builder = builder_of(banks);
    const char *fault = NULL;
    if (join)
        fault = add_own(&builder, join);
    else
        add_all_usual(&builder);
    if (!fault)
        fault = builder.excess ? builder.excess : finish(&builder, joined);
    if (fault)
        g_set_error_literal(error, ENGINE_ERROR, ENGINE_ERROR_AMBIGUOUS, fault);
    return !fault;
}
