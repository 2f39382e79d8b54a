// What the shaders that fit a neural texture share. neural_fit.cpp has the same constants.
#extension GL_EXT_control_flow_attributes : require
#extension GL_EXT_buffer_reference : require

layout(constant_id = 0) const uint kLatents = 8;       // in a cell
layout(constant_id = 1) const uint kOutputQuads = 10;  // vectors of a block's outputs
// Of a texel. The colours come first.
layout(constant_id = 2) const uint kChannels = 8;
layout(constant_id = 3) const uint kColorChannels = 3;

// The weights are the rows of neural_texture.h, each padded to whole vectors.
const uint kHiddenQuads = 8;
const uint kHiddenRow = kLatents + 1, kOutputRow = kHiddenRow + kHiddenQuads;
const uint kOutputWeights = 4 * kHiddenQuads * kHiddenRow;  // where they start
// The network is fitted to texels from 0 to this, so that one learning rate suits both its layers.
const float kTexelScale = 4;

layout(buffer_reference, std430, buffer_reference_align = 4) buffer Floats { float at[]; };
layout(buffer_reference, std430) buffer Vectors { vec4 at[]; };
layout(buffer_reference, std430, buffer_reference_align = 4) readonly buffer Words { uint at[]; };

layout(push_constant) uniform Step {
  Words blocks;  // for each: its first cell, its grid's columns, and its texels as bytes
  Vectors weights, weight_moments;
  Floats latents, latent_gradients;  // as the network sees them: noisy or rounded
  Vectors latent_states;             // the value and Adam's two moments
  // What the weights' gradient needs of the batch's first blocks, as a plane for each vector: an output row's inputs,
  // and then the gradients at the hidden units and at the outputs.
  Vectors trace;
  uint first_block, block_count, traced_count, latent_count;
  uint step_number;  // from 1, of the weights or of the latents; 0 sets the latents up
  float progress;    // 0 to 1
  float rate;
};

// Updates the moments, and gives the direction to go against.
float adam(float gradient, inout float mean, inout float square) {
  mean = mix(mean, gradient, 0.1);
  square = mix(square, gradient * gradient, 0.01);
  return mean / (sqrt(square / (1 - pow(0.99, step_number))) + 1e-8);
}
