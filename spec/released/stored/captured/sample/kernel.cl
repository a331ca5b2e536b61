// source, from line 1

#ifndef lucl_once_1
#define lucl_once_1
// types.h, from line 1

typedef float real;
typedef struct { float3 position; int end[2]; char flag; } Body;
typedef union { int whole; float real; } Either;


#endif
// source, from line 1

kernel void values(global real *end, constant real *cl, real by, long large, uchar2 pair, Body body,
                   global Body *bodies, global int *absent, Either either, global void *bytes) {
  int i = get_global_id(0);
  end[i] = cl[i] * by * SCALE + (large >> 40) + pair.y + body.position.z + body.end[1] + either.real;
  bodies[i].end[0] = i + (absent == 0) + ((global uchar *)bytes)[6];
}
kernel void reverse(global real *x, local real *shared) {
  shared[get_local_id(0)] = x[get_global_id(0)];
  barrier(CLK_LOCAL_MEM_FENCE);
  x[get_global_id(0)] = shared[get_local_size(0) - 1 - get_local_id(0)];
}
kernel void twice(global real *a, global real *b) { a[get_global_id(0)] += 1; b[get_global_id(0)] *= 2; }
kernel void apart(global real *a, global real *b) { a[get_global_id(0)] = b[get_global_id(0)]; }
kernel void within(global real *whole, global int *part) { whole[1024] = 5; part[0] += 1; }
kernel void hidden(global real *x) { x[get_global_id(0)] = sqrt(x[get_global_id(0)] - 0.5f); }
kernel void sample(write_only image2d_t to, read_only image2d_t from, sampler_t how) {
  int2 at = (int2)(get_global_id(0), get_global_id(1));
  write_imagef(to, at, read_imagef(from, how, at - (int2)(1, 0)).zyxw);
}
kernel void gated(global real *x) { x[0] = 1; }
kernel void shared(global real *x) { x[0] = 1; }


