// Compiles Vulkan Memory Allocator.
#define VMA_IMPLEMENTATION
#include "kit/vma.h"
