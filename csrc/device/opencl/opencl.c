/* The opencl device: one context, and queues that run in order. */
#include <stdlib.h>
#include <string.h>

#include "base/host.h"
#include "base/library.h"
#include "device/device.h"
#include "device/opencl/symbols.h"
#include "kernels/sources.h"

GM_OPENCL_TYPES(GM_DECLARE_TYPE)
GM_OPENCL_CONSTANTS(GM_DECLARE_CONSTANT)

static struct {
    GM_OPENCL_FUNCTIONS(GM_SYMBOL_FIELD)
} cl;

enum { MAX_PLATFORMS = 16, MAX_DEVICES = 64 };

/* A launch is a heap object in the driver until it has run, and the queue has no bound of its
 * own. Waiting for an older launch now and then keeps a long loop's memory flat. */
enum { LAUNCHES_PER_BATCH = 256 };

typedef struct {
    gm_device base;
    cl_device_id id;
    cl_context context;
    cl_command_queue queue, queues[GM_QUEUES]; /* the first is the selected one */
    cl_event fences[GM_FENCES];
    const char *options;
    int64_t total_bytes, allocated_bytes, launches;
} opencl;

static gm_status check(cl_int result, const char *function)
{
    if (!result)
        return GM_OK;
    bool no_memory = result == CL_MEM_OBJECT_ALLOCATION_FAILURE || result == CL_OUT_OF_HOST_MEMORY;
    return gm_fail(no_memory ? GM_ERR_MEMORY : GM_ERR_RUNTIME, "%s failed with OpenCL error %d",
                   function, result);
}

#define CALL(function, ...) check(cl.function(__VA_ARGS__), #function)
#define NO_EVENTS 0, nullptr, nullptr

