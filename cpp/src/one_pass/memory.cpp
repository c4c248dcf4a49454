#include "one_pass/memory.h"

#include <sys/resource.h>

#include <algorithm>
#include <fstream>
#include <limits>
#include <optional>
#include <string>

namespace wildsplat {
namespace {

using std::filesystem::path;

constexpr double kUnlimited = std::numeric_limits<double>::infinity();

// The number after the word `key` in a file or, with no key, the one that it starts with.
std::optional<double> number(const path& file, const std::string& key = "") {
  std::ifstream text(file);
  for (std::string word; word != key && text >> word;) {
  }
  if (double value; text >> value) return value;
  return {};
}

struct Hierarchy {
  const char *controller, *mount, *limit, *usage, *total;
};
constexpr Hierarchy kHierarchies[] = {{"::", "sys/fs/cgroup", "memory.max", "memory.current", ""},
                                      {":memory:", "sys/fs/cgroup/memory", "memory.limit_in_bytes",
                                       "memory.usage_in_bytes", "total_"}};

// Cached files count as usage, but give way.
double room_in(const path& group, const Hierarchy& names) {
  double room =
      number(group / names.limit).value_or(kUnlimited) - number(group / names.usage).value_or(0);
  for (const std::string cache : {"active_file", "inactive_file"})
    room += number(group / "memory.stat", names.total + cache).value_or(0);
  return room;
}

}  // namespace

double available_memory(const path& root) {
  double room = 1024 * number(root / "proc/meminfo", "MemAvailable:").value_or(kUnlimited);
  std::ifstream groups(root / "proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    for (const Hierarchy& names : kHierarchies) {
      if (line.find(names.controller) == std::string::npos) continue;
      // Every ancestor's limit holds. In a container the mount itself is the group.
      path group = root / names.mount;
      room = std::min(room, room_in(group, names));
      for (const path& part : path(line.substr(line.find(":/") + 1)).relative_path())
        room = std::min(room, room_in(group /= part, names));
    }
  }
  if (rlimit limit; getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY) {
    const double mapped = 1024 * number(root / "proc/self/status", "VmSize:").value_or(0);
    room = std::min(room, double(limit.rlim_cur) - mapped);
  }
  return std::max(room, 0.);
}

}  // namespace wildsplat
