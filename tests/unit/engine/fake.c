/* The source, files and jobs of fake.h. */
#include "fake.h"

#include "hipo/bytes.h"
#include "hipo/record/layout.h"

#define PATIENCE_US (60 * G_TIME_SPAN_SECOND)

static GByteArray *make_bytes(void)
{
    static const char *const schemas[] = {"{Big/1/1}{a/F,b/F,c/F,d/F}", "{Mid/1/2}{x/F,y/F}",
                                          "{Tiny/1/3}{t/F}"};
    static const gsize lengths[] = {FAKE_BIG_ROWS * 16, FAKE_MID_ROWS * 8, 4};
    const guint32 header[14] = {0, 1, 14, 0, 0, 6, 0, HIPO_MAGIC};
    GByteArray *bytes = g_byte_array_append(g_byte_array_new(), (guint8 *)header, sizeof header);
    g_autoptr(GPtrArray) dictionary = rig_events_new();
    g_autoptr(GPtrArray) events = rig_events_new();
    GByteArray *event = rig_add_event(events);
    g_autofree guint8 *zeros = g_malloc0(lengths[0]);
    for (guint i = 0; i < G_N_ELEMENTS(schemas); i++) {
        rig_add_node(rig_add_event(dictionary), HIPO_ID(120, 2), HIPO_NODE_BANK, schemas[i],
                     strlen(schemas[i]));
        rig_add_node(event, HIPO_ID(1, i + 1), HIPO_NODE_BANK, zeros, lengths[i]);
    }
    guint32 length = rig_add_record(bytes, dictionary).length;
    hipo_store32(bytes->data + 24, length);
    for (guint i = 0; i < FAKE_RECORDS; i++)
        rig_add_record(bytes, events);
    return bytes;
}

static char *describe(G_GNUC_UNUSED const Source *source, const char *path)
{
    return g_strdup(path);
}

static gboolean read_bytes(Source *source, const char *path, G_GNUC_UNUSED const SourceStat *stat,
                           guint64 position, gsize length, guint8 *bytes,
                           G_GNUC_UNUSED Cancel *cancel, G_GNUC_UNUSED GError **error)
{
    Fake *fake = (Fake *)source;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&fake->lock);
    fake->held++;
    g_cond_broadcast(&fake->changed);
    while (fake->holds && g_str_equal(path, "one"))
        g_cond_wait(&fake->changed, &fake->lock);
    fake->held--;
    memcpy(bytes, fake->bytes->data + position, length);
    return TRUE;
}

/* The row index, or all that the request has of its first bank. */
static Block *make_block(Cache *cache, const Task *task)
{
    const FileRequest *request = task->request;
    const BankParts *bank = request->index ? NULL : column_set_at(request->columns, 0);
    BlockKey key = {request->file->id, task->slice.record, bank ? bank->bank->id : request->index};
    if (!bank)
        return cache_add_index(cache, &key, &(RecordCounts){0}, sizeof(RecordCounts),
                               PART_DROPPABLE, NULL);
    g_autofree guint32 *lengths = g_new0(guint32, parts_in_bank(bank->bank));
    BlockShape shape = {parts_in_bank(bank->bank), bank->parts, lengths};
    Block *block = cache_allocate(cache, &key, &shape, RETAIN_KEPT, EVICT_OR_WAIT, NULL);
    cache_publish(cache, block);
    return block;
}

static void answer_tasks(Job *job, const GPtrArray *tasks, Cache *cache)
{
    for (guint i = 0; i < tasks->len; i++) {
        Block *block = make_block(cache, tasks->pdata[i]);
        job_answer(job, tasks->pdata[i], block, NULL);
        cache_release(cache, block);
    }
}

/* It reads past file_read(), so the latency is what the test has set. */
static void run_job(Job *job, gpointer data)
{
    Fake *fake = data;
    g_mutex_lock(&fake->lock);
    g_array_append_val(fake->started, job->first);
    g_mutex_unlock(&fake->lock);

    guint8 byte = 0;
    source_read(&fake->source, job->file->path, &job->file->stat, 0, 1, &byte, NULL, NULL);
    job_done_reading(job);
    for (guint32 record = job->first; record < job->first + job->count; record++) {
        for (GPtrArray *tasks; (tasks = job_take_tasks(job, record)); g_ptr_array_unref(tasks))
            answer_tasks(job, tasks, fake->scanner.cache);
    }
}

