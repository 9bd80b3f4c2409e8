/* The table of open files. They are counted, since a read that hangs can outlive the release. */
#include "fs/open_files.h"

struct OpenFiles {
    Engine *engine;
    GMutex lock;      /* guards open */
    GHashTable *open; /* the set of those that the kernel has */
};

OpenFiles *open_files_new(Engine *engine)
{
    OpenFiles *files = g_new0(OpenFiles, 1);
    files->engine = engine;
    g_mutex_init(&files->lock);
    files->open = g_hash_table_new_full(NULL, NULL, (GDestroyNotify)open_file_release, NULL);
    return files;
}

void open_files_free(OpenFiles *files)
{
    g_hash_table_unref(files->open);
    g_mutex_clear(&files->lock);
    g_free(files);
}

static gssize size_of(GBytes *bytes)
{
    return bytes ? (gssize)g_bytes_get_size(bytes) : 0;
}

void open_file_set_bytes(OpenFile *file, GBytes *bytes)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&file->lock);
    engine_charge(file->engine, size_of(bytes) - size_of(file->bytes));
    g_bytes_unref(file->bytes);
    file->bytes = bytes;
}

static void clear(gpointer pointer)
{
    OpenFile *file = pointer;
    open_file_set_bytes(file, NULL);
    g_clear_pointer(&file->view, view_free);
    guesses_clear(&file->guesses, file->engine);
    g_mutex_clear(&file->lock);
}

void open_file_release(OpenFile *file)
{
    g_atomic_rc_box_release_full(file, clear);
}

void open_file_reply_bytes(OpenFile *file, fuse_req_t request, size_t size, off_t position)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&file->lock);
    gsize length = 0;
    const char *bytes = g_bytes_get_data(file->bytes, &length);
    gsize start = MIN((guint64)position, length);
    file->was_read = TRUE;
    fuse_reply_buf(request, bytes + start, MIN(size, length - start));
}

static gpointer pointer_in(const struct fuse_file_info *info)
{
    return GSIZE_TO_POINTER(info->fh);
}

void open_files_close(OpenFiles *files, const struct fuse_file_info *info)
{
    g_mutex_lock(&files->lock);
    gboolean found = g_hash_table_steal(files->open, pointer_in(info));
    g_mutex_unlock(&files->lock);
    if (found)
        open_file_release(pointer_in(info));
}

void opening_begin(Call *call, OpenFiles *files, const struct fuse_file_info *info)
{
    Opening *opening = (Opening *)call;
    opening->files = files;
    opening->file = g_atomic_rc_box_new0(OpenFile);
    opening->file->engine = files->engine;
    g_mutex_init(&opening->file->lock);
    opening->info = *info;
    opening->info.fh = GPOINTER_TO_SIZE(opening->file);
}

void opening_reply(Call *call, fuse_req_t request)
{
    Opening *opening = (Opening *)call;
    g_mutex_lock(&opening->files->lock);
    g_hash_table_add(opening->files->open, g_steal_pointer(&opening->file));
    g_mutex_unlock(&opening->files->lock);
    if (fuse_reply_open(request, &opening->info) != 0)
        open_files_close(opening->files, &opening->info);
}

void opening_clear(Call *call)
{
    g_clear_pointer(&((Opening *)call)->file, open_file_release);
}

OpenFile *open_files_get(OpenFiles *files, const struct fuse_file_info *info)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&files->lock);
    return g_atomic_rc_box_acquire(g_hash_table_lookup(files->open, pointer_in(info)));
}
