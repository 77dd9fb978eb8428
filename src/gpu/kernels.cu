// Each kernel takes the struct of the same name in jobs.rs, and has a thread for each of its `count` pixels.

struct Letterbox {
    const unsigned char* photo;
    unsigned char* input;
    unsigned count, columns, photo_size[2], filled[2], padding;
};

// A triangle filter along one axis, as wide as a pixel of the coarser image.
struct Taps {
    float centre, reach;
    int first, end;

    __device__ Taps(unsigned at, unsigned from, unsigned to) {
        float scale = (float)from / to;
        centre = (at + 0.5f) * scale;
        reach = fmaxf(scale, 1.0f);
        first = (int)fmaxf(centre - reach, 0.0f);
        end = (int)fminf(ceilf(centre + reach), (float)from);
    }

    __device__ float weight(int source) const { return fmaxf(1.0f - fabsf(source + 0.5f - centre) / reach, 0.0f); }
};

extern "C" __global__ void letterbox(Letterbox job) {
    unsigned index = blockIdx.x * blockDim.x + threadIdx.x, column = index % job.columns, row = index / job.columns;
    if (index >= job.count) return;
    unsigned char* pixel = job.input + 3 * (size_t)index;
    if (column >= job.filled[0] || row >= job.filled[1]) {
        pixel[0] = pixel[1] = pixel[2] = job.padding;
        return;
    }
    Taps across(column, job.photo_size[0], job.filled[0]), down(row, job.photo_size[1], job.filled[1]);
    float sums[3] = {0.0f, 0.0f, 0.0f}, total = 0.0f;
    for (int y = down.first; y < down.end; y++) {
        for (int x = across.first; x < across.end; x++) {
            const unsigned char* source = job.photo + 3 * ((size_t)y * job.photo_size[0] + x);
            float weight = down.weight(y) * across.weight(x);
            for (int channel = 0; channel < 3; channel++) sums[channel] += weight * source[channel];
            total += weight;
        }
    }
    for (int channel = 0; channel < 3; channel++) pixel[channel] = (unsigned char)(sums[channel] / total + 0.5f);
}

struct Registration {
    const float *depths, *rays;
    // Zeroed. It gets the complement of each depth's bits, so that the nearest is the greatest.
    unsigned* registered;
    unsigned count, size[2];
    float pose[3][4], focal[2], centre[2], half_side, lens[8];
};

__device__ int edge(float at, unsigned length) { return (int)rintf(fminf(fmaxf(at, 0.0f), (float)length)); }

extern "C" __global__ void registration(Registration job) {
    unsigned index = blockIdx.x * blockDim.x + threadIdx.x;
    if (index >= job.count || !(job.depths[index] > 0.0f)) return;
    float right = job.rays[index], down = job.rays[job.count + index], point[3];
    for (int axis = 0; axis < 3; axis++) {
        const float* row = job.pose[axis];
        point[axis] = (row[0] * right + row[1] * down + row[2]) * job.depths[index] + row[3];
    }
    const float* k = job.lens;
    float x = point[0] / point[2], y = point[1] / point[2], r2 = x * x + y * y;
    float gain = (1.0f + r2 * (k[0] + r2 * (k[1] + r2 * k[4]))) / (1.0f + r2 * (k[5] + r2 * (k[6] + r2 * k[7])));
    if (!(point[2] > 0.0f && gain >= 0.5f && gain < 2.0f)) return;
    float u = (x * gain + 2.0f * k[2] * x * y + k[3] * (r2 + 2.0f * x * x)) * job.focal[0] + job.centre[0];
    float v = (y * gain + k[2] * (r2 + 2.0f * y * y) + 2.0f * k[3] * x * y) * job.focal[1] + job.centre[1];
    int left = edge(u - job.half_side, job.size[0]), past_right = edge(u + job.half_side, job.size[0]);
    for (int row = edge(v - job.half_side, job.size[1]); row < edge(v + job.half_side, job.size[1]); row++) {
        for (int column = left; column < past_right; column++) {
            atomicMax(job.registered + (size_t)row * job.size[0] + column, ~__float_as_uint(point[2]));
        }
    }
}
