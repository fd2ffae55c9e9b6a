// Copies weights, and replays graphs.
#include "tools/cli/timing/timing.h"

#include <algorithm>

#include <llvm/Support/MathExtras.h>

#include "tools/cli/report.h"

namespace tenon::cli {
namespace {

constexpr int64_t kLeastCalls = 64;
constexpr int64_t kMostCalls = 4096;
constexpr int64_t kLeastLongCalls = 8;
constexpr size_t kReplays = 11;
constexpr size_t kLeastReplays = 3;

// How long one replay may take before the graph gets fewer calls. All replays may take four times that.
constexpr double kReplayUs = 64'000;
constexpr double kSearchReplayUs = 4'000;
constexpr double kWellBehind = 1.25;

// The first replay also uploads the graph.
double timeOneCall(GpuStream& stream, const Enqueue& enqueue) {
  GpuGraph graph(stream, [&] { enqueue(0, stream.handle()); });
  const double first = graph.replayMicroseconds();
  return std::min(first, graph.replayMicroseconds());
}

}  // namespace

Rotation::Rotation(const std::vector<const PlacedTensor*>& parts, int64_t bytes)
    : bytes_(bytes), copies_(std::clamp(kColdBytes / bytes + 1, int64_t{2}, kMostCalls)) {
  const auto aligned = [](uint64_t size) { return static_cast<int64_t>(llvm::alignTo(size, kBufferAlignment)); };
  for (const PlacedTensor* part : parts) {
    bases_.push_back(pitch_ + part->layout().baseOffset);
    pitch_ += aligned(part->storage().size());
  }
  // The floor reads `bytes`, and packed weights or rows that overlap may take fewer.
  pitch_ = std::max(pitch_, aligned(bases_.front() + aligned(bytes)));
  buffer_.emplace(copies_ * pitch_);
  for (size_t i = 0; i < parts.size(); ++i)
    buffer_->upload(parts[i]->storage(), bases_[i] - parts[i]->layout().baseOffset);
  for (int64_t copy = 1; copy < copies_; ++copy) buffer_->copyWithin(0, copy * pitch_, pitch_);
}

int64_t Rotation::calls() const { return std::max(kLeastCalls, copies_); }

Timing timeCalls(int64_t calls, const Enqueue& enqueue, std::optional<double> bestUs) {
  GpuStream stream;
  const double alone = timeOneCall(stream, enqueue);
  if (bestUs && isHopeless(alone, *bestUs)) return {alone, 1, Timing::Care::OneCall};
  const double budget = bestUs ? kSearchReplayUs : kReplayUs;
  if (alone * kLeastCalls > budget) calls = std::max(kLeastLongCalls, static_cast<int64_t>(budget / alone));

  GpuGraph graph(stream, [&] {
    for (int64_t call = 0; call < calls; ++call) enqueue(call, stream.handle());
  });
  const auto count = static_cast<double>(calls);
  std::vector<double> times;
  double spent = 0;
  while (times.size() < kReplays && (times.size() < kLeastReplays || spent < 4 * budget)) {
    spent += times.emplace_back(graph.replayMicroseconds());
    const double least = std::ranges::min(times) / count;
    if (bestUs && times.size() == kLeastReplays && least > kWellBehind * *bestUs)
      return {least, calls, Timing::Care::Brief};
  }
  std::ranges::sort(times);
  return {times[(times.size() - 1) / 2] / count, calls};
}

Floor::Floor(Sources& sources, const Target& target)
    : loaded_(sources, routeTo(sources, sources.findBuiltin("read_floor.tn"), {})),
      dispatcher_(loaded_.op(), loaded_.op().completeTypes({}), target.arch),
      jit_(loaded_, target.gpu()) {}

double Floor::microseconds(const Rotation& rotation) {
  const auto words = static_cast<int64_t>(llvm::alignTo(rotation.bytes(), 16) / 4);
  const int64_t blocks = (words + 8191) / 8192;
  const GpuBuffer sink(blocks * 256 * 4);
  std::array request{
      Argument{.extents = {words}},
      Argument{.value = static_cast<int64_t>(sink.address()), .extents = {blocks, 256}, .strides = {256}}};
  const auto aim = [&](int64_t call) { request[0].value = rotation.address(call) & -16; };
  aim(0);
  const Choice choice = dispatcher_.route(request);
  if (!choice) {
    failUsage("cannot time the floor of ", rotation.bytes(),
              " bytes: ", describe(dispatcher_.explain(request).refusal().front()));
  }
  const LoadedRoute route = jit_.routeFor(choice, request);
  const auto enqueue = [&](int64_t call, void* stream) {
    aim(call);
    route.launch(request, {.stream = stream});
  };
  return timeCalls(rotation.calls(), enqueue).us;
}

}  // namespace tenon::cli
