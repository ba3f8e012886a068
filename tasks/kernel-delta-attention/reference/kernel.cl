// Sixteen columns at once, with the state in private memory and the loops fused.
// launch scan global=V/16,H local=1,1
#define BUFFERS __global const float *q, __global const float *k, __global const float *v, \
                __global const float *decay, __global const float *beta, \
                __global float *out, __global float *scratch

__kernel void scan(BUFFERS) {
    int part = get_global_id(0), head = get_global_id(1);
    float16 state[K] = {0};
    for (int t = head * T; t < (head + 1) * T; t++) {
        float16 held = 0, read = 0;
        for (int i = 0; i < K; i++) held += k[t * K + i] * (state[i] *= decay[t * K + i]);
        float16 step = beta[t] * (vload16(part, v + t * V) - held);
        for (int i = 0; i < K; i++) read += q[t * K + i] * (state[i] += step * k[t * K + i]);
        vstore16(read, part, out + t * V);
    }
}
