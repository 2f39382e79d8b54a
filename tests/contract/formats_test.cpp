// The host's images and buffers: every format that the device has, layers, levels and views. The driver's own blits
// and clears give the expected values, and the validation layer checks that each view suits its shader.
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <random>

#include "contract/support/fixture.h"
#include "kit/vma.h"

namespace {

constexpr VkExtent2D kExtent{12, 12};  // whole blocks of most compressed formats
constexpr size_t kValueCount = size_t{kExtent.width} * kExtent.height * 4;
constexpr VkImageLayout kGeneral = VK_IMAGE_LAYOUT_GENERAL;

// One format of each kind of number, and a value that all formats of the kind can hold.
struct Kind {
  VkFormat wide;
  std::array<float, 4> colour;

  float decode(uint32_t word) const {
    if (wide == VK_FORMAT_R32G32B32A32_SFLOAT) return std::bit_cast<float>(word);
    return wide == VK_FORMAT_R32G32B32A32_UINT ? static_cast<float>(word)
                                               : static_cast<float>(std::bit_cast<int32_t>(word));
  }
  VkClearColorValue clear_value() const {
    VkClearColorValue value{{colour[0], colour[1], colour[2], colour[3]}};
    for (size_t index = 0; index < 4 && wide != VK_FORMAT_R32G32B32A32_SFLOAT; ++index) {
      value.int32[index] = static_cast<int32_t>(colour[index]);
    }
    return value;
  }
};
constexpr std::array<Kind, 3> kKinds{{{VK_FORMAT_R32G32B32A32_SFLOAT, {0.25F, 0.75F, 0, 1}},
                                      {VK_FORMAT_R32G32B32A32_UINT, {200, 7, 0, 3}},
                                      {VK_FORMAT_R32G32B32A32_SINT, {-100, 7, 0, -2}}}};

bool has_depth(VkFormat format) {
  return format >= VK_FORMAT_D16_UNORM && format <= VK_FORMAT_D32_SFLOAT_S8_UINT && format != VK_FORMAT_S8_UINT;
}
bool has_stencil(VkFormat format) { return format >= VK_FORMAT_S8_UINT && format <= VK_FORMAT_D32_SFLOAT_S8_UINT; }
bool has_64_bit_channels(VkFormat format) {
  return format >= VK_FORMAT_R64_UINT && format <= VK_FORMAT_R64G64B64A64_SFLOAT;
}

VkImageAspectFlags aspects_of(VkFormat format) {
  const VkImageAspectFlags aspects =
      (has_depth(format) ? VK_IMAGE_ASPECT_DEPTH_BIT : 0) | (has_stencil(format) ? VK_IMAGE_ASPECT_STENCIL_BIT : 0);
  return aspects != 0 ? aspects : VkImageAspectFlags{VK_IMAGE_ASPECT_COLOR_BIT};
}

// Of Vulkan 1.0's, and those that 1.3 adds, the ones that have all these features.
std::vector<VkFormat> formats_with(VkFormatFeatureFlags features) {
  std::vector<VkFormat> found;
  const auto add = [&](VkFormat first, VkFormat last) {
    for (int number = first; number <= last; ++number) {
      VkFormatProperties properties{};
      device().vk().vkGetPhysicalDeviceFormatProperties(device().physical(), static_cast<VkFormat>(number),
                                                        &properties);
      if ((properties.optimalTilingFeatures & features) == features) found.push_back(static_cast<VkFormat>(number));
    }
  };
  add(VK_FORMAT_R4G4_UNORM_PACK8, VK_FORMAT_ASTC_12x12_SRGB_BLOCK);
  if (device().properties().apiVersion >= VK_API_VERSION_1_3) {
    add(VK_FORMAT_A4R4G4B4_UNORM_PACK16, VK_FORMAT_A4B4G4R4_UNORM_PACK16);
    add(VK_FORMAT_ASTC_4x4_SFLOAT_BLOCK, VK_FORMAT_ASTC_12x12_SFLOAT_BLOCK);
  }
  return found;
}

struct ImageOptions {
  VkImageUsageFlags usage = 0;
  uint32_t layers = 1, levels = 1;
  VkImageCreateFlags flags = 0;
};

// Of any format, in the general layout.
class AnyImage {
 public:
  explicit AnyImage(VkFormat format, const ImageOptions& options = {}) : format_(format) {
    const VkImageCreateInfo info{
        .sType = VK_STRUCTURE_TYPE_IMAGE_CREATE_INFO,
        .flags = options.flags,
        .imageType = VK_IMAGE_TYPE_2D,
        .format = format,
        .extent = {kExtent.width, kExtent.height, 1},
        .mipLevels = options.levels,
        .arrayLayers = options.layers,
        .samples = VK_SAMPLE_COUNT_1_BIT,
        .usage = options.usage | VK_IMAGE_USAGE_TRANSFER_SRC_BIT | VK_IMAGE_USAGE_TRANSFER_DST_BIT};
    const VmaAllocationCreateInfo memory{.usage = VMA_MEMORY_USAGE_AUTO};
    kit::check_vulkan(vmaCreateImage(device().allocator(), &info, &memory, &image_, &allocation_, nullptr),
                      "make an image");
    const VkImageMemoryBarrier barrier{.sType = VK_STRUCTURE_TYPE_IMAGE_MEMORY_BARRIER,
                                       .newLayout = kGeneral,
                                       .image = image_,
                                       .subresourceRange = {aspects_of(format), 0, options.levels, 0, options.layers}};
    kit::run_commands(device(), [&](VkCommandBuffer commands) {
      device().vk().vkCmdPipelineBarrier(commands, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT,
                                         VK_PIPELINE_STAGE_ALL_COMMANDS_BIT, 0, 0, nullptr, 0, nullptr, 1, &barrier);
    });
  }
  AnyImage(const AnyImage&) = delete;
  AnyImage& operator=(const AnyImage&) = delete;
  ~AnyImage() {
    views_.clear();
    vmaDestroyImage(device().allocator(), image_, allocation_);
  }

