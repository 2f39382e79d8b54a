// Asynchronous copies and tensor-core instructions. Shared memory is addressed in bytes, as PTX does.

// Writes zeros where the source is not `inside`. A tile's rows start off the cache's lines, which makes copies that
// bypass the L1 cache up to a quarter slower.
DEVICE void copy_cell(uint destination, const Cell* source, bool inside) {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.ca.shared.global [%0], [%1], 16, %2;" ::"r"(destination), "l"(source), "r"(inside ? 16 : 0));
#else
  *static_cast<Cell*>(__cvta_shared_to_generic(destination)) = inside ? *source : Cell{};
#endif
}

DEVICE void commit_copies() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.commit_group;" ::: "memory");
#endif
}

// Returns when the whole workgroup's copies have landed, but for its last `kPending` commits.
template <int kPending>
DEVICE void wait_for_copies() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_group %0;" ::"n"(kPending) : "memory");
#endif
#if WGMMA
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
#endif
  barrier();
}

DEVICE void prefetch_line(const Cell* address) { asm volatile("prefetch.global.L2 [%0];" ::"l"(address)); }

// Volatile, so that the compiler does not lift a whole layer's weights out of the loop over tiles.
DEVICE Cell load_fragment(const Cell* address) {
  Cell cell;
  asm volatile("ld.global.nc.v4.u32 {%0, %1, %2, %3}, [%4];"
               : "=r"(cell.x), "=r"(cell.y), "=r"(cell.z), "=r"(cell.w)
               : "l"(address));
  return cell;
}

// From two pixels of one channel in each lane to two channels of one pixel.
DEVICE uint transpose(uint halves) {
  asm volatile("movmatrix.sync.aligned.m8n8.trans.b16 %0, %0;" : "+r"(halves));
  return halves;
}

// Two cells, `gap` cells apart, of each pixel in a row of the tile.
struct Pixels {
  uint words[kColumns / 8][2];
};

DEVICE Pixels load_pixels(uint first, int gap) {
  const int lane = thread_index() % 32;
  const uint address = first + (lane % 8 + lane / 16 * 8 + lane / 8 % 2 * gap) * 16;
  Pixels pixels;
  UNROLL for (int g = 0; g + 1 < kColumns / 8; g += 2) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(pixels.words[g][0]), "=r"(pixels.words[g][1]), "=r"(pixels.words[g + 1][0]),
                   "=r"(pixels.words[g + 1][1])
                 : "r"(address + g * 128));
  }
  return pixels;
}

DEVICE void multiply(float (&row)[kColumns / 8][4], const Cell& weights, const Pixels& pixels) {
  UNROLL for (int g = 0; g < kColumns / 8; ++g) {
    float(&sum)[4] = row[g];
#if __CUDA_ARCH__ >= 800
    asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, "
        "{%0, %1, %2, %3};"
        : "+f"(sum[0]), "+f"(sum[1]), "+f"(sum[2]), "+f"(sum[3])
        : "r"(weights.x), "r"(weights.y), "r"(weights.z), "r"(weights.w), "r"(pixels.words[g][0]),
          "r"(pixels.words[g][1]));
#else
    UNROLL for (int cell = 0; cell < 2; ++cell) {
      asm("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
          : "+f"(sum[0]), "+f"(sum[1]), "+f"(sum[2]), "+f"(sum[3])
          : "r"(cell ? weights.z : weights.x), "r"(cell ? weights.w : weights.y), "r"(pixels.words[g][cell]));
    }
#endif
  }
}

#if WGMMA
DEVICE void begin_products() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
DEVICE void commit_products() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }
DEVICE void wait_for_products() { asm volatile("wgmma.wait_group.sync.aligned 0;" ::: "memory"); }

// Describes pixels in shared memory, in cells: a step's two cells are `gap` apart, and runs of 8 pixels `stride` apart.
DEVICE unsigned long long describe_pixels(uint slot, int offset, int gap, int stride) {
  return static_cast<unsigned long long>(stride) << 32 | ((slot & 0x3ffff) / 16 + (offset + (gap << 16)));
}
#endif
