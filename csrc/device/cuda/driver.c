/* The cuda device, on the driver API. It uses the primary context and the legacy default stream,
 * so that its work is ordered with CuPy's and PyTorch's. */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/host.h"
#include "base/pages.h"
#include "device/cuda/cuda.h"
#include "kernels/sources.h"

GM_CUDA_CONSTANTS(GM_DECLARE_CONSTANT)
GM_CUDA_STRUCTS(GM_DECLARE_STRUCT)

static struct {
    GM_CUDA_FUNCTIONS(GM_SYMBOL_FIELD)
} driver;

#define RESTART ". No library can use this GPU again until Python is restarted"

/* Some errors ruin the context, and surface in a later call than the one that caused them. */
static const char *consequence_of(CUresult result)
{
    if (result == CUDA_ERROR_ILLEGAL_ADDRESS || result == CUDA_ERROR_ASSERT ||
        result == CUDA_ERROR_TENSOR_MEMORY_LEAK ||
        (result >= CUDA_ERROR_HARDWARE_STACK_ERROR && result <= CUDA_ERROR_LAUNCH_FAILED))
        return RESTART ". An earlier kernel has crashed; if it was from gpumat.kernel(), run it "
                       "with check=True";
    if (result == CUDA_ERROR_LAUNCH_TIMEOUT)
        return RESTART ". A GPU that drives a display stops any kernel that runs for seconds";
    return result == CUDA_ERROR_CONTAINED || result == CUDA_ERROR_MPS_CLIENT_TERMINATED ||
                   result == CUDA_ERROR_EXTERNAL_DEVICE
               ? RESTART
               : "";
}

static gm_status report(CUresult result, const char *function)
{
    const char *name = "an unknown error", *meaning = "";
    driver.cuGetErrorName(result, &name);
    driver.cuGetErrorString(result, &meaning);
    return gm_fail(result == CUDA_ERROR_OUT_OF_MEMORY ? GM_ERR_MEMORY : GM_ERR_RUNTIME,
                   "%s failed with %s: %s%s", function, name, meaning, consequence_of(result));
}

static gm_status check(CUresult result, const char *function)
{
    return result ? report(result, function) : GM_OK;
}

#define CALL(function, ...) check(driver.function(__VA_ARGS__), #function)

static CUdeviceptr pointer_to(gm_address address)
{
    return (uintptr_t)address.handle + (CUdeviceptr)address.offset;
}

static gm_status cuda_enter(gm_device *device)
{
    gm_cuda *cuda = (gm_cuda *)device;
    GM_TRY(CALL(cuCtxGetCurrent, &cuda->displaced));
    return cuda->displaced == cuda->context ? GM_OK : CALL(cuCtxSetCurrent, cuda->context);
}

static void cuda_leave(gm_device *device)
{
    gm_cuda *cuda = (gm_cuda *)device;
    if (cuda->displaced && cuda->displaced != cuda->context)
        driver.cuCtxSetCurrent(cuda->displaced);
}

static gm_status cuda_alloc(gm_device *device, void **handle, int64_t nbytes)
{
    CUdeviceptr pointer;
    GM_TRY(CALL(cuMemAlloc_v2, &pointer, (size_t)nbytes));
    *handle = (void *)(uintptr_t)pointer;
    return GM_OK;
}

static void cuda_release(gm_device *device, void *handle, int64_t nbytes)
{
    driver.cuStreamSynchronize(nullptr); /* queued work may still use the block */
    driver.cuMemFree_v2((uintptr_t)handle);
}

static gm_status cuda_memory(gm_device *device, int64_t *free_bytes, int64_t *total_bytes)
{
    return CALL(cuMemGetInfo_v2, (size_t *)free_bytes, (size_t *)total_bytes);
}

static gm_status cuda_set_all_bits(gm_device *device, void *handle, int64_t nbytes)
{
    return CALL(cuMemsetD8Async, (uintptr_t)handle, 0xff, (size_t)nbytes, nullptr);
}

static gm_status cuda_pin(gm_device *device, void *host, int64_t nbytes)
{
    return CALL(cuMemHostRegister_v2, host, (size_t)nbytes,
                CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP);
}

static void cuda_unpin(gm_device *device, void *host)
{
    driver.cuMemHostUnregister(host);
}

/* Registering huge pages is over ten times as quick as cuMemHostAlloc. */
static gm_status cuda_alloc_staging(gm_device *device, void **host, int64_t nbytes)
{
    void *pages = gm_pages_alloc(nbytes);
    if (!pages)
        return gm_fail(GM_ERR_MEMORY, "out of host memory for staging a transfer");
    gm_status status = cuda_pin(device, pages, nbytes);
    if (status)
        gm_pages_release(pages, nbytes);
    else
        *host = pages;
    return status;
}