  struct View {
    uint32_t layer = 0, level = 0;
    VkImageAspectFlags aspect = VK_IMAGE_ASPECT_COLOR_BIT;
    VkFormat format = VK_FORMAT_UNDEFINED;  // the image's
  };

  // With a view of its own.
  tp::Binding bind(const View& view) {
    const VkImageViewCreateInfo info{.sType = VK_STRUCTURE_TYPE_IMAGE_VIEW_CREATE_INFO,
                                     .image = image_,
                                     .viewType = VK_IMAGE_VIEW_TYPE_2D,
                                     .format = view.format != VK_FORMAT_UNDEFINED ? view.format : format_,
                                     .subresourceRange = {view.aspect, view.level, 1, view.layer, 1}};
    views_.emplace_back(device().handle(), device().vk().vkCreateImageView, device().vk().vkDestroyImageView, info,
                        "make a view");
    return {.view = views_.back().get(),
            .extent = {kExtent.width >> view.level, kExtent.height >> view.level},
            .format = info.format,
            .image = image_};
  }

  void clear(const VkClearColorValue& colour, uint32_t layer = 0, uint32_t level = 0) const {
    const VkImageSubresourceRange range{VK_IMAGE_ASPECT_COLOR_BIT, level, 1, layer, 1};
    kit::run_commands(device(), [&](VkCommandBuffer commands) {
      device().vk().vkCmdClearColorImage(commands, image_, kGeneral, &colour, 1, &range);
    });
  }

  void clear_depth_and_stencil(const VkClearDepthStencilValue& value) const {
    const VkImageSubresourceRange range{aspects_of(format_), 0, 1, 0, 1};
    kit::run_commands(device(), [&](VkCommandBuffer commands) {
      device().vk().vkCmdClearDepthStencilImage(commands, image_, kGeneral, &value, 1, &range);
    });
  }

  // With two bits of each byte clear, so that no float is infinite or NaN.
  void fill_randomly() const {
    const kit::Buffer bytes(device(), kValueCount * 8, 0, kit::Memory::Upload);
    std::mt19937 random(format_);
    for (std::byte& byte : bytes.mapped()) byte = static_cast<std::byte>(random() & 0xbb);
    const VkBufferImageCopy region = whole();
    kit::run_commands(device(), [&](VkCommandBuffer commands) {
      device().vk().vkCmdCopyBufferToImage(commands, bytes.handle(), image_, kGeneral, 1, &region);
    });
  }

