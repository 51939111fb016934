/* Each kind of floating-point case, as distributions for a, b and c. */
#ifndef TCEMU_RECORD_KINDS_H
#define TCEMU_RECORD_KINDS_H

#include "record/corner_cases.h"
#include "record/draw.h"

struct recipe {
    /* Given. */
    uint64_t *random;
    int products; /* in one result, not counting a sparse instruction's zeros */
    struct float_layout a_type, b_type, c_type, d_type;
    bool scales_have_range; /* they are ue8m0, and can take products to the ends of d's range */

    /* Chosen. */
    struct draw a, b, c;
    struct draw large_a, large_b; /* for the products that the counts below single out */
    int large_products;
    int cancelling_pairs;
    bool c_cancels_a_product;
    int scale_exponent; /* the two block scales of a product multiply it by about 2 to this power */
    int scale_spread;   /* how far each may stray from its half of that */
};

void recipe_choose(struct recipe *recipe, enum case_kind kind);

#endif