static gm_status cuda_map_staging(gm_device *device, void **handle, void *host)
{
    return CALL(cuMemHostGetDevicePointer_v2, (CUdeviceptr *)handle, host, 0);
}

static gm_status cuda_select_queue(gm_device *device, gm_queue queue)
{
    gm_cuda *cuda = (gm_cuda *)device;
    if (queue == GM_QUEUE_SIDE && !cuda->side_stream)
        GM_TRY(CALL(cuStreamCreate, &cuda->side_stream, CU_STREAM_NON_BLOCKING));
    cuda->stream = queue == GM_QUEUE_SIDE ? cuda->side_stream : nullptr;
    return GM_OK;
}

static CUstream stream_of(const gm_device *device)
{
    return ((const gm_cuda *)device)->stream;
}

static gm_status cuda_upload(gm_device *device, const gm_rect *to, const void *from)
{
    if (to->rows == 1)
        return CALL(cuMemcpyHtoDAsync_v2, pointer_to(to->start), from, (size_t)to->row_bytes,
                    stream_of(device));
    CUDA_MEMCPY2D copy = {.srcMemoryType = CU_MEMORYTYPE_HOST,
                          .srcHost = from,
                          .srcPitch = (size_t)to->row_bytes,
                          .dstMemoryType = CU_MEMORYTYPE_DEVICE,
                          .dstDevice = pointer_to(to->start),
                          .dstPitch = (size_t)to->pitch_bytes,
                          .WidthInBytes = (size_t)to->row_bytes,
                          .Height = (size_t)to->rows};
    return CALL(cuMemcpy2DAsync_v2, &copy, stream_of(device));
}

static gm_status cuda_download(gm_device *device, void *to, const gm_rect *from)
{
    if (from->rows == 1)
        return CALL(cuMemcpyDtoHAsync_v2, to, pointer_to(from->start), (size_t)from->row_bytes,
                    stream_of(device));
    CUDA_MEMCPY2D copy = {.srcMemoryType = CU_MEMORYTYPE_DEVICE,
                          .srcDevice = pointer_to(from->start),
                          .srcPitch = (size_t)from->pitch_bytes,
                          .dstMemoryType = CU_MEMORYTYPE_HOST,
                          .dstHost = to,
                          .dstPitch = (size_t)from->row_bytes,
                          .WidthInBytes = (size_t)from->row_bytes,
                          .Height = (size_t)from->rows};
    return CALL(cuMemcpy2DAsync_v2, &copy, stream_of(device));
}

static gm_status record(CUevent *event, unsigned flags, CUstream stream)
{
    if (!*event)
        GM_TRY(CALL(cuEventCreate, event, flags));
    return CALL(cuEventRecord, *event, stream);
}

static gm_status cuda_set_fence(gm_device *device, int fence)
{
    return record(&((gm_cuda *)device)->fences[fence], CU_EVENT_DISABLE_TIMING, stream_of(device));
}

static gm_status answer(bool *is_done, CUresult result)
{
    *is_done = !result;
    return result == CUDA_ERROR_NOT_READY ? GM_OK : check(result, "work on the GPU");
}

static gm_status cuda_query_fence(gm_device *device, int fence, bool *has_passed)
{
    CUevent event = ((gm_cuda *)device)->fences[fence];
    return answer(has_passed, event ? driver.cuEventQuery(event) : 0);
}

static gm_status cuda_queue_behind(gm_device *device, int fence)
{
    CUevent event = ((gm_cuda *)device)->fences[fence];
    return event ? CALL(cuStreamWaitEvent, stream_of(device), event, 0) : GM_OK;
}

static gm_status cuda_query_idle(gm_device *device, bool *is_idle)
{
    return answer(is_idle, driver.cuStreamQuery(stream_of(device)));
}

static gm_status cuda_wait(gm_device *device)
{
    return CALL(cuStreamSynchronize, stream_of(device));
}

static gm_status cuda_stamp(gm_device *device, int number)
{
    return record(&((gm_cuda *)device)->stamps[number], 0, nullptr);
}

static gm_status cuda_time_between(gm_device *device, int first, int second, double *seconds)
{
    const CUevent *stamps = ((gm_cuda *)device)->stamps;
    float milliseconds;
    GM_TRY(CALL(cuEventSynchronize, stamps[second]));
    GM_TRY(CALL(cuEventElapsedTime, &milliseconds, stamps[first], stamps[second]));
    *seconds = milliseconds / 1e3;
    return GM_OK;
}

