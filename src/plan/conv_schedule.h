// Orders a convolution's taps into matrix products.
#pragma once

#include <array>
#include <vector>

#include "plan/conv_form.h"

namespace tensorpass::compiler {

// The outputs that one warp (or subgroup) accumulates for each site, and the matrices that hold them.
struct WarpOutputs {
  Pair phases{1, 1};  // divides the form's; workgroups take the other phases
  int planes = 1;
  int units_per_matrix = 2;     // a unit is one plane of one phase
  int cells_per_step = 2;       // the depth of one product
  bool adjacent_cells = false;  // a step's cells must be neighbours in a tile that is ordered by pixel, then plane
};

struct Unit {
  Pair phase;
  int plane = 0;
};

// The units of each accumulator matrix. Planes of one phase go together, since they have the same taps.
std::vector<std::vector<Unit>> accumulator_units(const WarpOutputs& outputs);

// The source pixels that one site reads, along one axis.
struct AxisWindow {
  int size = 1;
  std::vector<int> origins;  // by group of phases
};

AxisWindow axis_window(const ConvAxis& axis, int warp_phases);

// A cell of a staged source, relative to a site's window.
struct SourceCell {
  int plane = 0, y = 0, x = 0;
  bool used = true;  // else it only fills up a step, and has zero weights
};

// Weights between one accumulator matrix and one step.
struct Fragment {
  int matrix = 0;
  std::array<SourceCell, 2> cells;
};

struct Product {
  int matrix = 0, fragment = 0;
};

struct ScheduleStep {
  std::array<SourceCell, 2> cells;
  std::vector<Product> products;  // with all but the matrices whose weights would be zero
  int column = 0;                 // steps of one column differ only in y, and so can share pixels
};

// The work on some planes of one source, column by column.
struct Schedule {
  std::vector<ScheduleStep> steps;
  std::vector<Fragment> fragments;  // without repeats
  int products = 0;
};

Schedule make_schedule(const ConvForm& form, const ConvSource& source, int planes, const WarpOutputs& outputs);

}  // namespace tensorpass::compiler
