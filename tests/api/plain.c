/* The header as strict C99: one product in the simulator, and one refusal. */
#include <stdio.h>
#include <string.h>
#include <tenon/tenon.h>

static tenon_tensor matrix(float* data, const int64_t* shape) {
  const tenon_tensor tensor = {
      .size = sizeof(tenon_tensor), .data = data, .ndim = 2, .dtype = {TENON_FLOAT, 32, 1}, .shape = shape};
  return tensor;
}

int main(void) {
  float w[] = {1, 2, 3, 4, 5, 6};
  float x[] = {1, 10, 100};
  float y[] = {0, 0};
  const int64_t shapes[3][2] = {{2, 3}, {1, 3}, {1, 2}};
  tenon_tensor request[] = {matrix(w, shapes[0]), matrix(x, shapes[1]), matrix(y, shapes[2])};
  const tenon_context_options options = {.size = sizeof options, .flags = TENON_SIMULATE};
  tenon_context* context = NULL;
  tenon_error* error = NULL;
  if (tenon_context_create(&options, &context, &error) != TENON_OK ||
      tenon_run(context, "mul_mat", request, 3, NULL, &error) != TENON_OK) {
    puts(error->message);
    return 1;
  }
  request[1].shape = shapes[2];
  const int isRefused = tenon_supports(context, "mul_mat", request, 3, NULL, &error) == TENON_REFUSED &&
                        strstr(error->failures->predicate, "== K") != NULL;
  tenon_error_destroy(error);
  tenon_context_destroy(context);
  printf("Tenon %s: y = [%g, %g]\n", tenon_version(), y[0], y[1]);
  return y[0] == 321 && y[1] == 654 && isRefused ? 0 : 1;
}