static gm_status cuda_order_streams(gm_device *device, void *first, void *then)
{
    CUevent *event = &((gm_cuda *)device)->fences[GM_FENCE_SPARE];
    GM_TRY(record(event, CU_EVENT_DISABLE_TIMING, first));
    return CALL(cuStreamWaitEvent, then, *event, 0);
}

static void cuda_wait_for_streams(gm_device *device)
{
    driver.cuCtxSynchronize(); /* an error stays, for the next call to report */
}

gm_status gm_cuda_load(void *table, const gm_cuda *cuda, const char *library,
                       const char *const *names)
{
    char path[PATH_MAX];
    GM_TRY(gm_host.find_library(path, sizeof path, library, cuda->driver_major));
    return gm_library_load(table, path, names);
}

static gm_status link_with(gm_text *binary, CUlinkState linker, const gm_text *image, bool is_ptx,
                           const char *library)
{
    void *linked;
    size_t nbytes;
    GM_TRY(CALL(cuLinkAddData_v2, linker, is_ptx ? CU_JIT_INPUT_PTX : CU_JIT_INPUT_CUBIN,
                image->data, image->length, "module", 0, nullptr, nullptr));
    GM_TRY(CALL(cuLinkAddFile_v2, linker, CU_JIT_INPUT_LIBRARY, library, 0, nullptr, nullptr));
    GM_TRY(CALL(cuLinkComplete, linker, &linked, &nbytes));
    char *room = gm_text_extend(binary, nbytes);
    if (!room)
        return gm_fail_host_memory();
    memcpy(room, linked, nbytes);
    return GM_OK;
}

gm_status gm_cuda_link(gm_text *binary, const gm_cuda *cuda, const gm_text *image, bool is_ptx)
{
    char library[PATH_MAX];
    CUlinkState linker;
    GM_TRY(gm_host.find_library(library, sizeof library, "cudadevrt", cuda->driver_major));
    GM_TRY(CALL(cuLinkCreate_v2, 0, nullptr, nullptr, &linker));
    gm_status status = link_with(binary, linker, image, is_ptx, library);
    driver.cuLinkDestroy(linker);
    return status;
}

static gm_status cuda_load_module(gm_device *device, void **module, const void *image)
{
    return CALL(cuModuleLoadData, module, image);
}

static gm_status cuda_find_function(gm_device *device, gm_kernel *kernel, void *module,
                                    const char *symbol)
{
    return CALL(cuModuleGetFunction, &kernel->function, module, symbol);
}

static gm_status allow_shared(const gm_kernel *kernel, int nbytes)
{
    return CALL(cuFuncSetAttribute, kernel->function,
                CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, nbytes);
}

static gm_status cuda_launch_function(gm_device *device, const gm_kernel *kernel,
                                      const gm_grid *grid, const void **values)
{
    if (grid->shared_bytes && allow_shared(kernel, (int)grid->shared_bytes))
        return gm_fail(GM_ERR_VALUE, "the %s cannot give this kernel %u bytes of shared memory",
                       device->model, grid->shared_bytes);
    const unsigned *groups = grid->groups, *threads = grid->threads;
    CUlaunchConfig config = {groups[0],  groups[1],  groups[2],         threads[0],
                             threads[1], threads[2], grid->shared_bytes};
    return CALL(cuLaunchKernelEx, &config, kernel->function, (void **)values, nullptr);
}

static gm_status cuda_load(gm_device *device, gm_kernel *kernel, const gm_text *binary,
                           const char *name)
{
    CUmodule module;
    GM_TRY(cuda_load_module(device, &module, binary->data));
    GM_TRY(cuda_find_function(device, kernel, module, name));
    /* Only code built for sm_90 or later has the wait in begin_kernel. */
    int built_for = 0;
    GM_TRY(CALL(cuFuncGetAttribute, &built_for, CU_FUNC_ATTRIBUTE_PTX_VERSION, kernel->function));
    kernel->starts_early = built_for >= 90;
    return kernel->shared_bytes ? allow_shared(kernel, kernel->shared_bytes) : GM_OK;
}

static gm_status cuda_launch(gm_device *device, const gm_kernel *kernel, const gm_launch *launch)
{
    void *arguments[GM_MAX_HANDLES + 1];
    for (int i = 0; i < launch->handle_count; i++)
        arguments[i] = (void *)&launch->handles[i];
    arguments[launch->handle_count] = (void *)launch->params;
    /* See begin_kernel in kernels/cuda/prelude.cu. */
    CUlaunchAttribute overlap = {CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION, {{1}}};
    CUlaunchConfig config = {
        (unsigned)launch->groups,       1,       1,        (unsigned)launch->threads, 1, 1,
        (unsigned)kernel->shared_bytes, nullptr, &overlap, kernel->starts_early};
    return CALL(cuLaunchKernelEx, &config, kernel->function, arguments, nullptr);
}

