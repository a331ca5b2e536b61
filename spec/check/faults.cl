typedef struct {
  float position[3];
  int mass;
} body;

kernel void shift(global float *y, global const float *x, int by) {
  size_t i = get_global_id(0);
  y[i + by] = x[i] + 1;
}

kernel void reverse(global float *x, local float *tile, int syncs) {
  int i = get_local_id(0);
  tile[i] = x[get_global_id(0)];
  if (syncs) barrier(CLK_LOCAL_MEM_FENCE);
  x[get_global_id(0)] = tile[get_local_size(0) - 1 - i];
}

kernel void weigh(global const body *bodies, global float *mass) {
  mass[get_global_id(0)] = bodies[get_global_id(0)].mass;
}

/* Only the last two groups of a launch with an offset meet, and every work-item stores the same flag. */
kernel void corner(global int *x, int meets) {
  x[0] = 1;
  bool is_last = get_global_id(1) == get_global_offset(1) + get_global_size(1) - 1;
  if (meets && is_last && get_local_id(0) == 0 && get_group_id(0) + 2 >= get_num_groups(0)) x[1] = get_group_id(0);
}

kernel void early(global float *x, int count) {
  if (get_global_id(0) >= count) return;
  barrier(CLK_GLOBAL_MEM_FENCE); /* of early */
}
