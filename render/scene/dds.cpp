// Reads and writes the headers of DDS files.
#include "render/scene/dds.h"

#include <cstring>

#include "render/scene/mip_chain.h"
#include "render/scene/reading.h"

namespace render {
namespace {

static_assert(std::endian::native == std::endian::little, "the headers are copied as they lie in memory");

constexpr uint32_t four_cc(std::string_view name) {
  return static_cast<uint32_t>(name[0] | name[1] << 8 | name[2] << 16 | name[3] << 24);
}

constexpr uint32_t kDdsRequiredFields = 0x1007, kDdsHasPitch = 0x8, kDdsHasLevels = 0x20000, kDdsHasBytes = 0x80000;
constexpr uint32_t kDdsHasFourCc = 0x4, kDdsTexture = 0x1000, kDdsMipmapped = 0x400008, kDdsCubeOrVolume = 0x200200;
constexpr uint32_t kDdsTexture2d = 3, kDdsCube = 0x4;

struct DdsHeader {
  uint32_t magic = four_cc("DDS "), size = 124, fields = kDdsRequiredFields | kDdsHasLevels;
  uint32_t height = 0, width = 0, pitch_or_bytes = 0, depth = 0, levels = 0;
  std::array<uint32_t, 11> reserved{};
  uint32_t format_size = 32, format_fields = kDdsHasFourCc, format_name = 0;
  std::array<uint32_t, 5> bits_and_masks{};
  uint32_t kind = kDdsTexture, shape = 0;
  std::array<uint32_t, 3> unused{};
};
static_assert(sizeof(DdsHeader) == 128);

// Follows the header if the format's name is DX10.
struct DxgiHeader {
  uint32_t format = 0, dimension = kDdsTexture2d, flags = 0, layers = 1, alpha_mode = 0;
};

struct DdsFormat {
  TexelCoding coding;
  uint32_t dxgi;  // UNORM; the number before it is the typeless one
  uint32_t dxgi_srgb;
  std::string_view name, other_name;
};

// In the order of TexelCoding. A format that has a name is written by it, since more tools read that.
constexpr std::array<DdsFormat, 6> kDdsFormats{{{TexelCoding::Rgba8, 28, 29, "DX10", "DX10"},
                                                {TexelCoding::Bc1, 71, 72, "DXT1", "DXT1"},
                                                {TexelCoding::Bc3, 77, 78, "DXT5", "DXT5"},
                                                {TexelCoding::Bc4, 80, 80, "ATI1", "BC4U"},
                                                {TexelCoding::Bc5, 83, 83, "ATI2", "BC5U"},
                                                {TexelCoding::Bc7, 98, 99, "DX10", "DX10"}}};

std::span<const std::byte> take_dds_bytes(std::span<const std::byte>& file, size_t count, std::string_view what) {
  if (file.size() < count) kit::refuse("the DDS file ends inside {}", what);
  return std::exchange(file, file.subspan(count)).first(count);
}

template <typename Header>
Header take_dds_header(std::span<const std::byte>& file) {
  Header header;
  std::memcpy(&header, take_dds_bytes(file, sizeof header, "its header").data(), sizeof header);
  return header;
}

// Without its size and levels.
std::optional<MipChain> take_dds_format(const DdsHeader& header, std::span<const std::byte>& file) {
  if ((header.format_fields & kDdsHasFourCc) == 0 || (header.shape & kDdsCubeOrVolume) != 0) return std::nullopt;
  if (header.format_name != four_cc("DX10")) {
    for (const DdsFormat& format : kDdsFormats) {
      if (header.format_name == four_cc(format.name) || header.format_name == four_cc(format.other_name)) {
        return MipChain{format.coding};
      }
    }
    return std::nullopt;
  }
  const auto dxgi = take_dds_header<DxgiHeader>(file);
  if (dxgi.dimension != kDdsTexture2d || (dxgi.flags & kDdsCube) != 0 || dxgi.layers > 1) return std::nullopt;
  for (const DdsFormat& format : kDdsFormats) {
    if (dxgi.format >= format.dxgi - 1 && dxgi.format <= format.dxgi_srgb) {
      return MipChain{.coding = format.coding, .srgb = dxgi.format > format.dxgi};
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<MipChain> decode_dds(std::span<const std::byte> file) {
  if (!kit::as_text(file).starts_with("DDS ")) kit::refuse("is not a DDS file");
  const auto header = take_dds_header<DdsHeader>(file);
  std::optional<MipChain> chain = take_dds_format(header, file);
  if (!chain) return chain;
  const uint32_t width = chain->width = header.width, height = chain->height = header.height;
  const uint32_t levels = std::max(header.levels, 1U);
  if (width == 0 || height == 0 || levels > level_count(width, height)) {
    kit::refuse("a DDS image of {}x{} cannot have {} levels", width, height, levels);
  }
  check_limit(size_t{width} * height, limits::kImagePixels, "texels in one image");
  for (size_t level = 0; level < levels; ++level) {
    const size_t count = coded_bytes(chain->coding, level_side(width, level), level_side(height, level));
    const std::span<const std::byte> bytes = take_dds_bytes(file, count, fmt::format("level {}", level));
    chain->levels.emplace_back(bytes.begin(), bytes.end());
  }
  return chain;
}

kit::Bytes encode_dds(const MipChain& chain) {
  const DdsFormat& format = kDdsFormats[static_cast<size_t>(chain.coding)];
  const bool plain = chain.coding == TexelCoding::Rgba8;
  DdsHeader header{.height = chain.height,
                   .width = chain.width,
                   .pitch_or_bytes = static_cast<uint32_t>(plain ? size_t{4} * chain.width : chain.levels[0].size()),
                   .levels = static_cast<uint32_t>(chain.levels.size()),
                   .format_name = four_cc(format.name)};
  header.fields |= plain ? kDdsHasPitch : kDdsHasBytes;
  if (header.levels > 1) header.kind |= kDdsMipmapped;
  const DxgiHeader dxgi{chain.srgb ? format.dxgi_srgb : format.dxgi};

  kit::Bytes file(sizeof header + (format.name == "DX10" ? sizeof dxgi : 0));
  std::memcpy(file.data(), &header, sizeof header);
  if (file.size() > sizeof header) std::memcpy(&file[sizeof header], &dxgi, sizeof dxgi);
  for (const kit::Bytes& level : chain.levels) file.insert(file.end(), level.begin(), level.end());
  return file;
}

}  // namespace render
