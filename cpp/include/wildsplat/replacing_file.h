#pragma once

#include <filesystem>

namespace wildsplat {

// A hidden file beside `path`, with the same extension, that takes its place on commit(). Until
// then, what was there is untouched.
class ReplacingFile {
 public:
  explicit ReplacingFile(const std::filesystem::path& path);
  ReplacingFile(const ReplacingFile&) = delete;
  ReplacingFile& operator=(const ReplacingFile&) = delete;
  ~ReplacingFile() { discard(); }

  // Write it, and close it, before commit().
  const std::filesystem::path& scratch() const { return scratch_; }
  void commit() const;
  void discard() const;

  // Throws the Error of a failed write.
  [[noreturn]] void fail(const std::string& cause) const;
  // The same, from errno, unless `succeeded`.
  void check(bool succeeded) const;

 private:
  std::filesystem::path named_, target_, scratch_;
  std::filesystem::perms permissions_;
};

}  // namespace wildsplat
