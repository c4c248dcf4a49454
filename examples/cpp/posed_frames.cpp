// Reconstructs posed frames, restyles the scene, and writes scene.ply and view.ppm. No Python.
//
//   posed_frames MODEL_FOLDER LIBONNXRUNTIME CAPTURE_FOLDER REFERENCE.ppm OUTPUT_FOLDER
//
// Each line of the capture's frames.txt has a .ppm's name, fx, fy, cx and cy, then the world to
// camera rotation row by row, and its translation.
#include <wildsplat/error.h>
#include <wildsplat/ply.h>
#include <wildsplat/raw_frame.h>
#include <wildsplat/reconstructor.h>
#include <wildsplat/render.h>

#include <cmath>
#include <csignal>
#include <fstream>
#include <iostream>

namespace {

using std::filesystem::path;

volatile std::sig_atomic_t interrupted = 0;
struct Cancelled {};

// Stands in for a camera driver, which would hand over its own buffer, stride and pixel format.
wildsplat::Photo read_ppm(const path& file) {
  std::ifstream in(file, std::ios::binary);
  std::string magic;
  int width = 0, height = 0, white = 0;
  (in >> magic >> width >> height >> white).ignore();
  const bool usable = magic == "P6" && white == 255 && std::min(width, height) > 0 &&
                      std::max(width, height) <= wildsplat::kMaxRenderSide;
  std::vector<uint8_t> bytes(usable ? size_t(3) * width * height : 0);
  if (!usable || !in.read(reinterpret_cast<char*>(bytes.data()), std::ssize(bytes)))
    throw wildsplat::Error("Cannot read ", file, " as an 8-bit binary PPM.");
  return wildsplat::to_photo({.pixels = bytes.data(),
                              .width = width,
                              .height = height,
                              .stride = 3 * width,
                              .format = wildsplat::PixelFormat::kRgb});
}

void write_ppm(const wildsplat::Array<float>& rgb, const path& file) {
  std::ofstream out(file, std::ios::binary);
  out << "P6\n" << rgb.dim(1) << ' ' << rgb.dim(0) << "\n255\n";
  for (const float value : rgb) out.put(char(std::lround(255 * value)));
  if (!out.flush()) throw wildsplat::Error("Cannot write ", file, ".");
}

struct Capture {
  std::vector<wildsplat::Photo> photos;
  std::vector<wildsplat::Camera> cameras;
};

Capture read_capture(const path& folder) {
  Capture capture;
  std::ifstream list(folder / "frames.txt");
  for (std::string name; list >> name;) {
    const wildsplat::Photo& photo = capture.photos.emplace_back(read_ppm(folder / name));
    wildsplat::Camera camera{.width = int(photo.dim(1)), .height = int(photo.dim(0))};
    list >> camera.fx >> camera.fy >> camera.cx >> camera.cy;
    for (double& value : camera.rotation) list >> value;
    for (double& value : camera.translation) list >> value;
    if (!list) throw wildsplat::Error("frames.txt needs 16 numbers after ", name, ".");
    capture.cameras.push_back(camera);
  }
  return capture;
}

}  // namespace

int main(int count, char** words) try {
  if (count != 6) throw wildsplat::Error("Give MODEL LIBONNXRUNTIME CAPTURE REFERENCE OUTPUT.");
  const auto [photos, cameras] = read_capture(words[3]);
  const wildsplat::Photo reference = read_ppm(words[4]);
  const path output = words[5];
  const wildsplat::Reconstructor rec(std::make_shared<wildsplat::Model>(
      words[1], wildsplat::ModelOptions{.onnxruntime = words[2]}));

  std::signal(SIGINT, [](int) { interrupted = 1; });
  std::string last;
  const auto progress = [&](const std::string& step, double /*done*/) {
    if (interrupted) throw Cancelled();
    if (step != last) std::cout << (last = step) << std::endl;
  };
  wildsplat::Scene scene = rec.reconstruct(
      photos, cameras, {.quality = wildsplat::Quality::kFast, .progress = progress});
  for (size_t i = 0; i < photos.size(); ++i) {
    const std::string& reason = scene.views[i].reason;
    if (!reason.empty()) std::cout << "Left out frame " << i << ": " << reason << '\n';
  }

  scene.gaussians.sh = rec.restyle(scene.content, rec.look(reference));
  wildsplat::save_ply(scene.gaussians, output / "scene.ply");
  write_ppm(wildsplat::render(scene.gaussians, cameras[0]).rgb, output / "view.ppm");
} catch (const Cancelled&) {
  return 130;
} catch (const wildsplat::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
