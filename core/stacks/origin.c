#include "core/stacks/origin.h"

#include "core/common/heap.h"
#include "core/common/text.h"

#include <fnmatch.h>

/* The first glob that fits decides. One without a slash is for the file's name alone. */
static const struct {
    const char *glob;
    CodeOrigin origin;
} origins[] = {{"libcupti.so*", ORIGIN_NVIDIA_TOOL},
               {"libnvJitLink.so*", ORIGIN_NVIDIA_TOOL},
               {"libnvrtc*.so*", ORIGIN_NVIDIA_TOOL},
               {"libnvfatbin.so*", ORIGIN_NVIDIA_TOOL},
               {"libnvvm.so*", ORIGIN_NVIDIA_TOOL},
               {"libnvperf_*.so*", ORIGIN_NVIDIA_TOOL},
               {"libcublas*.so*", ORIGIN_NVIDIA_LIBRARY},
               {"libcudnn*.so*", ORIGIN_NVIDIA_LIBRARY},
               {"libcufft*.so*", ORIGIN_NVIDIA_LIBRARY},
               {"libcufile*.so*", ORIGIN_NVIDIA_LIBRARY},
               {"libcurand.so*", ORIGIN_NVIDIA_LIBRARY},
               {"libcusolver*.so*", ORIGIN_NVIDIA_LIBRARY},
               {"libcusparse*.so*", ORIGIN_NVIDIA_LIBRARY},
               {"libcutensor*.so*", ORIGIN_NVIDIA_LIBRARY},
               {"libnccl.so*", ORIGIN_NVIDIA_LIBRARY},
               {"libnpp*.so*", ORIGIN_NVIDIA_LIBRARY},
               {"libnvinfer*.so*", ORIGIN_NVIDIA_LIBRARY},
               {"libnvjpeg*.so*", ORIGIN_NVIDIA_LIBRARY},
               {"libnvshmem*.so*", ORIGIN_NVIDIA_LIBRARY},
               {"python[0-9.]*", ORIGIN_PYTHON},
               {"python", ORIGIN_PYTHON},
               {"libpython[0-9]*", ORIGIN_PYTHON},
               {"*/site-packages/*", ORIGIN_PYTHON},
               {"*/dist-packages/*", ORIGIN_PYTHON},
               {"*/lib-dynload/*", ORIGIN_PYTHON},
               {"libffi.so*", ORIGIN_INSTALLED},
               {"libc.so*", ORIGIN_INSTALLED},
               {"libcudart.so*", ORIGIN_INSTALLED},
               {"/lib/*", ORIGIN_INSTALLED},
               {"/lib64/*", ORIGIN_INSTALLED},
               {"/usr/bin/*", ORIGIN_INSTALLED},
               {"/usr/lib/*", ORIGIN_INSTALLED},
               {"/usr/lib64/*", ORIGIN_INSTALLED},
               {"/usr/local/cuda*/*", ORIGIN_INSTALLED},
               {"/opt/cuda/*", ORIGIN_INSTALLED}};

CodeOrigin code_origin(const char *path) {
    for (size_t i = 0; i < COUNT_OF(origins); i++) {
        const char *glob = origins[i].glob;
        if (fnmatch(glob, text_file_name(glob) == glob ? text_file_name(path) : path, 0) == 0)
            return origins[i].origin;
    }
    return ORIGIN_OWN;
}

void line_survey_add(LineSurvey *survey, const Frame *frames, size_t count, size_t site) {
    for (size_t depth = 0; depth < count && !survey->has_lines && !survey->is_python; depth++) {
        const Frame *frame = &frames[depth];
        CodeOrigin origin = code_origin(frame->module);
        survey->is_python |= origin == ORIGIN_PYTHON;
        if (origin != ORIGIN_OWN || !*frame->module || frame_is_in_runtime(frame))
            continue;
        survey->has_lines |= frame->line != 0;
        survey->has_bare_site |= depth == site;
    }
}
