// Prepares a product on GPU 0 for up to 40 tokens, and prints how many kernels that compiled.
#include <array>
#include <iostream>
#include <tenon/tenon.hpp>

int main() try {
  const std::array<int64_t, 2> w{64, 256};
  const std::array<int64_t, 2> x{40, 256};
  const std::array<int64_t, 2> y{40, 64};
  const tenon::Context context;
  const tenon::Plan plan = context.plan(
      "mul_mat",
      {tenon::tensor(nullptr, "q4_0", w), tenon::tensor(nullptr, "f32", x), tenon::tensor(nullptr, "f32", y)}, "T");
  std::cout << context.counters().compilations << " compilations\n";
} catch (const tenon::Exception& error) {
  std::cerr << error.what() << "\n";
  return 1;
}
