/* Counting metadata against its two shares. */
#include "engine/memory/metadata.h"

#include "engine/core/error.h"
#include "engine/core/shares.h"

#define SHORT_LIST 4096 /* bytes */

void metadata_charge(Metadata *metadata, gssize bytes)
{
    __atomic_add_fetch(&metadata->bytes, bytes, __ATOMIC_RELAXED);
    cache_charge(metadata->cache, bytes);
}

static gboolean exceeds(const Metadata *metadata, gsize more, Share share)
{
    return (gsize)__atomic_load_n(&metadata->bytes, __ATOMIC_RELAXED) + more >
           share_of(cache_limit(metadata->cache), share);
}

gboolean metadata_is_crowded(const Metadata *metadata)
{
    return exceeds(metadata, 0, SHARE_IDLE_METADATA);
}

gboolean metadata_lacks(const Metadata *metadata, gsize bytes)
{
    return exceeds(metadata, bytes, SHARE_METADATA);
}

static gboolean find_space(Metadata *metadata, gsize bytes, const char *lack, GError **error)
{
    if (metadata->trim)
        metadata->trim(metadata->trim_data, bytes);
    if (!metadata_lacks(metadata, bytes))
        return TRUE;
    g_set_error(error, ENGINE_ERROR, ENGINE_ERROR_MEMORY, "%s; mount with a larger memory=", lack);
    return FALSE;
}

gboolean metadata_can_open(Metadata *metadata, gsize bytes, GError **error)
{
    return find_space(metadata, bytes,
                      "the dictionaries and record lists in use fill half of the memory", error);
}

/* A large selection also leaves space for small ones: as much as it takes, up to a limit. */
gboolean metadata_can_afford(Metadata *metadata, gsize bytes, GError **error)
{
    gsize for_files = share_of(cache_limit(metadata->cache), SHARE_OPENING);
    return find_space(metadata, bytes + for_files + MIN(bytes, for_files),
                      "the files and selections in use leave too little memory for this selection",
                      error);
}

/* A few long lists could take all, so they leave twice as much. */
gboolean metadata_can_list(Metadata *metadata, gsize bytes, GError **error)
{
    gsize for_files = share_of(cache_limit(metadata->cache), SHARE_OPENING);
    return metadata_can_afford(metadata, bytes + (bytes > SHORT_LIST ? for_files : 0), error);
}
