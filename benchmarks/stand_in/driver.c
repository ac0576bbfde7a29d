/* A stand-in for NVIDIA's libraries that computes nothing and notes what it is asked to do.
 *
 * TensorFlow takes it for a GPU, so placement and XLA's compiler are real. Device memory is host
 * memory. Each function that build.py lists and this file lacks returns success.
 *
 * With STAND_IN_LOG=PREFIX, a process appends to PREFIX.PID a line for each event:
 *   context GPU | launch STREAM | to_device STREAM BYTES pinned|pageable gil|free | to_host STREAM BYTES
 */
#define _GNU_SOURCE
#include <driver_types.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { OK = 0, OUT_OF_MEMORY = 2, NOT_SUPPORTED = 3, NO_DEVICE = 100, CUDA_12_9 = 12090 };
enum { PROCESSORS = 108, GRANULE = 2 << 20 };
static const size_t ADDRESSES = (size_t)1 << 37;

extern int PyGILState_Check(void) __attribute__((weak));

/* The log */

static int log_file = -1;
#define NOTE(...) (log_file < 0 ? 0 : dprintf(log_file, __VA_ARGS__), OK)

static long setting(const char *name, long otherwise) {
    return getenv(name) ? atol(getenv(name)) : otherwise;
}

/* Memory, which is never given back */

struct arena { char *start; atomic_size_t used; };
static struct arena device, pinned;

static int take(struct arena *from, void **out, size_t bytes) {
    size_t rounded = (bytes + GRANULE - 1) / GRANULE * GRANULE;
    *out = from->start + atomic_fetch_add(&from->used, rounded);
    return OK;
}

static int holds(struct arena *arena, const void *address) {
    return (size_t)((const char *)address - arena->start) < ADDRESSES;
}

static size_t capacity(void) { return (size_t)setting("STAND_IN_MEGABYTES", 40000) << 20; }

__attribute__((constructor)) static void begin(void) {
    char *all = mmap(NULL, 2 * ADDRESSES + GRANULE, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    device.start = all + (-(uintptr_t)all % GRANULE);
    pinned.start = device.start + ADDRESSES;
    char *path;
    if (getenv("STAND_IN_LOG") && asprintf(&path, "%s.%d", getenv("STAND_IN_LOG"), getpid()) > 0)
        log_file = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0644);
}

int cuMemAlloc_v2(void **out, size_t bytes) { return take(&device, out, bytes); }
int cudaMalloc(void **out, size_t bytes) { return take(&device, out, bytes); }
int cuMemAddressReserve(void **out, size_t bytes) { return take(&device, out, bytes); }
int cuMemHostAlloc(void **out, size_t bytes) { return take(&pinned, out, bytes); }
int cuMemGetAllocationGranularity(size_t *bytes) { return *bytes = GRANULE, OK; }
int cuMemGetInfo_v2(size_t *free, size_t *total) { return *free = *total = capacity(), OK; }
int cuDeviceTotalMem_v2(size_t *total) { return *total = capacity(), OK; }

/* Devices and contexts */

static __thread int *current;
static int contexts[64];

/* The host's number for a visible device, or with -1 how many are visible. */
static int visible(int ordinal) {
    const char *list = getenv("CUDA_VISIBLE_DEVICES");
    if (!list) return ordinal < 0 ? setting("STAND_IN_GPUS", 1) : ordinal;
    int count = 0;
    for (char *end; *list >= '0' && *list <= '9'; list = end + (*end == ','), count++) {
        int number = strtol(list, &end, 10);
        if (count == ordinal) return number;
    }
    return count;
}

int cuInit(void) { return visible(-1) ? OK : NO_DEVICE; }
int cuDeviceGetCount(int *count) { return *count = visible(-1), OK; }
int cudaGetDeviceCount(int *count) { return cuDeviceGetCount(count); }
int cuDeviceGet(int *handle, int ordinal) { return *handle = ordinal, OK; }
int cuDeviceGetName(char *name, int room) { return snprintf(name, room, "Stand-in"), OK; }
int cuDeviceGetPCIBusId(char *id, int room, int ordinal) {
    return snprintf(id, room, "0000:%02x:00.0", 16 + visible(ordinal)), OK;
}
int cuDevicePrimaryCtxRetain(int **context, int ordinal) {
    *(*context = &contexts[ordinal]) = ordinal;
    return NOTE("context %d\n", visible(ordinal));
}
int cuDevicePrimaryCtxGetState(int ordinal, unsigned *flags, int *active) {
    return *flags = *active = 0, OK;
}
int cuCtxSetCurrent(int *context) { return current = context, OK; }
int cuCtxGetCurrent(int **context) { return *context = current, OK; }
int cuCtxGetDevice(int *ordinal) { return *ordinal = current ? *current : 0, OK; }
int cudaGetDevice(int *ordinal) { return cuCtxGetDevice(ordinal); }
int cuCtxGetStreamPriorityRange(int *least, int *most) { return *least = *most = 0, OK; }
int cudaDeviceGetStreamPriorityRange(int *least, int *most) { return *least = *most = 0, OK; }

