// launch match global=L,B*H
// launch blend global=D,B*H
#define BUFFERS __global const float *query, __global const float *cache, \
                __global float *out, __global float *scratch

__kernel void match(BUFFERS) {
    int l = get_global_id(0), head = get_global_id(1), b = head / H;
    float sum = 0;
    for (int d = 0; d < D; d++) sum += query[head * D + d] * cache[(b * L + l) * D + d];
    scratch[head * L + l] = sum * rsqrt((float)D);
}

__kernel void blend(BUFFERS) {
    int d = get_global_id(0), head = get_global_id(1), b = head / H;
    float top = -INFINITY, total = 0, sum = 0;
    for (int l = 0; l < L; l++) top = scratch[head * L + l] > top ? scratch[head * L + l] : top;
    for (int l = 0; l < L; l++) {
        float weight = exp(scratch[head * L + l] - top);
        total += weight;
        sum += weight * cache[(b * L + l) * D + d];
    }
    out[head * D + d] = sum / total;
}