static File *open_path(Fake *fake, const char *path)
{
    SourceStat stat = {.kind = SOURCE_FILE, .size = fake->bytes->len};
    digest_add_text(&stat.version, path);
    File *file = file_open(&fake->files, path, &stat, NULL, NULL);
    assert_non_null(file);
    return file;
}

int fake_setup(void **state)
{
    static const SourceBackend backend = {.describe = describe, .read = read_bytes};
    Fake *fake = *state = g_new0(Fake, 1);
    Cache *cache = cache_new(FAKE_MEMORY);
    fake->source.backend = &backend;
    fake->bytes = make_bytes();
    fake->started = g_array_new(FALSE, FALSE, sizeof(guint32));
    fake->metadata.cache = cache;
    fake->files = (Files){&fake->source,   &fake->counters,
                          &fake->metadata, dictionaries_new(&fake->metadata, NULL),
                          &fake->stopping, FAKE_MEMORY};
    fake->file = open_path(fake, "one");
    fake->other_file = open_path(fake, "other");
    fake->files.latency_us = 0;

    fake->inputs = pool_new(cache, SHARE_INPUTS);
    SchedulerSetup setup = {.threads = 1,
                            .io_depth = FAKE_IO_DEPTH,
                            .most_threads = 16,
                            .inputs = fake->inputs,
                            .cache = cache,
                            .stopping = &fake->stopping,
                            .latency_us = &fake->files.latency_us,
                            .run = run_job,
                            .data = fake};
    fake->restorer = (Restorer){.cache = cache, .counters = &fake->counters};
    fake->scanner = (Scanner){.scheduler = scheduler_new(&setup, NULL),
                              .cache = cache,
                              .restorer = &fake->restorer,
                              .counters = &fake->counters,
                              .stopping = &fake->stopping};
    return 0;
}

int fake_teardown(void **state)
{
    Fake *fake = *state;
    fake_hold(fake, FALSE);
    fake_count_started(fake);
    scheduler_free(fake->scanner.scheduler);
    pool_free(fake->inputs);
    file_unref(fake->other_file);
    file_unref(fake->file);
    dictionaries_free(fake->files.dictionaries);
    cache_free(fake->scanner.cache);
    g_array_unref(fake->started);
    g_byte_array_unref(fake->bytes);
    g_cond_clear(&fake->changed);
    g_mutex_clear(&fake->lock);
    g_free(fake);
    return 0;
}

const HipoSchema *fake_bank(const Fake *fake, const char *name)
{
    g_autofree char *key = g_strconcat("0:", name, NULL);
    return dictionary_find(fake->file->dictionary, key);
}

void fake_hold(Fake *fake, gboolean holds)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&fake->lock);
    fake->holds = holds;
    g_cond_broadcast(&fake->changed);
}

void fake_await_held(Fake *fake, guint count)
{
    gint64 deadline = g_get_monotonic_time() + PATIENCE_US;
    g_mutex_lock(&fake->lock);
    while (fake->held < count && g_cond_wait_until(&fake->changed, &fake->lock, deadline))
        ;
    guint held = fake->held;
    g_mutex_unlock(&fake->lock);
    assert_int_equal(held, count);
}

/* A job that ends starts the next under the same lock, so none runs only when none is left. */
static GArray *take_started(Fake *fake)
{
    assert_true(scheduler_drain(fake->scanner.scheduler, g_get_monotonic_time() + PATIENCE_US));
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&fake->lock);
    GArray *started = fake->started;
    fake->started = g_array_new(FALSE, FALSE, sizeof(guint32));
    return started;
}

void assert_started(Fake *fake, const char *expected)
{
    g_autoptr(GArray) started = take_started(fake);
    g_autoptr(GString) text = g_string_new(NULL);
    for (guint i = 0; i < started->len; i++)
        g_string_append_printf(text, "%s%u", i ? " " : "", g_array_index(started, guint32, i));
    assert_string_equal(text->str, expected);
}

guint fake_count_started(Fake *fake)
{
    g_autoptr(GArray) started = take_started(fake);
    return started->len;
}
