// Works out each step's arguments, and launches it on the GPU or runs it in the simulator.
#include "runtime/loaded_route.h"

#include <algorithm>
#include <cstring>

#include <llvm/ADT/SmallVector.h>

namespace tenon {

// One call. In the workspace, each slice of a batch has all of its scratch together.
class LoadedRoute::Launch {
 public:
  Launch(const LoadedRoute& route, Request request, std::span<const int64_t> numbers, const LaunchOptions& options)
      : route_(route),
        request_(request),
        options_(options),
        rules_(route.schedule_->rules()),
        numbers_(numbers),
        batch_(batchOf(request, rules_)) {}

  void onGpu() {
    if (slices() == 0) return;
    if (scratchBytes() > 0 && (options_.workspace == 0 || options_.workspace % kScratchAlignment != 0)) {
      failUsage("this route needs a workspace of ", scratchBytes(), " bytes a slice, on a multiple of ",
                kScratchAlignment);
    }
    if (slices() > 1 && !route_.isBatched_) failUsage("this route was loaded for a request without batch axes");
    for (size_t step = 0; step < route_.kernels_.size(); ++step) {
      const std::array<int64_t, 3> grid = Schedule::gridOf(step, numbers_);
      if (std::ranges::min(grid) == 0) continue;
      if (Schedule::isLong(grid) != route_.kernels_[step]->isForLongGrids_)
        failUsage("this route was loaded for a grid of another length");
      Words words = wordsOf(step, 0);
      const size_t firstSlice = words.size();
      if (route_.isBatched_) addSteppings(step, words);
      if (Schedule::isLong(grid)) {
        launchParts(step, grid, words, firstSlice);
      } else {
        launchSlices(step, grid, words, firstSlice);
      }
      options_.isDependent |= options_.overlapsSteps;
    }
  }

  // Steps with an empty grid run too, since one may leave an output unwritten.
  std::optional<Diagnostic> simulate() {
    const std::unique_ptr<void, decltype(&std::free)> workspace(
        std::aligned_alloc(kScratchAlignment, std::max(scratchBytes(), kScratchAlignment)), &std::free);
    if (!workspace) failUsage("there is no memory for a workspace of ", scratchBytes(), " bytes");
    options_.workspace = reinterpret_cast<uint64_t>(workspace.get());
    const Simulation::Printer print = options_.print != nullptr ? *options_.print : nullptr;
    for (int64_t slice = 0; slice < slices(); ++slice) {
      std::memset(workspace.get(), kPoison, scratchBytes());
      std::vector<OperandSpan> running;
      for (size_t step = 0; step < route_.kernels_.size(); ++step) {
        const Simulation& simulation = *route_.kernels_[step]->simulation_;
        if (auto fault = simulation.run(Schedule::gridOf(step, numbers_), wordsOf(step, slice), &running, print))
          return fault;
      }
    }
    return std::nullopt;
  }

 private:
  using Words = llvm::SmallVector<uint64_t, 64>;
  static constexpr int kPoison = 0xff;  // NaN in each float type

  // Slice (i, j) of the batch starts at i / divisors[0] * bytes[0] + j / divisors[1] * bytes[1].
  struct Stepping {
    BatchAxes divisors = kNoBatch;
    std::array<uint64_t, kBatchAxes> bytes{};
  };

  int64_t slices() const { return batch_[0] * batch_[1]; }
  int64_t scratchBytes() const { return Schedule::workspaceBytes(numbers_); }

  Stepping steppingOf(const Schedule::Source& source) const {
    if (source.isScratch)
      return {.bytes = {static_cast<uint64_t>(batch_[1]) * scratchBytes(), static_cast<uint64_t>(scratchBytes())}};
    Stepping stepping;
    const Argument& view = request_[source.operand];
    for (int axis = 0; axis < kBatchAxes; ++axis) {
      if (view.batchExtents[axis] == 1) continue;
      stepping.divisors[axis] = batch_[axis] / view.batchExtents[axis];
      stepping.bytes[axis] = static_cast<uint64_t>(view.batchStrides[axis]) * rules_[source.operand].storage.unitBytes;
    }
    return stepping;
  }

