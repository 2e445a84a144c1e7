/* A layer for OpenCL's loader that makes any driver as fussy as the fussiest: it has no double
 * precision, and it wants a whole pitch in the buffer for each row of a rectangular copy. */
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_layer.h>

#include <string.h>

static cl_icd_dispatch driver, layer;

static cl_int describe(cl_device_id device, cl_device_info name, size_t size, void *value,
                       size_t *written)
{
    cl_int result = driver.clGetDeviceInfo(device, name, size, value, written);
    if (name == CL_DEVICE_DOUBLE_FP_CONFIG)
        memset(value, 0, size);
    return result;
}

static cl_program create_program(cl_context context, cl_uint count, const char **source,
                                 const size_t *lengths, cl_int *result)
{
    const char *parts[] = {"#undef cl_khr_fp64\n#pragma GCC poison double\n", source[0]};
    return driver.clCreateProgramWithSource(context, 2, parts, nullptr, result);
}

static int fits(cl_mem buffer, const size_t *origin, const size_t *region, size_t pitch)
{
    size_t size = 0;
    driver.clGetMemObjectInfo(buffer, CL_MEM_SIZE, sizeof size, &size, nullptr);
    return origin[0] + (origin[1] + region[1]) * pitch <= size;
}

#define CHECK_RECTANGLE(function, host_pointer)                                                  \
    static cl_int check_##function(cl_command_queue queue, cl_mem buffer, cl_bool blocks,        \
                                   const size_t *origin, const size_t *host_origin,              \
                                   const size_t *region, size_t pitch, size_t slice,             \
                                   size_t host_pitch, size_t host_slice, host_pointer host,      \
                                   cl_uint count, const cl_event *after, cl_event *event)        \
    {                                                                                            \
        if (!fits(buffer, origin, region, pitch))                                                \
            return CL_INVALID_VALUE;                                                             \
        return driver.function(queue, buffer, blocks, origin, host_origin, region, pitch, slice, \
                               host_pitch, host_slice, host, count, after, event);               \
    }

CHECK_RECTANGLE(clEnqueueReadBufferRect, void *)
CHECK_RECTANGLE(clEnqueueWriteBufferRect, const void *)

cl_int clGetLayerInfo(cl_layer_info param_name, size_t param_value_size, void *param_value,
                      size_t *param_value_size_ret)
{
    if (param_name != CL_LAYER_API_VERSION || !param_value)
        return CL_INVALID_VALUE;
    *(cl_layer_api_version *)param_value = CL_LAYER_API_VERSION_100;
    return CL_SUCCESS;
}

cl_int clInitLayer(cl_uint num_entries, const cl_icd_dispatch *target_dispatch,
                   cl_uint *num_entries_ret, const cl_icd_dispatch **layer_dispatch_ret)
{
    size_t nbytes = num_entries * sizeof(void *);
    memcpy(&driver, target_dispatch, nbytes < sizeof driver ? nbytes : sizeof driver);
    layer.clGetDeviceInfo = describe;
    layer.clCreateProgramWithSource = create_program;
    layer.clEnqueueReadBufferRect = check_clEnqueueReadBufferRect;
    layer.clEnqueueWriteBufferRect = check_clEnqueueWriteBufferRect;
    *num_entries_ret = sizeof layer / sizeof(void *);
    *layer_dispatch_ret = &layer;
    return CL_SUCCESS;
}
