/* What is evicted, what is held for the saver, and which stored blocks are believed. */
#include "../../hipo/rig.h"

#include "engine/memory/cache.h"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#endif

#define LIMIT ((gsize)16 << 20)
#define COLUMN_BYTES (1000U << 10) /* so 16 blocks fit, each in a slab of its own */

static BlockKey key_of(guint32 record)
{
    return (BlockKey){.record = record, .content = 1};
}

/* A pinned block of a bank with two columns, of which it has the first. */
static Block *add_pinned(Cache *cache, guint32 record, Retention retention, PartState state,
                         Eviction eviction)
{
    BlockKey key = key_of(record);
    BlockShape shape = {3, (guint8[]){state, state, PART_ABSENT}, (guint32[]){8, COLUMN_BYTES, 0}};
    Block *block = cache_allocate(cache, &key, &shape, retention, eviction, NULL);
    if (block)
        cache_publish(cache, block);
    return block;
}

static void add(Cache *cache, guint32 first, guint32 end, Retention retention, PartState state)
{
    for (guint32 record = first; record < end; record++)
        cache_release(cache, add_pinned(cache, record, retention, state, EVICT_OR_WAIT));
}

/* How many of these are there. With read, they are noted as read. */
static guint count(Cache *cache, guint32 first, guint32 end, gboolean read)
{
    guint found = 0;
    for (guint32 record = first; record < end; record++) {
        BlockKey key = key_of(record);
        Block *block = cache_find(cache, &key, 1);
        if (!block)
            continue;
        if (read)
            cache_note_read(cache, block, 1);
        cache_release(cache, block);
        found++;
    }
    return found;
}

TEST(the_least_used_block_goes_unless_it_is_pinned)
{
    g_autoptr(Cache) cache = cache_new(LIMIT);
    Block *pinned = add_pinned(cache, 0, RETAIN_KEPT, PART_SAVED, EVICT_OR_WAIT);
    add(cache, 1, 12, RETAIN_KEPT, PART_SAVED);
    assert_int_equal(count(cache, 1, 2, FALSE), 1);
    add(cache, 12, 20, RETAIN_KEPT, PART_SAVED);
    assert_int_equal(count(cache, 0, 2, FALSE), 2);
    assert_int_equal(count(cache, 2, 6, FALSE), 0);
    assert_in_range(cache_usage(cache).peak, LIMIT - 2 * COLUMN_BYTES, LIMIT);
    cache_release(cache, pinned);
}

TEST(transient_blocks_beyond_their_share_evict_each_other)
{
    g_autoptr(Cache) cache = cache_new(LIMIT);
    add(cache, 0, 8, RETAIN_KEPT, PART_SAVED);
    add(cache, 100, 200, RETAIN_TRANSIENT, PART_DROPPABLE);
    assert_int_equal(count(cache, 0, 8, FALSE), 8);
    assert_null(add_pinned(cache, 200, RETAIN_TRANSIENT, PART_DROPPABLE, EVICT_NOTHING));
}

TEST(a_charge_evicts_blocks)
{
    g_autoptr(Cache) cache = cache_new(LIMIT);
    add(cache, 0, 15, RETAIN_KEPT, PART_SAVED);
    cache_charge(cache, LIMIT / 2);
    assert_in_range(count(cache, 0, 15, FALSE), 7, 8);
    assert_true(cache_usage(cache).peak <= LIMIT);
}

TEST(subtracting_leaves_the_missing_parts_and_their_offsets)
{
    g_autoptr(Cache) cache = cache_new(LIMIT);
    add(cache, 0, 1, RETAIN_KEPT, PART_SAVED);
    BlockKey key = key_of(0);
    guint8 states[] = {PART_TO_SAVE, PART_TO_SAVE, PART_DROPPABLE};
    assert_true(cache_subtract(cache, &key, states, 3));
    assert_memory_equal(states, ((guint8[]){PART_DROPPABLE, PART_ABSENT, PART_DROPPABLE}), 3);
    assert_false(
        cache_subtract(cache, &key, (guint8[]){PART_TO_SAVE, PART_TO_SAVE, PART_ABSENT}, 3));
}

typedef struct {
    Cache *cache;
    gint is_done; /* atomic */
    guint saved;
} SlowSaver;

static void wake_nobody(G_GNUC_UNUSED gpointer data)
{
}

/* Returns how many blocks it saved. */
static guint save(Cache *cache, gboolean with_spare, gsize max_bytes)
{
    GArray *unsaved = cache_take_unsaved(cache, with_spare, max_bytes);
    guint blocks = unsaved->len;
    cache_note_progress(cache);
    cache_finish_saving(cache, unsaved);
    return blocks;
}

