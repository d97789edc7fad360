#include "injector/sharing.h"

#include "core/common/heap.h"
#include "injector/call_target.h"

#include <sys/stat.h>

Import sharing_find_import(const Driver *driver, const Call *call) {
    Import import = {0};
    if (call->variant->call->kind == KIND_MAPPING) {
        CUmemAllocationProp prop;
        if (DRIVER_CALL(driver, cuMemGetAllocationPropertiesFromHandle, ARG(&prop), arg_handle(call)) == CUDA_SUCCESS &&
            prop.location.type == CU_MEM_LOCATION_TYPE_DEVICE)
            import = (Import){prop.location.id, arg_size(call)};
    } else if (residence_of(driver, arg_ptr(call)) != LIVES_PINNED) {
        static const CUpointer_attribute attributes[] = {CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
                                                         CU_POINTER_ATTRIBUTE_RANGE_SIZE};
        void *values[] = {&import.account, &import.bytes};
        DRIVER_CALL(driver, cuPointerGetAttributes, COUNT_OF(attributes), ARG(attributes), ARG(values), arg_ptr(call));
    }
    return account_is_device(import.account) ? import : (Import){0};
}

void descriptors_add(Descriptors *descriptors, int number) {
    struct stat file;
    for (size_t i = 0; i < descriptors->count; i++)
        if (descriptors->items[i].number == number)
            descriptors->items[i] = descriptors->items[--descriptors->count];
    if (fstat(number, &file) == 0)
        APPEND(descriptors->items, descriptors->count) = (struct Descriptor){number, file.st_dev, file.st_ino};
}

bool descriptor_is_open(const struct Descriptor *descriptor) {
    struct stat file;
    return fstat(descriptor->number, &file) == 0 && file.st_dev == descriptor->device &&
           file.st_ino == descriptor->inode;
}

void descriptors_forget_closed(Descriptors *descriptors, Budget *budget) {
    for (size_t i = descriptors->count; i-- > 0;) {
        const struct Descriptor *descriptor = &descriptors->items[i];
        if (descriptor_is_open(descriptor))
            continue;
        budget_close_descriptor(budget, descriptor->number);
        descriptors->items[i] = descriptors->items[--descriptors->count];
    }
}
