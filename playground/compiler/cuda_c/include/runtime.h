// The CUDA runtime of host code. playground/programs/ implements each function that has no body.

#define CUDART_VERSION 12000
#define CUDA_VERSION 12000
#define CUDART_CB
#define CUDARTAPI
#define cudaCpuDeviceId (-1)
#define cudaStreamLegacy ((cudaStream_t)1)
#define cudaStreamPerThread ((cudaStream_t)2)

enum cudaError {
    cudaSuccess = 0, cudaErrorInvalidValue = 1, cudaErrorMemoryAllocation = 2,
    cudaErrorInitializationError = 3, cudaErrorInvalidConfiguration = 9,
    cudaErrorInvalidPitchValue = 12, cudaErrorInvalidSymbol = 13,
    cudaErrorInvalidDevicePointer = 17, cudaErrorInvalidMemcpyDirection = 21,
    cudaErrorInsufficientDriver = 35, cudaErrorInvalidDeviceFunction = 98, cudaErrorNoDevice = 100,
    cudaErrorInvalidDevice = 101, cudaErrorInvalidResourceHandle = 400, cudaErrorNotReady = 600,
    cudaErrorIllegalAddress = 700, cudaErrorLaunchOutOfResources = 701,
    cudaErrorLaunchTimeout = 702, cudaErrorAssert = 710, cudaErrorMisalignedAddress = 716,
    cudaErrorLaunchFailure = 719, cudaErrorNotSupported = 801, cudaErrorUnknown = 999
};
typedef cudaError cudaError_t;
enum cudaMemcpyKind {
    cudaMemcpyHostToHost, cudaMemcpyHostToDevice, cudaMemcpyDeviceToHost, cudaMemcpyDeviceToDevice,
    cudaMemcpyDefault
};
const unsigned cudaStreamDefault = 0, cudaStreamNonBlocking = 1;
const unsigned cudaEventDefault = 0, cudaEventBlockingSync = 1, cudaEventDisableTiming = 2;
const unsigned cudaHostAllocDefault = 0, cudaHostAllocPortable = 1, cudaHostAllocMapped = 2;
const unsigned cudaHostAllocWriteCombined = 4, cudaHostRegisterDefault = 0;
const unsigned cudaMemAttachGlobal = 1, cudaMemAttachHost = 2, cudaMemAttachSingle = 4;
const unsigned cudaDeviceScheduleAuto = 0, cudaDeviceScheduleBlockingSync = 4, cudaDeviceMapHost = 8;
struct CUstream_st {};
struct CUevent_st {};
typedef CUstream_st* cudaStream_t;
typedef CUevent_st* cudaEvent_t;

cudaError_t cudaGetLastError();
cudaError_t cudaPeekAtLastError();
const char* cudaGetErrorName(cudaError_t error);
const char* cudaGetErrorString(cudaError_t error);
cudaError_t __cuda_status();  // of a call that has nothing to do here

cudaError_t cudaMalloc(void** pointer, size_t size);
cudaError_t cudaMallocHost(void** pointer, size_t size, unsigned flags = 0);
cudaError_t cudaMallocManaged(void** pointer, size_t size, unsigned flags = 1);
cudaError_t cudaMallocPitch(void** pointer, size_t* pitch, size_t width, size_t height);
cudaError_t cudaFree(const void* pointer);
cudaError_t cudaFreeHost(const void* pointer);
cudaError_t cudaMemGetInfo(size_t* spare, size_t* total);
template <class T> cudaError_t cudaMalloc(T** pointer, size_t size) { return cudaMalloc((void**)pointer, size); }
template <class T> cudaError_t cudaMallocHost(T** pointer, size_t size, unsigned flags = 0) { return cudaMallocHost((void**)pointer, size, flags); }
template <class T> cudaError_t cudaHostAlloc(T** pointer, size_t size, unsigned flags) { return cudaMallocHost((void**)pointer, size, flags); }
template <class T> cudaError_t cudaMallocManaged(T** pointer, size_t size, unsigned flags = 1) { return cudaMallocManaged((void**)pointer, size, flags); }
template <class T> cudaError_t cudaMallocPitch(T** pointer, size_t* pitch, size_t width, size_t height) { return cudaMallocPitch((void**)pointer, pitch, width, height); }
template <class T> cudaError_t cudaMallocAsync(T** pointer, size_t size, cudaStream_t stream) { return cudaMalloc((void**)pointer, size); }
inline cudaError_t cudaFreeAsync(const void* pointer, cudaStream_t stream) { return cudaFree(pointer); }
template <class T> cudaError_t cudaHostGetDevicePointer(T** device, void* host, unsigned flags) { *device = (T*)host; return __cuda_status(); }
inline cudaError_t cudaHostRegister(void* pointer, size_t size, unsigned flags) { return __cuda_status(); }
inline cudaError_t cudaHostUnregister(void* pointer) { return __cuda_status(); }