static gpointer save_slowly(gpointer data)
{
    SlowSaver *saver = data;
    while (!g_atomic_int_get(&saver->is_done)) {
        g_usleep(1000);
        if (cache_usage(saver->cache).must_save)
            saver->saved += save(saver->cache, TRUE, 1);
    }
    return NULL;
}

TEST(new_blocks_wait_for_the_saver_and_none_is_lost)
{
    g_autoptr(Cache) cache = cache_new(LIMIT);
    SlowSaver saver = {cache};
    cache_set_saver(cache, wake_nobody, NULL);
    GThread *thread = g_thread_new("saver", save_slowly, &saver);
    add(cache, 0, 50, RETAIN_KEPT, PART_DROPPABLE);
    add(cache, 50, 100, RETAIN_KEPT, PART_TO_SAVE);
    g_atomic_int_set(&saver.is_done, TRUE);
    g_thread_join(thread);
    assert_int_equal(saver.saved + save(cache, TRUE, G_MAXSIZE), 100);
    assert_true(cache_usage(cache).peak <= LIMIT);
}

TEST(claimed_blocks_wait_for_the_saver_sooner_than_evict_each_other)
{
    g_autoptr(Cache) cache = cache_new(LIMIT);
    SlowSaver saver = {cache};
    cache_set_saver(cache, wake_nobody, NULL);
    add(cache, 0, 14, RETAIN_KEPT, PART_TO_SAVE);
    cache_claim(cache, &(Claim){0}, LIMIT / 2);
    GThread *thread = g_thread_new("saver", save_slowly, &saver);
    add(cache, 100, 108, RETAIN_TRANSIENT, PART_DROPPABLE);
    g_atomic_int_set(&saver.is_done, TRUE);
    g_thread_join(thread);
    assert_int_equal(count(cache, 100, 108, FALSE), 8);
    assert_int_equal(saver.saved + save(cache, TRUE, G_MAXSIZE), 14);
}

TEST(spare_columns_are_to_be_saved_once_they_are_read)
{
    g_autoptr(Cache) cache = cache_new(LIMIT);
    cache_set_saver(cache, wake_nobody, NULL);
    add(cache, 0, 4, RETAIN_KEPT, PART_DROPPABLE);
    assert_int_equal(count(cache, 0, 2, TRUE), 2);
    add(cache, 4, 8, RETAIN_TRANSIENT, PART_DROPPABLE);
    assert_int_equal(count(cache, 4, 8, TRUE), 4);
    assert_int_equal(save(cache, FALSE, G_MAXSIZE), 2);
    assert_int_equal(save(cache, TRUE, G_MAXSIZE), 2);
}

TEST(restored_blocks_that_were_read_leave_their_pages_to_the_next)
{
    g_autoptr(Cache) cache = cache_new(LIMIT);
    cache_set_saver(cache, wake_nobody, NULL);
    add(cache, 100, 102, RETAIN_TRANSIENT, PART_SAVED);
    for (guint32 record = 0; record < 50; record++) {
        add(cache, record, record + 1, RETAIN_TRANSIENT, PART_SAVED);
        assert_int_equal(count(cache, record, record + 1, TRUE), 1);
    }
    assert_int_equal(count(cache, 100, 102, FALSE), 2);
    assert_true(cache_usage(cache).peak < LIMIT / 2);
}

TEST(two_savers_never_take_the_same_block)
{
    g_autoptr(Cache) cache = cache_new(LIMIT);
    cache_set_saver(cache, wake_nobody, NULL);
    add(cache, 0, 5, RETAIN_KEPT, PART_TO_SAVE);
    GArray *first = cache_take_unsaved(cache, FALSE, COLUMN_BYTES);
    assert_int_equal(first->len, 1);
    assert_int_equal(save(cache, FALSE, G_MAXSIZE), 4);
    cache_finish_saving(cache, first);
    assert_int_equal(cache_usage(cache).unsaved, 0);
}

#define THREADS 8

/* Blocks of many sizes, so that slabs are shared, resized and unmapped. */
static gpointer fill_and_check(gpointer cache)
{
    guint8 mark = (guint8)g_random_int();
    for (guint32 i = 0; i < 300; i++) {
        BlockKey key = key_of(i);
        guint32 length = 1000U << i % 10;
        BlockShape shape = {1, &(guint8){PART_DROPPABLE}, &length};
        Block *block = cache_allocate(cache, &key, &shape, RETAIN_KEPT, EVICT_OR_WAIT, NULL);
        guint8 *bytes = memset(block_part(block, 0), mark, length);
        cache_publish(cache, block);
        g_thread_yield();
        g_assert_true(bytes[0] == mark && memcmp(bytes, bytes + 1, length - 1) == 0);
        cache_release(cache, block);
    }
    return NULL;
}

