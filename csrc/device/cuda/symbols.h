/* What we use of the CUDA driver and its libraries. See base/library.h for the format. */
#pragma once

/* clang-format off */
#define GM_CUDA_TYPES(X) \
    X(CUresult, int) \
    X(CUdevice, int) \
    X(CUdevice_attribute, int) \
    X(CUfunction_attribute, int) \
    X(CUpointer_attribute, int) \
    X(CUjit_option, int) \
    X(CUjitInputType, int) \
    X(CUlinkState, void *) \
    X(CUdeviceptr, unsigned long long) \
    X(CUcontext, void *) \
    X(CUstream, void *) \
    X(CUevent, void *) \
    X(CUmodule, void *) \
    X(CUfunction, void *)

#define GM_CUDA_MEMCPY2D_FIELDS(X) \
    X(size_t, srcXInBytes) X(size_t, srcY) X(int, srcMemoryType) X(const void *, srcHost) \
    X(CUdeviceptr, srcDevice) X(void *, srcArray) X(size_t, srcPitch) \
    X(size_t, dstXInBytes) X(size_t, dstY) X(int, dstMemoryType) X(void *, dstHost) \
    X(CUdeviceptr, dstDevice) X(void *, dstArray) X(size_t, dstPitch) \
    X(size_t, WidthInBytes) X(size_t, Height)

#define GM_CUDA_LAUNCH_CONFIG_FIELDS(X) \
    X(unsigned, gridDimX) X(unsigned, gridDimY) X(unsigned, gridDimZ) \
    X(unsigned, blockDimX) X(unsigned, blockDimY) X(unsigned, blockDimZ) \
    X(unsigned, sharedMemBytes) X(CUstream, hStream) X(void *, attrs) X(unsigned, numAttrs)

#define GM_CUDA_LAUNCH_ATTRIBUTE_FIELDS(X) X(int64_t, id) X(struct { int64_t words[8]; }, value)

#define GM_CUDA_STRUCTS(X) \
    X(CUDA_MEMCPY2D, GM_CUDA_MEMCPY2D_FIELDS) \
    X(CUlaunchConfig, GM_CUDA_LAUNCH_CONFIG_FIELDS) \
    X(CUlaunchAttribute, GM_CUDA_LAUNCH_ATTRIBUTE_FIELDS)

#define GM_CUDA_CONSTANTS(X) \
    X(CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION, 6) \
    X(CUDA_ERROR_OUT_OF_MEMORY, 2) \
    X(CUDA_ERROR_NO_DEVICE, 100) \
    X(CUDA_ERROR_NOT_READY, 600) \
    X(CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, 9) \
    X(CU_STREAM_NON_BLOCKING, 1) \
    X(CUDA_ERROR_CONTAINED, 226) \
    X(CUDA_ERROR_ILLEGAL_ADDRESS, 700) \
    X(CUDA_ERROR_LAUNCH_TIMEOUT, 702) \
    X(CUDA_ERROR_ASSERT, 710) \
    X(CUDA_ERROR_HARDWARE_STACK_ERROR, 714) \
    X(CUDA_ERROR_LAUNCH_FAILED, 719) \
    X(CUDA_ERROR_TENSOR_MEMORY_LEAK, 721) \
    X(CUDA_ERROR_MPS_CLIENT_TERMINATED, 810) \
    X(CUDA_ERROR_EXTERNAL_DEVICE, 911) \
    X(CU_JIT_INPUT_CUBIN, 0) \
    X(CU_JIT_INPUT_PTX, 1) \
    X(CU_JIT_INPUT_LIBRARY, 4) \
    X(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 16) \
    X(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 75) \
    X(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 76) \
    X(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 8) \
    X(CU_FUNC_ATTRIBUTE_PTX_VERSION, 5) \
    X(CU_EVENT_DISABLE_TIMING, 2) \
    X(CU_MEMHOSTREGISTER_PORTABLE, 1) \
    X(CU_MEMHOSTREGISTER_DEVICEMAP, 2) \
    X(CU_MEMORYTYPE_HOST, 1) \
    X(CU_MEMORYTYPE_DEVICE, 2)

