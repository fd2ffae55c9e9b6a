// Convergence, shuffles and the tensor cores' product.
#include "simulator/collectives.h"

#include <algorithm>
#include <array>

#include "simulator/arithmetic.h"
#include "simulator/messages.h"

namespace tenon::simulator {
namespace {

constexpr Scalar kSingle{32, Element::F32};

// Whether a thread that took every branch would pass the place where `a` waits before the place where `b` does.
bool isBehind(const Program& program, const Thread& a, const Thread& b) {
  const std::vector<Register>& aRounds = program.meetings[program.code[a.next].detail].rounds;
  const std::vector<Register>& bRounds = program.meetings[program.code[b.next].detail].rounds;
  for (size_t i = 0; i < std::min(aRounds.size(), bRounds.size()) && aRounds[i] == bRounds[i]; ++i) {
    const Register round = aRounds[i];
    if (a.registers[round] != b.registers[round]) return a.registers[round] < b.registers[round];
  }
  return a.next < b.next;
}

template <size_t Rows, size_t Columns>
using Matrix = std::array<std::array<double, Columns>, Rows>;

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

// The fragments are laid out as `tenon.mma` says. Sums are doubles, and round to f32 once.
void multiplyMatrices(const Meeting& meeting, Threads warp, Elements /*read*/) {
  Matrix<16, 16> a;
  Matrix<16, 8> b;
  for (int lane = 0; lane < kWarpSize; ++lane) {
    const int group = lane / 4;
    const int pair = 2 * (lane % 4);
    const auto input = [&](Register source) { return decodeFloat(meeting.types[0], warp[lane].registers[source]); };
    for (int i = 0; i < 8; ++i) a[group + 8 * (i / 2 % 2)][pair + i % 2 + 8 * (i / 4)] = input(meeting.operands[0] + i);
    for (int i = 0; i < 4; ++i) b[pair + i % 2 + 8 * (i / 2)][group] = input(meeting.operands[1] + i);
  }
  Matrix<16, 8> product = {};
  for (int row = 0; row < 16; ++row) {
    for (int k = 0; k < 16; ++k) {
      for (int column = 0; column < 8; ++column) product[row][column] += a[row][k] * b[k][column];
    }
  }
  for (int lane = 0; lane < kWarpSize; ++lane) {
    std::vector<int64_t>& registers = warp[lane].registers;
    for (int i = 0; i < 4; ++i) {
      const double sum = product[lane / 4 + 8 * (i / 2)][2 * (lane % 4) + i % 2] +
                         decodeFloat(kF32, registers[meeting.operands[2] + i]);
      registers[meeting.result + i] = encodeFloat(kSingle, sum);
    }
  }
}

// The operands are the sums, the tile, and the four steps of `a`.
void multiplyByTile(const Meeting& meeting, Threads group, Elements tile) {
  const Element format = meeting.types.back().format;
  constexpr int kSide = 64;
  const auto columns = static_cast<int>(tile.size() / kSide);
  const auto firstRowOf = [](int thread) { return 16 * (thread / kWarpSize) + thread % kWarpSize / 4; };
  Matrix<kSide, kSide> a;
  for (int thread = 0; thread < kWarpGroupSize; ++thread) {
    for (int i = 0; i < 32; ++i) {
      a[firstRowOf(thread) + 8 * (i / 2 % 2)][2 * (thread % 4) + i % 2 + 8 * (i / 4)] =
          decodeFloat(layoutOf(format), group[thread].registers[meeting.operands[2 + i / 8] + i % 8]);
    }
  }
  for (int first = 0; first < columns; first += 8) {
    Matrix<kSide, 8> b;
    for (int column = 0; column < 8; ++column) {
      for (int k = 0; k < kSide; ++k) {
        b[k][column] = decodeFloat(layoutOf(format), tile[kSide * (first + column) + (k ^ 8 * column)]);
      }
    }
    Matrix<kSide, 8> product = {};
    for (int row = 0; row < kSide; ++row) {
      for (int k = 0; k < kSide; ++k) {
        for (int column = 0; column < 8; ++column) product[row][column] += a[row][k] * b[k][column];
      }
    }
    for (int thread = 0; thread < kWarpGroupSize; ++thread) {
      std::vector<int64_t>& registers = group[thread].registers;
      for (int i = 0; i < 4; ++i) {
        const double sum = product[firstRowOf(thread) + 8 * (i / 2)][2 * (thread % 4) + i % 2] +
                           decodeFloat(kF32, registers[meeting.operands[0] + first / 2 + i]);
        registers[meeting.result + first / 2 + i] = encodeFloat(kSingle, sum);
      }
    }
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

Collective findCollective(std::string_view op) {
  constexpr auto kCollectives = std::to_array<std::pair<std::string_view, Collective>>({
      {"ballot", countVotes},
      {"mma", multiplyMatrices},
      {"shuffle", shuffle<false>},
      {"shuffle_xor", shuffle<true>},
      {"warp_max", takeMaximum},
      {"warp_scan", scan},
      {"wgmma", multiplyByTile},
  });
  const auto* found = std::ranges::find_if(kCollectives, [&](const auto& each) { return each.first == op; });
  return found == kCollectives.end() ? nullptr : found->second;
}

}  // namespace tenon::simulator
