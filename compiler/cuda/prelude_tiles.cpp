// The CUDA helpers of tiles, pipelines and clusters. dialect/tiles.h says how tiles lie, and contracts/tensor_map.h
// what a map is.
#include "compiler/cuda/prelude.h"
#include "contracts/tensor_map.h"
#include "contracts/text.h"

namespace tenon::cuda {
namespace {

constexpr const char* kInline = "__device__ __forceinline__ ";

Definition function(const char* head, const char* name, const std::string& rest) {
  return {name, concat("\n", kInline, head, " ", name, rest, "\n")};
}

Definition generic(const std::string& parameters, const char* head, const char* name, const std::string& rest) {
  return {name, concat("\ntemplate <", parameters, ">", function(head, name, rest).text)};
}

Definition loadMatrices(const char* name, const char* form) {
  return function("uint4", name,
                  concat(R"x((const void* row) {
  uint4 d;
  asm volatile("ldmatrix.sync.aligned.m8n8.x4)x",
                         form, R"x(.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(d.x), "=r"(d.y), "=r"(d.z), "=r"(d.w) : "r"(shared_address(row)) : "memory");
  return d;
})x"));
}

std::vector<Definition> layouts() {
  return {
      function("unsigned", "shared_address", "(const void* place) { return __cvta_generic_to_shared(place); }"),
      generic("int PANEL, int ROWS, class E", "E*", "in_panels", R"x((E* tile, unsigned row, unsigned column) {
  const unsigned byte = column * sizeof(E), twist = row / (128 / PANEL) % (PANEL / 16) * 16;
  return (E*)((char*)tile + (byte / PANEL * (PANEL * ROWS) + row * PANEL + (byte % PANEL ^ twist)));
})x"),
      // A tile starts at a panel's first column, and in a row without a twist.
      generic("int PANEL, int ROWS, class E", "unsigned", "corner_of",
              R"x((const E* tile, unsigned row, unsigned column) {
  return shared_address(tile) + column * unsigned(sizeof(E)) * ROWS + row * PANEL;
})x"),
      // wgmma's descriptor has, in steps of 16 bytes, the address, the distance between panels if the instruction reads
      // several, and that between groups of 8 rows. Its top bits name the swizzle.
      generic("int PANEL, int ROWS", "unsigned long long", "describe_step", R"x((unsigned corner, unsigned offset) {
  const unsigned high = PANEL / 2 | (PANEL == 128 ? 1u : PANEL == 64 ? 2u : 3u) << 30;
  return (unsigned long long)high << 32 | (corner % 0x40000 / 16 + (offset / 16 + (PANEL * ROWS / 16 << 16)));
})x"),
      // ptxas moves a wait to the start of its basic block, and with it out of the shadow of what should overlap.
      function("void", "end_basic_block", R"x(() {
  asm volatile("{ .reg .pred never; .reg .u32 bytes; mov.u32 bytes, %dynamic_smem_size; setp.eq.u32 never, bytes, 0;\n"
               "again: @!never bra.uni done; nanosleep.u32 0; bra.uni again; done: }");
})x"),
      loadMatrices("load_matrices", ""),
      loadMatrices("load_transposed_matrices", ".trans"),
      function("void", "store_matrices", R"x((void* row, unsigned a, unsigned b, unsigned c, unsigned d) {
  asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};"
               :: "r"(shared_address(row)), "r"(a), "r"(b), "r"(c), "r"(d) : "memory");
})x"),
  };
}

// Barrier 0 is the whole block's, and barrier 1 the consumers'.
std::vector<Definition> votes() {
  const auto vote = [](const char* barrier, const char* operand) {
    return concat(R"x((bool own) {
  unsigned any;
  asm volatile("{ .reg .pred p; setp.ne.u32 p, %1, 0; barrier.red.or.pred p, )x",
                  barrier, R"x(, p; selp.u32 %0, 1, 0, p; }"
               : "=r"(any) : "r"(unsigned(own)))x",
                  operand, R"x( : "memory");
  return any;
})x");
  };
  return {
      generic("int THREADS", "void", "sync_consumers", R"x(() {
  asm volatile("bar.sync 1, %0;" :: "n"(THREADS) : "memory");
})x"),
      function("bool", "any_of_block", vote("0", "")),
      generic("int THREADS", "bool", "any_of_consumers", vote("1, %2", R"x(, "n"(THREADS))x")),
  };
}

