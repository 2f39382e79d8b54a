// Reads and writes single elements of arena tensors, constants and ports.
#pragma once

#include <vector>

#include "codegen/kernel_frame.h"

namespace tensorpass::compiler {

using Coords = std::vector<Expr>;

// Every read is clamped into its tensor, so any coordinates are safe, and those outside give a value that the caller
// must discard. Nothing branches, and all of a thread's reads can be in flight at once.
class Access {
 public:
  // `whole_cells` reads 16 bytes at a time, for threads that use neighbouring channels.
  Access(KernelFrame& frame, Code& code, bool whole_cells) : frame_(frame), code_(code), whole_cells_(whole_cells) {}

  Expr read_storage(StorageId id, Type type, const Coords& at);
  Expr read_constant(ValueId value, const Coords& at);
  Expr read_port(int port, const Coords& at);
  Expr read_unwatched(int port, const Coords& at);

  // `values` are neighbours along axis 1 that start at `at`, on a cell's first channel or an image's.
  void write(const Store& store, const Coords& at, const std::vector<Expr>& values, Expr enabled);
  void write_cell(StorageId id, Expr index, std::span<const Expr> values, Expr enabled);

  // The pointer and index of each cell of planes that has been read so far.
  const std::vector<std::pair<Expr, Expr>>& cells_read() const { return cells_read_; }

  // For Planes; y and x count cells.
  Expr cell_index(const Storage& storage, Expr image, Expr plane, Expr y, Expr x);
  Expr flat_index(const Shape& shape, const Coords& at);
  Coords unflatten(Expr index, const Shape& shape);

 private:
  Expr clamped(Expr index, const Dim& count);
  Expr read_word(Expr pointer, Expr index, const Dim& count);
  // Of a tensor that starts on a cell, and is padded to whole ones.
  Expr read_aligned_word(Expr pointer, Expr index, const Dim& count);
  Expr word_of(Expr cell, Expr word);
  Expr from_word(Expr word, Type type);
  Expr buffer_port(Argument::Kind side, int port);
  void write_dense(Expr pointer, const Shape& shape, Coords at, const std::vector<Expr>& values, Expr enabled);
  void write_planes(StorageId id, const Coords& at, std::vector<Expr> values, Expr enabled);
  void write_buffer(int port, const Shape& shape, Coords at, const std::vector<Expr>& values, Expr enabled);
  void write_image(int port, const Coords& at, const std::vector<Expr>& values, Expr enabled);

  KernelFrame& frame_;
  Code& code_;
  bool whole_cells_;
  std::vector<std::pair<Expr, Expr>> cells_read_;
};

Expr pack_halves(Expr low, Expr high);

}  // namespace tensorpass::compiler