cudaError_t cudaMemcpy(void* to, const void* from, size_t size, cudaMemcpyKind kind);
cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t size, cudaMemcpyKind kind, cudaStream_t stream = 0);
cudaError_t cudaMemcpy2D(void* to, size_t to_pitch, const void* from, size_t from_pitch, size_t width, size_t height, cudaMemcpyKind kind);
inline cudaError_t cudaMemcpy2DAsync(void* to, size_t to_pitch, const void* from, size_t from_pitch, size_t width, size_t height, cudaMemcpyKind kind, cudaStream_t stream = 0) {
    return cudaMemcpy2D(to, to_pitch, from, from_pitch, width, height, kind);
}
cudaError_t cudaMemset(void* to, int byte, size_t size);
cudaError_t cudaMemset2D(void* to, size_t pitch, int byte, size_t width, size_t height);
inline cudaError_t cudaMemsetAsync(void* to, int byte, size_t size, cudaStream_t stream = 0) { return cudaMemset(to, byte, size); }

cudaError_t __cuda_symbol(const void* symbol);  // whether it is one
template <class T> cudaError_t cudaMemcpyToSymbol(const T& symbol, const void* from, size_t size, size_t offset = 0, cudaMemcpyKind kind = cudaMemcpyHostToDevice) {
    cudaError_t error = __cuda_symbol(&symbol);
    return error ? error : cudaMemcpy((char*)&symbol + offset, from, size, kind);
}
template <class T> cudaError_t cudaMemcpyFromSymbol(void* to, const T& symbol, size_t size, size_t offset = 0, cudaMemcpyKind kind = cudaMemcpyDeviceToHost) {
    cudaError_t error = __cuda_symbol(&symbol);
    return error ? error : cudaMemcpy(to, (char*)&symbol + offset, size, kind);
}
template <class T> cudaError_t cudaMemcpyToSymbolAsync(const T& symbol, const void* from, size_t size, size_t offset = 0, cudaMemcpyKind kind = cudaMemcpyHostToDevice, cudaStream_t stream = 0) {
    return cudaMemcpyToSymbol(symbol, from, size, offset, kind);
}
template <class T> cudaError_t cudaMemcpyFromSymbolAsync(void* to, const T& symbol, size_t size, size_t offset = 0, cudaMemcpyKind kind = cudaMemcpyDeviceToHost, cudaStream_t stream = 0) {
    return cudaMemcpyFromSymbol(to, symbol, size, offset, kind);
}
template <class T> cudaError_t cudaGetSymbolAddress(void** pointer, const T& symbol) { *pointer = (void*)&symbol; return __cuda_symbol(&symbol); }
template <class T> cudaError_t cudaGetSymbolSize(size_t* size, const T& symbol) { *size = sizeof(T); return __cuda_symbol(&symbol); }

enum cudaMemoryAdvise {
    cudaMemAdviseSetReadMostly = 1, cudaMemAdviseUnsetReadMostly, cudaMemAdviseSetPreferredLocation,
    cudaMemAdviseUnsetPreferredLocation, cudaMemAdviseSetAccessedBy, cudaMemAdviseUnsetAccessedBy
};
inline cudaError_t cudaMemPrefetchAsync(const void* pointer, size_t size, int device, cudaStream_t stream = 0) { return __cuda_status(); }
inline cudaError_t cudaMemAdvise(const void* pointer, size_t size, cudaMemoryAdvise advice, int device) { return __cuda_status(); }
inline cudaError_t cudaStreamAttachMemAsync(cudaStream_t stream, void* pointer, size_t size = 0, unsigned flags = 4) { return __cuda_status(); }