#define GM_CUDA_FUNCTIONS(X) \
    X(CUresult, cuInit, (unsigned)) \
    X(CUresult, cuDriverGetVersion, (int *)) \
    X(CUresult, cuGetErrorName, (CUresult, const char **)) \
    X(CUresult, cuGetErrorString, (CUresult, const char **)) \
    X(CUresult, cuDeviceGetCount, (int *)) \
    X(CUresult, cuDeviceGet, (CUdevice *, int)) \
    X(CUresult, cuDeviceGetName, (char *, int, CUdevice)) \
    X(CUresult, cuDeviceGetAttribute, (int *, CUdevice_attribute, CUdevice)) \
    X(CUresult, cuDevicePrimaryCtxRetain, (CUcontext *, CUdevice)) \
    X(CUresult, cuCtxGetCurrent, (CUcontext *)) \
    X(CUresult, cuCtxSetCurrent, (CUcontext)) \
    X(CUresult, cuCtxSynchronize, ()) \
    X(CUresult, cuMemGetInfo_v2, (size_t *, size_t *)) \
    X(CUresult, cuMemAlloc_v2, (CUdeviceptr *, size_t)) \
    X(CUresult, cuMemFree_v2, (CUdeviceptr)) \
    X(CUresult, cuMemsetD8Async, (CUdeviceptr, unsigned char, size_t, CUstream)) \
    X(CUresult, cuMemHostRegister_v2, (void *, size_t, unsigned)) \
    X(CUresult, cuMemHostGetDevicePointer_v2, (CUdeviceptr *, void *, unsigned)) \
    X(CUresult, cuMemHostUnregister, (void *)) \
    X(CUresult, cuMemcpyHtoDAsync_v2, (CUdeviceptr, const void *, size_t, CUstream)) \
    X(CUresult, cuMemcpyDtoHAsync_v2, (void *, CUdeviceptr, size_t, CUstream)) \
    X(CUresult, cuMemcpy2DAsync_v2, (const CUDA_MEMCPY2D *, CUstream)) \
    X(CUresult, cuEventCreate, (CUevent *, unsigned)) \
    X(CUresult, cuEventRecord, (CUevent, CUstream)) \
    X(CUresult, cuEventQuery, (CUevent)) \
    X(CUresult, cuEventSynchronize, (CUevent)) \
    X(CUresult, cuEventElapsedTime, (float *, CUevent, CUevent)) \
    X(CUresult, cuPointerGetAttribute, (void *, CUpointer_attribute, CUdeviceptr)) \
    X(CUresult, cuStreamCreate, (CUstream *, unsigned)) \
    X(CUresult, cuStreamQuery, (CUstream)) \
    X(CUresult, cuStreamWaitEvent, (CUstream, CUevent, unsigned)) \
    X(CUresult, cuStreamSynchronize, (CUstream)) \
    X(CUresult, cuLinkCreate_v2, (unsigned, CUjit_option *, void **, CUlinkState *)) \
    X(CUresult, cuLinkAddData_v2, (CUlinkState, CUjitInputType, void *, size_t, const char *, \
                                   unsigned, CUjit_option *, void **)) \
    X(CUresult, cuLinkAddFile_v2, (CUlinkState, CUjitInputType, const char *, unsigned, \
                                   CUjit_option *, void **)) \
    X(CUresult, cuLinkComplete, (CUlinkState, void **, size_t *)) \
    X(CUresult, cuLinkDestroy, (CUlinkState)) \
    X(CUresult, cuModuleLoadData, (CUmodule *, const void *)) \
    X(CUresult, cuModuleGetFunction, (CUfunction *, CUmodule, const char *)) \
    X(CUresult, cuFuncGetAttribute, (int *, CUfunction_attribute, CUfunction)) \
    X(CUresult, cuFuncSetAttribute, (CUfunction, CUfunction_attribute, int)) \
    X(CUresult, cuLaunchKernelEx, (const CUlaunchConfig *, CUfunction, void **, void **))

