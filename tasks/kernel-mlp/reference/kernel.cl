// Each work item makes 16 columns of 4 tokens, so that a weight is loaded once for four uses.
// launch expand global=H/16,T/4
// launch contract global=D/16,T/4
#define BUFFERS __global const float *x, __global const float *up, __global const float *down, \
                __global float *out, __global float *scratch
#define EACH_TOKEN _Pragma("unroll") for (int n = 0; n < 4; n++)

__kernel void expand(BUFFERS) {
    int h = get_global_id(0), t = 4 * get_global_id(1);
    float16 sums[4] = {0};
    float squares[4] = {0};
    for (int d = 0; d < D; d++) {
        float16 weights = vload16(h, up + d * H);
        EACH_TOKEN {
            float value = x[(t + n) * D + d];
            sums[n] += value * weights;
            squares[n] += value * value;
        }
    }
    EACH_TOKEN {
        float16 sum = sums[n] * rsqrt(squares[n] / D + 1e-6f);
        vstore16(sum / (1 + exp(-1.702f * sum)), h, scratch + (t + n) * H);
    }
}

__kernel void contract(BUFFERS) {
    int d = get_global_id(0), t = 4 * get_global_id(1);
    float16 sums[4] = {0};
    for (int h = 0; h < H; h++) {
        float16 weights = vload16(d, down + h * D);
        EACH_TOKEN sums[n] += scratch[(t + n) * H + h] * weights;
    }
    EACH_TOKEN vstore16(sums[n] + vload16(d, x + (t + n) * D), d, out + (t + n) * D);
}
