/* A list of habits for each user, so that none crowds out another's, and the text that stores them:
 * a line "USER 0 2 TIME BANK COLUMN" for each, the oldest first, with percent-encoded names. The
 * three numbers after the user are part of the format, and are not used. */
#include "engine/fetch/habits.h"

#include <string.h>
#include <time.h>

#define MAX_NAMES_LENGTH 96  /* so that all users' lines fit the stored text */
#define EVENTS_KEY "_events" /* the keys of other banks begin with a digit */
#define OFFSETS_NAME "-"
#define COLUMN_MARK "+"

typedef struct {
    gboolean is_unsaved;
    char names[]; /* "BANK COLUMN", as stored */
} Habit;

typedef struct {
    guint id;
    Lru *habits; /* by names */
} User;

struct Habits {
    Disk *disk;

    GMutex lock; /* guards the rest; never held across I/O */
    Lru *users;
    gboolean were_read;
    gboolean have_changed;
};

static void user_free(gpointer user)
{
    lru_free(((User *)user)->habits);
    g_free(user);
}

Habits *habits_new(Disk *disk)
{
    Habits *habits = g_new0(Habits, 1);
    habits->disk = disk;
    g_mutex_init(&habits->lock);
    habits->users = lru_new(g_int_hash, g_int_equal, user_free);
    return habits;
}

void habits_free(Habits *habits)
{
    lru_free(habits->users);
    g_mutex_clear(&habits->lock);
    g_free(habits);
}

/* Makes it the user's most recent. */
static void add_habit(Habits *habits, guint id, const char *names, gboolean is_unsaved)
{
    if (strlen(names) > MAX_NAMES_LENGTH)
        return;
    User *user = lru_use(habits->users, &id);
    if (!user) {
        user = g_memdup2(&(User){id, lru_new(g_str_hash, g_str_equal, g_free)}, sizeof *user);
        lru_add(habits->users, &user->id, user);
        lru_trim(habits->users, HABIT_USERS);
    }
    Habit *habit = g_malloc(sizeof *habit + strlen(names) + 1);
    habit->is_unsaved = is_unsaved;
    g_stpcpy(habit->names, names);
    lru_remove(user->habits, names);
    lru_add(user->habits, habit->names, habit);
    lru_trim(user->habits, HABITS_PER_USER);
}

/* Skips a line that is malformed. */
static void add_lines(Habits *habits, const char *text, gboolean are_unsaved)
{
    g_auto(GStrv) lines = g_strsplit(text ? text : "", "\n", -1);
    for (char **line = lines; *line; line++) {
        g_auto(GStrv) fields = g_strsplit(*line, " ", 5);
        guint64 user = 0;
        if (g_strv_length(fields) == 5 &&
            g_ascii_string_to_unsigned(fields[0], 10, 0, G_MAXUINT32, &user, NULL))
            add_habit(habits, user, fields[4], are_unsaved);
    }
}

static char *render(const Habits *habits, gboolean only_unsaved)
{
    GString *text = g_string_new(NULL);
    LruIter users = lru_iter(habits->users);
    for (const User *user; (user = lru_next(&users));) {
        LruIter iter = lru_iter(user->habits);
        for (const Habit *habit; (habit = lru_next(&iter));)
            if (habit->is_unsaved || !only_unsaved)
                g_string_append_printf(text, "%u 0 2 %ld %s\n", user->id, (long)time(NULL),
                                       habit->names);
    }
    return g_string_free(text, FALSE);
}

/* This daemon's new habits stay the most recent. */
static void take_stored(Habits *habits, const char *stored, gboolean stay_unsaved)
{
    g_autofree char *unsaved = render(habits, TRUE);
    add_lines(habits, stored, FALSE);
    add_lines(habits, unsaved, stay_unsaved);
    habits->were_read = TRUE;
}

static char *names_of(const Dictionary *dictionary, BankPart part)
{
    const HipoSchema *bank = part.bank;
    g_autofree char *key = g_uri_escape_string(
        bank->id == HIPO_ID_EVENTS ? EVENTS_KEY : dictionary_key(dictionary, bank), ":", FALSE);
    if (part.part == PART_OFFSETS)
        return g_strconcat(key, " " OFFSETS_NAME, NULL);
    g_autofree char *column = g_uri_escape_string(bank->columns[part.part - 1].name, NULL, FALSE);
    return g_strconcat(key, " " COLUMN_MARK, column, NULL);
}

/* Its bank is NULL if the dictionary lacks it. */
static BankPart find_names(const Dictionary *dictionary, const char *names)
{
    const char *space = strchr(names, ' ');
    g_autofree char *key = space ? g_uri_unescape_segment(names, space, NULL) : NULL;
    if (!key)
        return (BankPart){0};
    const HipoSchema *bank =
        g_str_equal(key, EVENTS_KEY) ? hipo_events_schema() : dictionary_find(dictionary, key);
    if (!bank || bank->id & HIPO_ID_COMPOSITE)
        return (BankPart){0};
    if (!g_str_has_prefix(space + 1, COLUMN_MARK))
        return (BankPart){bank, PART_OFFSETS};

    g_autofree char *column = g_uri_unescape_string(space + 1 + strlen(COLUMN_MARK), NULL);
    for (guint c = 0; column && c < bank->n_columns; c++)
        if (g_str_equal(column, bank->columns[c].name))
            return (BankPart){bank, part_of_column(c)};
    return (BankPart){0};
}

void habits_note(Habits *habits, uid_t user, const Dictionary *dictionary, BankPart part)
{
    if (part.bank->id & HIPO_ID_COMPOSITE)
        return;
    g_autofree char *names = names_of(dictionary, part);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&habits->lock);
    add_habit(habits, user, names, TRUE);
    habits->have_changed = TRUE;
}

void habits_apply(Habits *habits, uid_t user_id, Request *request)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&habits->lock);
    if (habits->disk && !habits->were_read) {
        g_mutex_unlock(&habits->lock);
        g_autofree char *stored = disk_read_habits(habits->disk);
        g_mutex_lock(&habits->lock);
        take_stored(habits, stored, TRUE);
    }

    g_autoptr(GSList) newest_first = NULL;
    const User *user = lru_peek(habits->users, &(guint){user_id});
    LruIter iter = user ? lru_iter(user->habits) : (LruIter){0};
    for (Habit *habit; (habit = lru_next(&iter));)
        newest_first = g_slist_prepend(newest_first, habit->names);
    for (const GSList *link = newest_first; link; link = link->next) {
        BankPart part = find_names(request->dictionary, link->data);
        if (part.bank)
            column_set_add(request->habitual, part.bank, part.part);
    }
}

static char *merge(gpointer data, const char *stored)
{
    Habits *habits = data;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&habits->lock);
    take_stored(habits, stored, FALSE);
    habits->have_changed = FALSE;
    return render(habits, FALSE);
}

void habits_save(Habits *habits)
{
    g_mutex_lock(&habits->lock);
    gboolean have_changed = habits->have_changed;
    g_mutex_unlock(&habits->lock);
    if (habits->disk && have_changed)
        disk_update_habits(habits->disk, merge, habits);
}
