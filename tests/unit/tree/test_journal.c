/* The journal: which lines it keeps, and whose they are. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <string.h>

#include "tree/journal.h"

#define ADA 61001
#define BOB 61002

/* The lines without their times, joined by "|". */
static void assert_shown(Journal *journal, uid_t guest, const char *expected)
{
    Caller caller = {.user = {.uid = guest, .gid = guest}, .is_guest = guest != 0};
    g_autoptr(GBytes) bytes = journal_render(journal, JOURNAL_ALL, &caller);
    g_autofree char *text = g_strndup(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes));
    g_autoptr(GRegex) stamp = g_regex_new("^[-0-9]+T[:0-9]+Z (.*)\\n", G_REGEX_MULTILINE, 0, NULL);
    g_autofree char *shown = g_regex_replace(stamp, text, -1, 0, "\\1|", 0, NULL);
    assert_string_equal(shown, expected);
}

static void a_repeated_line_becomes_the_latest(void **state G_GNUC_UNUSED)
{
    g_autoptr(Journal) journal = journal_new();
    journal_add_note(journal, "one\n");
    journal_add_note(journal, "two");
    journal_add_note(journal, "one\n");
    assert_shown(journal, 0, "two|one\\x0a|");
    assert_shown(journal, ADA, "");
}

static void a_complaint_is_for_whoever_gave_the_name(void **state G_GNUC_UNUSED)
{
    g_autoptr(Journal) journal = journal_new();
    journal_add_for(journal, JOURNAL_HINT, "http://h/a: ada's name", ADA);
    journal_add_note(journal, "http://h/a: damage");
    assert_shown(journal, ADA, "http://h/a: ada's name|http://h/a: damage|");
    assert_shown(journal, BOB, "http://h/a: damage|");
}

static void a_note_about_many_files_is_for_no_guest(void **state G_GNUC_UNUSED)
{
    g_autoptr(Journal) journal = journal_new();
    journal_set_top_folder(journal, "http://h/a and 1 more");
    journal_add_note(journal, "http://h/a and 1 more: a bank of a local file");
    journal_add_note(journal, "/: a file below");
    assert_shown(journal, ADA, "");
}

static void complaints_push_out_only_each_other(void **state G_GNUC_UNUSED)
{
    g_autoptr(Journal) journal = journal_new();
    journal_add_note(journal, "http://h/a: damage");
    journal_add_for(journal, JOURNAL_HINT, "ada's name", ADA);
    for (guint i = 0; i < JOURNAL_LINES; i++) {
        assert_shown(journal, ADA, "http://h/a: damage|ada's name|");
        g_autofree char *text = g_strdup_printf("name %u", i);
        journal_add_for(journal, JOURNAL_HINT, text, BOB);
    }
    assert_shown(journal, ADA, "http://h/a: damage|");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_repeated_line_becomes_the_latest),
        cmocka_unit_test(a_complaint_is_for_whoever_gave_the_name),
        cmocka_unit_test(a_note_about_many_files_is_for_no_guest),
        cmocka_unit_test(complaints_push_out_only_each_other),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