cudaError_t __launch_with(const void* kernel, dim3 grid, dim3 block, size_t shared_bytes, cudaStream_t stream, void** arguments);
template <class K> cudaError_t cudaLaunchKernel(K kernel, dim3 grid, dim3 block, void** arguments, size_t shared_bytes = 0, cudaStream_t stream = 0) {
    return __launch_with((const void*)kernel, grid, block, shared_bytes, stream, arguments);
}
cudaError_t cudaDeviceSynchronize();
cudaError_t cudaDeviceReset();
cudaError_t cudaStreamCreate(cudaStream_t* stream);
cudaError_t cudaStreamDestroy(cudaStream_t stream);
cudaError_t cudaStreamSynchronize(cudaStream_t stream);
cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned flags = 0);
inline cudaError_t cudaThreadSynchronize() { return cudaDeviceSynchronize(); }
inline cudaError_t cudaStreamQuery(cudaStream_t stream) { return cudaStreamSynchronize(stream); }
inline cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags) { return cudaStreamCreate(stream); }
inline cudaError_t cudaStreamCreateWithPriority(cudaStream_t* stream, unsigned flags, int priority) { return cudaStreamCreate(stream); }
inline cudaError_t cudaDeviceGetStreamPriorityRange(int* least, int* greatest) {
    if (least) *least = 0;
    if (greatest) *greatest = 0;
    return __cuda_status();
}
typedef void (*cudaStreamCallback_t)(cudaStream_t, cudaError_t, void*);
typedef void (*cudaHostFn_t)(void*);
inline cudaError_t cudaStreamAddCallback(cudaStream_t stream, cudaStreamCallback_t callback, void* data, unsigned flags) {
    cudaError_t status = cudaStreamSynchronize(stream);
    callback(stream, status, data);
    return status;
}
inline cudaError_t cudaLaunchHostFunc(cudaStream_t stream, cudaHostFn_t function, void* data) {
    cudaError_t status = cudaStreamSynchronize(stream);
    if (!status) function(data);
    return status;
}
cudaError_t cudaEventCreate(cudaEvent_t* event, unsigned flags = 0);
cudaError_t cudaEventDestroy(cudaEvent_t event);
cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream = 0);
cudaError_t cudaEventSynchronize(cudaEvent_t event);
cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t start, cudaEvent_t stop);
inline cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags) { return cudaEventCreate(event, flags); }
inline cudaError_t cudaEventQuery(cudaEvent_t event) { return cudaEventSynchronize(event); }

cudaError_t cudaSetDevice(int device);
inline cudaError_t cudaGetDevice(int* device) { *device = 0; return __cuda_status(); }
inline cudaError_t cudaGetDeviceCount(int* count) { *count = 1; return __cuda_status(); }
inline cudaError_t cudaSetDeviceFlags(unsigned flags) { return __cuda_status(); }
inline cudaError_t cudaDriverGetVersion(int* version) { *version = CUDA_VERSION; return cudaSuccess; }
inline cudaError_t cudaRuntimeGetVersion(int* version) { *version = CUDART_VERSION; return cudaSuccess; }