TEST(threads_that_allocate_at_once_stay_apart_and_under_the_limit)
{
    g_autoptr(Cache) cache = cache_new(LIMIT);
    GThread *threads[THREADS];
    for (guint i = 0; i < THREADS; i++)
        threads[i] = g_thread_new("filler", fill_and_check, cache);
    for (guint i = 0; i < THREADS; i++)
        g_thread_join(threads[i]);
    assert_in_range(cache_usage(cache).peak, LIMIT / 2, LIMIT);
}

#ifdef __SANITIZE_ADDRESS__
TEST(the_bytes_after_each_part_are_poisoned)
{
    g_autoptr(Cache) cache = cache_new(LIMIT);
    for (guint32 i = 0; i < 20000; i++) { /* more than fit, so that slabs are reused */
        BlockKey key = key_of(i);
        BlockShape shape = {2, (guint8[]){PART_SAVED, PART_SAVED}, (guint32[]){8, i % 2000}};
        Block *block = cache_allocate(cache, &key, &shape, RETAIN_KEPT, EVICT_OR_WAIT, NULL);
        for (guint part = 0; part < 2; part++) {
            guint8 *bytes = block_part(block, part);
            gsize usable = shape.lengths[part] + HIPO_SLACK;
            assert_ptr_equal(__asan_region_is_poisoned(bytes, usable + 1), bytes + usable);
        }
        cache_release(cache, block);
    }
}
#endif

static gboolean is_valid_bank(const guint32 offsets[3], guint32 column_length)
{
    const HipoSchema bank = {.n_columns = 1, .columns = &(HipoColumn){.width = 4}};
    BlockShape shape = {2, (guint8[]){PART_SAVED, PART_SAVED}, (guint32[]){12, column_length}};
    g_autofree Block *block = g_malloc(block_size(&shape));
    block_init(block, &(BlockKey){0}, &shape);
    memcpy(block_part(block, PART_OFFSETS), offsets, 12);
    return block_bank_is_valid(block, &bank, 2);
}

TEST(stored_offsets_must_ascend_from_zero_to_the_rows)
{
    assert_true(is_valid_bank((guint32[]){0, 3, 3}, 12));
    assert_false(is_valid_bank((guint32[]){0, 4, 3}, 12));
    assert_false(is_valid_bank((guint32[]){1, 2, 3}, 12));
    assert_false(is_valid_bank((guint32[]){0, 3, 4}, 12));
}

static gboolean is_valid_index(HipoBankCount first, HipoBankCount second)
{
    struct {
        HipoHidden hidden;
        HipoBankCount banks[2];
    } counts = {.banks = {first, second}};
    return block_index_is_valid(CONTENT_COUNTS, (guint8 *)&counts, sizeof counts, 10);
}

TEST(stored_counts_must_be_possible)
{
    const HipoBankCount sound = {5, 20, 10};
    assert_true(is_valid_index(sound, (HipoBankCount){6, 1, 1}));
    assert_false(is_valid_index(sound, sound));
    assert_false(is_valid_index(sound, (HipoBankCount){6, 20, 11}));
    assert_false(is_valid_index(sound, (HipoBankCount){6, 1, 2}));
    assert_false(is_valid_index(sound, (HipoBankCount){6, G_MAXUINT32, 1}));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_least_used_block_goes_unless_it_is_pinned),
        cmocka_unit_test(transient_blocks_beyond_their_share_evict_each_other),
        cmocka_unit_test(a_charge_evicts_blocks),
        cmocka_unit_test(subtracting_leaves_the_missing_parts_and_their_offsets),
        cmocka_unit_test(new_blocks_wait_for_the_saver_and_none_is_lost),
        cmocka_unit_test(claimed_blocks_wait_for_the_saver_sooner_than_evict_each_other),
        cmocka_unit_test(spare_columns_are_to_be_saved_once_they_are_read),
        cmocka_unit_test(restored_blocks_that_were_read_leave_their_pages_to_the_next),
        cmocka_unit_test(two_savers_never_take_the_same_block),
        cmocka_unit_test(threads_that_allocate_at_once_stay_apart_and_under_the_limit),
#ifdef __SANITIZE_ADDRESS__
        cmocka_unit_test(the_bytes_after_each_part_are_poisoned),
#endif
        cmocka_unit_test(stored_offsets_must_ascend_from_zero_to_the_rows),
        cmocka_unit_test(stored_counts_must_be_possible),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
