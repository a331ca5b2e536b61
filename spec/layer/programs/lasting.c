/* Usage: LAUNCHES [shrinking [slow]]
   Launches `work` that often, with the launch's number as an argument. In the last quarter, its results depend on the
   size of its groups. With `shrinking`, as many launches of `shrink` come first, each over another range. With
   `slow`, one work-item of `churn` runs before those, for longer than all of them. */
#include "host.h"

static const char *source = "kernel void work(global int *x, int number, int is_late) {\n"
                            "  x[get_global_id(0)] = number + is_late * get_local_id(0);\n"
                            "}\n"
                            "kernel void shrink(global int *x) { x[get_global_id(0)] = 0; }";

int main(int count, char **words) {
  enum { ITEMS = 1024 };
  if (count < 2) return 2;
  cl_int launches = atoi(words[1]);
  start();
  cl_program program = build(source, NULL);
  cl_kernel work = kernel_of(program, "work"), shrink = kernel_of(program, "shrink");
  cl_mem x = ramp(0, ITEMS);
  SET(work, 0, x);
  SET(shrink, 0, x);
  if (count > 3) CHECK(launch(churn(x, 30000000), 1, 1));
  for (cl_int i = 0; count > 2 && i < launches; i++) CHECK(launch(shrink, ITEMS - i, 1));
  for (cl_int number = 1; number <= launches; number++) {
    SET(work, 1, number);
    SET(work, 2, (cl_int){4 * number > 3 * launches});
    CHECK(launch(work, ITEMS, 64));
  }
  CHECK(clFinish(queue));
}
