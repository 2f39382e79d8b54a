// Added to the GLSL kernels that touch watched ports. A thread notes what it sees in its registers, and touches memory
// only if that was a NaN or an infinity. codegen/program.h describes the tallies.
layout(buffer_reference, buffer_reference_align = 4) buffer Tallies { uint at[]; };
#define tallies() Tallies(advance(args.arena, args.words[kTalliesArgument]))

uint suspects = 0u, bad_count = 0u, bad_place = 0u;

// An input may be read many times over, so this only asks for it to be counted.
float suspect(float value, bool is_bad, int bit) {
  suspects |= is_bad ? 1u << bit : 0u;
  return value;
}

void note(bool is_bad, uint place) {
  bad_count += is_bad ? 1u : 0u;
  bad_place = max(bad_place, is_bad ? ~place : 0u);
}

void add_to_tally(int word) {
  if (bad_count == 0u) return;
  atomicAdd(tallies().at[word], bad_count);
  atomicMax(tallies().at[word + 1], bad_place);
  bad_count = bad_place = 0u;
}

void work();
#undef KERNEL
#define KERNEL(threads)                                      \
  layout(local_size_x = threads) in;                         \
  void main() {                                              \
    work();                                                  \
    if (suspects != 0u) atomicOr(tallies().at[0], suspects); \
    add_to_tally(kOutputTally);                              \
  }                                                          \
  void work()
