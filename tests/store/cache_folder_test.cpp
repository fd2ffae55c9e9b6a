// A cache's folder under what happens to disks and processes: the worst result must be a miss.
#include "store/cache_folder.h"

#include <csignal>
#include <fstream>
#include <functional>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/data/support.h"

namespace tenon {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

constexpr CacheFolder::Kind kKind{"things", 1};
constexpr uint64_t kMostBytes = 64'000;
constexpr uid_t kNobody = 65534;

struct Disk {
  TemporaryFolder temporary;
  fs::path root = temporary / "100% of it";
  CacheFolder folder{root, kKind, kMostBytes};

  fs::path fileOf(const std::string& name) const { return folder.path() / (name + ".things"); }

  uint64_t bytes() const {
    uint64_t total = 0;
    for (const fs::directory_entry& entry : fs::directory_iterator(folder.path())) total += entry.file_size();
    return total;
  }

  void age(const std::string& name, std::chrono::seconds by) const {
    fs::last_write_time(fileOf(name), fs::file_time_type::clock::now() - by);
  }
};

std::string contentsOf(const fs::path& file) {
  std::ifstream in(file, std::ios::binary);
  return {std::istreambuf_iterator(in), {}};
}

void overwrite(const fs::path& file, const std::string& bytes) { std::ofstream(file, std::ios::binary) << bytes; }

pid_t start(const std::function<bool()>& work) {
  const pid_t child = fork();
  if (child == 0) _exit(work() ? 0 : 1);
  REQUIRE(child > 0);
  return child;
}

int statusOf(pid_t child) {
  int status = 0;
  REQUIRE(waitpid(child, &status, 0) == child);
  return status;
}

// A write past that size fails, or else the signal kills the process.
bool limitFiles(rlim_t bytes, bool isFatal) {
  const rlimit size{bytes, bytes};
  const rlimit core{0, 0};
  return signal(SIGXFSZ, isFatal ? SIG_DFL : SIG_IGN) != SIG_ERR && setrlimit(RLIMIT_FSIZE, &size) == 0 &&
         setrlimit(RLIMIT_CORE, &core) == 0;
}

TEST_CASE_METHOD(Disk, "what is written is read, by its owner alone") {
  const std::string content("any\0bytes\n\xff", 11);
  CHECK_FALSE(folder.read("a"));
  CHECK_FALSE(fs::exists(root));
  REQUIRE_FALSE(folder.write("a", "the earlier content"));
  REQUIRE_FALSE(folder.write("a", content));
  CHECK(folder.read("a") == content);
  CHECK(folder.list().size() == 1);
  for (const fs::path& path : {root, folder.path(), fileOf("a")})
    CHECK((fs::status(path).permissions() & ~fs::perms::owner_all) == fs::perms::none);
}

TEST_CASE_METHOD(Disk, "a file that is cut, lengthened or changed anywhere is a miss") {
  REQUIRE_FALSE(folder.write("a", "content"));
  const std::string whole = contentsOf(fileOf("a"));
  for (size_t at = 0; at < whole.size(); ++at) {
    CAPTURE(at);
    std::string changed = whole;
    changed[at] ^= 1;
    for (const std::string& damaged : {whole.substr(0, at), whole + whole.substr(0, at + 1), changed}) {
      overwrite(fileOf("a"), damaged);
      REQUIRE_FALSE(folder.read("a"));
    }
  }
  overwrite(fileOf("a"), whole);
  CHECK(folder.read("a") == "content");
}

TEST_CASE_METHOD(Disk, "a file counts only under its own name and version") {
  REQUIRE_FALSE(folder.write("a", "content"));
  CHECK_FALSE(CacheFolder(root, {kKind.name, 2}, kMostBytes).read("a"));
  fs::rename(fileOf("a"), fileOf("b"));
  CHECK_FALSE(folder.read("b"));
}

TEST_CASE_METHOD(Disk, "a file that others may write is a miss") {
  REQUIRE_FALSE(folder.write("a", "content"));
  fs::permissions(fileOf("a"), GENERATE(fs::perms::group_write, fs::perms::others_write), fs::perm_options::add);
  CHECK_FALSE(folder.read("a"));
}

TEST_CASE_METHOD(Disk, "a pipe in a file's place is a miss, and is replaced") {
  fs::create_directories(folder.path());
  REQUIRE(mkfifo(fileOf("a").c_str(), S_IRUSR | S_IWUSR) == 0);
  CHECK_FALSE(folder.read("a"));
  CHECK_FALSE(folder.write("a", "content"));
  CHECK(folder.read("a") == "content");
}

TEST_CASE_METHOD(Disk, "a full disk fails the write, and leaves the earlier file and nothing else") {
  REQUIRE_FALSE(folder.write("a", "earlier"));
  const rlim_t room = GENERATE(0, 10, 5000);
  CHECK(statusOf(start([&] { return limitFiles(room, false) && folder.write("a", std::string(9000, 'x')); })) == 0);
  CHECK(folder.read("a") == "earlier");
  CHECK(folder.list().size() == 1);
}

TEST_CASE_METHOD(Disk, "a process that is killed in mid-write leaves the earlier file, and remains that go later") {
  REQUIRE_FALSE(folder.write("a", "earlier"));
  const int status =
      statusOf(start([&] { return limitFiles(5000, true) && folder.write("a", std::string(9000, 'x')); }));
  REQUIRE(WIFSIGNALED(status));
  CHECK(folder.read("a") == "earlier");
  const std::vector<CacheFolder::File> files = folder.list();
  const auto remains = std::ranges::find(files, 5000U, &CacheFolder::File::bytes);
  REQUIRE(remains != files.end());

  // While they are fresh, their writer may still be at work.
  REQUIRE_FALSE(CacheFolder(root, kKind, kMostBytes).write("b", "content"));
  CHECK(fs::exists(fileOf(remains->name)));
  age(remains->name, 2h);
  REQUIRE_FALSE(CacheFolder(root, kKind, kMostBytes).write("b", "content"));
  CHECK_FALSE(fs::exists(fileOf(remains->name)));
}

TEST_CASE_METHOD(Disk, "a read-only folder is read, also one that root has filled") {
  REQUIRE_FALSE(folder.write("a", "content"));
  for (const fs::path& path : {fs::path(temporary.path()), root, folder.path(), fileOf("a")})
    REQUIRE(chmod(path.c_str(), 0555) == 0);
  CHECK(statusOf(start([&] {
          // Root could write there anyway.
          if (geteuid() == 0 && setuid(kNobody) != 0) return false;
          return folder.write("b", "content") == std::errc::permission_denied && folder.read("a") == "content";
        })) == 0);
  for (const fs::path& path : {fs::path(temporary.path()), root, folder.path()})
    fs::permissions(path, fs::perms::owner_all);
}

TEST_CASE_METHOD(Disk, "the folder never passes its size") {
  for (int index = 0; index < 300; ++index) {
    const std::string name = std::to_string(index);
    const std::string content(index * 997 % 3001, 'x');
    REQUIRE_FALSE(folder.write(name, content));
    REQUIRE(folder.read(name) == content);
    REQUIRE(bytes() <= kMostBytes);
  }
  CHECK(bytes() > kMostBytes * 9 / 10);
  CHECK(folder.write("large", std::string(kMostBytes, 'x')) == std::errc::file_too_large);
}

TEST_CASE_METHOD(Disk, "the least recently used file goes first, and other files never") {
  const std::string third(kMostBytes * 3 / 10, 'x');
  for (const auto& [name, old] : {std::pair{"a", 30s}, {"b", 20s}, {"c", 10s}}) {
    REQUIRE_FALSE(folder.write(name, third));
    age(name, old);
  }
  overwrite(folder.path() / "notes.txt", std::string(2 * kMostBytes, 'x'));
  REQUIRE(folder.read("a"));
  REQUIRE(folder.read("b", /*isUse=*/false));
  REQUIRE_FALSE(folder.write("d", third));
  CHECK_FALSE(folder.read("b"));
  for (const char* name : {"a", "c", "d"}) CHECK(folder.read(name));
  CHECK(fs::exists(folder.path() / "notes.txt"));
}

TEST_CASE_METHOD(Disk, "the number of files can be bounded too") {
  const CacheFolder few(root, kKind, kMostBytes, 3);
  for (const char* name : {"e", "d", "c", "b", "a"}) REQUIRE_FALSE(few.write(name, "content"));
  CHECK(few.list().size() == 3);
  CHECK(few.read("a"));
}

TEST_CASE_METHOD(Disk, "eight processes write one file, and each read gets a whole one") {
  std::vector<pid_t> children;
  for (const char letter : std::string_view("abcdefgh")) {
    children.push_back(start([&] {
      for (int round = 0; round < 100; ++round) {
        if (folder.write("a", std::string(3000, letter))) return false;
        const std::optional<std::string> read = folder.read("a");
        if (!read || *read != std::string(3000, read->front())) return false;
      }
      return true;
    }));
  }
  for (const pid_t child : children) CHECK(statusOf(child) == 0);
  CHECK(folder.list().size() == 1);
}

}  // namespace
}  // namespace tenon
