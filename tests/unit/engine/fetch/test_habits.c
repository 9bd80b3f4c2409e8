/* Whose habits are whose, and which are forgotten. */
#include "../fake.h"

#include "engine/fetch/habits.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Habits, habits_free)

static void note(const Fake *fake, Habits *habits, uid_t user, const char *bank, guint part)
{
    habits_note(habits, user, fake->file->dictionary, (BankPart){fake_bank(fake, bank), part});
}

/* Of a bank that the file lacks. */
static void note_others(const Fake *fake, Habits *habits, uid_t user, guint first, guint count)
{
    for (guint i = first; i < first + count; i++) {
        g_autofree char *name = g_strdup_printf("c%u", i);
        HipoSchema bank = {"_events", "", HIPO_ID_EVENTS, 1, &(HipoColumn){name}};
        habits_note(habits, user, fake->file->dictionary, (BankPart){&bank, part_of_column(0)});
    }
}

static gboolean is_habit(const Fake *fake, Habits *habits, uid_t user, const char *bank, guint part)
{
    g_autoptr(Request) request = request_new(fake->file->dictionary, BREADTH_USUAL);
    habits_apply(habits, user, request);
    column_set_add(request->columns, fake_bank(fake, bank), part);
    return column_set_contains(request->habitual, request->columns);
}

static void habits_are_the_columns_that_were_read_most_recently(void **state)
{
    g_autoptr(Habits) habits = habits_new(NULL);
    note(*state, habits, 5, "Big", 1);
    note(*state, habits, 5, "Big", 2);
    note_others(*state, habits, 5, 0, HABITS_PER_USER - 2);
    assert_false(is_habit(*state, habits, 5, "Big", 3));
    note(*state, habits, 5, "Big", 1);
    assert_true(is_habit(*state, habits, 5, "Big", 2));
    note_others(*state, habits, 5, HABITS_PER_USER, 1);
    assert_true(is_habit(*state, habits, 5, "Big", 1));
    assert_false(is_habit(*state, habits, 5, "Big", 2));
}

static void one_user_neither_gets_nor_displaces_the_habits_of_another(void **state)
{
    g_autoptr(Habits) habits = habits_new(NULL);
    note(*state, habits, 5, "Big", 1);
    note_others(*state, habits, 6, 0, 1000);
    note(*state, habits, 6, "Mid", 1);
    assert_true(is_habit(*state, habits, 5, "Big", 1));
    assert_false(is_habit(*state, habits, 5, "Mid", 1));
    assert_false(is_habit(*state, habits, 6, "Big", 1));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(habits_are_the_columns_that_were_read_most_recently),
        cmocka_unit_test(one_user_neither_gets_nor_displaces_the_habits_of_another),
    };
    return cmocka_run_group_tests(tests, fake_setup, fake_teardown);
}
