/* Keeps the routes that were used last. */
#include "source/remote/http/routes.h"

#include "base/lru.h"

#define MAX_KEYS 1024

typedef struct {
    Url *url; /* or NULL */
    gboolean has_login;
} Route;

typedef struct {
    Digest key;
    Route get;
    Route propfind;
} Entry;

struct Routes {
    GMutex lock; /* guards entries */
    Lru *entries;
};

static void entry_free(gpointer data)
{
    Entry *entry = data;
    g_clear_pointer(&entry->get.url, url_free);
    g_clear_pointer(&entry->propfind.url, url_free);
    g_free(entry);
}

Routes *routes_new(void)
{
    Routes *routes = g_new(Routes, 1);
    g_mutex_init(&routes->lock);
    routes->entries = lru_new(digest_hash, digest_equal, entry_free);
    return routes;
}

void routes_free(Routes *routes)
{
    lru_free(routes->entries);
    g_mutex_clear(&routes->lock);
    g_free(routes);
}

static Route *route_of(Entry *entry, Method method)
{
    return method == METHOD_GET ? &entry->get : &entry->propfind;
}

void routes_add(Routes *routes, const Digest *key, Method method, const Url *url,
                gboolean has_login)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&routes->lock);
    Entry *entry = lru_use(routes->entries, key);
    if (!entry) {
        lru_trim(routes->entries, MAX_KEYS - 1);
        entry = g_new0(Entry, 1);
        entry->key = *key;
        lru_add(routes->entries, &entry->key, entry);
    }
    Route *route = route_of(entry, method);
    g_clear_pointer(&entry->propfind.url, url_free);
    g_clear_pointer(&route->url, url_free);
    *route = (Route){url_copy(url), has_login};
}

Url *routes_find(Routes *routes, const Digest *key, Method method, gboolean *has_login)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&routes->lock);
    Entry *entry = lru_use(routes->entries, key);
    const Route *route = entry ? route_of(entry, method) : NULL;
    if (!route || !route->url)
        return NULL;
    *has_login = route->has_login;
    return url_copy(route->url);
}

void routes_forget(Routes *routes, const Digest *key)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&routes->lock);
    lru_remove(routes->entries, key);
}
