#include "scratch.h"

#include "tool/editor_text.h"
#include "tool/patch.h"

#define TEXT(literal) (&(struct buffer){.data = (char *)(literal), .size = strlen(literal)})

static void a_replacement_keeps_all_else(void **state)
{
    static const char *const rows[][4] = {
        {"a\nb\nc", "b", "x\ny", "a\nx\ny\nc"},
        {"a\r\nb\r\nc\r\n", "a\nb", "x\ny\nz", "x\r\ny\r\nz\r\nc\r\n"},
        {"a\r\nb\r\n", "a\r\nb", "x\r\ny", "x\r\ny\r\n"},
        {"a\r\nb\r\n", "\nb", "", "a\r\n"},
        {"a\r\nb\nc\n", "c", "d", "a\r\nb\nd\n"},
        {"\xff\xfe a \xe9", "a", "b", "\xff\xfe b \xe9"},
        {"a", "a", "", ""},
    };
    struct error err;

    (void)state;
    for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
        cleanup(edit_free) struct edit edit = {0};

        assert_int_equal(editor_replace(TEXT(rows[i][0]), rows[i][1], rows[i][2], &edit, &err), 0);
        assert_string_equal(buffer_text(&edit.content), rows[i][3]);
    }
}

static void a_replacement_needs_one_match(void **state)
{
    struct edit edit = {0};
    struct error err;

    (void)state;
    assert_int_equal(editor_replace(TEXT("a\nb\na\n"), "a", "", &edit, &err), -ENOTUNIQ);
    assert_has(err.text, "2 times, at lines 1, 3");
    assert_int_equal(editor_replace(TEXT("aaa"), "aa", "", &edit, &err), -ENOTUNIQ);
    assert_int_equal(editor_replace(&(struct buffer){0}, "a", "", &edit, &err), -ENOENT);
    assert_int_equal(editor_replace(TEXT("a"), "", "b", &edit, &err), -EINVAL);
}

static void an_insertion_is_whole_lines(void **state)
{
    static const struct {
        const char *file;
        int after;
        const char *text, *result;
    } rows[] = {
        {"a\nb\n", 0, "x", "x\na\nb\n"},
        {"a\nb\n", 2, "x\n", "a\nb\nx\n"},
        {"a\nb", 2, "x\n", "a\nb\nx"},
        {"a\r\nb", 2, "x", "a\r\nb\r\nx"},
        {"a\r\nb", 1, "x\ny", "a\r\nx\r\ny\r\nb"},
        {"", 0, "x", "x\n"},
        {"a\n", 1, "", "a\n\n"},
    };
    struct error err;

    (void)state;
    for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
        cleanup(edit_free) struct edit edit = {0};

        assert_int_equal(
            editor_insert(TEXT(rows[i].file), rows[i].after, rows[i].text, &edit, &err), 0);
        assert_string_equal(buffer_text(&edit.content), rows[i].result);
    }
    assert_int_equal(editor_insert(TEXT("a\n"), 2, "x", &(struct edit){0}, &err), -ERANGE);
    assert_int_equal(editor_insert(TEXT("a\n"), -1, "x", &(struct edit){0}, &err), -ERANGE);
}

static void a_view_is_numbered_text_and_says_where_it_is_cut(void **state)
{
    cleanup(buffer_free) struct buffer file = {0};
    cleanup(buffer_free) struct buffer out = {0};

    (void)state;
    buffer_add(&file, "a\n\xff\0\r\n\nd", 8);
    editor_show(&file, 2, 9, &out);
    assert_string_equal(out.data, "     2\t\\xff\\x00\n     3\t\n     4\td\n");
    for (int i = 0; i < EDITOR_VIEW_MAX; i++)
        buffer_puts(&file, "line\n");
    editor_show(&file, 1, SIZE_MAX, &out);
    assert_has(out.data, "Use view_range [");
    assert_true(out.size < EDITOR_VIEW_MAX + 200);
}

static void a_patch_changes_only_its_lines(void **state)
{
    /* The file, the diff, and the new file or NULL. */
    static const char *const rows[][3] = {
        {"a\nb\nc\n", "@@\n a\n-b\n+x\n+y\n c\n", "a\nx\ny\nc\n"},
        {"f\n x\ng\n x\n", "@@ g\n- x\n+ y", "f\n x\ng\n y\n"},
        {"f\nx\nz\n", "@@ f\n-x\n@@ f\n-z", "f\n"},
        {"f\nx\n", "@@ f\n f\n-x", "f\n"},
        {"f\nx\n", "@@ f\n+new", "f\nnew\nx\n"},
        {"x\nx\n", "-x\n+y\n*** End of File\n*** End Patch\n", "x\ny\n"},
        {"a\r\n\r\nb\r\n", " a\n\n-b\n+c", "a\r\n\r\nc\r\n"},
        {"\ta \n\xff\n", " a\n+b", "\ta \nb\n\xff\n"},
        {" a\na\n", "-a", " a\n"},
        {"a", "+b", "a\nb\n"},
        {"", "@@\n+b", "b\n"},
        {"a\n", "-b", NULL},
        {"a\n", "@@ absent\n+b", NULL},
        {"a\n", "a", NULL},
        {"a\n", "", NULL},
    };
    struct error err;

    (void)state;
    for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
        cleanup(buffer_free) struct buffer out = {0};

        assert_int_equal(patch_apply(TEXT(rows[i][0]), rows[i][1], &out, &err),
                         rows[i][2] ? 0 : -EINVAL);
        if (rows[i][2])
            assert_string_equal(buffer_text(&out), rows[i][2]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_replacement_keeps_all_else),
        cmocka_unit_test(a_replacement_needs_one_match),
        cmocka_unit_test(an_insertion_is_whole_lines),
        cmocka_unit_test(a_patch_changes_only_its_lines),
        cmocka_unit_test(a_view_is_numbered_text_and_says_where_it_is_cut),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