  // The simulator's slices use the same scratch in turn.
  Words wordsOf(size_t step, int64_t slice) const {
    Words words;
    for (const Schedule::Source& source : route_.sources_[step]) {
      uint64_t& word = words.emplace_back(numbers_[source.number]);
      if (source.isScratch) word += options_.workspace;
      if (const int operand = source.alignmentOf; operand >= 0) word = alignmentOf(request_[operand], rules_[operand]);
      if (source.plane > 0) {
        const OperandRule& rule = rules_[source.operand];
        const int64_t* matrix = &request_[source.operand].extents[rule.rank - 2];
        word += rule.storage.offsetOf(source.plane, matrix[0], matrix[1]).value_or(0);
      }
      if (slice == 0 || source.operand < 0) continue;
      const auto [divisors, bytes] = steppingOf(source);
      word += slice / batch_[1] / divisors[0] * bytes[0] + slice % batch_[1] / divisors[1] * bytes[1];
    }
    return words;
  }

  void launch(size_t step, const std::array<int64_t, 3>& grid, const Words& words) const {
    const LoadedKernel& kernel = *route_.kernels_[step];
    kernel.gpuKernel_->launch(grid, words, options_.stream, options_.isDependent);
  }

  // Adds the parameters that compiler/cuda/batch.h lists.
  void addSteppings(size_t step, Words& words) const {
    words.append({0, 0, static_cast<uint64_t>(batch_[1])});
    for (const Schedule::Source& source : route_.sources_[step]) {
      if (source.operand < 0 && !source.isScratch) continue;
      const Stepping stepping = steppingOf(source);
      words.append(stepping.divisors.begin(), stepping.divisors.end());
      words.append(stepping.bytes.begin(), stepping.bytes.end());
    }
  }

  void launchParts(size_t step, const std::array<int64_t, 3>& grid, Words& words, size_t firstSlice) const {
    words.append({0, 0});
    for (int64_t z = 0; z < grid[2]; z += kMaxGridYZ) {
      for (int64_t y = 0; y < grid[1]; y += kMaxGridYZ) {
        words.end()[-2] = y;
        words.end()[-1] = z;
        launchSlices(step,
                     {grid[0], std::min<int64_t>(grid[1] - y, kMaxGridYZ), std::min<int64_t>(grid[2] - z, kMaxGridYZ)},
                     words, firstSlice);
      }
    }
  }

  void launchSlices(size_t step, std::array<int64_t, 3> grid, Words& words, size_t firstSlice) const {
    if (!route_.isBatched_) {
      launch(step, grid, words);
      return;
    }
    const int64_t depth = grid[2];
    words[firstSlice + 1] = depth;
    const int64_t most = kMaxGridYZ / depth;
    for (int64_t first = 0; first < slices(); first += most) {
      words[firstSlice] = first;
      grid[2] = depth * std::min(most, slices() - first);
      launch(step, grid, words);
    }
  }

  const LoadedRoute& route_;
  Request request_;
  LaunchOptions options_;
  std::span<const OperandRule> rules_;
  std::span<const int64_t> numbers_;
  BatchAxes batch_;
};

std::optional<Diagnostic> LoadedRoute::launch(Request request, const LaunchOptions& options) const {
  llvm::SmallVector<int64_t, 256> numbers;
  numbers.resize_for_overwrite(schedule_->size());
  schedule_->compute(request, numbers);
  return launch(request, numbers, options);
}

std::optional<Diagnostic> LoadedRoute::launch(Request request, std::span<const int64_t> numbers,
                                              const LaunchOptions& options) const {
  Launch launch(*this, request, numbers, options);
  if (main().simulation_) return launch.simulate();
  launch.onGpu();
  return std::nullopt;
}

}  // namespace tenon
