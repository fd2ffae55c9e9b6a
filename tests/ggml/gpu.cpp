// Makes a test program run its graphs on the first GPU.
#include <cstdlib>
#include <iostream>

#include "tests/ggml/builder.h"

namespace tenon::ggml {

std::unique_ptr<Hardware> testedHardware() {
  try {
    return std::move(findGpus().front());
  } catch (const std::runtime_error& error) {
    std::cout << "Skipped: " << error.what() << "\n";
    std::exit(TENON_SKIP_STATUS);
  }
}

}  // namespace tenon::ggml
