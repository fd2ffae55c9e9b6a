// What `bench`, `tune` and `compile --report` decide, from made-up measurements.
#include <cstring>

#include <catch2/catch.hpp>

#include "contracts/diagnostic.h"
#include "tools/bench/crossovers.h"
#include "tools/bench/plot.h"
#include "tools/bench/resources.h"
#include "tools/bench/sample.h"

namespace tenon {
namespace {

using Catch::Contains;
using Status = Measurement::Status;

Measurement timed(const std::string& kernel, int64_t t, double us, Status status = Status::Ok) {
  return {.peer = "tenon", .t = t, .us = us, .kernel = kernel, .status = status};
}

std::string spellRanges(std::span<const Measurement> rows) {
  return join(findRanges(rows), " ",
              [](const TokenRange& range) { return concat(range.winner.kernel, ":", range.first, "-", range.last); });
}

TEST_CASE("a measurement survives its CSV") {
  const std::string text = csvHeader() +
                           "H100,tenon-packed,q4_K,5120,6144,8,17694720,9.50,7.00,a + b,ROWS=32 WARPS=4,64,8,210.25,"
                           "0.0021,0,wrong,1,mul_mat_id,E=8 U=2,T\n";
  const std::vector<Measurement> rows = parseCsv(text, "times.csv");
  REQUIRE(rows.size() == 1);
  CHECK(rows[0].candidate() == "a + b<ROWS=32, WARPS=4>");
  CHECK(rows[0].status == Status::Wrong);
  CHECK(csvHeader() + toCsv(rows[0]) == text);
}

TEST_CASE("a wrong CSV is refused with its line") {
  const std::string header = "gpu,peer,format,n,k,t,weight_bytes,us\r\n";
  CHECK(parseCsv(header + "a,b,c,1,2,3,4,5\r\n" + header, "p").size() == 1);
  CHECK_THROWS_WITH(parseCsv("", "p"), "p:1: the header has no column 'gpu'");
  CHECK_THROWS_WITH(parseCsv(header + "a,b,c\n", "p"), "p:2: 3 fields, but the header has 8");
  CHECK_THROWS_WITH(parseCsv(header + "a,b,c,1,2,3,4,nan\n", "p"), "p:2: 'nan' is no value of the column 'us'");
  CHECK_THROWS_WITH(parseCsv(header + "a,b,c,-1,2,3,4,5\n", "p"), Contains("column 'n'"));
  CHECK_THROWS_WITH(parseCsv("version," + header + "2,a,b,c,1,2,3,4,soon\n", "p"), Contains("version 1, not '2'"));
}

TEST_CASE("a BOM, blank lines, quotes and the case of a format change nothing") {
  const std::vector<Measurement> rows =
      parseCsv("\xef\xbb\xbf\r\n\"gpu\",peer,format,n,k,t,weight_bytes,us\r\n\r\n\"H100\",\tggml,Q4_K,1,2,3,4,5", "p");
  REQUIRE(rows.size() == 1);
  CHECK_THAT(toCsv(rows[0]), Catch::StartsWith("H100,ggml,q4_K,1,2,3,4,5.00,"));
}

TEST_CASE("a GPU is named by whole words") {
  CHECK(isSameGpu("NVIDIA H100 80GB HBM3", "h100"));
  CHECK(isSameGpu("A100", "NVIDIA A100-SXM4-80GB"));
  CHECK_FALSE(isSameGpu("NVIDIA H200", "H20"));
  CHECK_FALSE(isSameGpu("NVIDIA H200", ""));
}

TEST_CASE("curves are geometric means over the same shapes") {
  const std::vector<Panel> panels = summarize(parseCsv(R"(gpu,peer,format,n,k,t,weight_bytes,us,floor_us,taken,status
NVIDIA H100,tenon,q4_0,1,1,1,0,20,10,1,ok
NVIDIA H100,tenon,q4_0,1,1,1,0,5,10,0,ok
NVIDIA H100,tenon,q4_0,1,1,1,0,1,10,0,wrong
NVIDIA H100,tenon,q4_0,2,1,1,0,8,1,1,ok
NVIDIA H100,tenon,q4_0,2,1,8,0,8,1,1,ok
H100,ggml,q4_0,1,1,1,0,30,0,1,ok
H100,ggml,q4_0,2,1,1,0,12,0,1,ok
H200,ggml,q4_0,2,1,1,0,1,0,1,ok
H100,ggml,q8_0,2,1,1,0,1,0,1,ok
H100,cublas,bf16,1,1,1,0,50,0,1,ok
H100,cublas,bf16,2,1,1,0,5,0,1,ok
)",
                                                       "times.csv"));
  CHECK(tabulate(panels) == R"(| time / floor at T = |      1 |
| ---                 |    --- |
| q4_0, tenon         |   4.00 |
| q4_0, tenon, best   |   2.00 |
| q4_0, ggml          |   6.00 |
| q4_0, cublas bf16   |   5.00 |
)");
}

TEST_CASE("each token count is measured against its own floor") {
  std::vector rows{timed("a", 1, 6), timed("a", 8, 20)};
  rows[0].floorUs = 4;
  rows[1].floorUs = 16;
  for (Measurement& row : rows) row.isTaken = true;
  const auto ratios = summarize(rows).at(0).curves.at(0).ratios;
  CHECK(ratios.at(1) == Approx(1.5));
  CHECK(ratios.at(8) == Approx(1.25));
}

TEST_CASE("the drawing has logarithmic axes") {
  const std::vector<Panel> panels{{"q4_0", {{"a<b", {{1, 1.0}, {4, 2.0}, {16, 4.0}}}}}};
  CHECK_THAT(drawSvg(panels, "title"), Contains("points='0.0,210.0 130.0,105.0 260.0,0.0 '") && Contains(">a&lt;b<"));
}

TEST_CASE("ties make no routes, and a candidate that was ever wrong gets none") {
  std::vector rows{timed("a", 1, 10),   timed("b", 1, 10.1), timed("a", 8, 12),  timed("b", 8, 11),
                   timed("c", 8, 10.9), timed("b", 64, 40),  timed("c", 64, 20), timed("d", 64, 5, Status::Rough)};
  CHECK(spellRanges(rows) == "b:1-8 c:64-64");
  rows.push_back(timed("c", 512, 100, Status::Wrong));
  CHECK(spellRanges(rows) == "b:1-64");
  CHECK(spellRanges({}).empty());
}

TEST_CASE("duels find a crossover to the token") {
  const int64_t crossover = GENERATE(64, 65, 100, 511);
  const auto usOf = [&](const std::string& kernel, int64_t t) { return (kernel == "a") == (t <= crossover) ? 1 : 2; };
  std::vector<Measurement> rows;
  const auto hold = [&](const Duel& duel) {
    for (const std::string& kernel : duel.candidates) rows.push_back(timed(kernel, duel.t, usOf(kernel, duel.t)));
  };
  for (const int64_t t : {1, 64, 512}) hold({t, {"a", "b"}});
  while (const std::optional<Duel> duel = nextDuel(rows)) hold(*duel);
  CHECK(spellRanges(rows) == concat("a:1-", crossover, " b:", crossover + 1, "-512"));
  CHECK(rows.size() <= 2 * (3 + 9));
}

TEST_CASE("a duel that gave no time is not held again") {
  const std::vector rows{timed("a", 1, 1), timed("b", 9, 1), timed("a", 5, 0, Status::Failed)};
  CHECK_FALSE(nextDuel(rows));
  CHECK(spellRanges(rows) == "a:1-1 b:9-9");
}

TEST_CASE("the sampled rows are the distinct ones, and reach the last") {
  const int64_t n = GENERATE(1, 36, 37, 38, 4096, 12288);
  const Indices rows = sampleRows(n);
  const Indices repeated = repeatRows(n);
  REQUIRE(std::ssize(rows) == std::min(n, kDistinctRows));
  for (size_t i = 0; i < rows.size(); ++i) CHECK(repeated.at(rows[i]) == static_cast<int64_t>(i));
  CHECK(std::ranges::max(rows) == n - 1);
  CHECK(sampleTokens(n).back() == n - 1);
  CHECK(sampleTokens(3) == Indices{0, 1, 2});
}

TEST_CASE("a sample is read through the strides, and poison is found") {
  const Format& format = *findFormat(GENERATE("f32", "bf16"));
  PlacedTensor tensor(encodeTensor(format, {2, 3}, std::vector<double>{1, 2, 3, 4, 5, 6}), {.stride = 5, .offset = 1});
  const Indices columns{2, 0};
  CHECK(decodeTensor(takeSample(tensor, std::array<const Indices*, 2>{nullptr, &columns})) ==
        std::vector<double>{3, 1, 6, 4});
  CHECK_FALSE(hasUnwritten(tensor));
  std::memset(&tensor.storage()[tensor.layout().baseOffset + 7 * format.blockBytes], 0xff, format.blockBytes);
  CHECK(hasUnwritten(tensor));
}

TEST_CASE("ptxas's report gives registers and spills") {
  const ThreadResources used = parsePtxasLog(R"(ptxas info    : 0 bytes gmem
ptxas         .     48 bytes stack frame, 44 bytes spill stores, 52 bytes spill loads
ptxas info    : Used 168 registers, used 1 barriers, 48 bytes cumulative stack size)");
  CHECK(std::array{used.registers, used.stackBytes, used.spillStoreBytes, used.spillLoadBytes} ==
        std::array{168, 48, 44, 52});
  CHECK_THROWS_WITH(parsePtxasLog(""), Contains("did not report"));
}

TEST_CASE("occupancy names its limit") {
  const auto spell = [](const Occupancy& each) { return concat(each.blocks, " ", each.warps, " ", each.limitedBy); };
  CHECK(spell(occupancyOf(90, 256, 32, 0)) == "8 64 warps");
  CHECK(spell(occupancyOf(90, 256, 33, 0)) == "6 48 registers");
  CHECK(spell(occupancyOf(86, 32, 16, 0)) == "16 16 blocks");
  CHECK(spell(occupancyOf(90, 128, 32, 113 << 10)) == "2 8 shared memory");
  CHECK(spell(occupancyOf(90, 128, 32, (113 << 10) + 1)) == "1 4 shared memory");
}

}  // namespace
}  // namespace tenon
