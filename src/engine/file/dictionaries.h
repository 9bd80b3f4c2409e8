/* Dictionaries, each held once however many files have it. */
#pragma once

#include "engine/file/column_set.h"
#include "engine/memory/metadata.h"
#include "hipo/schema/dictionary.h"

typedef struct Dictionaries Dictionaries;

/* Immutable. Files of a chain are matched by key, not by id: a key is the name, and tells a
 * repeated name apart by its occurrence. */
typedef struct Dictionary {
    Dictionaries *owner;
    guint references; /* guarded by the owner's lock */
    Digest id;
    HipoDictionary *banks;
    GPtrArray *keys;       /* for each bank */
    GHashTable *index;     /* key -> HipoSchema */
    GHashTable *positions; /* HipoSchema -> its index */
    ColumnSet *kept;       /* what keep= names; nothing if it has a base */
    GStrv unmatched;       /* for each term of keep=: what in it matches nothing, or "" */
    gsize size;

    struct Dictionary *base; /* the one that it narrows or adds joined columns to; or NULL */
    GPtrArray *formulas;     /* of the columns that it adds; or NULL */
} Dictionary;

/* Borrows the terms of keep=, which may be NULL. */
Dictionaries *dictionaries_new(Metadata *metadata, const char *const *keep);
void dictionaries_free(Dictionaries *dictionaries);

/* The dictionary with these schema nodes, parsed unless it is held already. */
Dictionary *dictionaries_parse(Dictionaries *dictionaries, GBytes *schemas, GError **error);

/* Takes over banks, which id must determine. */
Dictionary *dictionaries_adopt(Dictionaries *dictionaries, const Digest *id, HipoDictionary *banks);

/* The same for banks that come from those of base. Also takes over formulas, which may be NULL. */
Dictionary *dictionary_derive(Dictionary *base, const Digest *id, HipoDictionary *banks,
                              GPtrArray *formulas);

/* The files' own: the one that it comes from by narrowing and joining, or itself. */
static inline Dictionary *dictionary_whole(Dictionary *dictionary)
{
    while (dictionary->base)
        dictionary = dictionary->base;
    return dictionary;
}

Dictionary *dictionary_ref(Dictionary *dictionary);
void dictionary_unref(Dictionary *dictionary);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Dictionary, dictionary_unref)

/* Logs each term of keep= that names what a file with this dictionary lacks, once for each term. */
void dictionary_log_unmatched(const Dictionary *dictionary, const char *file);

/* The key of one of its banks, or of its base's. */
const char *dictionary_key(const Dictionary *dictionary, const HipoSchema *bank);

/* Or NULL. */
const HipoSchema *dictionary_find(const Dictionary *dictionary, const char *key);

/* The first bank of this name, or NULL. */
const HipoSchema *dictionary_find_name(const Dictionary *dictionary, const char *name);

/* A composite, or _events. */
static inline gboolean bank_is_made_up(const HipoSchema *bank)
{
    return (bank->id & (HIPO_ID_COMPOSITE | HIPO_ID_EVENTS)) != 0;
}

/* What a bank of one dictionary is in another, or NULL. Made-up banks are the same in all. */
const HipoSchema *dictionary_translate(const Dictionary *from, const HipoSchema *bank,
                                       const Dictionary *to);

/* For each part of from, the part of to that has the same name; PART_OFFSETS for a column that it
 * lacks. For g_free(). */
guint *dictionary_match_parts(const HipoSchema *from, const HipoSchema *to);

/* The same for one part. */
guint dictionary_match_part(const HipoSchema *from, guint part, const HipoSchema *to);
