// Small ONNX networks, written in memory.
#pragma once

#include <string>

// Each maps the image "in" to the image "out". Unless a comment says otherwise, all four channels are raw data.
namespace networks {

std::string add_one();
// The sum of each 3x3 neighbourhood.
std::string box();
// Adds a sixteenth of box() of its own last output. `warp` is the value of a pass file's key of that name.
std::string accumulator(const std::string& warp = "");
// Adds the parameter "amount", which is 2 by default, and a second image "other".
std::string add_two_images();
// Two levels, so the image is padded to a multiple of 4.
std::string unet();
// 2x by a pixel shuffle, on colour, so alpha is carried by resampling.
std::string upscaler();
// Reflect padding, a strided and a dilated convolution, a transposed one and a cubic resize.
std::string assorted();
// Two convolutions, with this many channels between them.
std::string wide(int channels);
// 64x by repeating pixels, with no tensor in between.
std::string enlarger();
// Subtracts each channel's mean.
std::string global_mean();
// Looks each value up in the table {10, 11}. ONNX Runtime fails on a value past its end.
std::string look_up();
// Has a node that nothing can run.
std::string unknown_operator();

}  // namespace networks