  // The driver's reading of each texel.
  std::vector<float> decode(const Kind& kind, uint32_t layer = 0) const {
    const AnyImage wide(kind.wide);
    const VkOffset3D end{kExtent.width, kExtent.height, 1};
    const VkImageBlit blit{{VK_IMAGE_ASPECT_COLOR_BIT, 0, layer, 1}, {{}, end}, whole().imageSubresource, {{}, end}};
    kit::run_commands(device(), [&](VkCommandBuffer commands) {
      device().vk().vkCmdBlitImage(commands, image_, kGeneral, wide.image_, kGeneral, 1, &blit, VK_FILTER_NEAREST);
    });
    const kit::Buffer bytes(device(), kValueCount * 4, 0, kit::Memory::Download);
    const VkBufferImageCopy region = whole();
    kit::run_commands(device(), [&](VkCommandBuffer commands) {
      device().vk().vkCmdCopyImageToBuffer(commands, wide.image_, kGeneral, bytes.handle(), 1, &region);
    });
    std::vector<uint32_t> words(kValueCount);
    std::memcpy(words.data(), bytes.mapped().data(), kValueCount * 4);
    std::vector<float> values;
    for (const uint32_t word : words) values.push_back(kind.decode(word));
    return values;
  }

 private:
  static VkBufferImageCopy whole() {
    return {.imageSubresource = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 0, 1},
            .imageExtent = {kExtent.width, kExtent.height, 1}};
  }

  VkFormat format_;
  VkImage image_ = VK_NULL_HANDLE;
  VmaAllocation allocation_ = nullptr;
  std::vector<kit::Owned<VkImageView>> views_;
};

// The largest error, relative to values above 1.
float error_of(const std::vector<float>& actual, std::vector<float> expected, float added = 0) {
  std::vector<float> scaled = actual;
  for (size_t index = 0; index < expected.size(); ++index) {
    const float scale = std::max(std::abs(expected[index]), 1.0F);
    expected[index] = (expected[index] + added) / scale;
    scaled[index] /= scale;
  }
  return largest_difference(scaled, expected);
}

// A pass that adds 1, for each kind of number on one side.
class PassForEachKind {
 public:
  explicit PassForEachKind(tp_direction side) : side_(side) {
    for (const Kind& kind : kKinds) {
      const tp_port_format format{.direction = side, .format = kind.wide};
      passes_.push_back(*shared_host().context().compile(
          load(networks::add_one()),
          {.backends = "vulkan", .precision = TP_PRECISION_FP32, .port_formats = &format, .port_format_count = 1}));
      passes_.back().reserve({kExtent}).check();
    }
  }

  tp::Pass& operator[](const Kind& kind) { return passes_[static_cast<size_t>(&kind - kKinds.data())]; }

  // The one whose pass takes the binding. The others must say why they do not.
  const Kind* kind_of(const tp::Binding& binding) {
    const tp::Binding other = floats.binding();
    const Kind* taken = nullptr;
    kit::Recorder dropped(device());
    for (const Kind& kind : kKinds) {
      const tp::Frame frame =
          side_ == TP_INPUT ? tp::Frame{{&binding, 1}, {&other, 1}} : tp::Frame{{&other, 1}, {&binding, 1}};
      const tp::Status status = (*this)[kind].begin(dropped.begin(), frame);
      (*this)[kind].cancel().check();
      EXPECT_TRUE(status ? std::exchange(taken, &kind) == nullptr
                         : static_cast<bool>(fails_with(status, TP_ERROR_INVALID_ARGUMENT, "format")));
    }
    return taken;
  }

  kit::GpuImage floats = filled_image(kExtent, NAN);  // for the other side

 private:
  tp_direction side_;
  std::vector<tp::Pass> passes_;
};

