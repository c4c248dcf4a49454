// Runs one of the vectorised stages: OPERATION NUMBER... < float32 input > float32 output.
#include <cstdio>
#include <string>

#include "depth/peak.h"
#include "image/resample.h"
#include "image/segment.h"

using namespace wildsplat;

Map read(Shape shape) {
  Map map(std::move(shape));
  if (int64_t(std::fread(map.data(), sizeof(float), map.size(), stdin)) != map.size()) std::abort();
  return map;
}

void write(const Map& map) { std::fwrite(map.data(), sizeof(float), map.size(), stdout); }

int main(int, char** words) {
  const std::string operation = words[1];
  const auto number = [&](int index) { return std::stoi(words[2 + index]); };
  const Size size{number(1), number(0)};
  const auto read_sweep = [&] {
    return Sweep{read(size.shape()), read({number(2)}), read({number(2)})};
  };
  if (operation == "resize") write(resized(read(size.shape(2)), {number(3), number(2)}));
  if (operation == "blur") write(blurred(read(size.shape(2)), number(2)));
  if (operation == "features") write(contrast_features(read(size.shape(2))));
  if (operation == "segment") {
    const Map image = read(size.shape(3));
    write(segment(image, read({4, number(2), number(3)})));
  }
  if (operation == "scores") {
    const Sweep sweep = read_sweep();
    const Map reference = read(size.shape()), source = read(size.shape());
    std::array<float, 12> projection;
    std::ranges::copy(read({12}), projection.begin());
    Array<float> volume({size.height / 2, size.width / 2, number(2)}, 0);
    add_scores(reference, Texels(source, projection), sweep, 1, volume);
    write(volume);
  }
  if (operation == "peaks") {
    const Sweep sweep = read_sweep();
    write(find_peaks(read({size.height / 2, size.width / 2, number(2)}), sweep).inverse_depth);
  }
}
