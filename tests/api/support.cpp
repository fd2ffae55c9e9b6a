// Places tensors, and takes errors apart.
#include "tests/api/support.h"

#include <cstdlib>

namespace tenon {

tenon_context_options testedOptions(uint32_t flags) {
  auto options = sized<tenon_context_options>();
  options.flags = flags | TENON_NO_CACHE | (testedGpu() == nullptr ? TENON_SIMULATE : 0);
  return options;
}

Memory::Memory(size_t bytes) : size_(bytes) {
  if (testedGpu() != nullptr) {
    device_.emplace(bytes);
  } else {
    host_ = allocateBytes(static_cast<int64_t>(bytes), "a test");
  }
  poison();
}

std::byte* Memory::data() const { return device_ ? reinterpret_cast<std::byte*>(device_->address()) : host_.get(); }

void Memory::write(std::span<const std::byte> bytes) {
  REQUIRE(bytes.size() <= size_);
  if (device_) return device_->upload(bytes);
  std::ranges::copy(bytes, data());
}

void Memory::read(std::span<std::byte> bytes) const {
  REQUIRE(bytes.size() <= size_);
  if (device_) return device_->download(bytes);
  std::copy_n(data(), bytes.size(), bytes.data());
}

void Memory::poison() { write(std::vector(size_, std::byte{0xff})); }

Operand::Operand(const Context& context, std::string format, const Shape& shape)
    : Memory(context.bytesOf(unplaced(format.c_str(), shape))), format_(std::move(format)), shape_(shape) {}

Operand::Operand(const Context& context, const HostTensor& tensor)
    : Operand(context, std::string(tensor.format->name), tensor.shape) {
  write(tensor.bytes);
}

View Operand::first(int64_t rows) const {
  View view = all();
  view.shape.front() = rows;
  return view;
}

HostTensor Operand::fetch(int64_t rows) const {
  return makeTensor(*findFormat(format_), first(rows).shape, [&](std::span<std::byte> bytes) { read(bytes); });
}

HostTensor randomOf(std::string_view format, const Shape& shape, uint64_t seed) {
  return randomTensor(*findFormat(format.substr(0, format.find("_packed"))), shape, seed);
}

Operand placeWeights(const Context& context, const std::string& format, const HostTensor& stored) {
  Operand placed(context, stored);
  if (!format.ends_with("_packed")) return placed;
  Operand packed(context, format, stored.shape);
  context.run("pack", {placed.all(), packed.all()});
  if (testedGpu() != nullptr) testedGpu()->synchronize();
  return packed;
}

tenon_launch_options launchOptions(void* workspace, uint64_t bytes, void* stream, uint64_t flags) {
  return {sizeof(tenon_launch_options), flags, stream, workspace, bytes};
}

Replay::Replay(std::function<void(void* stream)> launch) : launch_(std::move(launch)) {
  if (testedGpu() != nullptr) graph_.emplace(stream_.emplace(), [&] { launch_(stream_->handle()); });
}

void Replay::run() {
  if (!graph_) return launch_(nullptr);
  testedGpu()->synchronize();
  graph_->replayMicroseconds();
}

Exception failureOf(tenon_status status, const std::function<void()>& work) {
  std::optional<Exception> caught;
  try {
    work();
  } catch (const Exception& failure) {
    caught = failure;
  }
  REQUIRE(caught);
  INFO(caught->what());
  REQUIRE(caught->status() == status);
  return *caught;
}

std::vector<std::string> listFailures(const Exception& refusal) {
  std::vector<std::string> lines;
  for (const tenon_failure* failure = refusal.failures(); failure != nullptr; failure = failure->next) {
    std::string& line = lines.emplace_back(failure->predicate);
    for (const tenon_value* value = failure->values; value != nullptr; value = value->next) {
      line += concat(value == failure->values ? ": " : ", ", value->name, " = ",
                     value->type != nullptr ? value->type : concat(value->integer));
    }
  }
  return lines;
}

TemporaryFolder::TemporaryFolder() {
  std::string pattern = std::filesystem::temp_directory_path() / "tenon-test-XXXXXX";
  REQUIRE(mkdtemp(pattern.data()) != nullptr);
  path_ = pattern;
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

}  // namespace tenon
