#include "simulator/driver/foreign_kernels.h"

#include "core/common/heap.h"
#include "simulator/driver/tensors.h"

/* How far to look for pointers in a struct whose size the kernel's name does not tell. */
enum { STRUCT_BYTES = 512 };

/* A tensor that nothing has written is an output. Any other may be an input that lacks its `const`, and keeps its bytes
 * unless the kernel's code stores through it. */
static void add_output(uint64_t address, const Parameter *parameter, void *outputs) {
    TensorBlock block = parameter->use == POINTER_IS_READ ? (TensorBlock){0} : tensors_find(address);
    if (!block.addresses.size)
        return;
    blanks_add(outputs, (Blank){block.addresses, .keeps_bytes = !block.is_new && parameter->use != POINTER_IS_WRITTEN});
    tensors_note_write(address);
}

static void add_new_tensor(uint64_t address, void *outputs) {
    add_output(address, &(Parameter){0}, outputs);
}

void foreign_kernel_find_outputs(Kernel *kernel, Blanks *outputs) {
    if (!signature_visit_words(code_signature_of(kernel), now.call, STRUCT_BYTES, add_output, outputs))
        tensors_visit_new(add_new_tensor, outputs);
}
