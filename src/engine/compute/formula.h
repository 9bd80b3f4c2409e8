/* A formula: how a joined column of a particle bank follows from other columns of its event. Those
 * may be joined columns too. A formula is immutable once its dictionary is made. */
#pragma once

#include "engine/compute/comparison.h"

#define NO_COLUMN G_MAXUINT

typedef enum {
    FORMULA_VALUE, /* of the particle's row in another bank; 0 without one */
    FORMULA_ROW,   /* that row's number in its event; -1 without one */
    FORMULA_P,     /* these three come from the particle's px, py and pz */
    FORMULA_THETA,
    FORMULA_PHI,
} FormulaKind;

typedef struct Formula {
    FormulaKind kind;
    const HipoDictionary *banks; /* the one that it was made for, though others may narrow that */
    guint particles;             /* this and bank are indexes in it */
    guint bank;
    guint columns[3]; /* of bank: the value, or the momentum */
    guint n_columns;

    /* A particle's row is the first that has its number in pindex and meets the comparisons. */
    guint pindex; /* NO_COLUMN where that row serves all particles of the event */
    GArray *comparisons;

    guint cost; /* how many stored columns it reads, repeats included */
} Formula;

static inline const HipoSchema *formula_bank(const Formula *formula)
{
    return hipo_dictionary_at(formula->banks, formula->bank);
}

static inline const HipoSchema *formula_particles(const Formula *formula)
{
    return hipo_dictionary_at(formula->banks, formula->particles);
}

/* The indexes, as guint, of all columns of its bank that it reads. */
GArray *formula_operands(const Formula *formula);

/* Folds in all that decides the values of a column, stored or joined. */
void formula_digest_column(const HipoSchema *bank, guint column, Digest *digest);
