// A million random requests. TENON_TEST_SAMPLE says how many of the supported ones are compiled and launched.
#include "tests/random.h"

#include <cstdlib>
#include <map>

#include "tests/api/support.h"

namespace tenon {
namespace {

constexpr int kRequests = 1'000'000;
constexpr int kDefaultSample = 16;

// An operand is its role, and then its axes: w stored or packed weights, s stored, p packed, x and y floats, b f32.
const std::map<std::string, std::vector<std::string>> kOps{{"mul_mat", {"wNK", "xTK", "yTN"}},
                                                           {"mul_mat_add", {"wNK", "xTK", "yTN"}},
                                                           {"mul_mat_bias", {"wNK", "xTK", "bN", "yTN"}},
                                                           {"mul_mat_swiglu", {"wNK", "wNK", "xTK", "yTN"}},
                                                           {"pack", {"sNK", "pNK"}},
                                                           {"unpack", {"pNK", "sNK"}}};

// An op with its types. The first requests of each cost the front end's time, so a run has only so many.
struct Typed {
  Typed(Random& random, int index) {
    const auto& [name, roles] = *std::next(kOps.begin(), index % std::ssize(kOps));
    const std::string stored =
        random.pick({"f16",    "bf16",   "q4_0",   "q4_1",   "q5_0",   "q5_1",          "q8_0",  "q2_K",
                     "q3_K",   "q4_K",   "q5_K",   "q6_K",   "iq4_nl", "iq4_xs",        "mxfp4", "nvfp4",
                     "q4_g64", "q5_g64", "q6_g64", "q8_g32", "q4_z64", "nvfp4_swizzled"});
    const std::string packed = stored + "_packed";
    const std::string weights = random.oneIn(12) ? "f32" : random.pick({stored, packed});
    const std::map<char, std::string> formats{{'w', weights},
                                              {'s', stored},
                                              {'p', packed},
                                              {'b', "f32"},
                                              {'x', random.pick({"f32", "f16", "bf16"})},
                                              {'y', random.pick({"f32", "f16", "bf16"})}};
    op = name;
    operands = roles;
    for (const std::string& operand : operands) types.push_back(formats.at(operand[0]));
  }

