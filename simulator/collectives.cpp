// Convergence, shuffles and the tensor cores' product.
#include "simulator/collectives.h"

#include <algorithm>
#include <array>

#include "simulator/floats.h"
#include "simulator/messages.h"

namespace tenon::simulator {
namespace {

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

void shuffle(const Program& program, const Instruction& instruction, std::span<Thread> warp) {
  for (int lane = 0; lane < kWarpSize; ++lane) {
    std::vector<int64_t>& registers = warp[lane].registers;
    const Thread& source = warp[(lane ^ registers[instruction.b]) & (kWarpSize - 1)];
    std::copy_n(&source.registers[instruction.a], program.meetings[instruction.detail].count,
                &registers[instruction.result]);
  }
}

void takeMaximum(const Instruction& instruction, std::span<Thread> warp) {
  uint32_t most = 0;
  for (const Thread& thread : warp) most = std::max(most, static_cast<uint32_t>(thread.registers[instruction.a]));
  for (Thread& thread : warp) thread.registers[instruction.result] = static_cast<int32_t>(most);
}

// The fragments are laid out as `tenon.mma` says. Sums are doubles, and round to f32 once.
void multiplyMatrices(const Instruction& instruction, std::span<Thread> warp) {
  Matrix<16, 16> a;
  Matrix<16, 8> b;
  for (int lane = 0; lane < kWarpSize; ++lane) {
    const int group = lane / 4;
    const int pair = 2 * (lane % 4);
    const auto input = [&](Register source) {
      return decodeFloat(instruction.from.format, warp[lane].registers[source]);
    };
    for (int i = 0; i < 8; ++i) a[group + 8 * (i / 2 % 2)][pair + i % 2 + 8 * (i / 4)] = input(instruction.a + i);
    for (int i = 0; i < 4; ++i) b[pair + i % 2 + 8 * (i / 2)][group] = input(instruction.b + i);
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
                         decodeFloat(Element::F32, registers[instruction.c + i]);
      registers[instruction.result + i] = encodeFloat(Element::F32, sum);
    }
  }
}

void multiplyByTile(const Instruction& instruction, std::span<const int64_t> tile, std::span<Thread> group) {
  constexpr int kSide = 64;
  const auto columns = static_cast<int>(tile.size() / kSide);
  const auto firstRowOf = [](int thread) { return 16 * (thread / kWarpSize) + thread % kWarpSize / 4; };
  Matrix<kSide, kSide> a;
  for (int thread = 0; thread < kWarpGroupSize; ++thread) {
    for (int i = 0; i < 32; ++i) {
      a[firstRowOf(thread) + 8 * (i / 2 % 2)][2 * (thread % 4) + i % 2 + 8 * (i / 4)] =
          decodeFloat(instruction.from.format, group[thread].registers[instruction.a + i]);
    }
  }
  for (int first = 0; first < columns; first += 8) {
    Matrix<kSide, 8> b;
    for (int column = 0; column < 8; ++column) {
      for (int k = 0; k < kSide; ++k) {
        b[k][column] = decodeFloat(instruction.from.format, tile[kSide * (first + column) + (k ^ 8 * column)]);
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
                           decodeFloat(Element::F32, registers[instruction.c + first / 2 + i]);
        registers[instruction.result + first / 2 + i] = encodeFloat(Element::F32, sum);
      }
    }
  }
}

}  // namespace tenon::simulator
