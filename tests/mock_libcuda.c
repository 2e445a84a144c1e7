/* A stand-in for NVIDIA's driver, so that the cuda device compiles its kernels without a GPU.
 * It prints the name of each kernel that is loaded, and does nothing else. */
#include <stdio.h>
#include <stdlib.h>

static int setting(const char *name)
{
    const char *value = getenv(name);
    return value ? (int)strtol(value, nullptr, 10) : 0;
}

#define SUCCEEDS(name) \
    int name()         \
    {                  \
        return 0;      \
    }

#define ANSWERS(name, type, value) \
    int name(type out[1])          \
    {                              \
        *out = (value);            \
        return 0;                  \
    }

/* clang-format off */
SUCCEEDS(cuCtxSetCurrent) SUCCEEDS(cuCtxSynchronize) SUCCEEDS(cuMemHostRegister_v2) SUCCEEDS(cuMemHostUnregister)
SUCCEEDS(cuMemcpyHtoDAsync_v2) SUCCEEDS(cuMemcpyDtoHAsync_v2) SUCCEEDS(cuMemcpy2DAsync_v2)
SUCCEEDS(cuMemsetD8Async) SUCCEEDS(cuEventCreate) SUCCEEDS(cuEventRecord) SUCCEEDS(cuEventSynchronize)
SUCCEEDS(cuLinkCreate_v2) SUCCEEDS(cuLinkAddData_v2) SUCCEEDS(cuLinkAddFile_v2) SUCCEEDS(cuLinkDestroy)
SUCCEEDS(cuEventQuery) SUCCEEDS(cuEventElapsedTime) SUCCEEDS(cuStreamCreate) SUCCEEDS(cuStreamQuery)
SUCCEEDS(cuStreamSynchronize) SUCCEEDS(cuFuncSetAttribute)
SUCCEEDS(cuFuncGetAttribute) SUCCEEDS(cuMemFree_v2) SUCCEEDS(cuGetErrorString) SUCCEEDS(cuStreamWaitEvent)
ANSWERS(cuDriverGetVersion, int, setting("MOCK_DRIVER"))
ANSWERS(cuDeviceGetCount, int, 1)
ANSWERS(cuDeviceGet, int, 0)
ANSWERS(cuModuleLoadData, size_t, 1)
ANSWERS(cuPointerGetAttribute, int, 0)
ANSWERS(cuDeviceGetName, char, 0)
ANSWERS(cuDevicePrimaryCtxRetain, size_t, 1)
ANSWERS(cuCtxGetCurrent, size_t, 1)
ANSWERS(cuMemHostGetDevicePointer_v2, size_t, 256)
ANSWERS(cuMemAlloc_v2, size_t, 256)
    /* clang-format on */

    int cuInit()
{
    return setting("MOCK_INIT_ERROR");
}

int cuLaunchKernelEx()
{
    return setting("MOCK_LAUNCH_ERROR");
}

int cuGetErrorName(int error, const char **name)
{
    *name = "CUDA_ERROR_FROM_THE_MOCK";
    return 0;
}

int cuDeviceGetAttribute(int *out, int attribute)
{
    enum { MAJOR = 75, MINOR = 76, PROCESSORS = 132 };
    int architecture = setting("MOCK_ARCHITECTURE");
    *out = attribute == MAJOR   ? architecture / 10
           : attribute == MINOR ? architecture % 10
                                : PROCESSORS;
    return 0;
}

int cuMemGetInfo_v2(size_t *free_bytes, size_t *total_bytes)
{
    *free_bytes = *total_bytes = (size_t)80 << 30;
    return 0;
}

int cuModuleGetFunction(void **out, void *module, const char *name)
{
    *out = module;
    puts(name);
    return fflush(stdout);
}

int cuLinkComplete(void *linker, const char **image, size_t *nbytes)
{
    *image = "";
    *nbytes = 1;
    return 0;
}
