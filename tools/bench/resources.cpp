// Reads ptxas's report, and allocates a multiprocessor as the hardware does.
#include "tools/bench/resources.h"

#include <algorithm>
#include <array>
#include <optional>

#include <llvm/ADT/SmallVector.h>
#include <llvm/ADT/StringRef.h>
#include <llvm/Support/MathExtras.h>
#include <llvm/Support/Regex.h>

#include "contracts/device.h"
#include "contracts/diagnostic.h"

namespace tenon {
namespace {

struct Multiprocessor {
  int arch;
  int warps;
  int blocks;
};

constexpr std::array<Multiprocessor, 6> kUnits{{
    {80, 64, 32},
    {86, 48, 16},
    {89, 48, 24},
    {90, 64, 32},
    {100, 64, 32},
    {120, 48, 24},
}};

// Each warp has its registers in one of four partitions.
constexpr int kPartitions = 4;
constexpr int kPartitionRegisters = 16384;
constexpr int kRegisterGranule = 256;
constexpr int kSharedGranule = 128;

std::optional<int> numberBefore(std::string_view log, const std::string& words) {
  llvm::SmallVector<llvm::StringRef> groups;
  int value = 0;
  if (!llvm::Regex("([0-9]+) " + words).match(log, &groups) || groups[1].getAsInteger(10, value)) return std::nullopt;
  return value;
}

}  // namespace

ThreadResources parsePtxasLog(std::string_view log) {
  const std::optional<int> registers = numberBefore(log, "registers");
  if (!registers) failUsage("ptxas did not report the kernel's registers; it said: ", log);
  return {*registers, numberBefore(log, "bytes stack frame").value_or(0),
          numberBefore(log, "bytes spill stores").value_or(0), numberBefore(log, "bytes spill loads").value_or(0)};
}

Occupancy occupancyOf(int arch, int threads, int registers, int sharedBytes) {
  const auto* unit = std::ranges::find(kUnits, arch, &Multiprocessor::arch);
  if (unit == kUnits.end()) failUsage("the limits of sm_", arch, " are not known");
  const int warps = (threads + 31) / 32;
  const auto warpRegisters = static_cast<int>(llvm::alignTo(32 * std::max(registers, 1), kRegisterGranule));
  const auto blockBytes = static_cast<int>(llvm::alignTo(sharedBytes + kReservedSharedBytes, kSharedGranule));
  const std::array<std::pair<int, const char*>, 4> limits{{
      {unit->warps / warps, "warps"},
      {unit->blocks, "blocks"},
      {kPartitionRegisters / warpRegisters * kPartitions / warps, "registers"},
      {sharedBytesOfMultiprocessor(arch) / blockBytes, "shared memory"},
  }};
  const auto [blocks, cause] = std::ranges::min(limits, {}, [](const auto& limit) { return limit.first; });
  return {blocks, blocks * warps, unit->warps, cause};
}

}  // namespace tenon