#define GM_NVRTC_TYPES(X) \
    X(nvrtcResult, int) \
    X(nvrtcProgram, void *)

#define GM_NVRTC_FUNCTIONS(X) \
    X(nvrtcResult, nvrtcVersion, (int *, int *)) \
    X(const char *, nvrtcGetErrorString, (nvrtcResult)) \
    X(nvrtcResult, nvrtcGetNumSupportedArchs, (int *)) \
    X(nvrtcResult, nvrtcGetSupportedArchs, (int *)) \
    X(nvrtcResult, nvrtcCreateProgram, (nvrtcProgram *, const char *, const char *, int, \
                                        const char *const *, const char *const *)) \
    X(nvrtcResult, nvrtcDestroyProgram, (nvrtcProgram *)) \
    X(nvrtcResult, nvrtcCompileProgram, (nvrtcProgram, int, const char *const *)) \
    X(nvrtcResult, nvrtcAddNameExpression, (nvrtcProgram, const char *)) \
    X(nvrtcResult, nvrtcGetLoweredName, (nvrtcProgram, const char *, const char **)) \
    X(nvrtcResult, nvrtcGetProgramLogSize, (nvrtcProgram, size_t *)) \
    X(nvrtcResult, nvrtcGetProgramLog, (nvrtcProgram, char *)) \
    X(nvrtcResult, nvrtcGetCUBINSize, (nvrtcProgram, size_t *)) \
    X(nvrtcResult, nvrtcGetCUBIN, (nvrtcProgram, char *)) \
    X(nvrtcResult, nvrtcGetPTXSize, (nvrtcProgram, size_t *)) \
    X(nvrtcResult, nvrtcGetPTX, (nvrtcProgram, char *))

#define GM_CUBLAS_TYPES(X) \
    X(cublasStatus_t, int) \
    X(cublasHandle_t, void *) \
    X(cublasOperation_t, int) \
    X(cublasFillMode_t, int) \
    X(cublasSideMode_t, int) \
    X(cublasDiagType_t, int) \
    X(cublasMath_t, int) \
    X(cublasComputeType_t, int) \
    X(cublasGemmAlgo_t, int) \
    X(cudaDataType, int) \
    X(cuComplex, struct { float parts[2]; }) \
    X(cuDoubleComplex, struct { double parts[2]; })

#define GM_CUBLAS_CONSTANTS(X) \
    X(CUBLAS_STATUS_ALLOC_FAILED, 3) \
    X(CUBLAS_OP_N, 0) \
    X(CUBLAS_OP_T, 1) \
    X(CUBLAS_SIDE_LEFT, 0) \
    X(CUBLAS_DIAG_NON_UNIT, 0) \
    X(CUBLAS_DIAG_UNIT, 1) \
    X(CUBLAS_FILL_MODE_LOWER, 0) \
    X(CUBLAS_FILL_MODE_UPPER, 1) \
    X(CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION, 16) \
    X(CUBLAS_COMPUTE_32F, 68) \
    X(CUBLAS_COMPUTE_32F_PEDANTIC, 69) \
    X(CUBLAS_COMPUTE_64F, 70) \
    X(CUBLAS_COMPUTE_32F_FAST_TF32, 77) \
    X(CUBLAS_GEMM_DEFAULT, -1) \
    X(CUDA_R_32F, 0) \
    X(CUDA_R_64F, 1) \
    X(CUDA_R_16F, 2) \
    X(CUDA_C_32F, 4) \
    X(CUDA_C_64F, 5)

#define GM_CUBLAS_SYRK(T) (cublasHandle_t, cublasFillMode_t, cublasOperation_t, int64_t, int64_t, \
                           const T *, const T *, int64_t, const T *, T *, int64_t)

#define GM_CUBLAS_TRSM(T) (cublasHandle_t, cublasSideMode_t, cublasFillMode_t, cublasOperation_t, \
                           cublasDiagType_t, int64_t, int64_t, const T *, const T *, int64_t, T *, \
                           int64_t)

