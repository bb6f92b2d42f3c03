/* Lists each kernel of `peak` that this processor announces, and whether its sums are right. It is
 * small enough to be built for other processors within a test. */
#include <stdio.h>

#include "runner/peak/kernel.h"

static void check(const struct im_kernel *table, unsigned features) {
    for (const struct im_kernel *kernel = table; kernel->instructions; kernel++) {
        if (!(kernel->needs & ~features))
            printf("%s %s: %s\n", kernel->type, kernel->instructions,
                   im_kernel_is_right(kernel) ? "right" : "wrong");
    }
}

int main(void) {
    unsigned features = im_features_find();

    check(im_tuned_kernels, features);
    check(im_plain_kernels, features);
    if (features & IM_FEATURE_UNMEASURED)
        printf("faster instructions: announced\n");
    return 0;
}