TEST(Formats, EverySampledColourFormatIsRead) {
  PassForEachKind passes(TP_INPUT);
  int count = 0;
  for (const VkFormat format : formats_with(VK_FORMAT_FEATURE_SAMPLED_IMAGE_BIT | VK_FORMAT_FEATURE_BLIT_SRC_BIT)) {
    if (aspects_of(format) != VK_IMAGE_ASPECT_COLOR_BIT || has_64_bit_channels(format)) continue;
    SCOPED_TRACE("VkFormat " + std::to_string(format));
    AnyImage image(format, {.usage = VK_IMAGE_USAGE_SAMPLED_BIT});
    image.fill_randomly();
    const tp::Binding binding = image.bind({});
    const Kind* kind = passes.kind_of(binding);
    ASSERT_NE(kind, nullptr);
    run_frame(passes[*kind], binding, passes.floats.binding());
    EXPECT_LT(error_of(kit::download_rgba(device(), passes.floats), image.decode(*kind), 1), 1e-3);
    ++count;
  }
  EXPECT_GE(count, 45) << "Vulkan requires that many";
  RecordProperty("formats", count);
}

TEST(Formats, EveryStorageFormatIsWritten) {
  PassForEachKind passes(TP_OUTPUT);
  int count = 0;
  for (const VkFormat format : formats_with(VK_FORMAT_FEATURE_STORAGE_IMAGE_BIT | VK_FORMAT_FEATURE_BLIT_SRC_BIT)) {
    if (aspects_of(format) != VK_IMAGE_ASPECT_COLOR_BIT || has_64_bit_channels(format)) continue;
    SCOPED_TRACE("VkFormat " + std::to_string(format));
    AnyImage image(format, {.usage = VK_IMAGE_USAGE_STORAGE_BIT});
    const tp::Binding binding = image.bind({});
    const Kind* kind = passes.kind_of(binding);
    ASSERT_NE(kind, nullptr);
    image.clear(kind->clear_value());
    const std::vector<float> expected = image.decode(*kind);
    image.fill_randomly();
    std::vector<float> texels(kValueCount);
    for (size_t index = 0; index < texels.size(); ++index) texels[index] = kind->colour[index % 4] - 1;
    kit::upload_rgba(device(), passes.floats, texels);
    run_frame(passes[*kind], passes.floats.binding(), binding);
    EXPECT_LT(error_of(image.decode(*kind), expected), 1e-3);
    ++count;
  }
  EXPECT_GE(count, 16) << "Vulkan requires that many";
  RecordProperty("formats", count);
}

TEST(Formats, DepthIsReadAndStencilIsUntouched) {
  PassForEachKind passes(TP_INPUT);
  int count = 0;
  for (const VkFormat format : formats_with(VK_FORMAT_FEATURE_SAMPLED_IMAGE_BIT)) {
    if (aspects_of(format) == VK_IMAGE_ASPECT_COLOR_BIT) continue;
    SCOPED_TRACE("VkFormat " + std::to_string(format));
    AnyImage image(format, {.usage = VK_IMAGE_USAGE_SAMPLED_BIT});
    image.clear_depth_and_stencil({0.25F, 255});
    const auto last_red = [&](const Kind& kind, VkImageAspectFlags aspect) {
      run_frame(passes[kind], image.bind({.aspect = aspect}), passes.floats.binding());
      return kit::download_rgba(device(), passes.floats)[kValueCount - 4] - 1;
    };
    if (has_depth(format)) {
      EXPECT_NEAR(last_red(kKinds[0], VK_IMAGE_ASPECT_DEPTH_BIT), 0.25F, 1.0F / 65535);
    }
    if (has_stencil(format)) {
      EXPECT_EQ(last_red(kKinds[1], VK_IMAGE_ASPECT_STENCIL_BIT), 255);
    }
    ++count;
  }
  EXPECT_GE(count, 2);
  RecordProperty("formats", count);
}

TEST(Formats, ThatNoShaderCanTakeAreRefused) {
  PassForEachKind passes(TP_INPUT);
  for (const VkFormat format : {VK_FORMAT_R64_UINT, VK_FORMAT_G8_B8R8_2PLANE_420_UNORM}) {
    EXPECT_EQ(passes.kind_of({.view = passes.floats.view(), .extent = kExtent, .format = format}), nullptr);
  }
  const tp_port_format unknown{.name = "ni", .format = VK_FORMAT_R8_UINT};
  EXPECT_TRUE(fails_with(
      shared_host().context().compile(load(networks::add_one()), {.port_formats = &unknown, .port_format_count = 1}),
      TP_ERROR_INVALID_ARGUMENT, "no input 'ni'"));
}

