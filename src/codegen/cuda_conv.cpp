// Fills in conv.cu: lays out the weights, and lists each stage's mma or wgmma instructions.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "codegen/matrix_conv.h"
#include "embedded/conv_cu.h"
#include "embedded/conv_loader_cu.h"
#include "embedded/conv_segment_cu.h"
#include "embedded/warp_cu.h"

namespace tensorpass::compiler {
namespace {

// Products whose weights are in registers together.
struct Batch {
  std::vector<int> fragments;
  std::vector<ScheduleStep> steps;  // their products index `fragments`

  int size() const { return static_cast<int>(fragments.size()); }

  void add(const ScheduleStep& step) {
    steps.push_back(step);
    for (Product& product : steps.back().products) {
      auto held = std::ranges::find(fragments, product.fragment);
      if (held == fragments.end()) held = fragments.insert(held, product.fragment);
      product.fragment = static_cast<int>(held - fragments.begin());
    }
  }
};

// Batches end between columns where they can, since the steps of a column share their pixels.
std::vector<Batch> make_batches(const Schedule& schedule, int most_fragments) {
  std::vector<Batch> batches(1);
  for (auto step = schedule.steps.begin(); step != schedule.steps.end(); ++step) {
    const bool starts_column = step == schedule.steps.begin() || step[-1].column != step->column;
    Batch trial{.fragments = batches.back().fragments};
    trial.add(*step);
    for (auto rest = step + 1; starts_column && rest != schedule.steps.end() && rest->column == step->column; ++rest) {
      trial.add(*rest);
    }
    if (trial.size() > most_fragments && batches.back().size() > 0) batches.emplace_back();
    batches.back().add(*step);
  }
  return batches;
}

class CudaConv {
 public:
  explicit CudaConv(const MatrixConv& conv) : conv_(conv), tiling_(conv.tiling) {
    for (const StagedSegment& segment : conv.segments) {
      Part part{.segment = &segment,
                .batches = make_batches(segment.schedule, resident() ? INT32_MAX : tiling_.batch_fragments),
                .first_fragment = fragments_};
      for (const Batch& batch : part.batches) {
        part.stage_fragments += batch.size();
        largest_batch_ = std::max(largest_batch_, batch.size());
      }
      fragments_ += part.stage_fragments * segment.stages;
      slot_cells_ = std::max(slot_cells_, segment.tile.cells);
      parts_.push_back(std::move(part));
    }
  }

  KernelText generate(const Target& target) const {
    add_weights();
    const std::string constants = fmt::format("#define WGMMA {:d}\n", wgmma()) + conv_.constants() +
                                  declare({{"kWorkgroupsPerMultiprocessor", tiling_.workgroups_per_multiprocessor},
                                           {"kSlots", tiling_.slots},
                                           {"kSlotCells", slot_cells_},
                                           {"kStages", conv_.stages()},
                                           {"kResident", resident() ? 1 : 0},
                                           {"kFragments", fragments_},
                                           {"kHeldFragments", resident() ? fragments_ : largest_batch_}});
    Pieces pieces{{"constants", constants},
                  {"warp", std::string(embedded::warp_cu)},
                  {"wgmma", wgmma() ? wgmma_function() : ""},
                  {"count_tiles", conv_.count_tiles()},
                  {"locate_tile", conv_.locate_tile()},
                  {"anticipate_operands", anticipate_operands()},
                  {"finish", finish()}};
    for (size_t index = 0; index < parts_.size(); ++index) {
      const Part& part = parts_[index];
      const Pieces own{
          {"constants", MatrixConv::constants(*part.segment) + declare({{"kFirstFragment", part.first_fragment},
                                                                        {"kStageFragments", part.stage_fragments}})},
          {"locate_source", conv_.locate_source(*part.segment)},
          {"products", products(part, parts_[(index + 1) % parts_.size()])}};
      pieces["loaders"] += expand(embedded::conv_loader_cu, own);
      pieces["segments"] += expand(embedded::conv_segment_cu, own);
    }

    const int multiprocessors = target.multiprocessors > 0 ? target.multiprocessors : kTypicalMultiprocessors;
    const int tiles_at_once = std::max(multiprocessors * tiling_.workgroups_per_multiprocessor / conv_.groups(), 1);
    return {.name = wgmma() ? "conv_wgmma" : "conv_mma",
            .source = conv_.frame.source(embedded::conv_cu, pieces),
            .threads = tiling_.warps() * 32,
            .shared_bytes = tiling_.slots * slot_cells_ * kCellBytes,
            .groups = {min(conv_.tiles(), tiles_at_once) * conv_.groups(), 1, 1}};
  }

