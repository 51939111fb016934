/* A plan is what a GEMM kernel does around the instruction. docs/reference/plans.md defines its
 * parameters.
 */
#ifndef TCEMU_PLAN_H
#define TCEMU_PLAN_H

#include <tcemu/model.h>

TCEMU_BEGIN_DECLS

/* Holds any plan in words. */
#define TCEMU_PLAN_TEXT_SIZE 1024

typedef struct tcemu_plan tcemu_plan;

/* Makes a copy of `base`, or for NULL, the bare instruction: one chain over k that starts from C.
 */
TCEMU_API tcemu_status tcemu_plan_create(const tcemu_plan *base, tcemu_plan **plan,
                                         tcemu_error *error);
TCEMU_API void tcemu_plan_free(tcemu_plan *plan);

/* These behave as their namesakes in unit.h do. */
TCEMU_API const tcemu_parameter *tcemu_plan_parameter(size_t index);
TCEMU_API tcemu_status tcemu_plan_set(tcemu_plan *plan, const char *name, const char *value,
                                      tcemu_error *error);
TCEMU_API tcemu_status tcemu_plan_get(const tcemu_plan *plan, const char *name,
                                      char value[TCEMU_VALUE_SIZE], tcemu_error *error);

/* The named plans, then NULL. cuBLAS's depends on the call, and comes from library.h. */
TCEMU_API const char *tcemu_plan_name(size_t index);

/* What that plan stands for, beginning with its evidence, as in "literature: ...". */
TCEMU_API const char *tcemu_plan_source(size_t index);

/* Applies words such as "triton,splits=4", apart by commas or spaces, from left to right. A name
 * sets every parameter. After a failure the plan is as it was. */
TCEMU_API tcemu_status tcemu_plan_apply(tcemu_plan *plan, const char *text, tcemu_error *error);

/* Writes words that tcemu_plan_apply turns back into this plan: the nearest named plan, and what
 * differs from it. */
TCEMU_API void tcemu_plan_describe(const tcemu_plan *plan, char text[TCEMU_PLAN_TEXT_SIZE]);

TCEMU_END_DECLS
#endif