using Views = OnBackend;
INSTANTIATE_TEST_SUITE_P(, Views, testing::Values("cuda", "cuda-interop", "vulkan", "cpu"), backend_test_name);

constexpr VkImageUsageFlags kBothUses = VK_IMAGE_USAGE_SAMPLED_BIT | VK_IMAGE_USAGE_STORAGE_BIT;

TEST_P(Views, MayBeOfAnyLayerAndLevel) {
  AnyImage image(VK_FORMAT_R16G16B16A16_SFLOAT, {.usage = kBothUses, .layers = 3, .levels = 2});
  for (uint32_t layer = 0; layer < 3; ++layer) image.clear({{9, 9, 9, 9}}, layer);
  image.clear({{1, 2, 3, 4}}, 2, 1);
  tp::Pass pass = compile(load(networks::add_one()), kExtent);
  run_frame(pass, image.bind({.layer = 2, .level = 1}), image.bind({.layer = 1}));
  std::vector<float> expected(kValueCount, 9);
  EXPECT_EQ(image.decode(kKinds[0], 0), expected);
  for (size_t index = 0; index < kValueCount; ++index) {
    if (index / 4 % 12 < 6 && index / 4 / 12 < 6) expected[index] = static_cast<float>(index % 4 + 2);
  }
  EXPECT_EQ(image.decode(kKinds[0], 1), expected);
}

TEST_P(Views, OfOneImageMayBeInputAndOutput) {
  const tp::Model model = load(networks::box());
  AnyImage image(VK_FORMAT_R8G8B8A8_SNORM, {.usage = kBothUses});
  image.fill_randomly();
  std::vector<float> expected = reference(model, {.shape = {12, 12, 4}, .floats = image.decode(kKinds[0])});
  for (float& value : expected) value = std::clamp(value, -1.0F, 1.0F);
  tp::Pass pass = compile(model, kExtent, {.precision = TP_PRECISION_FP32});
  run_frame(pass, image.bind({}), image.bind({}));
  EXPECT_LT(largest_difference(image.decode(kKinds[0]), expected), 1.0 / 127);
}

TEST_P(Views, MayBeUnormForAnSrgbTarget) {
  AnyImage target(VK_FORMAT_R8G8B8A8_SRGB,
                  {.usage = VK_IMAGE_USAGE_STORAGE_BIT,
                   .flags = VK_IMAGE_CREATE_MUTABLE_FORMAT_BIT | VK_IMAGE_CREATE_EXTENDED_USAGE_BIT});
  tp::Binding output = target.bind({.format = VK_FORMAT_R8G8B8A8_UNORM});
  output.encode_srgb = VK_TRUE;
  tp::Pass pass = compile(load(networks::add_one()), kExtent);
  run_frame(pass, filled_image(kExtent, -0.8F).binding(), output);
  EXPECT_LT(largest_difference(target.decode(kKinds[0]), std::vector<float>(kValueCount, 0.2F)), 3e-3);
}

TEST_P(Views, MayGiveWayToBuffersAtAnyOffset) {
  const std::string onnx = networks::add_one();
  const std::array<tp::RawTensor, 2> raw{{{.direction = TP_INPUT}, {.direction = TP_OUTPUT}}};
  const tp::Model model = *tp::Model::load(
      {.data = onnx.data(), .data_bytes = onnx.size(), .raw_tensors = raw.data(), .raw_tensor_count = 2});
  const kit::Buffer buffer(device(), 40, VK_BUFFER_USAGE_STORAGE_BUFFER_BIT, kit::Memory::Download);
  std::array<float, 10> values{-1, 1, 2, 3, 4, -1, -1, -1, -1, -1};
  std::memcpy(buffer.mapped().data(), values.data(), sizeof values);
  const tp::Binding input{.address = buffer.address() + 4, .shape = {4, {1, 4, 1, 1}}};
  tp::Pass pass = *shared_host().context().compile(model, desc());
  pass.reserve({.inputs = {&input, 1}}).check();
  run_frame(pass, input, {.address = buffer.address() + 20, .shape = input.shape});
  std::memcpy(values.data(), buffer.mapped().data(), sizeof values);
  EXPECT_EQ(values, (std::array<float, 10>{-1, 1, 2, 3, 4, 2, 3, 4, 5, -1}));
}

}  // namespace
