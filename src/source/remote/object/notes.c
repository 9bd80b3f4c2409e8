/* Keeps conditions and stats, the most recently used of each. */
#include "source/remote/object/notes.h"

#include "base/lru.h"
#include "source/remote/object/facts.h"

#define MAX_VERSIONS 4096
#define MAX_LISTED 65536

typedef struct {
    Digest key;      /* the version */
    char *condition; /* or NULL */
} Version;

typedef struct {
    Digest key; /* the identity */
    Digest listed_as;
    SourceStat stat; /* SOURCE_OTHER until it is known */
} Listed;

struct Notes {
    GMutex lock; /* guards the rest */
    Lru *versions;
    Lru *listed;
};

static void version_free(gpointer data)
{
    g_free(((Version *)data)->condition);
    g_free(data);
}

Notes *notes_new(void)
{
    Notes *notes = g_new(Notes, 1);
    g_mutex_init(&notes->lock);
    notes->versions = lru_new(digest_hash, digest_equal, version_free);
    notes->listed = lru_new(digest_hash, digest_equal, g_free);
    return notes;
}

void notes_free(Notes *notes)
{
    lru_free(notes->versions);
    lru_free(notes->listed);
    g_mutex_clear(&notes->lock);
    g_free(notes);
}

/* The value begins with its key. */
static void add(Lru *lru, guint limit, gpointer value)
{
    lru_trim(lru, limit - 1);
    lru_add(lru, value, value);
}

/* Or NULL, for a value that could not go back to the server as it came. */
static char *format_condition(const Reply *reply)
{
    gboolean by_etag = etag_is_strong(reply->etag);
    const char *value = by_etag ? reply->etag : reply->modified_text;
    if (!value ||
        !g_regex_match_simple(by_etag ? "^\"[!#-~]*\"$" : "^[ -~]+$", value, G_REGEX_RAW, 0))
        return NULL;
    return g_strconcat(by_etag ? "If-Match: " : "If-Unmodified-Since: ", value, NULL);
}

void notes_add_version(Notes *notes, const Digest *version, const Reply *reply)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&notes->lock);
    if (lru_use(notes->versions, version))
        return;
    Version *entry = g_new(Version, 1);
    *entry = (Version){*version, format_condition(reply)};
    add(notes->versions, MAX_VERSIONS, entry);
}

gboolean notes_have_version(Notes *notes, const Digest *version)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&notes->lock);
    return lru_use(notes->versions, version) != NULL;
}

char *notes_condition(Notes *notes, const Digest *version)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&notes->lock);
    const Version *entry = lru_use(notes->versions, version);
    return entry ? g_strdup(entry->condition) : NULL;
}

gboolean notes_recall_stat(Notes *notes, SourceStat *stat)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&notes->lock);
    Listed *listed = lru_use(notes->listed, &stat->identity);
    if (!listed) {
        listed = g_new0(Listed, 1);
        listed->key = stat->identity;
        add(notes->listed, MAX_LISTED, listed);
    }
    if (!digest_equal(&listed->listed_as, &stat->version))
        *listed = (Listed){stat->identity, stat->version};
    if (listed->stat.kind == SOURCE_OTHER)
        return FALSE;
    *stat = listed->stat;
    return TRUE;
}

Digest notes_listed_as(Notes *notes, const Digest *identity)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&notes->lock);
    const Listed *listed = lru_peek(notes->listed, identity);
    return listed ? listed->listed_as : (Digest){0};
}

void notes_add_stat(Notes *notes, const Digest *listed_as, const SourceStat *stat)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&notes->lock);
    Listed *listed = lru_peek(notes->listed, &stat->identity);
    if (listed && digest_equal(&listed->listed_as, listed_as))
        listed->stat = *stat;
}

void notes_forget_stat(Notes *notes, const Digest *identity)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&notes->lock);
    lru_remove(notes->listed, identity);
}
