/* A table that forgets what was used longest ago. */
#include "tree/memo.h"

#include "base/lru.h"

#define BYTES_PER_NUMBER 128 /* with its links */

typedef struct {
    Digest key;
    gpointer value;
    gsize size;
} Entry;

struct Memo {
    Engine *engine;
    guint count;
    MemoRefFunc ref;
    GDestroyNotify unref;

    GMutex lock; /* guards the rest */
    Lru *entries;
    gsize size;
};

Memo *memo_new(Engine *engine, guint count, MemoRefFunc ref, GDestroyNotify unref)
{
    Memo *memo = g_new(Memo, 1);
    *memo = (Memo){.engine = engine, .count = count, .ref = ref, .unref = unref};
    g_mutex_init(&memo->lock);
    memo->entries = lru_new(digest_hash, digest_equal, g_free);
    return memo;
}

static void drop(Memo *memo, Entry *entry)
{
    memo->unref(entry->value);
    memo->size -= entry->size;
    engine_charge(memo->engine, -(gssize)entry->size);
    lru_remove(memo->entries, &entry->key);
}

void memo_free(Memo *memo)
{
    while (lru_count(memo->entries) > 0)
        drop(memo, lru_oldest(memo->entries));
    lru_free(memo->entries);
    g_mutex_clear(&memo->lock);
    g_free(memo);
}

gpointer memo_find(Memo *memo, const Digest *key)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&memo->lock);
    Entry *entry = lru_use(memo->entries, key);
    return entry ? memo->ref(entry->value) : NULL;
}

void memo_add(Memo *memo, const Digest *key, gpointer value, gsize size)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&memo->lock);
    Entry *earlier = lru_peek(memo->entries, key);
    if (earlier)
        drop(memo, earlier);
    gsize limit = share_of(engine_options(memo->engine)->memory, SHARE_MEMO);
    while (lru_count(memo->entries) >= memo->count ||
           (lru_count(memo->entries) > 1 && memo->size > limit))
        drop(memo, lru_oldest(memo->entries));

    Entry *entry = g_new(Entry, 1);
    *entry = (Entry){*key, memo->ref(value), size + sizeof *entry};
    lru_add(memo->entries, &entry->key, entry);
    memo->size += entry->size;
    engine_charge(memo->engine, (gssize)entry->size);
}

Memo *memo_of_numbers(Engine *engine, guint capacity)
{
    return memo_new(engine, capacity, g_atomic_rc_box_acquire, g_atomic_rc_box_release);
}

gboolean memo_find_number(Memo *memo, const Digest *key, guint64 *number)
{
    guint64 *box = memo_find(memo, key);
    if (!box)
        return FALSE;
    *number = *box;
    g_atomic_rc_box_release(box);
    return TRUE;
}

void memo_add_number(Memo *memo, const Digest *key, guint64 number)
{
    guint64 *box = g_atomic_rc_box_dup(sizeof number, &number);
    memo_add(memo, key, box, BYTES_PER_NUMBER);
    g_atomic_rc_box_release(box);
}