std::vector<Definition> barriers(int arch) {
  // Before Hopper a wait does not sleep, and would take the issue slots of the warps that it waits for.
  const char* wait = arch >= 90 ? "mbarrier.try_wait.parity.shared.b64 done, [%0], %1;"
                                : "mbarrier.test_wait.parity.shared.b64 done, [%0], %1; @!done nanosleep.u32 20;";
  return {
      function("unsigned", "barrier_at",
               "(unsigned offset, unsigned stage) { return shared_address(arena) + offset + 16 * stage; }"),
      function("void", "start_pipeline",
               concat(R"x((unsigned offset, int stages, int producers, int consumers) {
  for (int i = 0; i < 2 * stages; ++i)
    asm volatile("mbarrier.init.shared.b64 [%0], %1;" :: "r"(barrier_at(offset + 8 * i, 0)), "r"(i % 2 ? consumers : producers) : "memory");)x",
                      arch >= 90 ? "\n  asm volatile(\"fence.proxy.async.shared::cta;\" ::: \"memory\");" : "", "\n}")),
      function("void", "await_phase",
               concat(R"x((unsigned barrier, unsigned parity) {
  asm volatile("{ .reg .pred done; again:\n"
               ")x",
                      wait, R"x( @!done bra again; }" :: "r"(barrier), "r"(parity) : "memory");
})x")),
      function("void", "arrive_warp", R"x((unsigned barrier) {
  __syncwarp();
  asm volatile("{ .reg .pred leads; .reg .b64 state; setp.eq.u32 leads, %1, 0; @leads mbarrier.arrive.shared.b64 state, [%0]; }"
               :: "r"(barrier), "r"(threadIdx.x % 32) : "memory");
})x"),
      function("void", "arrive_thread", R"x((unsigned barrier) {
  asm volatile("{ .reg .b64 state; mbarrier.arrive.shared.b64 state, [%0]; }" :: "r"(barrier) : "memory");
})x"),
      // Keeps the phase open until this thread's copies are done.
      function("void", "hold_for_copies", R"x((unsigned barrier) {
  asm volatile("cp.async.mbarrier.arrive.shared.b64 [%0];" :: "r"(barrier) : "memory");
})x"),
  };
}

std::vector<Definition> clusters() {
  return {
      function("void", "sync_cluster", R"x(() {
  asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory");
})x"),
      // A barrier of a pipeline orders ordinary accesses only within a block. With this on both sides, it does in a
      // cluster.
      function("void", "fence_cluster", R"x(() { asm volatile("fence.acq_rel.cluster;" ::: "memory"); })x"),
      generic("class E", "E*", "in_block", R"x((E* own, unsigned rank) {
  asm("mapa.u64 %0, %0, %1;" : "+l"(own) : "r"(rank));
  return own;
})x"),
      function("void", "arrive_in_block", R"x((unsigned barrier, unsigned rank, bool wanted) {
  asm volatile("{ .reg .pred wanted; .reg .b32 there; setp.ne.u32 wanted, %2, 0; @wanted mapa.shared::cluster.u32 there, %0, %1;\n"
               "@wanted mbarrier.arrive.shared::cluster.b64 _, [there]; }" :: "r"(barrier), "r"(rank), "r"(unsigned(wanted)) : "memory");
})x"),
      generic("int BLOCKS", "void", "arrive_warp_in_cluster", R"x((unsigned barrier) {
  __syncwarp();
  arrive_in_block(barrier, threadIdx.x % 32, threadIdx.x % 32 < BLOCKS);
})x"),
      generic("int BLOCKS", "void", "arrive_thread_in_cluster", R"x((unsigned barrier) {
  fence_cluster();
  for (int rank = 0; rank < BLOCKS; ++rank) arrive_in_block(barrier, rank, true);
})x"),
  };
}

