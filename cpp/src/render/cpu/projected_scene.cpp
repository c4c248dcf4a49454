#include "render/cpu/projected_scene.h"

#include <bit>

#include "render/cpu/buffers.h"
#include "render/view.h"
#include "wildsplat/thread_pool.h"

namespace wildsplat::cpu {
namespace {

constexpr int kChunkWords = 128;

int64_t divide_up(int64_t value, int64_t step) { return (value + step - 1) / step; }

Projected borrow_buffers(const splat::View& view, int64_t count, DepthMode depth) {
  thread_local Array<Splat> splats;
  thread_local Array<splat::Solid<float>> solids;
  thread_local Array<uint64_t> row_sets, column_sets;
  const int rows = divide_up(view.height, kRegion), columns = divide_up(view.width, kRegion);
  const int64_t words = divide_up(count, kWord);
  return {reuse(splats, words * kWord),
          depth == DepthMode::kSolid ? reuse(solids, words * kWord) : nullptr,
          reuse(row_sets, rows * words),
          reuse(column_sets, columns * words),
          rows,
          columns,
          words};
}

// Positive floats order as their bits do.
struct Entry {
  uint32_t depth_bits, index;
};

// A stable radix sort on just the bits in which the depths differ. Returns the sorted buffer.
Entry* sort_by_depth(Entry* entries, Entry* spare, int64_t count) {
  constexpr int kMaxDigitBits = 11;
  if (count < 2) return entries;
  uint32_t nearest = -1, farthest = 0;
  for (int64_t i = 0; i < count; ++i) {
    nearest = std::min(nearest, entries[i].depth_bits);
    farthest = std::max(farthest, entries[i].depth_bits);
  }
  const int bits = std::bit_width(farthest - nearest);
  const int passes =
      divide_up(bits, std::clamp<int>(std::bit_width(uint64_t(count)), 4, kMaxDigitBits));
  for (int pass = 0; pass < passes; ++pass) {
    const int digit_bits = divide_up(bits, passes);
    const auto digit = [=](const Entry& entry) {
      return (entry.depth_bits - nearest) >> pass * digit_bits & ((1u << digit_bits) - 1);
    };
    uint32_t starts[1 << kMaxDigitBits];
    std::fill_n(starts, 1 << digit_bits, 0);
    for (int64_t i = 0; i < count; ++i) ++starts[digit(entries[i])];
    std::exclusive_scan(starts, starts + (1 << digit_bits), starts, 0u);
    for (int64_t i = 0; i < count; ++i) spare[starts[digit(entries[i])]++] = entries[i];
    std::swap(entries, spare);
  }
  return entries;
}

// Writes the indices of the splats that touch a region, and returns how many there are.
int64_t find_members(const Projected& projected, int row, int column, uint32_t* members) {
  const uint64_t* in_row = projected.row_sets + row * projected.words;
  const uint64_t* in_column = projected.column_sets + column * projected.words;
  int64_t count = 0;
  for (int64_t word = 0; word < projected.words; ++word) {
    for (uint64_t set = in_row[word] & in_column[word]; set; set &= set - 1) {
      members[count++] = word * kWord + std::countr_zero(set);
    }
  }
  return count;
}

// A splat's first_x, last_x, first_y and last_y.
using Span = int16_t __attribute__((vector_size(8)));

// The result lives in the calling thread's buffers until its next call.
Region sort_region(const Projected& projected, int row, int column) {
  constexpr int kLookAhead = 64;
  thread_local Array<uint32_t> member_buffer, order_buffer;
  thread_local Array<Entry> entry_buffer;
  thread_local Array<Span> span_buffer;
  thread_local Array<uint8_t> sorted_span_buffer;
  uint32_t* members = reuse(member_buffer, projected.words * kWord);
  const int64_t count = find_members(projected, row, column, members);

  Entry* entries = reuse(entry_buffer, 2 * count);
  Span* spans = reuse(span_buffer, count);
  const int16_t x = column * kRegion, y = row * kRegion;
  for (int64_t i = 0; i < count; ++i) {
    const Splat& later = projected.splats[members[std::min(i + kLookAhead, count - 1)]];
    __builtin_prefetch(&later.footprint);
    __builtin_prefetch(&later.pixels);
    const Splat& splat = projected.splats[members[i]];
    entries[i] = {std::bit_cast<uint32_t>(splat.footprint.depth), uint32_t(i)};
    Span span = std::bit_cast<Span>(splat.pixels) - Span{x, x, y, y};
    span = span < 0 ? 0 : span;
    spans[i] = span > kRegion - 1 ? kRegion - 1 : span;
  }
  entries = sort_by_depth(entries, entries + count, count);

  const int64_t padded = divide_up(count, kWord) * kWord;
  uint32_t* order = reuse(order_buffer, count);
  uint8_t* sides = reuse(sorted_span_buffer, 4 * padded);
  for (int64_t i = 0; i < count; ++i) {
    const Span span = spans[entries[i].index];
    order[i] = members[entries[i].index];
    for (int side = 0; side < 4; ++side) sides[side * padded + i] = span[side];
  }
  std::fill(sides + count, sides + padded, kRegion);  // padding meets no tile
  return {column * kRegion,
          row * kRegion,
          count,
          projected.splats,
          projected.solids,
          order,
          sides,
          sides + padded,
          sides + 2 * padded,
          sides + 3 * padded};
}

}  // namespace

ProjectedScene::ProjectedScene(const Gaussians& gaussians, const Camera& camera,
                               const RenderOptions& options)
    : view(make_view(gaussians, camera, options)),
      kernels(find_kernels(options.instruction_set)),
      data{gaussians.means.data(),     gaussians.quats.data(), gaussians.scales.data(),
           gaussians.opacities.data(), gaussians.sh.data(),    gaussians.size(),
           int(gaussians.sh.dim(1))},
      projected(borrow_buffers(view, data.count, options.depth)),
      threads_(resolve_threads(options.threads)) {
  for_each_chunk(
      [&](int, int64_t first, int64_t end) { kernels.project(view, data, first, end, projected); });
}

void ProjectedScene::for_each_region(const std::function<void(int, const Region&)>& body) const {
  parallel_for(region_count(), threads_, [&](int index) {
    body(index, sort_region(projected, index / projected.columns, index % projected.columns));
  });
}

int ProjectedScene::chunk_count() const { return divide_up(projected.words, kChunkWords); }

void ProjectedScene::for_each_chunk(const std::function<void(int, int64_t, int64_t)>& body) const {
  parallel_for(chunk_count(), threads_, [&](int64_t chunk) {
    body(chunk, chunk * kChunkWords, std::min((chunk + 1) * kChunkWords, projected.words));
  });
}

}  // namespace wildsplat::cpu
