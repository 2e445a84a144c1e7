/* What we use of OpenCL 1.2. See base/library.h for the format. */
#pragma once

/* clang-format off */
#define GM_OPENCL_TYPES(X) \
    X(cl_int, int32_t) \
    X(cl_uint, uint32_t) \
    X(cl_ulong, uint64_t) \
    X(cl_context_properties, intptr_t) \
    X(cl_platform_id, void *) \
    X(cl_device_id, void *) \
    X(cl_context, void *) \
    X(cl_command_queue, void *) \
    X(cl_mem, void *) \
    X(cl_program, void *) \
    X(cl_kernel, void *) \
    X(cl_event, void *)

#define GM_OPENCL_CONSTANTS(X) \
    X(CL_MEM_OBJECT_ALLOCATION_FAILURE, -4) \
    X(CL_OUT_OF_HOST_MEMORY, -6) \
    X(CL_DEVICE_TYPE_CPU, 2) \
    X(CL_DEVICE_TYPE_GPU, 4) \
    X(CL_DEVICE_TYPE_ACCELERATOR, 8) \
    X(CL_DEVICE_TYPE, 0x1000) \
    X(CL_DEVICE_MAX_COMPUTE_UNITS, 0x1002) \
    X(CL_DEVICE_MAX_MEM_ALLOC_SIZE, 0x1010) \
    X(CL_DEVICE_MEM_BASE_ADDR_ALIGN, 0x1019) \
    X(CL_DEVICE_SINGLE_FP_CONFIG, 0x101b) \
    X(CL_DEVICE_GLOBAL_MEM_SIZE, 0x101f) \
    X(CL_DEVICE_NAME, 0x102b) \
    X(CL_DRIVER_VERSION, 0x102d) \
    X(CL_DEVICE_DOUBLE_FP_CONFIG, 0x1032) \
    X(CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT, 128) \
    X(CL_MEM_READ_WRITE, 1) \
    X(CL_MEM_ALLOC_HOST_PTR, 16) \
    X(CL_MAP_READ, 1) \
    X(CL_MAP_WRITE, 2) \
    X(CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED, 2) \
    X(CL_COMPLETE, 0) \
    X(CL_EVENT_COMMAND_EXECUTION_STATUS, 0x11d3) \
    X(CL_PROGRAM_BINARY_SIZES, 0x1165) \
    X(CL_PROGRAM_BINARIES, 0x1166) \
    X(CL_PROGRAM_BUILD_LOG, 0x1183)

#define GM_CL_EVENTS cl_uint, const cl_event *, cl_event *
#define GM_CL_RECT const size_t *, const size_t *, const size_t *, size_t, size_t, size_t, size_t

#define GM_OPENCL_FUNCTIONS(X) \
    X(cl_int, clGetPlatformIDs, (cl_uint, cl_platform_id *, cl_uint *)) \
    X(cl_int, clGetDeviceIDs, (cl_platform_id, cl_ulong, cl_uint, cl_device_id *, cl_uint *)) \
    X(cl_int, clGetDeviceInfo, (cl_device_id, cl_uint, size_t, void *, size_t *)) \
    X(cl_context, clCreateContext, \
      (const cl_context_properties *, cl_uint, const cl_device_id *, \
       void (*)(const char *, const void *, size_t, void *), void *, cl_int *)) \
    X(cl_command_queue, clCreateCommandQueue, (cl_context, cl_device_id, cl_ulong, cl_int *)) \
    X(cl_mem, clCreateBuffer, (cl_context, cl_ulong, size_t, void *, cl_int *)) \
    X(cl_int, clReleaseMemObject, (cl_mem)) \
    X(cl_int, clEnqueueMigrateMemObjects, \
      (cl_command_queue, cl_uint, const cl_mem *, cl_ulong, GM_CL_EVENTS)) \
    X(void *, clEnqueueMapBuffer, \
      (cl_command_queue, cl_mem, cl_uint, cl_ulong, size_t, size_t, GM_CL_EVENTS, cl_int *)) \
    X(cl_int, clEnqueueWriteBuffer, \
      (cl_command_queue, cl_mem, cl_uint, size_t, size_t, const void *, GM_CL_EVENTS)) \
    X(cl_int, clEnqueueReadBuffer, \
      (cl_command_queue, cl_mem, cl_uint, size_t, size_t, void *, GM_CL_EVENTS)) \
    X(cl_int, clEnqueueWriteBufferRect, \
      (cl_command_queue, cl_mem, cl_uint, GM_CL_RECT, const void *, GM_CL_EVENTS)) \
    X(cl_int, clEnqueueReadBufferRect, \
      (cl_command_queue, cl_mem, cl_uint, GM_CL_RECT, void *, GM_CL_EVENTS)) \
    X(cl_int, clEnqueueFillBuffer, (cl_command_queue, cl_mem, const void *, size_t, size_t, size_t, \
                                    GM_CL_EVENTS)) \
    X(cl_int, clEnqueueMarkerWithWaitList, (cl_command_queue, GM_CL_EVENTS)) \
    X(cl_int, clEnqueueBarrierWithWaitList, (cl_command_queue, GM_CL_EVENTS)) \
    X(cl_int, clGetEventInfo, (cl_event, cl_uint, size_t, void *, size_t *)) \
    X(cl_int, clReleaseEvent, (cl_event)) \
    X(cl_int, clFlush, (cl_command_queue)) \
    X(cl_int, clFinish, (cl_command_queue)) \
    X(cl_program, clCreateProgramWithSource, \
      (cl_context, cl_uint, const char **, const size_t *, cl_int *)) \
    X(cl_program, clCreateProgramWithBinary, \
      (cl_context, cl_uint, const cl_device_id *, const size_t *, const unsigned char **, \
       cl_int *, cl_int *)) \
    X(cl_int, clBuildProgram, \
      (cl_program, cl_uint, const cl_device_id *, const char *, void (*)(cl_program, void *), \
       void *)) \
    X(cl_int, clGetProgramInfo, (cl_program, cl_uint, size_t, void *, size_t *)) \
    X(cl_int, clGetProgramBuildInfo, (cl_program, cl_device_id, cl_uint, size_t, void *, size_t *)) \
    X(cl_int, clReleaseProgram, (cl_program)) \
    X(cl_kernel, clCreateKernel, (cl_program, const char *, cl_int *)) \
    X(cl_int, clSetKernelArg, (cl_kernel, cl_uint, size_t, const void *)) \
    X(cl_int, clEnqueueNDRangeKernel, \
      (cl_command_queue, cl_kernel, cl_uint, const size_t *, const size_t *, const size_t *, \
       GM_CL_EVENTS))
/* clang-format on */
