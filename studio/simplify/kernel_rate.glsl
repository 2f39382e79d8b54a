// Calls `pixel` at a lower shading rate. TP_OUTPUTS(DO) is DO(index, name) for each output.
#define TpContext Pass

struct TpGuide {
  bool wanted;
};

TpGuide tp_guide(Pass pass, ivec2 tp_place) {
  return TpGuide(tp_place.x < pass.TP_FIRST_OUTPUT.width && tp_place.y < pass.TP_FIRST_OUTPUT.height);
}

bool tp_alike(TpGuide tp_one, TpGuide tp_other) { return true; }

void tp_fill(Pass pass, ivec2 tp_place, vec4 tp_values[TP_VALUES]) {
#define TP_STORE(index, name) store(pass.name, tp_place.x, tp_place.y, tp_values[index]);
  TP_OUTPUTS(TP_STORE)
}

void tp_shade(Pass pass, ivec2 tp_place, inout vec4 tp_values[TP_VALUES]) {
  pixel(pass, tp_place.x, tp_place.y);
#define TP_LOAD(index, name) tp_values[index] = load(pass.name, tp_place.x, tp_place.y);
  TP_OUTPUTS(TP_LOAD)
}
