/* Translating a request into the schemas of one file, and looking for its blocks in memory. */
#include "engine/fetch/request.h"

Request *request_new(Dictionary *dictionary, Breadth breadth)
{
    Request *request = g_new(Request, 1);
    *request = (Request){.dictionary = dictionary_ref(dictionary),
                         .columns = column_set_new(),
                         .declared = column_set_new(),
                         .habitual = column_set_new(),
                         .breadth = breadth};
    return request;
}

Request *request_copy(const Request *request)
{
    Request *copy = request_new(request->dictionary, request->breadth);
    copy->index = request->index;
    copy->counts_whole_records = request->counts_whole_records;
    copy->counted = request->counted;
    copy->filter = filter_ref(request->filter);
    copy->rewrite = rewrite_ref(request->rewrite);
    copy->is_unlimited = request->is_unlimited;
    copy->is_ahead = request->is_ahead;
    copy->is_part = request->is_part;
    copy->is_passing = request->is_passing;
    copy->is_first_part = request->is_first_part;
    copy->is_whole_query = request->is_whole_query;
    column_set_merge(copy->columns, request->columns);
    column_set_merge(copy->declared, request->declared);
    column_set_merge(copy->habitual, request->habitual);
    return copy;
}

void request_free(Request *request)
{
    rewrite_unref(request->rewrite);
    filter_unref(request->filter);
    column_set_free(request->habitual);
    column_set_free(request->declared);
    column_set_free(request->columns);
    dictionary_unref(request->dictionary);
    g_free(request);
}

/* Leaves out what the file lacks. matches may be NULL. */
static ColumnSet *translate(const FileRequest *request, const ColumnSet *set, GHashTable *matches)
{
    ColumnSet *translated = column_set_new();
    for (guint i = 0; i < set->banks->len; i++) {
        const BankParts *entry = column_set_at(set, i);
        const HipoSchema *own =
            dictionary_translate(request->dictionary, entry->bank, request->file->dictionary);
        /* Other banks borrow the id of _events, and are in no block. */
        if (!own || own->ambiguous || (own->id == HIPO_ID_EVENTS && own != hipo_events_schema()))
            continue;
        g_autofree guint *parts = dictionary_match_parts(entry->bank, own);
        for (guint part = 0; part < parts_in_bank(entry->bank); part++)
            if (entry->parts[part])
                column_set_add(translated, own, parts[part]);
        if (matches)
            g_hash_table_insert(matches, (gpointer)entry->bank, g_steal_pointer(&parts));
    }
    return translated;
}

/* What it takes to find a block of the row index. It borrows all. */
static FileRequest outline(File *file, guint32 member, Filter *filter, const Request *request)
{
    FileRequest own = {.file = file,
                       .member = member,
                       .filter = filter,
                       .rewrite = request->rewrite,
                       .id = filter_id(filter, file, member),
                       .index = request->index,
                       .counts_whole_records = request->counts_whole_records};
    if (!request->counted)
        return own;
    const HipoSchema *bank =
        dictionary_translate(request->dictionary, request->counted, file->dictionary);
    own.counts_one_bank = !bank || !bank->ambiguous;
    own.counted = own.counts_one_bank ? bank : NULL;
    return own;
}

FileRequest *file_request_new(File *file, guint32 member, const Request *request,
                              const Allowance *allowance, gconstpointer owner)
{
    FileRequest *own = g_atomic_rc_box_new(FileRequest);
    *own = outline(file_ref(file), member, filter_ref(request->filter), request);
    own->rewrite = rewrite_ref(request->rewrite);
    own->dictionary = dictionary_ref(request->dictionary);
    own->owner = request->is_ahead ? NULL : owner;
    own->is_passing = request->is_passing;
    own->is_first_part = request->is_first_part;
    own->is_whole_query = request->is_whole_query;
    own->breadth = request->breadth;
    own->allowance = *allowance;
    own->matches = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    own->tested = column_set_new();
    for (const Filter *filter = own->filter; filter; filter = filter->parent)
        if (filter->condition)
            condition_columns(filter->condition, file->dictionary, own->tested);
    own->columns = translate(own, request->columns, own->matches);
    own->declared = translate(own, request->declared, NULL);
    own->habitual = translate(own, request->habitual, NULL);
    column_set_merge(own->declared, file->dictionary->kept);

    g_autoptr(ColumnSet) expected = column_set_new();
    column_set_merge(expected, own->declared);
    column_set_merge(expected, own->habitual);
    own->is_new = expected->banks->len == 0 || !column_set_contains(expected, own->columns);
    return own;
}

FileRequest *file_request_ref(FileRequest *request)
{
    return g_atomic_rc_box_acquire(request);
}

