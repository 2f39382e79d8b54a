#version 460
// Steps the latents. Noise stands in for a latent's rounding until its own moment late in the fit, when it is rounded
// for good. Those that are still free then make up for its error.
#extension GL_GOOGLE_include_directive : require
#include "fit.glsl"
#include "render/passes/hash.glsl"

layout(local_size_x = 256) in;

const float kCodeStep = 2.0 / 15;
const float kFirstRounding = 0.7, kLastRounding = 0.97;

float random(uint latent, uint draw) { return float(hash_bits(hash_bits(latent) + draw) >> 8) / 16777216; }

void main() {
  for (uint i = gl_GlobalInvocationID.x; i < latent_count; i += gl_NumWorkGroups.x * gl_WorkGroupSize.x) {
    vec4 state = step_number == 0 ? vec4(0) : latent_states.at[i];
    const bool rounded = progress >= mix(kFirstRounding, kLastRounding, random(i, ~0u));
    if (step_number > 0 && !rounded) {
      state.x = clamp(state.x - rate * adam(latent_gradients.at[i], state.y, state.z), -1, 1);
    }
    latent_states.at[i] = state;
    latent_gradients.at[i] = 0;
    latents.at[i] = rounded ? round((state.x + 1) / kCodeStep) * kCodeStep - 1
                            : state.x + (random(i, step_number) - 0.5) * kCodeStep;
  }
}
