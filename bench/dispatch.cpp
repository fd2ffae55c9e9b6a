// tenon-bench-dispatch: the median time of Dispatcher::route, for requests to mul_mat.
#include <algorithm>
#include <chrono>
#include <cstdio>

#include "dispatcher/dispatcher.h"
#include "runtime/library.h"
#include "runtime/loaded_op.h"

namespace tenon {
namespace {

constexpr int kArch = 90;
constexpr int kSamples = 201;
constexpr int kCallsPerSample = 2000;

struct Product {
  const char* purpose;
  const char* weights;
  int64_t n;
  int64_t k;
  int64_t t;
};

std::array<Argument, 3> requestFor(const Product& product, const Storage& weights) {
  const auto matrix = [](int64_t index, int64_t rows, int64_t columns, int64_t stride) {
    return Argument{.value = index << 40, .extents = {rows, columns}, .strides = {stride}};
  };
  return {matrix(1, product.n, product.k, product.k / weights.blockValues * weights.blockUnits),
          matrix(2, product.t, product.k, product.k), matrix(3, product.t, product.n, product.n)};
}

double medianNanoseconds(Dispatcher& dispatcher, Request request) {
  std::array<double, kSamples> samples{};
  for (double& sample : samples) {
    const auto start = std::chrono::steady_clock::now();
    for (int call = 0; call < kCallsPerSample; ++call) {
      const Choice choice = dispatcher.route(request);
      asm volatile("" : : "r"(&choice) : "memory");
    }
    sample = std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - start).count();
  }
  std::ranges::sort(samples);
  return samples[kSamples / 2] / kCallsPerSample;
}

void measure() {
  Sources sources(builtinLibrary());
  const LoadedOp loaded(sources, readRoutes(sources, findBuiltinOp(sources, "mul_mat")));
  std::printf("%-14s %-5s %6s %6s %4s %8s  %s\n", "request", "w", "N", "K", "T", "ns", "kernel");
  for (const Product& product : {Product{"first route", "q4_0", 4096, 4096, 1},
                                 {"many tokens", "q4_0", 4096, 4096, 512},
                                 {"odd rows", "q4_0", 1536, 576, 33},
                                 {"late route", "bf16", 2944, 92, 8},
                                 {"last route", "bf16", 2944, 90, 1},
                                 {"refusal", "q4_0", 4096, 4090, 1}}) {
    Dispatcher dispatcher(loaded.op(), loaded.op().completeTypes({{"w", product.weights}, {"x", "f16"}}), kArch);
    const std::array request = requestFor(product, loaded.program().storageOf(product.weights).value());
    const Choice choice = dispatcher.route(request);  // the first call works out the contracts
    std::printf("%-14s %-5s %6ld %6ld %4ld %8.1f  %s\n", product.purpose, product.weights, product.n, product.k,
                product.t, medianNanoseconds(dispatcher, request),
                choice ? choice.candidate->instance.kernel.c_str() : "none");
  }
}

}  // namespace
}  // namespace tenon

int main() { tenon::measure(); }