static const gm_device_ops cuda_ops = {
    .alloc = cuda_alloc,
    .release = cuda_release,
    .memory = cuda_memory,
    .set_all_bits = cuda_set_all_bits,
    .enter = cuda_enter,
    .leave = cuda_leave,
    .alloc_staging = cuda_alloc_staging,
    .map_staging = cuda_map_staging,
    .pin = cuda_pin,
    .unpin = cuda_unpin,
    .select_queue = cuda_select_queue,
    .upload = cuda_upload,
    .download = cuda_download,
    .set_fence = cuda_set_fence,
    .query_fence = cuda_query_fence,
    .queue_behind = cuda_queue_behind,
    .query_idle = cuda_query_idle,
    .wait = cuda_wait,
    .stamp = cuda_stamp,
    .time_between = cuda_time_between,
    .prelude = gm_source_prelude_cuda,
    .open_compiler = gm_cuda_open_compiler,
    .compile = gm_cuda_compile,
    .load = cuda_load,
    .launch = cuda_launch,
    .load_module = cuda_load_module,
    .find_function = cuda_find_function,
    .launch_function = cuda_launch_function,
    .gemm = gm_cuda_gemm,
    .factorize = gm_cuda_factorize,
    .transform = gm_cuda_transform,
    .order_streams = cuda_order_streams,
    .wait_for_streams = cuda_wait_for_streams,
};

static gm_status cuda_count(int *devices)
{
    if (!driver.cuInit)
        GM_TRY(GM_LIBRARY_LOAD(&driver, "libcuda.so.1", GM_CUDA_FUNCTIONS));
    int version;
    GM_TRY(CALL(cuDriverGetVersion, &version));
    if (version < 12000)
        return gm_fail(GM_ERR_RUNTIME,
                       "the NVIDIA driver supports only CUDA %d; install version 525 or later",
                       version / 1000);

    CUresult result;
    GM_UNLOCKED(result = driver.cuInit(0));
    *devices = 0;
    if (result == CUDA_ERROR_NO_DEVICE)
        return GM_OK;
    GM_TRY(check(result, "cuInit"));
    return CALL(cuDeviceGetCount, devices);
}

static gm_status describe(gm_cuda *cuda, int index)
{
    gm_device *device = &cuda->base;
    CUdevice gpu;
    int major, minor, version;
    GM_TRY(CALL(cuDeviceGet, &gpu, index));
    GM_TRY(CALL(cuDeviceGetName, device->model, sizeof device->model, gpu));
    GM_TRY(CALL(cuDeviceGetAttribute, &major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, gpu));
    GM_TRY(CALL(cuDeviceGetAttribute, &minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, gpu));
    GM_TRY(CALL(cuDeviceGetAttribute, &device->processors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT,
                gpu));
    GM_TRY(CALL(cuDriverGetVersion, &version));

    cuda->architecture = 10 * major + minor;
    cuda->driver_major = version / 1000;
    snprintf(device->driver, sizeof device->driver, "CUDA %d.%d, sm_%d", cuda->driver_major,
             version % 1000 / 10, cuda->architecture);
    device->has_wgmma = cuda->architecture == 90;
    return CALL(cuDevicePrimaryCtxRetain, &cuda->context, gpu);
}

static gm_status cuda_open(gm_device **out, int index)
{
    gm_cuda *cuda = calloc(1, sizeof *cuda);
    if (!cuda)
        return gm_fail_host_memory();
    cuda->base = (gm_device){.ops = &cuda_ops,
                             .pitch_alignment = GM_CACHE_LINE_BYTES,
                             .max_alloc_bytes = INT64_MAX,
                             .is_gpu = true,
                             .has_float64 = true};
    gm_status status = describe(cuda, index);
    if (status)
        free(cuda);
    else
        *out = &cuda->base;
    return status;
}

static gm_status cuda_locate(int *index, const void *address)
{
    if (!driver.cuPointerGetAttribute(index, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
                                      (uintptr_t)address))
        return GM_OK;
    return gm_fail(GM_ERR_VALUE, "the address %p is not in memory that a GPU can reach", address);
}

gm_backend gm_cuda_backend = {
    .name = "cuda", .count = cuda_count, .open = cuda_open, .locate = cuda_locate};
