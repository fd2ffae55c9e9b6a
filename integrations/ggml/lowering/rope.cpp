// Plain, scaled or with YaRN, a pair's angle is a position times a constant.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "integrations/ggml/lowering/tables.h"

namespace tenon::ggml {
namespace {

// ggml's modes. The last three have a position on each of four axes, and share the pairs out among those in sections.
enum Mode : uint8_t { Neighbours = 0, Halves = 2, Sections = 8, Vision = 24, Interleaved = 40 };

int32_t pairsOf(Node node) { return node.parameters[2] == Vision ? node.parameters[1] : node.parameters[1] / 2; }

struct Place {
  int32_t axis;
  int32_t power;  // of the frequency
};

std::vector<Place> placesOf(Node node) {
  const int32_t mode = node.parameters[2];
  const std::array<int64_t, 4> sections{node.parameters[11], node.parameters[12], node.parameters[13],
                                        node.parameters[14]};
  const std::array<int64_t, 4> starts{0, sections[0], sections[0] + sections[1],
                                      sections[0] + sections[1] + sections[2]};
  const int64_t period = starts[3] + sections[3];
  if (mode != Neighbours && mode != Halves && mode != Sections && mode != Vision && mode != Interleaved)
    throw Inexpressible("Tenon does not know the mode " + std::to_string(mode));
  if (mode >= Sections && (period < 1 || std::ranges::min(sections) < 0))
    throw Inexpressible("its sections are empty or negative");
  std::vector<Place> places;
  std::array<int32_t, 4> origins{};
  for (int32_t pair = 0; pair < pairsOf(node); ++pair) {
    const int64_t sector = mode >= Sections ? pair % period : 0;
    int64_t axis = mode >= Sections ? std::ranges::upper_bound(starts, sector) - starts.begin() - 1 : 0;
    if (mode == Interleaved) axis = sector < 3 * sections[sector % 3] ? sector % 3 : 3;
    // In a vision model the frequencies start anew with a section. Of those that start together, only the first counts.
    if (const auto* start = std::ranges::find(starts, sector); mode == Vision && start != starts.end())
      origins[start - starts.begin()] = pair;
    places.push_back({static_cast<int32_t>(axis), pair - origins[axis]});
  }
  return places;
}

std::vector<float> frequenciesOf(Node node) {
  const int32_t dimensions = node.parameters[1];
  const int32_t trainedLength = node.parameters[4];
  const double base = node.number(5);
  const double squeeze = node.number(6);
  const double extrapolation = node.number(7);

  // YaRN leaves the pairs that turn often within the trained length as they are, and squeezes the slow ones.
  const auto pairWithTurns = [&](double turns) {
    return dimensions * std::log(trainedLength / (2 * std::numbers::pi * turns)) / (2 * std::log(base));
  };
  const bool truncates = node.parameters[3] == 0;
  const double first = pairWithTurns(node.number(9));
  const double last = pairWithTurns(node.number(10));
  const double fast = std::max(0.0, truncates ? std::floor(first) : first);
  const double slow = std::min(dimensions - 1.0, truncates ? std::ceil(last) : last);
  std::vector<float> frequencies;
  for (int32_t pair = 0; const Place& place : placesOf(node)) {
    const double ramp = std::clamp((pair++ - fast) / std::max(slow - fast, 1e-3), 0.0, 1.0);
    const double kept = extrapolation != 0 ? extrapolation * (1 - ramp) : 0;
    const double frequency = std::pow(base, -2.0 * place.power / dimensions) * std::lerp(squeeze, 1.0, kept);
    frequencies.push_back(static_cast<float>(node.op == "ROPE_BACK" ? -frequency : frequency));
  }
  return frequencies;
}

float magnitudeOf(Node node) {
  return static_cast<float>(node.number(8) * (node.number(7) != 0 ? 1 - 0.1 * std::log(node.number(6)) : 1));
}

}  // namespace

Rotation::Rotation(Node node)
    : positions(input(node, 1).inner(1)),
      frequencies(Operand::ofConstants(frequenciesOf(node))),
      divisors(node.sources[2] != nullptr ? input(node, 2, Role::Stable) : noFloats()),
      mode(Operand::ofInt(node.parameters[2] == Neighbours ? Neighbours : Halves)),
      magnitude(Operand::ofFloat(magnitudeOf(node))),
      axes("i32", {0}),
      morePositions("i32", {0, node.extents[2]}) {
  if (node.parameters[2] < Sections) return;
  std::vector<int32_t> numbers;
  for (const Place& place : placesOf(node)) numbers.push_back(place.axis);
  axes = Operand::ofIntegers(numbers);
  morePositions = positions.split(0, 4).slice(0, 1, 3);
  positions = positions.slice(0, 0, morePositions.shape[1]);
}

// The values before the offset stay as they are.
Requests rope(Node node) {
  const int64_t offset = node.parameters[15];
  const int64_t rest = node.extents[0] - offset;
  if (offset < 0 || rest < 0) throw Inexpressible("the offset " + std::to_string(offset) + " is outside the head");
  const Rotation by(node);
  Requests requests{{"rope",
                     {input(node, 0).slice(3, offset, rest), by.positions, by.frequencies, by.divisors, by.mode,
                      by.magnitude, output(node).slice(3, offset, rest), by.axes, by.morePositions}}};
  if (offset > 0)
    std::ranges::move(copyRequests(input(node, 0).slice(3, 0, offset), output(node).slice(3, 0, offset)),
                      std::back_inserter(requests));
  return requests;
}

}  // namespace tenon::ggml