enum cudaComputeMode { cudaComputeModeDefault, cudaComputeModeExclusive, cudaComputeModeProhibited };
struct cudaDeviceProp {
    char name[256];
    size_t totalGlobalMem, sharedMemPerBlock, sharedMemPerBlockOptin, sharedMemPerMultiprocessor;
    size_t totalConstMem, memPitch, textureAlignment;
    int major, minor, multiProcessorCount, warpSize, regsPerBlock, regsPerMultiprocessor;
    int maxThreadsPerBlock, maxThreadsPerMultiProcessor, maxBlocksPerMultiProcessor;
    int maxThreadsDim[3], maxGridSize[3];
    int clockRate, memoryClockRate, memoryBusWidth, l2CacheSize, computeMode, integrated;
    int canMapHostMemory, unifiedAddressing, managedMemory, concurrentManagedAccess;
    int deviceOverlap, asyncEngineCount, concurrentKernels, cooperativeLaunch;
    int pageableMemoryAccess, pageableMemoryAccessUsesHostPageTables, hostNativeAtomicSupported;
    int kernelExecTimeoutEnabled, ECCEnabled, pciBusID, pciDeviceID, pciDomainID;
};
void __cuda_device_name(char* name);
int __cuda_multiprocessors();
inline cudaError_t cudaGetDeviceProperties(cudaDeviceProp* p, int device) {
    if (cudaError_t error = cudaSetDevice(device)) return error;
    size_t spare;
    memset(p, 0, sizeof(cudaDeviceProp));
    __cuda_device_name(p->name);
    cudaMemGetInfo(&spare, &p->totalGlobalMem);
    p->multiProcessorCount = __cuda_multiprocessors();
    p->sharedMemPerBlock = 49152;
    p->sharedMemPerBlockOptin = p->sharedMemPerMultiprocessor = 98304;
    p->totalConstMem = p->regsPerBlock = p->regsPerMultiprocessor = 65536;
    p->memPitch = p->maxGridSize[0] = 2147483647;
    p->maxGridSize[1] = p->maxGridSize[2] = 65535;
    p->maxThreadsPerBlock = p->maxThreadsDim[0] = p->maxThreadsDim[1] = 1024;
    p->maxThreadsDim[2] = 64;
    p->maxThreadsPerMultiProcessor = 2048;
    p->warpSize = p->maxBlocksPerMultiProcessor = 32;
    p->textureAlignment = 512;
    p->major = 7;
    p->clockRate = 1000000;
    p->canMapHostMemory = p->unifiedAddressing = p->managedMemory = p->concurrentManagedAccess = 1;
    p->deviceOverlap = p->asyncEngineCount = 1;
    return cudaSuccess;
}
enum cudaDeviceAttr {
    cudaDevAttrMaxThreadsPerBlock = 1, cudaDevAttrMaxBlockDimX, cudaDevAttrMaxBlockDimY,
    cudaDevAttrMaxBlockDimZ, cudaDevAttrMaxGridDimX, cudaDevAttrMaxGridDimY, cudaDevAttrMaxGridDimZ,
    cudaDevAttrMaxSharedMemoryPerBlock, cudaDevAttrTotalConstantMemory, cudaDevAttrWarpSize,
    cudaDevAttrMaxRegistersPerBlock = 12, cudaDevAttrClockRate, cudaDevAttrMultiProcessorCount = 16,
    cudaDevAttrComputeMode = 20, cudaDevAttrMemoryClockRate = 36, cudaDevAttrGlobalMemoryBusWidth,
    cudaDevAttrL2CacheSize, cudaDevAttrMaxThreadsPerMultiProcessor,
    cudaDevAttrComputeCapabilityMajor = 75, cudaDevAttrComputeCapabilityMinor,
    cudaDevAttrMaxSharedMemoryPerMultiprocessor = 81, cudaDevAttrManagedMemory = 83,
    cudaDevAttrConcurrentManagedAccess = 89, cudaDevAttrCooperativeLaunch = 95,
    cudaDevAttrMaxSharedMemoryPerBlockOptin = 97
};
inline int __cuda_attribute(const cudaDeviceProp& p, cudaDeviceAttr which) {
    if (which >= cudaDevAttrMaxBlockDimX && which <= cudaDevAttrMaxBlockDimZ) return p.maxThreadsDim[which - cudaDevAttrMaxBlockDimX];
    if (which >= cudaDevAttrMaxGridDimX && which <= cudaDevAttrMaxGridDimZ) return p.maxGridSize[which - cudaDevAttrMaxGridDimX];
    switch (which) {
        case cudaDevAttrMaxThreadsPerBlock: return p.maxThreadsPerBlock;
        case cudaDevAttrMaxSharedMemoryPerBlock: return p.sharedMemPerBlock;
        case cudaDevAttrTotalConstantMemory: return p.totalConstMem;
        case cudaDevAttrWarpSize: return p.warpSize;
        case cudaDevAttrMaxRegistersPerBlock: return p.regsPerBlock;
        case cudaDevAttrClockRate: return p.clockRate;
        case cudaDevAttrMultiProcessorCount: return p.multiProcessorCount;
        case cudaDevAttrMaxThreadsPerMultiProcessor: return p.maxThreadsPerMultiProcessor;
        case cudaDevAttrComputeCapabilityMajor: return p.major;
        case cudaDevAttrMaxSharedMemoryPerMultiprocessor: return p.sharedMemPerMultiprocessor;
        case cudaDevAttrMaxSharedMemoryPerBlockOptin: return p.sharedMemPerBlockOptin;
        case cudaDevAttrManagedMemory: return p.managedMemory;
        case cudaDevAttrConcurrentManagedAccess: return p.concurrentManagedAccess;
        default: return 0;
    }
}
inline cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr which, int device) {
    cudaDeviceProp p;
    cudaError_t error = cudaGetDeviceProperties(&p, device);
    if (!error) *value = __cuda_attribute(p, which);
    return error;
}

