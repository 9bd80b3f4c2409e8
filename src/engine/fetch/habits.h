/* Habits: the names of the columns that each user has read most recently. They are stored with the
 * disk cache, and a pass over any file keeps those columns. Any thread may call. */
#pragma once

#include <sys/types.h>

#include "engine/disk/disk.h"
#include "engine/fetch/request.h"

#define HABITS_PER_USER 128
#define HABIT_USERS 64

typedef struct Habits Habits;

/* Without a disk, they last as long as the daemon. */
Habits *habits_new(Disk *disk);
void habits_free(Habits *habits);

/* The user has read a part of a bank of this dictionary. */
void habits_note(Habits *habits, uid_t user, const Dictionary *dictionary, BankPart part);

/* Fills the request's habitual columns, the most recent first. */
void habits_apply(Habits *habits, uid_t user, Request *request);

/* Stores the new ones, on top of what other daemons have stored meanwhile. */
void habits_save(Habits *habits);