int cuPointerGetAttribute(void *value, int attribute, void *address) {
    if (attribute == 1) *(int **)value = current;
    if (attribute == 2) *(int *)value = holds(&device, address) ? cudaMemoryTypeDevice : cudaMemoryTypeHost;
    if (attribute == 9) cuCtxGetDevice(value);
    return OK;
}

/* Those of compute capability 8.0. The driver numbers them as the runtime does. */
static const int attributes[256] = {
    [cudaDevAttrComputeCapabilityMajor] = 8,
    [cudaDevAttrMultiProcessorCount] = PROCESSORS,
    [cudaDevAttrWarpSize] = 32,
    [cudaDevAttrMaxThreadsPerBlock] = 1024,
    [cudaDevAttrMaxThreadsPerMultiProcessor] = 2048,
    [cudaDevAttrMaxBlocksPerMultiprocessor] = 32,
    [cudaDevAttrMaxBlockDimX] = 1024, [cudaDevAttrMaxBlockDimY] = 1024, [cudaDevAttrMaxBlockDimZ] = 64,
    [cudaDevAttrMaxGridDimX] = INT32_MAX, [cudaDevAttrMaxGridDimY] = 65535, [cudaDevAttrMaxGridDimZ] = 65535,
    [cudaDevAttrMaxRegistersPerBlock] = 1 << 16, [cudaDevAttrMaxRegistersPerMultiprocessor] = 1 << 16,
    [cudaDevAttrMaxSharedMemoryPerBlock] = 48 << 10,
    [cudaDevAttrMaxSharedMemoryPerBlockOptin] = 163 << 10,
    [cudaDevAttrMaxSharedMemoryPerMultiprocessor] = 164 << 10,
    [cudaDevAttrReservedSharedMemoryPerBlock] = 1 << 10,
    [cudaDevAttrL2CacheSize] = 40 << 20,
    [cudaDevAttrClockRate] = 1410000, [cudaDevAttrMemoryClockRate] = 1215000,
    [cudaDevAttrGlobalMemoryBusWidth] = 5120,
    [102] = 1, [103] = 1, /* Virtual memory, and its handles. */
};
int cuDeviceGetAttribute(int *value, int which) { return *value = attributes[which & 255], OK; }
int cudaDeviceGetAttribute(int *value, int which) { return cuDeviceGetAttribute(value, which); }

int cudaGetDeviceProperties_v2(struct cudaDeviceProp *properties) {
    *properties = (struct cudaDeviceProp){
        .name = "Stand-in", .major = 8, .multiProcessorCount = PROCESSORS, .warpSize = 32,
        .maxThreadsPerBlock = 1024, .maxThreadsPerMultiProcessor = 2048,
        .maxThreadsDim = {1024, 1024, 64}, .maxGridSize = {INT32_MAX, 65535, 65535},
        .sharedMemPerBlock = 48 << 10, .sharedMemPerMultiprocessor = 164 << 10,
        .regsPerMultiprocessor = 1 << 16, .l2CacheSize = 40 << 20, .totalGlobalMem = capacity(),
        .clockRate = 1410000, .memoryClockRate = 1215000, .memoryBusWidth = 5120,
    };
    return OK;
}

/* Copies. Any long result reads as float ones, so that an update counts as applied. */