// With a multicast, each block sends one box of the tile's rows to all, and expects all of them.
Definition tensorCopy(bool isMulticast) {
  const char* share = !isMulticast ? "" : R"x(
  const int first = BOX_ROWS * (blockIdx.x % BLOCKS);
  target_row += first, row += first, rows_left = min(max(rows_left - first, 0), BOX_ROWS);)x";
  const char* form = isMulticast ? ".multicast::cluster" : "";
  const auto mask = [&](int operand) { return isMulticast ? concat(", %", operand) : ""; };
  const char* blocks = isMulticast ? R"x(, "h"((unsigned short)((1 << BLOCKS) - 1)))x" : "";
  return generic(concat(isMulticast ? "int BLOCKS, " : "", "int BOX_ROWS, int COLUMNS, int PANEL, int ROWS, class E"),
                 "void", isMulticast ? "multicast_tensor" : "copy_tensor",
                 concat(R"x((
    const TensorMap& map, unsigned barrier, E* target, unsigned target_row, unsigned target_column, const E* source,
    unsigned long long stride, long long row, long long column, int rows_left, int columns_left) {)x",
                        share, R"x(
  constexpr int BYTES = COLUMNS * sizeof(E);
  unsigned long long pitch = stride * sizeof(E);
  if (pitch % 16 != 0 || pitch >> )x",
                        kPitchBits, R"x( != 0) pitch = 16;
  const int skipped_rows = BOX_ROWS - rows_left;
  const unsigned long long start = (unsigned long long)(source + column) + (row - skipped_rows) * pitch;
  const unsigned corner = corner_of<PANEL, ROWS>(target, target_row, target_column);
  asm volatile("mbarrier.expect_tx.shared.b64 [%0], %1;" :: "r"(barrier), "n"()x",
                        isMulticast ? "BLOCKS * " : "", R"x(BOX_ROWS * BYTES) : "memory");
  #pragma unroll
  for (int byte = 0; byte < BYTES; byte += PANEL) {
    const int skipped = min(max(byte + PANEL - columns_left * int(sizeof(E)), 0), PANEL);
    const unsigned long long steps = (start + byte - skipped) / 16;
    if (skipped_rows == BOX_ROWS || skipped == PANEL) {
      asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes)x",
                        form, " [%0], [%1], %2, [%3]", mask(4), R"x(;"
                   :: "r"(corner + byte * ROWS), "l"(empty_box), "n"(BOX_ROWS * PANEL), "r"(barrier))x",
                        blocks, R"x( : "memory");
      continue;
    }
    asm volatile("cp.async.bulk.tensor.4d.shared::cluster.global.mbarrier::complete_tx::bytes)x",
                        form, " [%0], [%1, {%2, %3, %4, %5}], [%6]", mask(7), R"x(;"
                 :: "r"(corner + byte * ROWS), "l"(&map), "r"(skipped), "r"(skipped_rows), "r"(unsigned(steps) % (1u << )x",
                        kAddressAxisBits, R"x()),
                    "r"(unsigned(steps >> )x",
                        kAddressAxisBits, R"x()), "r"(barrier))x", blocks, R"x( : "memory");
  }
})x"));
}

std::vector<Definition> tensorCopies() {
  return {
      {"TensorMap", "\nstruct __align__(64) TensorMap { unsigned long long words[16]; };\n"},
      // The zeros of the largest box.
      {"empty_box", "\n__device__ uint4 empty_box[256 * 8];\n"},
      function("void", "prefetch_map", R"x((const TensorMap& map) {
  asm volatile("prefetch.tensormap [%0];" :: "l"(&map) : "memory");
})x"),
      tensorCopy(/*isMulticast=*/false),
      tensorCopy(/*isMulticast=*/true),
  };
}

}  // namespace

std::vector<Definition> tileDefinitions(int arch) {
  std::vector<Definition> all;
  for (const std::vector<Definition>& part : {layouts(), votes(), barriers(arch), clusters(), tensorCopies()})
    all.insert(all.end(), part.begin(), part.end());
  return all;
}

}  // namespace tenon::cuda
