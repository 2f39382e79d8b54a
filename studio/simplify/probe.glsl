// Keeps one of the values that each probe sees in each of TP_SLOTS threads, which are spread over the dispatch. It is
// reservoir sampling whose choices depend on the slot and the count alone. probes.h has the same record.
layout(buffer_reference, buffer_reference_align = 8) buffer TpSample {
  float value[4];
  uint count, which;
};

uint tp_scramble(uint bits) {
  bits = (bits ^ bits >> 16) * 0x7feb352du;
  bits = (bits ^ bits >> 15) * 0x846ca68bu;
  return bits ^ bits >> 16;
}

vec4 tp_note(int tp_probe, vec4 tp_value) {
  const uvec3 tp_size = gl_NumWorkGroups * gl_WorkGroupSize, tp_at = gl_GlobalInvocationID;
  const uint tp_thread = tp_at.x + tp_size.x * (tp_at.y + tp_size.y * tp_at.z);
  const uint tp_spacing = (tp_size.x * tp_size.y * tp_size.z + TP_SLOTS - 1) / TP_SLOTS, tp_slot = tp_thread / tp_spacing;
  if (tp_thread % tp_spacing == tp_scramble(tp_slot) % tp_spacing) {
    uint tp_carry;
    const uint tp_low = uaddCarry(TP_SAMPLES.x, (tp_probe * TP_SLOTS + tp_slot) * 24, tp_carry);
    TpSample tp_kept = TpSample(uvec2(tp_low, TP_SAMPLES.y + tp_carry));
    const uint tp_count = ++tp_kept.count;
    if (tp_scramble(tp_count * TP_SLOTS + tp_slot) % tp_count == 0) {
      tp_kept.value = float[](tp_value.x, tp_value.y, tp_value.z, tp_value.w);
      tp_kept.which = tp_count;
    }
  }
  return tp_value;
}
vec3 tp_note(int tp_probe, vec3 tp_value) { return tp_note(tp_probe, vec4(tp_value, 0)).xyz; }
vec2 tp_note(int tp_probe, vec2 tp_value) { return tp_note(tp_probe, vec4(tp_value, 0, 0)).xy; }
float tp_note(int tp_probe, float tp_value) { return tp_note(tp_probe, vec4(tp_value, 0, 0, 0)).x; }
