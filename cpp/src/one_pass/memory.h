#pragma once

#include <filesystem>

namespace wildsplat {

// The bytes that this process can still take: the least that the machine, its control groups and
// its own limit allow. Infinite where the system does not say. `root` holds proc/ and sys/.
double available_memory(const std::filesystem::path& root = "/");

}  // namespace wildsplat
