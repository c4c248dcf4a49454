// Prints what the Python-free parts of the pipeline make of their input.
#include <iostream>
#include <numeric>
#include <string>

#include "one_pass/memory.h"
#include "wildsplat/error.h"
#include "wildsplat/raw_frame.h"

using namespace wildsplat;

// `memory ROOT`, or `frame FORMAT STRIDE MASKED` for 2x2 pixels whose bytes count up from 0.
int main(int, char** words) try {
  if (std::string(words[1]) == "memory") {
    std::cout << int64_t(available_memory(words[2]));
    return 0;
  }
  uint8_t bytes[64];
  std::iota(bytes, bytes + 64, 0);
  const uint8_t mask[] = {1, 0, 9, 0, 200, 9};
  for (const int value :
       to_photo({bytes, 2, 2, std::stoi(words[3]), PixelFormat(std::stoi(words[2])),
                 std::stoi(words[4]) ? mask : nullptr, 3})) {
    std::cout << value << ' ';
  }
} catch (const Error& error) {
  std::cout << error.what();
}