 private:
  struct Part {
    const StagedSegment* segment = nullptr;
    std::vector<Batch> batches;
    int first_fragment = 0, stage_fragments = 0;
  };

  bool resident() const { return tiling_.weights == WeightSupply::Resident; }
  bool wgmma() const { return tiling_.core == ConvCore::Wgmma; }
  int runs() const { return tiling_.columns / 8; }
  // One wgmma takes a row of the tile, or a strip of 8 columns, whichever is larger.
  bool wgmma_takes_rows() const { return runs() >= tiling_.warp_rows; }

  // [group][plane warp][fragment][lane], each a lane's four registers of operand A. This is the kernel's first table.
  void add_weights() const {
    std::vector<uint16_t> table;
    for (int warp = 0; warp < conv_.groups() * tiling_.plane_warps; ++warp) {
      for (const Part& part : parts_) {
        for (int stage = 0; stage < part.segment->stages; ++stage) {
          for (const Batch& batch : part.batches) {
            for (const int fragment : batch.fragments) {
              append(table, conv_.weights(*part.segment, stage, part.segment->schedule.fragments[fragment],
                                          warp / tiling_.plane_warps, warp % tiling_.plane_warps));
            }
          }
        }
      }
    }
    conv_.frame.add_table(std::as_bytes(std::span(table)));
  }

  static void append(std::vector<uint16_t>& table, const FragmentWeights& weights) {
    const size_t first = table.size();
    table.resize(first + 256);
    for (size_t at = 0; at < 256; ++at) {
      const size_t lane = at / 8;
      const size_t word = at / 2 % 4;
      table[first + at] = weights[lane / 4 + word % 2 * 8][lane % 4 * 2 + at % 2 + word / 2 * 8];
    }
  }

  std::string weight(const Product& product) const {
    return fmt::format("weights[{}{}]", resident() ? "first + " : "", product.fragment);
  }

  std::string products(const Part& part, const Part& next_part) const {
    std::string text = wgmma() ? "" : "refill();\n";
    int taken = 0;
    for (const Batch& batch : part.batches) {
      const bool last = &batch == &part.batches.back();
      taken += batch.size();
      if (!resident()) {
        const std::string next_count = last ? fmt::format("stage + 1 < kSegmentStages ? {} : {}",
                                                          part.batches[0].size(), next_part.batches[0].size())
                                            : fmt::format("{}", (&batch + 1)->size());
        text += fmt::format("take_batch(first + {}, {});\n", taken, next_count);
      }
      if (wgmma()) {
        text += fmt::format("begin_products();\n{}commit_products();\n{}wait_for_products();\n",
                            wgmma_products(part.segment->tile, batch), last ? "refill();\n" : "");
      } else {
        text += mma_products(part.segment->tile, batch);
      }
    }
    return text;
  }

  std::string mma_products(const StagedTile& tile, const Batch& batch) const {
    std::map<std::array<int, 3>, std::string> uses;  // of each row of pixels: by column, gap and offset
    for (const ScheduleStep& step : batch.steps) {
      const int offset = tile.offset(step.cells[0]);
      for (int row = 0; row < tiling_.warp_rows; ++row) {
        std::string& text =
            uses[{step.column, tile.offset(step.cells[1]) - offset, offset + row * tile.site_row_stride()}];
        for (const Product& product : step.products) {
          text += fmt::format("  multiply(acc[{}][{}], {}, pixels);\n", product.matrix, row, weight(product));
        }
      }
    }
    std::string text;
    for (const auto& [pixels, multiplies] : uses) {
      text += fmt::format("{{\n  const Pixels pixels = load_pixels(slot + {}, {});\n{}}}\n", pixels[2] * kCellBytes,
                          pixels[1], multiplies);
    }
    return text;
  }

  std::string wgmma_products(const StagedTile& tile, const Batch& batch) const {
    const bool rows = wgmma_takes_rows();
    const int between_runs = rows ? 8 : tile.site_row_stride();
    const int between_strips = rows ? tile.site_row_stride() : 8;
    std::string text;
    for (const ScheduleStep& step : batch.steps) {
      const int offset = tile.offset(step.cells[0]);
      for (const Product& product : step.products) {
        for (int strip = 0; strip < (rows ? tiling_.warp_rows : runs()); ++strip) {
          text += fmt::format("multiply_async<{}>(acc[{}], {}, describe_pixels(slot, {}, {}, {}));\n", strip,
                              product.matrix, weight(product), offset + strip * between_strips,
                              tile.offset(step.cells[1]) - offset, between_runs);
        }
      }
    }
    return text;
  }

