#include "wildsplat/replacing_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <random>
#include <string>

#include "wildsplat/error.h"

namespace wildsplat {

namespace fs = std::filesystem;

namespace {

constexpr int kMostLinks = 40;

// Leaves the cause of a failure in errno.
bool flush_to_disk(const fs::path& path) {
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  return file >= 0 && (fsync(file) | close(file)) == 0;
}

}  // namespace

ReplacingFile::ReplacingFile(const fs::path& path) : named_(path) {
  try {
    target_ = fs::absolute(path);
    for (int links = 0; links < kMostLinks && fs::is_symlink(target_); ++links) {
      target_ = target_.parent_path() / fs::read_symlink(target_);
    }
    fs::create_directories(target_.parent_path());
    const fs::file_status old = fs::status(target_);
    if (fs::exists(old) && !fs::is_regular_file(old)) fail("it is a folder or a device");

    std::random_device random;
    scratch_ = target_.parent_path() / ".";
    scratch_ += std::to_string(uint64_t{random()} << 32 | random());
    scratch_ += path.extension();
    // A private file stays private while it is being written, too.
    const int file = open(scratch_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                          fs::exists(old) ? 0600 : 0666);
    check(file >= 0 && close(file) == 0);
    permissions_ = (fs::exists(old) ? old : fs::status(scratch_)).permissions();
  } catch (const fs::filesystem_error& error) {
    fail(error.code().message());
  }
}

void ReplacingFile::commit() const {
  check(flush_to_disk(scratch_));
  std::error_code unsupported;  // as on FAT, and some network drives
  fs::permissions(scratch_, permissions_, unsupported);
  check(std::rename(scratch_.c_str(), target_.c_str()) == 0);
}

void ReplacingFile::discard() const {
  std::error_code ignored;
  fs::remove(scratch_, ignored);
}

void ReplacingFile::fail(const std::string& cause) const {
  throw Error("Cannot write ", named_.string(), ": ", cause, ". Choose another place.");
}

void ReplacingFile::check(bool succeeded) const {
  if (!succeeded) fail(std::generic_category().message(errno));
}

}  // namespace wildsplat