static void file_request_clear(gpointer pointer)
{
    FileRequest *request = pointer;
    g_hash_table_unref(request->matches);
    rewrite_unref(request->rewrite);
    filter_unref(request->filter);
    column_set_free(request->tested);
    column_set_free(request->habitual);
    column_set_free(request->declared);
    column_set_free(request->columns);
    dictionary_unref(request->dictionary);
    file_unref(request->file);
}

void file_request_unref(FileRequest *request)
{
    g_atomic_rc_box_release_full(request, file_request_clear);
}

BankPart file_request_translate(const FileRequest *request, BankPart in_dataset)
{
    if (!in_dataset.bank)
        return in_dataset;
    const guint *parts = g_hash_table_lookup(request->matches, in_dataset.bank);
    return (BankPart){
        dictionary_translate(request->dictionary, in_dataset.bank, request->file->dictionary),
        parts[in_dataset.part]};
}

BlockKey index_key(const Digest *id, const Slice *slice, guint32 content, gboolean whole_record)
{
    BlockKey key = {*id, slice->record, content};
    if (!whole_record && content != CONTENT_EVENTS && slice_is_partial(slice)) {
        key.first = slice->first;
        key.end = slice->end;
    }
    return key;
}

guint32 *request_part_lengths(const HipoSchema *bank, guint32 events, guint32 rows)
{
    guint32 *lengths = g_new(guint32, parts_in_bank(bank));
    lengths[PART_OFFSETS] = (events + 1) * sizeof(guint32);
    for (guint c = 0; c < bank->n_columns; c++)
        lengths[part_of_column(c)] = rows * bank->columns[c].width;
    return lengths;
}

Block *request_find_counts_without(Cache *cache, const File *file, const Filter *filter,
                                   const Slice *slice, const HipoSchema *bank)
{
    if (bank && bank_is_made_up(bank))
        return NULL;
    for (;; filter = filter->parent) {
        BlockKey key = {filter_id(filter, file, slice->member), slice->record, CONTENT_COUNTS};
        Block *counts = cache_find(cache, &key, 0);
        if (counts && !(bank && block_find_count(counts, bank->id)))
            return counts;
        if (counts)
            cache_release(cache, counts);
        if (!filter)
            return NULL;
    }
}

static Block *find_index(const FileRequest *request, Cache *cache, const Slice *slice)
{
    if (request->rewrite)
        return rewrite_find(request->rewrite, cache, &request->id, slice->record);
    BlockKey key = index_key(&request->id, slice, request->index, request->counts_whole_records);
    Block *block = cache_find(cache, &key, 0);
    if (block || !request->counts_one_bank)
        return block;
    if (request->counted) {
        key = file_request_key(request, slice->record, request->counted->id);
        block = cache_find(cache, &key, PART_OFFSETS);
    }
    return block ? block
                 : request_find_counts_without(cache, request->file, request->filter, slice,
                                               request->counted);
}

Block *request_find_index(const Request *request, Cache *cache, File *file, const Filter *filter,
                          const Slice *slice)
{
    FileRequest own = outline(file, slice->member, (Filter *)filter, request);
    return find_index(&own, cache, slice);
}

Block *file_request_find(const FileRequest *request, Cache *cache, const Slice *slice,
                         BankPart part)
{
    if (!part.bank)
        return find_index(request, cache, slice);
    BlockKey key = file_request_key(request, slice->record, part.bank->id);
    return cache_find(cache, &key, part.part);
}

static gboolean is_known_empty(const FileRequest *request, Cache *cache, guint32 record,
                               const HipoSchema *bank)
{
    Block *counts = request_find_counts_without(cache, request->file, request->filter,
                                                &(Slice){request->member, record}, bank);
    if (counts)
        cache_release(cache, counts);
    return counts != NULL;
}

guint8 *file_request_lacks(const FileRequest *request, Cache *cache, guint32 record,
                           const BankParts *bank)
{
    G_STATIC_ASSERT(PART_DROPPABLE == TRUE);
    guint n_parts = parts_in_bank(bank->bank);
    g_autofree guint8 *states = g_memdup2(bank->parts, n_parts);
    BlockKey key = file_request_key(request, record, bank->bank->id);
    if (!cache_subtract(cache, &key, states, n_parts) ||
        is_known_empty(request, cache, record, bank->bank))
        return NULL;
    return g_steal_pointer(&states);
}

gboolean file_request_is_met(const FileRequest *request, Cache *cache, const Slice *slice)
{
    if (request->index) {
        Block *block = file_request_find(request, cache, slice, (BankPart){0});
        if (block)
            cache_release(cache, block);
        return block != NULL;
    }
    for (guint i = 0; i < request->columns->banks->len; i++) {
        g_autofree guint8 *lacking =
            file_request_lacks(request, cache, slice->record, column_set_at(request->columns, i));
        if (lacking)
            return FALSE;
    }
    return TRUE;
}

gboolean file_request_reads_pieces(const FileRequest *request)
{
    return request->index != CONTENT_VERIFIED && g_atomic_int_get(&request->file->split);
}