  // The instruction names each register of its accumulator, so its text depends on the tile.
  std::string wgmma_function() const {
    const int count = 4 * std::max(runs(), tiling_.warp_rows);
    std::vector<std::string> registers;
    std::vector<std::string> operands;
    for (int i = 0; i < count; ++i) {
      registers.push_back(fmt::format("%{}", i));
      operands.push_back(wgmma_takes_rows() ? fmt::format(R"("+f"(sums[kStrip][{}][{}]))", i / 4, i % 4)
                                            : fmt::format(R"("+f"(sums[{}][kStrip][{}]))", i / 4, i % 4));
    }
    return fmt::format(R"(template <int kStrip>
DEVICE void multiply_async(Sums& sums, const Cell& a, unsigned long long b) {{
  asm volatile("wgmma.mma_async.sync.aligned.m64n{}k16.f32.f16.f16 {{{}}}, {{%{}, %{}, %{}, %{}}}, %{}, 1, 1, 1, 0;"
               : {}
               : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "l"(b));
}}
)",
                       2 * count, fmt::join(registers, ", "), count, count + 1, count + 2, count + 3, count + 4,
                       fmt::join(operands, ", "));
  }

  Expr accumulator(Code& code, Pair phase, int plane, int pixel) const {
    for (size_t matrix = 0;; ++matrix) {
      for (size_t unit = 0; unit < 2; ++unit) {
        if (conv_.matrices[matrix][unit].phase != phase || conv_.matrices[matrix][unit].plane != plane) continue;
        return code.variable(fmt::format("acc[{}][r][g][{}]", matrix, 2 * unit + pixel), ExprType::Float);
      }
    }
  }

  // Asks the cache for the lines that the epilogue will read for the 8 sites from (y, x).
  std::string anticipate_operands() const {
    Code code;
    Lowering lowering(conv_.frame, code, false);
    const Expr y = code.variable("y", ExprType::Int, kNotNegative);
    const Expr x = code.variable("x", ExprType::Int, kNotNegative);
    for (int plane = 0; plane < tiling_.outputs.planes; ++plane) {
      for (const OutputCell& cell : conv_.output_cells(code.integer(plane))) {
        conv_.output_value(lowering, cell, code.integer(0), y, x, [&](Pair) { return code.real(0); });
      }
    }
    std::set<Pair> asked;
    for (const auto& [pointer, index] : lowering.access.cells_read()) {
      if (asked.insert({pointer.id, index.id}).second) code.statement("prefetch_line({0} + {1})", {pointer, index});
    }
    return code.print();
  }

  // For the 8 sites from (y, x).
  std::string finish() const {
    Code code;
    Lowering lowering(conv_.frame, code, false);
    const Expr lane = code.variable("lane", ExprType::Int, {0, 31});
    const Expr y = code.variable("y", ExprType::Int, kNotNegative);
    const Expr x = code.variable("x", ExprType::Int, kNotNegative);
    const Expr pair = lane - lane / 4 * 4;
    for (int plane = 0; plane < tiling_.outputs.planes; ++plane) {
      for (const OutputCell& cell : conv_.output_cells(code.integer(plane))) {
        const auto value = [&](int pixel) {
          return conv_.output_value(lowering, cell, lane / 4, y, x + pair * 2 + pixel,
                                    [&](Pair phase) { return accumulator(code, phase, plane, pixel); });
        };
        const Expr first = value(0);
        const Expr word = code.call("transpose({0})", ExprType::Word, {pack_halves(first, value(1))});
        const auto [index, exists] = conv_.output_place(lowering.access, cell, y, x + lane / 4);
        code.statement("if ({0}) store_word({1}, {2}, {3})",
                       {exists, conv_.frame.tensor(code, cell.store->destination), index * 4 + pair, word});
      }
    }
    return code.print();
  }

  const MatrixConv& conv_;
  const Tiling& tiling_;
  std::vector<Part> parts_;
  int fragments_ = 0, largest_batch_ = 0, slot_cells_ = 0;
};

}  // namespace

KernelText generate_cuda_conv(const MatrixConv& conv, const Target& target) { return CudaConv(conv).generate(target); }

}  // namespace tensorpass::compiler
