// Convergence, and the exchanges within a warp.
#include "simulator/collectives.h"

#include <algorithm>
#include <array>

#include "simulator/arithmetic.h"
#include "simulator/messages.h"
#include "simulator/tensor_cores.h"

namespace tenon::simulator {
namespace {

constexpr Scalar kSingle{32, Element::F32};

// Whether a thread that took every branch would pass the place where `a` waits before the place where `b` does.
bool isBehind(const Program& program, const Thread& a, const Thread& b) {
  const std::vector<Register>& aRounds = meetingAt(program, a).rounds;
  const std::vector<Register>& bRounds = meetingAt(program, b).rounds;
  for (size_t i = 0; i < std::min(aRounds.size(), bRounds.size()) && aRounds[i] == bRounds[i]; ++i) {
    const Register round = aRounds[i];
    if (a.registers[round] != b.registers[round]) return a.registers[round] < b.registers[round];
  }
  return a.next < b.next;
}

using Threads = std::span<Thread>;
using Elements = std::span<const int64_t>;

template <bool IsMask>
void shuffle(const Meeting& meeting, Threads warp, Elements /*read*/) {
  for (int lane = 0; lane < kWarpSize; ++lane) {
    std::vector<int64_t>& registers = warp[lane].registers;
    const Thread& source = warp[((IsMask ? lane : 0) ^ registers[meeting.operands[1]]) & (kWarpSize - 1)];
    std::copy_n(&source.registers[meeting.operands[0]], meeting.count, &registers[meeting.result]);
  }
}

void giveAll(const Meeting& meeting, Threads warp, uint32_t word) {
  for (Thread& thread : warp) thread.registers[meeting.result] = static_cast<int32_t>(word);
}

void takeMaximum(const Meeting& meeting, Threads warp, Elements /*read*/) {
  uint32_t most = 0;
  for (const Thread& thread : warp) most = std::max(most, static_cast<uint32_t>(thread.registers[meeting.operands[0]]));
  giveAll(meeting, warp, most);
}

void countVotes(const Meeting& meeting, Threads warp, Elements /*read*/) {
  uint32_t votes = 0;
  for (int lane = 0; lane < kWarpSize; ++lane)
    votes |= (warp[lane].registers[meeting.operands[0]] != 0 ? 1U : 0U) << lane;
  giveAll(meeting, warp, votes);
}

void passOn(const Meeting& meeting, Threads threads, Elements /*read*/) {
  for (Thread& thread : threads)
    std::copy_n(&thread.registers[meeting.operands[0]], meeting.count, &thread.registers[meeting.result]);
}

// These two move the elements between the rows that the lanes name and their fragments. The access is an ordinary one.
template <bool IsLoad>
void exchangeMatrices(const Meeting& meeting, Threads warp, Elements /*read*/) {
  const bool isTransposed = meeting.flags.contains("transposed");
  const int inWord = IsLoad ? meeting.count / 4 : 2;
  for (int lane = 0; lane < kWarpSize; ++lane) {
    for (int i = 0; i < 4 * inWord; ++i) {
      const int own = inWord * (lane % 4) + i % inWord;
      std::vector<int64_t>& ofRow = warp[8 * (i / inWord) + (isTransposed ? own : lane / 4)].registers;
      const int column = isTransposed ? lane / 4 : own;
      if (IsLoad) warp[lane].registers[meeting.result + i] = ofRow[meeting.operands[0] + column];
      if (!IsLoad) ofRow[meeting.result + column] = warp[lane].registers[meeting.operands[0] + i];
    }
  }
}

void scan(const Meeting& meeting, Threads warp, Elements /*read*/) {
  const auto sumOf = [&](int lane) -> int64_t& { return warp[lane].registers[meeting.result]; };
  const auto add = [&](int64_t a, int64_t b) {
    return meeting.isFloat ? encodeFloat(kSingle, decodeFloat(kF32, a) + decodeFloat(kF32, b))
                           : signExtend(static_cast<uint64_t>(a) + b, meeting.types[0]);
  };
  for (int lane = 0; lane < kWarpSize; ++lane) sumOf(lane) = warp[lane].registers[meeting.operands[0]];
  for (int step = 1; step < kWarpSize; step *= 2) {
    for (int lane = kWarpSize - 1; lane >= step; --lane) sumOf(lane) = add(sumOf(lane), sumOf(lane - step));
  }
}

}  // namespace

// The collective to blame is the one that the last thread waits at, as the others have skipped it.
std::optional<Diagnostic> findDivergence(const Program& program, std::span<const Thread> threads) {
  const auto behind = [&](const Thread& a, const Thread& b) { return isBehind(program, a, b); };
  const Thread& last = *std::ranges::min_element(threads, behind);
  for (const Thread& thread : threads) {
    if (behind(last, thread)) return divergence(program, last, thread);
  }
  return std::nullopt;
}

void voteInBlock(const Program& program, std::span<Thread> threads) {
  const bool holds = std::ranges::any_of(
      threads, [&](const Thread& each) { return each.registers[meetingAt(program, each).operands[0]] != 0; });
  for (Thread& thread : threads) thread.registers[meetingAt(program, thread).result] = holds ? -1 : 0;
}

Collective findCollective(std::string_view op) {
  constexpr auto kCollectives = std::to_array<std::pair<std::string_view, Collective>>({
      {"await_product", passOn},
      {"ballot", countVotes},
      {"load_matrices", exchangeMatrices<true>},
      {"mma", multiplyMatrices},
      {"shuffle", shuffle<false>},
      {"shuffle_xor", shuffle<true>},
      {"store_matrices", exchangeMatrices<false>},
      {"tile_product", multiplyTiles},
      {"warp_max", takeMaximum},
      {"warp_scan", scan},
      {"wgmma", multiplyByTile},
  });
  const auto* found = std::ranges::find_if(kCollectives, [&](const auto& each) { return each.first == op; });
  return found == kCollectives.end() ? nullptr : found->second;
}

}  // namespace tenon::simulator