#define GM_CUBLAS_FUNCTIONS(X) \
    X(cublasStatus_t, cublasCreate_v2, (cublasHandle_t *)) \
    X(const char *, cublasGetStatusString, (cublasStatus_t)) \
    X(cublasStatus_t, cublasSetMathMode, (cublasHandle_t, cublasMath_t)) \
    X(cublasStatus_t, cublasGemmEx_64, \
      (cublasHandle_t, cublasOperation_t, cublasOperation_t, int64_t, int64_t, int64_t, \
       const void *, const void *, cudaDataType, int64_t, const void *, cudaDataType, int64_t, \
       const void *, void *, cudaDataType, int64_t, cublasComputeType_t, cublasGemmAlgo_t)) \
    X(cublasStatus_t, cublasGemmStridedBatchedEx_64, \
      (cublasHandle_t, cublasOperation_t, cublasOperation_t, int64_t, int64_t, int64_t, \
       const void *, const void *, cudaDataType, int64_t, long long, const void *, cudaDataType, \
       int64_t, long long, const void *, void *, cudaDataType, int64_t, long long, int64_t, \
       cublasComputeType_t, cublasGemmAlgo_t)) \
    X(cublasStatus_t, cublasSsyrk_v2_64, GM_CUBLAS_SYRK(float)) \
    X(cublasStatus_t, cublasDsyrk_v2_64, GM_CUBLAS_SYRK(double)) \
    X(cublasStatus_t, cublasCsyrk_v2_64, GM_CUBLAS_SYRK(cuComplex)) \
    X(cublasStatus_t, cublasZsyrk_v2_64, GM_CUBLAS_SYRK(cuDoubleComplex)) \
    X(cublasStatus_t, cublasStrsm_v2_64, GM_CUBLAS_TRSM(float)) \
    X(cublasStatus_t, cublasDtrsm_v2_64, GM_CUBLAS_TRSM(double)) \
    X(cublasStatus_t, cublasCtrsm_v2_64, GM_CUBLAS_TRSM(cuComplex)) \
    X(cublasStatus_t, cublasZtrsm_v2_64, GM_CUBLAS_TRSM(cuDoubleComplex))

#define GM_CUSOLVER_TYPES(X) \
    X(cusolverStatus_t, int) \
    X(cusolverDnHandle_t, void *) \
    X(cusolverDnParams_t, void *) \
    X(cusolverEigMode_t, int)

#define GM_CUSOLVER_CONSTANTS(X) \
    X(CUSOLVER_STATUS_ALLOC_FAILED, 2) \
    X(CUSOLVER_EIG_MODE_NOVECTOR, 0) \
    X(CUSOLVER_EIG_MODE_VECTOR, 1)

/* Runs of parameters. C is `const` in the call that only asks for the scratch memory's size. */
#define GM_X_START cusolverDnHandle_t, cusolverDnParams_t
#define GM_X_VECTOR(C) cudaDataType, C void *
#define GM_X_MATRIX(C) cudaDataType, C void *, int64_t
#define GM_X_SIZES cudaDataType, size_t *, size_t *
#define GM_X_SCRATCH cudaDataType, void *, size_t, void *, size_t, int *
#define GM_X_GETRF(C) GM_X_START, int64_t, int64_t, GM_X_MATRIX(C)
#define GM_X_POTRF(C) GM_X_START, cublasFillMode_t, int64_t, GM_X_MATRIX(C)
#define GM_X_GEQRF(C) GM_X_GETRF(C), GM_X_VECTOR(C)
#define GM_X_SYEV(C) GM_X_START, cusolverEigMode_t, cublasFillMode_t, int64_t, GM_X_MATRIX(C), \
                     GM_X_VECTOR(C)
#define GM_X_RESULTS(C) GM_X_MATRIX(C), GM_X_VECTOR(C), GM_X_MATRIX(C), GM_X_MATRIX(C)
#define GM_X_GESVD(C) GM_X_START, signed char, signed char, int64_t, int64_t, GM_X_RESULTS(C)
#define GM_X_GEEV(C) GM_X_START, cusolverEigMode_t, cusolverEigMode_t, int64_t, GM_X_RESULTS(C)

