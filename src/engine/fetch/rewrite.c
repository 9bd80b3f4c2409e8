/* The new file's dictionary, and the keys of the blocks. */
#include "engine/fetch/rewrite.h"

#include "engine/filter/event_list.h"

#define CONTENT_REWRITTEN (CONTENT_COUNTS + 8)
#define FIRST_SPARE_ID HIPO_ID(30000, 1) /* Java's groups are signed */
#define USUAL_BLOCK_SIZE (8U << 20)

/* The columns of a bank that another has too. They are for g_free(). */
static HipoSchema narrow_bank(const HipoSchema *bank, const HipoSchema *narrowed)
{
    g_autofree guint *parts = dictionary_match_parts(bank, narrowed);
    HipoColumn *columns = g_new(HipoColumn, bank->n_columns + 1);
    HipoSchema narrow = {bank->name, bank->description, bank->id, .columns = columns,
                         .ambiguous = bank->ambiguous};
    for (guint c = 0; c < bank->n_columns; c++) {
        if (parts[part_of_column(c)] != PART_OFFSETS) {
            columns[narrow.n_columns++] = bank->columns[c];
            narrow.row_width += bank->columns[c].width;
        }
    }
    return narrow;
}

/* The files of a chain may give one id to different banks. It stays with the first. Where a single
 * dictionary does that, it stays in doubt. */
static void renumber(HipoSchema *banks, guint count)
{
    g_autoptr(GHashTable) owners = g_hash_table_new(NULL, NULL);
    for (guint i = count; i-- > 0;)
        g_hash_table_insert(owners, GUINT_TO_POINTER(banks[i].id), &banks[i]);
    g_hash_table_insert(owners, GUINT_TO_POINTER(HIPO_ID_TRAILER), NULL);

    guint32 spare = FIRST_SPARE_ID;
    for (HipoSchema *bank = banks; bank < banks + count; bank++) {
        if (bank->ambiguous || g_hash_table_lookup(owners, GUINT_TO_POINTER(bank->id)) == bank)
            continue;
        while (g_hash_table_contains(owners, GUINT_TO_POINTER(spare)))
            spare++;
        bank->id = spare++;
    }
}

Rewrite *rewrite_new(Dictionary *source, const Dictionary *narrowed)
{
    guint count = hipo_dictionary_count(source->banks);
    g_autofree HipoSchema *banks = g_new(HipoSchema, count + 1);
    for (guint i = 0; i < count; i++) {
        const HipoSchema *bank = hipo_dictionary_at(source->banks, i);
        const HipoSchema *chosen = narrowed ? dictionary_translate(source, bank, narrowed) : NULL;
        banks[i] = narrow_bank(bank, chosen ? chosen : bank);
    }
    renumber(banks, count);

    Rewrite *rewrite = g_atomic_rc_box_new(Rewrite);
    *rewrite = (Rewrite){dictionary_ref(source),
                         hipo_dictionary_new(banks, count),
                         narrowed != NULL,
                         g_hash_table_new(NULL, NULL),
                         source->id,
                         USUAL_BLOCK_SIZE};
    if (narrowed)
        digest_add(&rewrite->id, &narrowed->id, sizeof narrowed->id);
    for (guint i = 0; i < count; i++) {
        const HipoSchema *bank = hipo_dictionary_at(source->banks, i);
        if (!narrowed || dictionary_translate(source, bank, narrowed))
            g_hash_table_insert(rewrite->held, (gpointer)bank,
                                (gpointer)hipo_dictionary_at(rewrite->banks, i));
        g_free((gpointer)banks[i].columns);
    }
    return rewrite;
}

Rewrite *rewrite_ref(Rewrite *rewrite)
{
    return rewrite ? g_atomic_rc_box_acquire(rewrite) : NULL;
}

static void rewrite_clear(gpointer pointer)
{
    Rewrite *rewrite = pointer;
    g_hash_table_unref(rewrite->held);
    hipo_dictionary_free(rewrite->banks);
    dictionary_unref(rewrite->source);
}

void rewrite_unref(Rewrite *rewrite)
{
    if (rewrite)
        g_atomic_rc_box_release_full(rewrite, rewrite_clear);
}

BlockKey rewrite_key(const Rewrite *rewrite, const Digest *id, guint32 record)
{
    BlockKey key = {*id, record, CONTENT_REWRITTEN};
    digest_add(&key.file, &rewrite->id, sizeof key.file);
    return key;
}

Block *rewrite_find(const Rewrite *rewrite, Cache *cache, const Digest *id, guint32 record)
{
    BlockKey key = rewrite_key(rewrite, id, record);
    Block *block = cache_find(cache, &key, 0);
    if (block || !(block = cache_find(cache, &(BlockKey){*id, record, CONTENT_EVENTS}, 0)))
        return block;
    g_autoptr(GArray) events = event_list_unpack(block);
    if (events->len == 0)
        return block;
    cache_release(cache, block);
    return NULL;
}
