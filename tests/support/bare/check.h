/* Stands in for Check's assertions in a cross build, where the target's Check is not installed. */
#ifndef TCEMU_TESTS_BARE_CHECK_H
#define TCEMU_TESTS_BARE_CHECK_H

#define ck_assert(condition) REQUIRE(condition, "%s", #condition)
#define ck_assert_int_eq(x, y) ck_assert((intmax_t)(x) == (intmax_t)(y))
#define ck_assert_uint_eq(x, y) ck_assert((uintmax_t)(x) == (uintmax_t)(y))
#define ck_assert_uint_gt(x, y) ck_assert((uintmax_t)(x) > (uintmax_t)(y))
#define ck_assert_str_eq(x, y) ck_assert(strcmp(x, y) == 0)
#define ck_assert_mem_eq(x, y, size) ck_assert(memcmp(x, y, size) == 0)

#endif