/* For the functions that return an object and report through their last argument. */
#define CREATE(object, function, ...)                 \
    do {                                              \
        cl_int result;                                \
        (object) = cl.function(__VA_ARGS__, &result); \
        GM_TRY(check(result, #function));             \
    } while (0)

static gm_status opencl_alloc(gm_device *device, void **handle, int64_t nbytes)
{
    opencl *self = (opencl *)device;
    if (nbytes > self->total_bytes - self->allocated_bytes)
        return gm_fail(GM_ERR_MEMORY, "out of device memory");
    cl_mem buffer;
    CREATE(buffer, clCreateBuffer, self->context, CL_MEM_READ_WRITE, (size_t)nbytes, nullptr);
    /* Drivers allocate on first use; this makes a failure happen here, where it can be handled. */
    gm_status status = CALL(clEnqueueMigrateMemObjects, self->queue, 1, &buffer,
                            CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED, NO_EVENTS);
    if (status) {
        cl.clReleaseMemObject(buffer);
        return status;
    }
    self->allocated_bytes += nbytes;
    *handle = buffer;
    return GM_OK;
}

static void opencl_release(gm_device *device, void *handle, int64_t nbytes)
{
    opencl *self = (opencl *)device;
    cl.clFinish(self->queue); /* or the memory would not be free until queued work has run */
    cl.clReleaseMemObject(handle);
    self->allocated_bytes -= nbytes;
}

static gm_status opencl_memory(gm_device *device, int64_t *free_bytes, int64_t *total_bytes)
{
    const opencl *self = (opencl *)device;
    *total_bytes = self->total_bytes;
    *free_bytes = self->total_bytes - self->allocated_bytes; /* OpenCL cannot see other programs */
    return GM_OK;
}

static gm_status opencl_set_all_bits(gm_device *device, void *handle, int64_t nbytes)
{
    const int64_t pattern[] = {-1, -1}; /* blocks are multiples of this */
    return CALL(clEnqueueFillBuffer, ((opencl *)device)->queue, handle, pattern, sizeof pattern, 0,
                (size_t)nbytes, NO_EVENTS);
}

static gm_status opencl_alloc_staging(gm_device *device, void **host, int64_t nbytes)
{
    const opencl *self = (opencl *)device;
    cl_mem buffer;
    CREATE(buffer, clCreateBuffer, self->context, CL_MEM_READ_WRITE | CL_MEM_ALLOC_HOST_PTR,
           (size_t)nbytes, nullptr);
    /* A blocking map would wait for running kernels where Ctrl-C cannot end it. */
    cl_int result;
    void *mapped = cl.clEnqueueMapBuffer(self->queue, buffer, false, CL_MAP_READ | CL_MAP_WRITE, 0,
                                         (size_t)nbytes, NO_EVENTS, &result);
    gm_status status = result ? check(result, "clEnqueueMapBuffer") : gm_device_wait(device);
    if (status)
        cl.clReleaseMemObject(buffer);
    else
        *host = mapped;
    return status;
}

static gm_status opencl_select_queue(gm_device *device, gm_queue queue)
{
    opencl *self = (opencl *)device;
    if (!self->queues[queue])
        CREATE(self->queues[queue], clCreateCommandQueue, self->context, self->id, 0);
    self->queue = self->queues[queue];
    return GM_OK;
}

/* NVIDIA's driver refuses a rectangle whose last row has less than a pitch left in the buffer, so
 * that row is copied by itself. `direction` is Read or Write. */
#define DEFINE_COPY(name, direction, qualifier)                                              \
    static gm_status name(cl_command_queue queue, const gm_rect *rect, qualifier char *host) \
    {                                                                                        \
        size_t offset = (size_t)rect->start.offset, pitch = (size_t)rect->pitch_bytes,       \
               width = (size_t)rect->row_bytes, last = (size_t)rect->rows - 1;               \
        if (last)                                                                            \
            GM_TRY(CALL(clEnqueue##direction##BufferRect, queue, rect->start.handle, false,  \
                        (size_t[]){offset % pitch, offset / pitch, 0}, (size_t[]){0, 0, 0},  \
                        (size_t[]){width, last, 1}, pitch, 0, width, 0, host, NO_EVENTS));   \
        return CALL(clEnqueue##direction##Buffer, queue, rect->start.handle, false,          \
                    offset + last * pitch, width, host + last * width, NO_EVENTS);           \
    }

DEFINE_COPY(write_rows, Write, const)
DEFINE_COPY(read_rows, Read, )

static gm_status opencl_upload(gm_device *device, const gm_rect *to, const void *from)
{
    return write_rows(((opencl *)device)->queue, to, from);
}

static gm_status opencl_download(gm_device *device, void *to, const gm_rect *from)
{
    return read_rows(((opencl *)device)->queue, from, to);
}

static gm_status opencl_set_fence(gm_device *device, int fence)
{
    opencl *self = (opencl *)device;
    if (self->fences[fence])
        cl.clReleaseEvent(self->fences[fence]);
    self->fences[fence] = nullptr;
    GM_TRY(CALL(clEnqueueMarkerWithWaitList, self->queue, 0, nullptr, &self->fences[fence]));
    return CALL(clFlush, self->queue);
}

static gm_status opencl_query_fence(gm_device *device, int fence, bool *has_passed)
{
    cl_event event = ((opencl *)device)->fences[fence];
    cl_int state = CL_COMPLETE;
    if (event)
        GM_TRY(CALL(clGetEventInfo, event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof state, &state,
                    nullptr));
    *has_passed = state == CL_COMPLETE;
    return state < 0 ? check(state, "work on the device") : GM_OK;
}

static gm_status opencl_queue_behind(gm_device *device, int fence)
{
    const opencl *self = (opencl *)device;
    const cl_event *event = &self->fences[fence];
    return *event ? CALL(clEnqueueBarrierWithWaitList, self->queue, 1, event, nullptr) : GM_OK;
}

static gm_status opencl_wait(gm_device *device)
{
    return CALL(clFinish, ((opencl *)device)->queue);
}

static gm_status build(const opencl *self, cl_program program)
{
    cl_int result = cl.clBuildProgram(program, 1, &self->id, self->options, nullptr, nullptr);
    if (!result)
        return GM_OK;
    size_t nbytes = 0;
    gm_text log = {};
    cl.clGetProgramBuildInfo(program, self->id, CL_PROGRAM_BUILD_LOG, 0, nullptr, &nbytes);
    if (gm_text_extend(&log, nbytes))
        cl.clGetProgramBuildInfo(program, self->id, CL_PROGRAM_BUILD_LOG, nbytes, log.data,
                                 nullptr);
    gm_set_message("OpenCL could not compile a kernel (error %d):\n%s", result,
                   log.data ? log.data : "");
    gm_text_release(&log);
    return GM_ERR_COMPILE;
}

static gm_status build_binary(gm_text *binary, const opencl *self, cl_program program)
{
    GM_TRY(build(self, program));
    size_t nbytes;
    GM_TRY(
        CALL(clGetProgramInfo, program, CL_PROGRAM_BINARY_SIZES, sizeof nbytes, &nbytes, nullptr));
    char *room = gm_text_extend(binary, nbytes);
    if (!room)
        return gm_fail_host_memory();
    return CALL(clGetProgramInfo, program, CL_PROGRAM_BINARIES, sizeof room, (void *)&room,
                nullptr);
}

static gm_status opencl_compile(gm_device *device, gm_text *binary, const gm_unit *unit)
{
    const char *source = unit->text;
    const opencl *self = (opencl *)device;
    cl_program program;
    CREATE(program, clCreateProgramWithSource, self->context, 1, &source, nullptr);
    gm_status status = build_binary(binary, self, program);
    cl.clReleaseProgram(program);
    return status;
}

static gm_status opencl_load(gm_device *device, gm_kernel *kernel, const gm_text *binary,
                             const char *name)
{
    const opencl *self = (opencl *)device;
    const unsigned char *bytes = (const unsigned char *)binary->data;
    cl_program program;
    CREATE(program, clCreateProgramWithBinary, self->context, 1, &self->id, &binary->length, &bytes,
           nullptr);
    gm_status status = build(self, program);
    if (!status) {
        cl_int result;
        kernel->function = cl.clCreateKernel(program, name, &result);
        status = check(result, "clCreateKernel");
    }
    cl.clReleaseProgram(program); /* the kernel keeps it alive */
    return status;
}

static gm_status opencl_launch(gm_device *device, const gm_kernel *kernel, const gm_launch *launch)
{
    opencl *self = (opencl *)device;
    if (++self->launches % LAUNCHES_PER_BATCH == 0) {
        gm_status status;
        GM_UNLOCKED(status = gm_device_wait_fence(device, GM_FENCE_BACKEND));
        GM_TRY(status);
        GM_TRY(opencl_set_fence(device, GM_FENCE_BACKEND));
    }
    cl_uint count = (cl_uint)launch->handle_count;
    for (cl_uint i = 0; i < count; i++)
        GM_TRY(CALL(clSetKernelArg, kernel->function, i, sizeof(cl_mem),
                    (const void *)&launch->handles[i]));
    GM_TRY(CALL(clSetKernelArg, kernel->function, count, launch->params_bytes, launch->params));
    size_t threads = (size_t)launch->threads, all = threads * (size_t)launch->groups;
    GM_TRY(CALL(clEnqueueNDRangeKernel, self->queue, kernel->function, 1, nullptr, &all, &threads,
                NO_EVENTS));
    return CALL(clFlush, self->queue);
}

static const gm_device_ops opencl_ops = {
    .alloc = opencl_alloc,
    .release = opencl_release,
    .memory = opencl_memory,
    .set_all_bits = opencl_set_all_bits,
    .alloc_staging = opencl_alloc_staging,
    .select_queue = opencl_select_queue,
    .upload = opencl_upload,
    .download = opencl_download,
    .set_fence = opencl_set_fence,
    .query_fence = opencl_query_fence,
    .queue_behind = opencl_queue_behind,
    .wait = opencl_wait,
    .prelude = gm_source_prelude_opencl,
    .compile = opencl_compile,
    .load = opencl_load,
    .launch = opencl_launch,
};

/* Every platform's devices, GPUs first. A platform with none of a type reports an error. */
static int list_devices(cl_device_id ids[MAX_DEVICES])
{
    static const cl_ulong types[] = {CL_DEVICE_TYPE_GPU, CL_DEVICE_TYPE_ACCELERATOR,
                                     CL_DEVICE_TYPE_CPU};
    cl_platform_id platforms[MAX_PLATFORMS];
    cl_uint platform_count, found;
    if (cl.clGetPlatformIDs(MAX_PLATFORMS, platforms, &platform_count))
        return 0;
    int count = 0;
    for (int type = 0; type < GM_COUNT(types); type++)
        for (int i = 0; i < gm_min(platform_count, MAX_PLATFORMS); i++)
            if (!cl.clGetDeviceIDs(platforms[i], types[type], (cl_uint)(MAX_DEVICES - count),
                                   ids + count, &found))
                count = (int)gm_min(count + found, MAX_DEVICES);
    return count;
}

static gm_status opencl_count(int *devices)
{
    if (!cl.clGetPlatformIDs) {
        /* Otherwise PoCL installs signal handlers, and takes Ctrl-C away from Python. */
        setenv("POCL_SIGFPE_HANDLER", "0", 0);
        GM_TRY(GM_LIBRARY_LOAD(&cl, "libOpenCL.so.1", GM_OPENCL_FUNCTIONS));
    }
    /* Some loaders cut this list short in place, and child processes would then lack platforms. */
    const char *listed = getenv("OCL_ICD_FILENAMES");
    char *drivers = listed ? strdup(listed) : nullptr;
    cl_device_id ids[MAX_DEVICES];
    *devices = list_devices(ids);
    if (drivers)
        setenv("OCL_ICD_FILENAMES", drivers, 1);
    free(drivers);
    return GM_OK;
}

static gm_status describe(opencl *self)
{
    gm_device *device = &self->base;
    cl_ulong type, single, twice = 0;
    cl_uint alignment_bits;
#define QUERY(name, variable) \
    CALL(clGetDeviceInfo, self->id, name, sizeof(variable), &(variable), nullptr)
    GM_TRY(QUERY(CL_DEVICE_NAME, device->model));
    GM_TRY(QUERY(CL_DRIVER_VERSION, device->driver));
    GM_TRY(QUERY(CL_DEVICE_TYPE, type));
    GM_TRY(QUERY(CL_DEVICE_MAX_COMPUTE_UNITS, device->processors));
    GM_TRY(QUERY(CL_DEVICE_MAX_MEM_ALLOC_SIZE, device->max_alloc_bytes));
    GM_TRY(QUERY(CL_DEVICE_GLOBAL_MEM_SIZE, self->total_bytes));
    GM_TRY(QUERY(CL_DEVICE_MEM_BASE_ADDR_ALIGN, alignment_bits));
    GM_TRY(QUERY(CL_DEVICE_SINGLE_FP_CONFIG, single));
    device->has_float64 = !QUERY(CL_DEVICE_DOUBLE_FP_CONFIG, twice) && twice;
    device->is_gpu = type & CL_DEVICE_TYPE_GPU;
    device->pitch_alignment = (int)gm_clamp(alignment_bits / 8, 16, GM_CACHE_LINE_BYTES);
    self->options = single & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT
                        ? "-w -cl-fp32-correctly-rounded-divide-sqrt"
                        : "-w";

    /* PoCL 5.0's default method miscompiles some kernels that have barriers in loops. Version 3.1
     * gets them right, and complains about this setting. */
    if (!device->is_gpu && strtol(device->driver, nullptr, 10) >= 4)
        setenv("POCL_WORK_GROUP_METHOD", "cbs", 0);

    CREATE(self->context, clCreateContext, nullptr, 1, &self->id, nullptr, nullptr);
    return opencl_select_queue(device, GM_QUEUE_MAIN);
}

static gm_status opencl_open(gm_device **out, int index)
{
    cl_device_id ids[MAX_DEVICES] = {};
    list_devices(ids);
    opencl *self = calloc(1, sizeof *self);
    if (!self)
        return gm_fail_host_memory();
    self->base.ops = &opencl_ops;
    self->id = ids[index];
    gm_status status = describe(self);
    if (status)
        free(self);
    else
        *out = &self->base;
    return status;
}

gm_backend gm_opencl_backend = {.name = "opencl", .count = opencl_count, .open = opencl_open};
