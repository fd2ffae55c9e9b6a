/* Computes one product in the simulator, and prints it. */
#include <stdio.h>
#include <tenon/tenon.h>

static tenon_tensor matrix(float* data, const int64_t* shape) {
  const tenon_tensor tensor = {.size = sizeof tensor, .data = data, .ndim = 2, .shape = shape, .format = "f32"};
  return tensor;
}

int main(void) {
  float w[] = {1, 2, 3, 4, 5, 6};
  float x[] = {1, 10, 100};
  float y[] = {0, 0};
  const int64_t shapes[][2] = {{2, 3}, {1, 3}, {1, 2}};
  const tenon_tensor tensors[] = {matrix(w, shapes[0]), matrix(x, shapes[1]), matrix(y, shapes[2])};
  const tenon_context_options options = {.size = sizeof options, .flags = TENON_SIMULATE};
  tenon_context* context = NULL;
  tenon_error* error = NULL;
  if (tenon_context_create(&options, &context, &error) != TENON_OK ||
      tenon_run(context, "mul_mat", tensors, 3, NULL, &error) != TENON_OK) {
    fprintf(stderr, "%s\n", error->message);
    return 1;
  }
  tenon_context_destroy(context);
  printf("%g %g\n", y[0], y[1]);
  return 0;
}
