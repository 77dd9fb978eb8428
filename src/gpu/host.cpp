// For the tests: runs the kernels on the host, one thread after another.

#include <math.h>
#include <stddef.h>
#include <string.h>

#define __global__
#define __device__

static thread_local struct { unsigned x; } blockIdx, blockDim, threadIdx;

static void atomicMax(unsigned* stored, unsigned value) { *stored = value > *stored ? value : *stored; }

static unsigned __float_as_uint(float value) {
    unsigned bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

#include "kernels.cu"

template <class Job>
static size_t launch(void (*kernel)(Job), const Job* job) {
    blockDim.x = 1024;
    for (blockIdx.x = 0; blockIdx.x * blockDim.x < job->count; blockIdx.x++) {
        for (threadIdx.x = 0; threadIdx.x < blockDim.x; threadIdx.x++) kernel(*job);
    }
    return sizeof(Job);
}

extern "C" size_t launch_letterbox(const Letterbox* job) { return launch(letterbox, job); }
extern "C" size_t launch_registration(const Registration* job) { return launch(registration, job); }