// Only threads and dynamic shared memory limit occupancy here, since no kernel has registers.
template <class K> cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, K kernel, int threads, size_t shared_bytes) {
    int warps = threads > 64 ? (threads + 31) / 32 : 2;
    *blocks = threads > 1024 ? 0 : 64 / warps;
    if (shared_bytes * *blocks > 98304) *blocks = 98304 / shared_bytes;
    return __cuda_status();
}
template <class K> cudaError_t cudaOccupancyMaxPotentialBlockSize(int* blocks, int* threads, K kernel, size_t shared_bytes = 0, int most_threads = 0) {
    *threads = most_threads > 0 && most_threads < 1024 ? most_threads : 1024;
    cudaError_t status = cudaOccupancyMaxActiveBlocksPerMultiprocessor(blocks, kernel, *threads, shared_bytes);
    *blocks *= __cuda_multiprocessors();
    return status;
}
enum cudaFuncAttribute { cudaFuncAttributeMaxDynamicSharedMemorySize = 8, cudaFuncAttributePreferredSharedMemoryCarveout };
enum cudaSharedCarveout { cudaSharedmemCarveoutDefault = -1, cudaSharedmemCarveoutMaxL1 = 0, cudaSharedmemCarveoutMaxShared = 100 };
enum cudaFuncCache { cudaFuncCachePreferNone, cudaFuncCachePreferShared, cudaFuncCachePreferL1, cudaFuncCachePreferEqual };
enum cudaSharedMemConfig { cudaSharedMemBankSizeDefault, cudaSharedMemBankSizeFourByte, cudaSharedMemBankSizeEightByte };
enum cudaLimit { cudaLimitStackSize, cudaLimitPrintfFifoSize, cudaLimitMallocHeapSize };
cudaError_t __cuda_allow_shared(const void* kernel, int size);
template <class K> cudaError_t cudaFuncSetAttribute(K kernel, cudaFuncAttribute which, int value) {
    return which == cudaFuncAttributeMaxDynamicSharedMemorySize ? __cuda_allow_shared((const void*)kernel, value) : __cuda_status();
}
template <class K> cudaError_t cudaFuncSetCacheConfig(K kernel, cudaFuncCache preference) { return __cuda_status(); }
inline cudaError_t cudaDeviceSetCacheConfig(cudaFuncCache preference) { return __cuda_status(); }
inline cudaError_t cudaDeviceSetSharedMemConfig(cudaSharedMemConfig banks) { return __cuda_status(); }
inline cudaError_t cudaDeviceSetLimit(cudaLimit which, size_t value) { return __cuda_status(); }

inline cudaError_t cudaProfilerStart() { return __cuda_status(); }
inline cudaError_t cudaProfilerStop() { return __cuda_status(); }
inline int nvtxRangePush(const char* title) { return 0; }
inline int nvtxRangePushA(const char* title) { return 0; }
inline int nvtxRangePop() { return 0; }
inline void nvtxMark(const char* title) {}
inline void nvtxMarkA(const char* title) {}