#define GM_X_PAIR(X, name, START) \
    X(cusolverStatus_t, name##_bufferSize, (START(const), GM_X_SIZES)) \
    X(cusolverStatus_t, name, (START(), GM_X_SCRATCH))
#define GM_ORGQR_PAIR(X, name, T) \
    X(cusolverStatus_t, name##_bufferSize, \
      (cusolverDnHandle_t, int, int, int, const T *, int, const T *, int *)) \
    X(cusolverStatus_t, name, \
      (cusolverDnHandle_t, int, int, int, T *, int, const T *, T *, int, int *))

#define GM_CUSOLVER_FUNCTIONS(X) \
    X(cusolverStatus_t, cusolverDnCreate, (cusolverDnHandle_t *)) \
    X(cusolverStatus_t, cusolverDnXgetrf_bufferSize, (GM_X_GETRF(const), GM_X_SIZES)) \
    X(cusolverStatus_t, cusolverDnXgetrf, (GM_X_GETRF(), int64_t *, GM_X_SCRATCH)) \
    X(cusolverStatus_t, cusolverDnXgetrs, (GM_X_START, cublasOperation_t, int64_t, int64_t, \
                                           GM_X_MATRIX(const), const int64_t *, GM_X_MATRIX(), int *)) \
    X(cusolverStatus_t, cusolverDnXsyevBatched_bufferSize, (GM_X_SYEV(const), GM_X_SIZES, int64_t)) \
    X(cusolverStatus_t, cusolverDnXsyevBatched, (GM_X_SYEV(), GM_X_SCRATCH, int64_t)) \
    GM_X_PAIR(X, cusolverDnXpotrf, GM_X_POTRF) \
    GM_X_PAIR(X, cusolverDnXgeqrf, GM_X_GEQRF) \
    GM_X_PAIR(X, cusolverDnXsyevd, GM_X_SYEV) \
    GM_X_PAIR(X, cusolverDnXgesvd, GM_X_GESVD) \
    GM_X_PAIR(X, cusolverDnXgeev, GM_X_GEEV) \
    GM_ORGQR_PAIR(X, cusolverDnSorgqr, float) \
    GM_ORGQR_PAIR(X, cusolverDnDorgqr, double) \
    GM_ORGQR_PAIR(X, cusolverDnCungqr, cuComplex) \
    GM_ORGQR_PAIR(X, cusolverDnZungqr, cuDoubleComplex)

#define GM_CUFFT_TYPES(X) \
    X(cufftResult, int) \
    X(cufftHandle, int) \
    X(cufftType, int)

#define GM_CUFFT_CONSTANTS(X) \
    X(CUFFT_ALLOC_FAILED, 2) \
    X(CUFFT_FORWARD, -1) \
    X(CUFFT_INVERSE, 1) \
    X(CUFFT_C2C, 0x29) \
    X(CUFFT_R2C, 0x2a) \
    X(CUFFT_C2R, 0x2c) \
    X(CUFFT_Z2Z, 0x69) \
    X(CUFFT_D2Z, 0x6a) \
    X(CUFFT_Z2D, 0x6c)

#define GM_CUFFT_FUNCTIONS(X) \
    X(cufftResult, cufftCreate, (cufftHandle *)) \
    X(cufftResult, cufftDestroy, (cufftHandle)) \
    X(cufftResult, cufftSetAutoAllocation, (cufftHandle, int)) \
    X(cufftResult, cufftMakePlanMany64, (cufftHandle, int, long long *, long long *, long long, \
                                         long long, long long *, long long, long long, cufftType, \
                                         long long, size_t *)) \
    X(cufftResult, cufftSetWorkArea, (cufftHandle, void *)) \
    X(cufftResult, cufftXtExec, (cufftHandle, void *, void *, int))
/* clang-format on */
