/* Loads a kernel of its own, launches it in the simulator, and shows a refusal.
 *
 * usage: tenon-example-own-kernel rms_norm.tn */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <tenon/tenon.h>

enum { T = 3, K = 96 };

static tenon_error* error;

static void check(tenon_status status) {
  if (status == TENON_OK) return;
  fprintf(stderr, "%s\n", error->message);
  exit(1);
}

static tenon_tensor floats(void* data, int32_t ndim, const int64_t* shape) {
  const tenon_tensor tensor = {.size = sizeof tensor, .data = data, .ndim = ndim, .shape = shape, .format = "f32"};
  return tensor;
}

int main(int argc, char** argv) {
  if (argc != 2) {
    fprintf(stderr, "usage: %s rms_norm.tn\n", argv[0]);
    return 2;
  }
  float x[T][K] __attribute__((aligned(16)));
  float gain[K];
  float y[T][K];
  float epsilon = 1e-5F;
  for (int k = 0; k < K; ++k) {
    gain[k] = 1 + (float)k / K;
    for (int t = 0; t < T; ++t) x[t][k] = (float)((t + 1) * (k % 7 - 3));
  }
  int64_t shape[] = {T, K};
  const tenon_tensor request[] = {floats(x, 2, shape), floats(gain, 1, shape + 1), floats(&epsilon, 0, NULL),
                                  floats(y, 2, shape)};

  /* For a GPU, leave the flag out and pass device pointers. */
  const tenon_context_options options = {.size = sizeof options, .flags = TENON_SIMULATE};
  tenon_context* context = NULL;
  tenon_plan* plan = NULL;
  check(tenon_context_create(&options, &context, &error));
  check(tenon_load(context, argv[1], NULL, &error));
  check(tenon_plan_create(context, "rms_norm", request, 4, NULL, &plan, &error));
  check(tenon_launch(plan, request, 4, NULL, &error));

  int wrong = 0;
  for (int t = 0; t < T; ++t) {
    double squares = 0;
    for (int k = 0; k < K; ++k) squares += x[t][k] * x[t][k];
    for (int k = 0; k < K; ++k) wrong += !(fabs(y[t][k] - x[t][k] * gain[k] / sqrt(squares / K + epsilon)) < 1e-5);
  }
  printf("%d of %d values are right\n", T * K - wrong, T * K);

  shape[1] = 90;
  if (tenon_launch(plan, request, 4, NULL, &error) == TENON_REFUSED) {
    for (const tenon_failure* each = error->failures; each != NULL; each = each->next)
      printf("K = 90 is refused: %s requires %s\n", each->owner, each->predicate);
  }
  tenon_error_destroy(error);
  tenon_plan_destroy(plan);
  tenon_context_destroy(context);
  return wrong == 0 ? 0 : 1;
}
