// launch expand global=H,T
// launch contract global=D,T
#define BUFFERS __global const float *x, __global const float *up, __global const float *down, \
                __global float *out, __global float *scratch

__kernel void expand(BUFFERS) {
    int h = get_global_id(0), t = get_global_id(1);
    float sum = 0, squares = 0;
    for (int d = 0; d < D; d++) {
        sum += x[t * D + d] * up[d * H + h];
        squares += x[t * D + d] * x[t * D + d];
    }
    sum *= rsqrt(squares / D + 1e-6f);
    scratch[t * H + h] = sum / (1 + exp(-1.702f * sum));
}

__kernel void contract(BUFFERS) {
    int d = get_global_id(0), t = get_global_id(1);
    float sum = x[t * D + d];
    for (int h = 0; h < H; h++) sum += scratch[t * H + h] * down[h * D + d];
    out[t * D + d] = sum;
}