int cuMemcpyHtoDAsync_v2(void *to, const void *from, size_t bytes, void *stream) {
    memcpy(to, from, bytes);
    return NOTE("to_device %p %zu %s %s\n", stream, bytes, holds(&pinned, from) ? "pinned" : "pageable",
                PyGILState_Check && PyGILState_Check() ? "gil" : "free");
}
int cuMemcpyDtoHAsync_v2(void *to, const void *from, size_t bytes, void *stream) {
    memcpy(to, from, bytes);
    for (size_t at = 0; bytes > 16 && at < bytes / 4; at++) ((float *)to)[at] = 1;
    return NOTE("to_host %p %zu\n", stream, bytes);
}
int cuMemcpyDtoDAsync_v2(void *to, const void *from, size_t bytes) { return memmove(to, from, bytes), OK; }
int cuMemcpyHtoD_v2(void *to, const void *from, size_t bytes) { return cuMemcpyHtoDAsync_v2(to, from, bytes, NULL); }
int cuMemcpyDtoH_v2(void *to, const void *from, size_t bytes) { return cuMemcpyDtoHAsync_v2(to, from, bytes, NULL); }
int cudaMemcpyAsync(void *to, const void *from, size_t bytes, enum cudaMemcpyKind kind, void *stream) {
    if (kind == cudaMemcpyHostToDevice) return cuMemcpyHtoDAsync_v2(to, from, bytes, stream);
    if (kind == cudaMemcpyDeviceToHost) return cuMemcpyDtoHAsync_v2(to, from, bytes, stream);
    return cuMemcpyDtoDAsync_v2(to, from, bytes);
}

/* Kernels */

int launch(void) { return NOTE("launch -\n"); }
int cuLaunchKernel(void *kernel, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by,
                   unsigned bz, unsigned shared, void *stream) {
    return NOTE("launch %p\n", stream);
}
int cuLaunchHostFunc(void *stream, void (*call)(void *), void *argument) { return call(argument), OK; }
int new_handle(void **handle) { return *handle = calloc(1, 64), OK; }
int zero(int *value) { return *value = 0, OK; }
int zero_of(void *handle, int *value) { return zero(value); }
int version(int *value) { return *value = CUDA_12_9, OK; }
int two_blocks(int *blocks) { return *blocks = 2, OK; }
int a_moment(float *milliseconds) { return *milliseconds = 1, OK; }
int name_error(int code, const char **text) { return *text = "stand-in", OK; }
const char *error_text(void) { return "stand-in"; }
void *__cudaRegisterFatBinary(void) { return calloc(1, 64); }
int cuModuleGetGlobal_v2(void **address, size_t *bytes) {
    if (bytes) *bytes = GRANULE;
    return take(&device, address, GRANULE);
}
int cuFuncGetAttribute(int *value, int which) { return *value = which == 0 ? 1024 : which == 4 ? 32 : 0, OK; }
int cudaFuncGetAttributes(struct cudaFuncAttributes *out) {
    *out = (struct cudaFuncAttributes){.maxThreadsPerBlock = 1024, .numRegs = 32, .ptxVersion = 80, .binaryVersion = 80};
    return OK;
}

/* cuBLAS, cuDNN and NVML: one algorithm for everything */

int cublasGetVersion_v2(void *handle, int *value) { return *value = 120900, OK; }
int cublasGetProperty(int part, int *value) { return *value = part ? 9 : 12, OK; }
int cublasLtMatmulAlgoGetHeuristic(void *handle, void *product, void *a, void *b, void *c, void *d,
                                   void *preference, int wanted, void *results, int *found) {
    return memset(results, 0, 96), *found = 1, OK;
}
size_t cudnnGetVersion(void) { return 99900; }
int cudnnGetProperty(int part, int *value) { return *value = (int[]){9, 99, 0}[part], OK; }
int cudnnBackendCreateDescriptor(int kind, void **handle) { return new_handle(handle); }
int cudnnBackendGetAttribute(void *handle, int name, int type, int64_t room, int64_t *found, void *out) {
    enum { INT64 = 3, HEURISTIC_RESULTS = 202, ENGINE = 300, HANDLE = 400, CONFIG = 401, ENGINE_COUNT = 802 };
    int number = type == INT64 && room && out;
    if (number) *(int64_t *)out = name == ENGINE_COUNT;
    if (found) *found = number || name == HEURISTIC_RESULTS || name == ENGINE || name == HANDLE || name == CONFIG;
    return OK;
}
int nvmlDeviceGetHandleByPciBusId_v2(void) { return NOT_SUPPORTED; }
int nvmlSystemGetDriverVersion(char *text, unsigned room) { return snprintf(text, room, "575.0.0"), OK; }
