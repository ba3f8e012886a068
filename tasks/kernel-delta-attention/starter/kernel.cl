// launch scan global=V,H
#define BUFFERS __global const float *q, __global const float *k, __global const float *v, \
                __global const float *decay, __global const float *beta, \
                __global float *out, __global float *scratch

__kernel void scan(BUFFERS) {
    int column = get_global_id(0), head = get_global_id(1);
    __global float *state = scratch + head * K * V + column;
    for (int i = 0; i < K; i++) state[i * V] = 0;
    for (int t = head * T; t < (head + 1) * T; t++) {
        float held = 0, read = 0;
        for (int i = 0; i < K; i++) state[i * V] *= decay[t * K + i];
        for (int i = 0; i < K; i++) held += k[t * K + i] * state[i * V];
        float step = beta[t] * (v[t * V + column] - held);
        for (int i = 0; i < K; i++) state[i * V] += step * k[t * K + i];
        for (int i = 0; i < K; i++) read += q[t * K + i] * state[i * V];
        out[t * V + column] = read;
    }
}
