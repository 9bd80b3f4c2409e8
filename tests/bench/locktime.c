/* A preloaded library that adds up the CPU time for which each GMutex is held. The sums are in the
 * file $LOCK_TIMES, as an array of Slot, and are current at any moment. */
#include <dlfcn.h>
#include <fcntl.h>
#include <glib.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define N_SLOTS 65521

/* The mutex itself guards the fields after the first. */
typedef struct {
    GMutex *mutex;   /* atomic */
    guint64 locker;  /* where in its program the mutex was first locked */
    guint64 held_ns; /* includes one reading of the clock each time */
    guint64 since_ns;
} Slot;

static Slot *slots;
static void (*real_lock)(GMutex *);
static void (*real_unlock)(GMutex *);
static gboolean (*real_trylock)(GMutex *);
static void (*real_wait)(GCond *, GMutex *);
static gboolean (*real_wait_until)(GCond *, GMutex *, gint64);

__attribute__((constructor)) static void start(void)
{
    *(void **)&real_lock = dlsym(RTLD_NEXT, "g_mutex_lock");
    *(void **)&real_unlock = dlsym(RTLD_NEXT, "g_mutex_unlock");
    *(void **)&real_trylock = dlsym(RTLD_NEXT, "g_mutex_trylock");
    *(void **)&real_wait = dlsym(RTLD_NEXT, "g_cond_wait");
    *(void **)&real_wait_until = dlsym(RTLD_NEXT, "g_cond_wait_until");

    const char *path = getenv("LOCK_TIMES");
    int fd = path ? open(path, O_RDWR | O_CREAT, 0600) : -1;
    if (fd < 0 || ftruncate(fd, N_SLOTS * sizeof(Slot)) != 0)
        abort();
    slots = mmap(NULL, N_SLOTS * sizeof(Slot), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    close(fd);
}

static guint64 cpu_ns(void)
{
    struct timespec now = {0};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (guint64)now.tv_sec * 1000000000 + (guint64)now.tv_nsec;
}

static Slot *slot_of(GMutex *mutex)
{
    for (gsize i = 0; i < N_SLOTS; i++) {
        Slot *slot = &slots[((guintptr)mutex + i) % N_SLOTS];
        if (g_atomic_pointer_get(&slot->mutex) == mutex ||
            g_atomic_pointer_compare_and_exchange(&slot->mutex, NULL, mutex))
            return slot;
    }
    abort();
}

static void note_locked(GMutex *mutex, void *caller)
{
    Slot *slot = slot_of(mutex);
    Dl_info program;
    if (!slot->locker && dladdr(caller, &program))
        slot->locker = (guintptr)caller - (guintptr)program.dli_fbase;
    slot->since_ns = cpu_ns();
}

static void note_unlocking(GMutex *mutex)
{
    Slot *slot = slot_of(mutex);
    slot->held_ns += cpu_ns() - slot->since_ns;
}

void g_mutex_lock(GMutex *mutex)
{
    real_lock(mutex);
    note_locked(mutex, __builtin_return_address(0));
}

gboolean g_mutex_trylock(GMutex *mutex)
{
    if (!real_trylock(mutex))
        return FALSE;
    note_locked(mutex, __builtin_return_address(0));
    return TRUE;
}

void g_mutex_unlock(GMutex *mutex)
{
    note_unlocking(mutex);
    real_unlock(mutex);
}

void g_cond_wait(GCond *cond, GMutex *mutex)
{
    note_unlocking(mutex);
    real_wait(cond, mutex);
    note_locked(mutex, NULL);
}

gboolean g_cond_wait_until(GCond *cond, GMutex *mutex, gint64 end_time)
{
    note_unlocking(mutex);
    gboolean signalled = real_wait_until(cond, mutex, end_time);
    note_locked(mutex, NULL);
    return signalled;
}