  std::string op;
  std::vector<std::string> operands;
  std::vector<std::string> types;
};

struct Asked {
  // Of ordinary sizes, so that every op admits it.
  Asked(Random& random, const Typed& typed) : op(typed.op.c_str()) {
    std::map<char, int64_t> sizes{{'N', random.oneIn(2) ? random.between(0, 70) : random.between(1, 300'000)},
                                  {'K', 256 * (random.oneIn(2) ? random.between(0, 8) : random.between(1, 100))},
                                  {'T', random.oneIn(2) ? random.between(0, 40) : random.between(1, 9000)}};
    if (random.oneIn(3)) {
      sizes[random.pick({'N', 'K', 'T'})] =
          random.oneIn(2) ? random.integer() : random.pick({1, 4, 32, 64}) * random.between(1, 99);
      isOrdinary = false;
    }
    const Shape batch = typed.op.starts_with("mul_mat") && random.oneIn(5)
                            ? Shape{random.between(1, 3), random.between(0, 4)}
                            : Shape{};
    for (const std::string& operand : typed.operands) {
      const int index = static_cast<int>(views.size());
      View& view = views.emplace_back(View{pretended(index), typed.types[index].c_str()});
      if (operand[0] == 'x' || operand[0] == 'y') view.shape = batch;
      for (const char axis : operand.substr(1)) view.shape.push_back(sizes.at(axis));
    }
    while (random.oneIn(3)) bend(random, views[random.between(0, std::ssize(views) - 1)]);
  }

  // It may still be supported afterwards.
  void bend(Random& random, View& view) {
    isOrdinary = false;
    const int64_t axis = random.between(0, std::ssize(view.shape) - 1);
    if (view.strides.empty()) {
      view.strides.assign(view.shape.size(), 1);
      for (size_t i = view.shape.size() - 1; i-- > 0;)
        view.strides[i] = static_cast<int64_t>(static_cast<uint64_t>(view.strides[i + 1]) * view.shape[i + 1]);
    }
    switch (random.between(0, 6)) {
      case 0:
        view.shape[axis] = random.integer();
        break;
      case 1:
        view.strides[axis] = random.integer();
        break;
      case 2:
        view.strides[axis] =
            static_cast<int64_t>(static_cast<uint64_t>(view.strides[axis]) + random.pick({1, 4, 32, 256}));
        break;
      case 3:
        view.data = static_cast<const char*>(view.data) + random.pick({1, 2, 4, 8, 16});
        break;
      case 4:
        view.data = pretended(static_cast<int>(random.between(0, 3)));
        break;
      case 5:
        view.shape.insert(view.shape.begin(), random.between(0, 3));
        view.strides.insert(view.strides.begin(), random.integer());
        break;
      default:
        view.format = random.pick({"i32", "q4", "", "f64", "int", "q4_0_packed_packed", "\xff%s\n"});
    }
  }

  std::vector<tenon_tensor> tensors() const { return {views.begin(), views.end()}; }

  const char* op;
  std::vector<View> views;
  bool isOrdinary = true;
};

// Afterwards it cannot be supported.
void malform(Random& random, std::vector<tenon_tensor>& tensors) {
  tenon_tensor& tensor = tensors[random.between(0, std::ssize(tensors) - 1)];
  switch (random.between(0, 6)) {
    case 0:
      tensor.size = random.pick({0, 8, 63, 1 << 20});
      break;
    case 1:
      tensor.ndim = random.pick({-1, 0, 33, INT32_MAX, INT32_MIN});
      break;
    case 2:
      tensor.shape = nullptr;
      break;
    case 3:
      tensor.format = nullptr;
      tensor.dtype = {static_cast<uint8_t>(random.between(0, 255)), 32, random.pick<uint16_t>({0, 2, 4})};
      break;
    case 4:
      tensor.device = {random.pick({-1, 1, 2, 10}), 7};
      break;
    case 5:
      tensor.byte_offset = UINT64_MAX - random.between(0, 1 << 20);
      break;
    default:
      tensors.resize(random.oneIn(2) ? tensors.size() - 1 : tensors.size() + 1, tensors.front());
  }
}

bool hasReason(const tenon_error* error) {
  if (error == nullptr || *error->message == '\0') return false;
  if (error->status == TENON_INVALID_ARGUMENT) return true;
  return error->status == TENON_REFUSED && error->failures != nullptr && *error->failures->predicate != '\0';
}

std::string describe(const Asked& asked) {
  return concat(asked.op, ": ", join(asked.views, "; ", [](const View& view) {
                  return concat(view.format, "[", join(view.shape), "] by [", join(view.strides), "] at ", view.data);
                }));
}

// The graph is never run, so the addresses need not exist, and the driver still checks each launch.
void compileAndCapture(const Context& context, const std::vector<Asked>& sample) {
  std::vector<Plan> plans;
  plans.reserve(sample.size());
  for (const Asked& asked : sample)
    plans.push_back(context.plan(asked.op, asked.tensors(), nullptr, TENON_PLAN_BACKGROUND));
  GpuStream stream;
  for (size_t i = 0; i < sample.size(); ++i) {
    INFO(describe(sample[i]));
    const tenon_launch_options options = launchOptions(pretended(9), plans[i].workspaceBytes(), stream.handle());
    CHECK_NOTHROW(plans[i].wait());
    CHECK_NOTHROW(GpuGraph(stream, [&] { plans[i].launch(sample[i].tensors(), options); }));
  }
}

TEST_CASE("a million random requests are refused with a reason or supported, and a sample of those launches",
          "[random]") {
  const char* wanted = std::getenv("TENON_TEST_SAMPLE");
  const int sampleSize = wanted != nullptr ? std::stoi(wanted) : kDefaultSample;
  const Context context(testedOptions());
  Random random(1);
  std::vector<Typed> pool;
  while (std::ssize(pool) < std::max(18, sampleSize / 8)) pool.emplace_back(random, pool.size());

  std::map<tenon_status, int> counts;
  std::vector<Asked> sample;
  int64_t candidates = 0;
  for (int i = 0; i < kRequests; ++i) {
    const Asked asked(random, pool[random.between(0, std::ssize(pool) - 1)]);
    std::vector<tenon_tensor> tensors = asked.tensors();
    const bool isMalformed = random.oneIn(10);
    if (isMalformed) malform(random, tensors);
    tenon_error* error = nullptr;
    const tenon_status status =
        tenon_supports(context.get(), asked.op, tensors.data(), tensors.size(), nullptr, &error);
    const bool isRight = status == TENON_OK ? !isMalformed : hasReason(error) && (isMalformed || !asked.isOrdinary);
    if (!isRight)
      FAIL(describe(asked) << (isMalformed ? ", malformed: " : ": ")
                           << (error != nullptr ? error->message : "supported"));
    tenon_error_destroy(error);
    ++counts[status];

    // A reservoir, of requests with work to do. It favors the unusual ones.
    const auto isEmpty = [](const View& view) { return std::ranges::count(view.shape, 0) > 0; };
    if (status != TENON_OK || isEmpty(asked.views.back()) || (asked.isOrdinary && !random.oneIn(3))) continue;
    if (const int64_t place = random.between(0, candidates++); std::ssize(sample) < sampleSize) {
      sample.push_back(asked);
    } else if (place < sampleSize) {
      sample[place] = asked;
    }
  }
  for (const tenon_status status : {TENON_OK, TENON_REFUSED, TENON_INVALID_ARGUMENT})
    CHECK(counts[status] > kRequests / 20);
  CHECK(context.counters().compilations == 0);

  REQUIRE(std::ssize(sample) == sampleSize);
  compileAndCapture(context, sample);
  CHECK(context.counters().launch_hits == sample.size());
  WARN(counts[TENON_OK] << " supported, " << counts[TENON_REFUSED] << " refused, " << counts[TENON_INVALID_ARGUMENT]
                        << " malformed; " << sampleSize << " launched on " << context.counters().compilations
                        << " kernels");
}

}  // namespace
}  // namespace tenon
