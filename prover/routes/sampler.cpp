// Picks a boundary among the terms, and has the solver build a request around it.
#include "prover/routes/sampler.h"

#include <bit>
#include <cmath>
#include <numeric>
#include <set>

#include "prover/routes/nonlinear.h"

namespace tenon {
namespace {

constexpr int64_t kLongestAimedExtent = 1 << 16;
constexpr double kMostAimedProduct = 1 << 24;
// One dimension in so many is 1, as the tokens of a decode step are, and one in so many is 0.
constexpr int kOddsOfOne = 5;
constexpr int kOddsOfEmpty = 40;
// How many choices of types are drawn for a route with calls, whose choices are too many to list.
constexpr int kDrawnTypes = 16;
// More than the longest block of a built-in format.
constexpr int64_t kOrdinaryRow = 320;
constexpr int64_t kLongestOrdinary = 4096;
// Paddings and offsets, in blocks: odd ones break every alignment, and the others keep some.
constexpr std::array<int64_t, 8> kGaps{1, 2, 3, 4, 8, 16, 24, 64};

bool isComparison(const Terms& terms, const TermNode& node) {
  const auto isNumber = [&](Term term) {
    return terms[term].op != TermOp::Mod && (terms[term].op < TermOp::Less || terms[term].op == TermOp::Select);
  };
  const bool compares = node.op == TermOp::Less || node.op == TermOp::LessEqual || node.op == TermOp::Equal ||
                        node.op == TermOp::Min || node.op == TermOp::Max;
  return compares && (node.op != TermOp::Equal || (isNumber(node.a) && isNumber(node.b)));
}

double productOf(const Values& values) {
  double product = 1;
  for (const auto& [name, value] : values)
    product *= isDeviceVariable(name) ? 1 : std::max(static_cast<double>(value), 1.0);
  return product;
}

bool isDivision(const TermNode& node) {
  return node.op == TermOp::Div || node.op == TermOp::CeilDiv || node.op == TermOp::Mod;
}

}  // namespace

Sampler::Sampler(const Op& op, const TypeNames& types, Device device, uint64_t seed)
    : arch_(device.arch), random_(seed) {
  for (const TypeNames& choice : listTypeChoices(op)) {
    if (std::ranges::includes(choice, types)) choices_.emplace_back(op, choice, device.multiprocessors);
  }
  std::set<TypeNames> drawn;
  for (const Chain& chain : op.chains()) {
    if (std::ranges::none_of(chain.links, &Chain::Link::callee)) continue;
    for (int i = 0; i < kDrawnTypes; ++i) {
      if (const std::optional<TypeNames> choice = drawTypes(op, chain.signature, types);
          choice && drawn.insert(*choice).second)
        choices_.emplace_back(op, *choice, device.multiprocessors);
    }
  }
  if (choices_.empty()) {
    failUsage("no kernel of ", op.name(), " takes the types ",
              join(types, ", ", [](const auto& entry) { return entry.first + " = " + entry.second; }));
  }
}

std::optional<TypeNames> Sampler::drawTypes(const Op& op, const Signature& signature, const TypeNames& given) {
  TypeNames types = given;
  for (const Parameter& parameter : signature.parameters) {
    if (given.contains(parameter.name) && signature.findTypeParameter(parameter.type) != nullptr)
      types.try_emplace(parameter.type, given.at(parameter.name));
  }
  for (const TypeParameter& parameter : signature.typeParameters) {
    const auto& choices = parameter.choices;
    const std::string& type = types.try_emplace(parameter.name, choices[below(choices.size())]).first->second;
    if (std::ranges::count(choices, type) == 0) return std::nullopt;
  }
  return op.completeTypes(types);
}

std::optional<Sample> Sampler::solve(TypedOp& typed, Term condition, std::vector<Term> wishes) const {
  Requests& requests = typed.requests;
  const Term admitted = typed.routing.admits().empty() ? typed.routing.served() : typed.routing.admitted();
  wishes.insert(wishes.begin(), admitted);
  const std::optional<Point> point =
      requests.findSmallest({condition, requests.isArch(arch_), requests.hasWholeBlocks()}, std::move(wishes));
  if (!point) return std::nullopt;
  return Sample{requests.exampleOf(*point), requests.holds(admitted, requests.withDenseOuterAxes(*point))};
}

std::optional<Sample> Sampler::aimAt(const Route& route) {
  for (TypedOp& typed : choices_) {
    const Term takes = typed.routing.takes(route);
    if (typed.requests.check({takes, typed.requests.isArch(arch_)}) != Answer::Possible) continue;
    // A general kernel gets the huge requests and the misaligned ones, and only the latter can be run.
    std::vector<Term> wishes;
    for (const Term dimension : typed.requests.dimensions())
      wishes.push_back(typed.requests.atMost(dimension, kLongestAimedExtent));
    std::optional<Sample> sample = solve(typed, takes, std::move(wishes));
    if (!sample || productOf(sample->request.values) > kMostAimedProduct) {
      // The solver's limit can end its search for a smaller request.
      const std::array conditions{takes, typed.requests.isArch(arch_), typed.requests.valid()};
      std::optional<Point> point = typed.requests.findMisaligned({takes}, arch_);
      if (!point) point = guessRequest(typed.requests, conditions, Wanted::Smallest);
      if (point) sample = Sample{typed.requests.exampleOf(*point), /*isAdmitted=*/true};
    }
    if (sample) return sample;
  }
  return std::nullopt;
}

std::vector<int> Sampler::architecturesOf(const Route& route) {
  std::vector<int> found;
  for (const int arch : kArchitectures) {
    const auto isTaken = [&](TypedOp& typed) {
      return typed.requests.check({typed.routing.takes(route), typed.requests.isArch(arch)}) == Answer::Possible;
    };
    if (std::ranges::any_of(choices_, isTaken)) found.push_back(arch);
  }
  return found;
}

Term Sampler::drawBoundary(Requests& requests, std::span<const Term> roots) {
  Terms& terms = requests.terms();
  const std::vector<bool> needed = terms.neededBy(roots);
  std::vector<TermNode> edges;
  for (size_t term = 0; term < needed.size(); ++term) {
    const TermNode& node = terms.nodes()[term];
    if (needed[term] && (isComparison(terms, node) || isDivision(node))) edges.push_back(node);
  }
  if (edges.empty()) return terms.constant(1);
  const TermNode edge = edges[below(edges.size())];
  if (!isDivision(edge)) return requests.equal(edge.a, terms.make(TermOp::Add, edge.b, terms.constant(below(3) - 1)));

  const int64_t modulus = std::max<int64_t>(terms.constantOf(edge.b).value_or(2), 1);
  // A number of bytes has only the residues that its element's size allows.
  const TermNode dividend = terms[edge.a];
  const int64_t step = dividend.op == TermOp::Mul ? std::gcd(terms.constantOf(dividend.b).value_or(1), modulus) : 1;
  const std::array residues{int64_t{0}, step % modulus, modulus - step, below(modulus / step) * step};
  const Term remainder = terms.make(TermOp::Mod, edge.a, edge.b);
  return requests.equal(remainder, terms.constant(residues[below(residues.size())]));
}

// The dimensions share the bits of `size` in a random order, so each of them is sometimes the long one.
void Sampler::wishSizes(Requests& requests, int64_t size, std::vector<Term>& wishes) {
  std::vector<Term> dimensions = requests.dimensions();
  for (int64_t bits = std::bit_width(static_cast<uint64_t>(size)) - 1; !dimensions.empty();) {
    const auto dimension = dimensions.begin() + below(dimensions.size());
    const int64_t own = below(kOddsOfOne) == 0 ? 0 : below(std::min<int64_t>(bits, 12) + 1);
    const int64_t least = (int64_t{1} << own) / 2 + 1 + below(((size_t{1} << own) + 1) / 2);
    wishes.push_back(below(kOddsOfEmpty) == 0 ? requests.atMost(*dimension, 0) : requests.atLeast(*dimension, least));
    bits -= own;
    dimensions.erase(dimension);
  }
  for (const Term scalar : requests.scalars())
    wishes.push_back(below(2) == 0 ? requests.atLeast(scalar, below(64)) : requests.atMost(scalar, -below(4)));
}

void Sampler::wishPlacements(Requests& requests, std::vector<Term>& wishes) {
  for (const Requests::View& view : requests.views()) {
    const auto gap = [&] { return kGaps[below(kGaps.size())] * view.storage.blockUnits; };
    if (below(4) == 0) wishes.push_back(requests.atLeast(view.offset, gap()));
    if (view.strides.empty() || below(3) != 0) continue;
    wishes.push_back(requests.atLeast(requests.terms().make(TermOp::Sub, view.strides.back(), view.rowUnits), gap()));
  }
}

std::optional<Sample> Sampler::drawOrdinary(int64_t size) {
  TypedOp& typed = choices_[below(choices_.size())];
  Requests& requests = typed.requests;
  std::vector<Term> wishes;
  if (const size_t count = typed.routing.candidates().size(); count > 0)
    wishes.push_back(typed.routing.takes(below(count)));
  std::vector<Term> others = requests.dimensions();
  for (const Requests::View& view : requests.views()) {
    if (view.storage.blockValues == 1 && !view.storage.isTiled()) continue;
    if (std::erase(others, view.extents.back()) == 0) continue;
    wishes.push_back(requests.atLeast(view.extents.back(), kOrdinaryRow + below(kOrdinaryRow)));
    size /= kOrdinaryRow;
  }
  const auto side = static_cast<int64_t>(std::pow(size, 1.0 / static_cast<double>(std::max<size_t>(others.size(), 1))));
  for (const Term dimension : others) wishes.push_back(requests.atLeast(dimension, 2));
  for (const Term dimension : others)
    wishes.push_back(requests.atLeast(dimension, 2 + below(std::clamp<int64_t>(side, 1, kLongestOrdinary))));
  wishPlacements(requests, wishes);
  return solve(typed, typed.routing.admitted(), std::move(wishes));
}

std::optional<Sample> Sampler::draw(int64_t size) {
  TypedOp& typed = choices_[below(choices_.size())];
  Routing& routing = typed.routing;
  if (typed.requests.terms().constantOf(routing.admitted()) == 0) return std::nullopt;
  std::vector<Term> roots{routing.admitted()};
  std::vector<Term> wishes;
  if (!routing.candidates().empty()) {
    const size_t candidate = below(routing.candidates().size());
    const Routing::Gate& contract = routing.contract(candidate);
    roots.insert(roots.end(), contract.grid.begin(), contract.grid.end());
    roots.insert(roots.end(), {routing.when(candidate).holds, contract.holds});
    // Where the boundary rules the candidate out, its other predicates still hold, so that the one decides.
    wishes.push_back(routing.takes(candidate));
    for (const Routing::Gate* gate : {&routing.when(candidate), &contract}) {
      for (const Clause& clause : gate->clauses) wishes.push_back(clause.holds);
    }
  }
  const Term boundary = drawBoundary(typed.requests, roots);
  wishSizes(typed.requests, size, wishes);
  wishPlacements(typed.requests, wishes);
  return solve(typed, boundary, std::move(wishes));
}

}  // namespace tenon
