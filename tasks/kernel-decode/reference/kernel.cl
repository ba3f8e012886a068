// One pass over the cache for each head, with a running softmax.
// launch attend global=B*H local=1
#define BUFFERS __global const float *query, __global const float *cache, \
                __global float *out, __global float *scratch
#define EACH_PART _Pragma("unroll") for (int n = 0; n < D / 16; n++)

__kernel void attend(BUFFERS) {
    int head = get_global_id(0);
    float16 asked[D / 16], sums[D / 16] = {0};
    EACH_PART asked[n] = vload16(n, query + head * D) * rsqrt((float)D);
    float top = -1e30f, total = 0;
    for (int l = 0; l < L; l++) {
        __global const float *row = cache + (head / H * L + l) * D;
        float16 wide = 0;
        EACH_PART wide += asked[n] * vload16(n, row);
        float4 parts = wide.s0123 + wide.s4567 + wide.s89ab + wide.scdef;
        float score = parts.x + parts.y + parts.z + parts.w;
        if (score > top) {
            float fade = exp(top - score);
            EACH_PART sums[n] *= fade;
            total *= fade;
            top = score;
        }
        float weight = exp(score - top);
        total += weight;
        EACH_PART sums[n] += weight * vload16(n, row);
    }
    EACH_PART vstore16(sums[n] / total, n, out + head * D);
}
