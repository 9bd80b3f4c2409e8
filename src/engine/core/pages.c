/* Anonymous mappings. */
#include "engine/core/pages.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "engine/core/error.h"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(bytes, length) ((void)(bytes), (void)(length))
#define ASAN_UNPOISON_MEMORY_REGION(bytes, length) ((void)(bytes), (void)(length))
#endif

#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23 /* since Linux 5.14, and glibc 2.35 */
#endif

guint8 *pages_map(gsize size, GError **error)
{
    guint8 *mapping = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapping != MAP_FAILED)
        return mapping;
    g_set_error(error, ENGINE_ERROR, ENGINE_ERROR_MEMORY,
                "cannot map %zu bytes: %s; set memory= below the limit of the process", size,
                g_strerror(errno));
    return NULL;
}

guint8 *pages_map_huge(gsize size, GError **error)
{
    gsize extra = size >= HUGE_PAGE ? HUGE_PAGE : 0;
    guint8 *mapping = pages_map(size + extra, error);
    if (!mapping || extra == 0)
        return mapping;

    gsize head = round_up((guintptr)mapping, HUGE_PAGE) - (guintptr)mapping;
    if (head > 0)
        munmap(mapping, head);
    munmap(mapping + head + size, extra - head);
    madvise(mapping + head, size, MADV_HUGEPAGE);
    return mapping + head;
}

guint8 *pages_resize(guint8 *pages, gsize old_size, gsize size, GError **error)
{
    pages_unpoison(pages, old_size);
    guint8 *moved = old_size == size ? pages : mremap(pages, old_size, size, MREMAP_MAYMOVE);
    if (moved != MAP_FAILED)
        return moved;
    munmap(pages, old_size);
    return pages_map(size, error);
}

void pages_populate(guint8 *bytes, gsize length)
{
    gsize page = (gsize)getpagesize();
    gsize before = (guintptr)bytes % page;
    if (length > 2 * page)
        madvise(bytes - before, before + length, MADV_POPULATE_WRITE);
}

void pages_unmap(guint8 *pages, gsize size)
{
    pages_unpoison(pages, size);
    munmap(pages, size);
}

void pages_poison(guint8 *bytes, gsize length)
{
    ASAN_POISON_MEMORY_REGION(bytes, length);
}

void pages_unpoison(guint8 *bytes, gsize length)
{
    ASAN_UNPOISON_MEMORY_REGION(bytes, length);
}
