// Packs a glTF file into one document.
#include "studio/bake/gltf/import.h"

#include <algorithm>

#include "studio/bake/gltf/mend.h"

namespace studio {
namespace {

using render::member;
using render::natural;

// By the file's first bytes; empty for any other kind.
std::string_view mime_type_of(std::span<const std::byte> file) {
  const std::string_view text = kit::as_text(file);
  if (text.starts_with("\x89PNG")) return "image/png";
  if (text.starts_with("\xff\xd8")) return "image/jpeg";
  if (text.starts_with("\xabKTX 20")) return "image/ktx2";
  if (text.starts_with("DDS ")) return "image/vnd-ms.dds";
  if (text.starts_with("RIFF") && text.substr(0, 12).ends_with("WEBP")) return "image/webp";
  return text.substr(0, 12).ends_with("ftypavif") ? "image/avif" : "";
}

class Importer {
 public:
  Importer(render::GltfFile& file, std::vector<std::string>& warnings) : file_(file), warnings_(warnings) {}

  GltfDocument run() && {
    document_.root = file_.root();
    if (!document_.root.is_object()) kit::refuse("not a glTF file");
    document_.root["buffers"] = Json::array({Json::object()});
    for (size_t i = 0; i < member(file_.root(), "bufferViews").size(); ++i) {
      file_.with("bufferViews", i, [&](const Json&) { move_view(document_.root["bufferViews"][i]); });
    }
    for (size_t i = 0; i < member(file_.root(), "images").size(); ++i) {
      file_.with("images", i, [&](const Json& image) { pack_image(i, image); });
    }
    if (document_.binary.empty()) document_.root.erase("buffers");
    mend(document_.root, file_);
    report_outside_files(member(document_.root, "extensions"));
    return std::move(document_);
  }

 private:
  // The view of compressed data names a buffer that may have no bytes, and then keeps it.
  void move_view(Json& view) {
    bool compressed = false;
    for (const char* name : render::kMeshoptExtensions) {
      if (render::extension(view, name).is_null()) continue;
      move_range(view["extensions"][name]);
      compressed = true;
    }
    const size_t index = natural(view.at("buffer"));
    const Json buffer = file_.with("buffers", index, [](const Json& json) { return json; });
    if (!compressed || buffer.contains("uri") || starts_.contains(index)) return move_range(view);
    const auto [place, is_new] = empty_buffers_.try_emplace(index);
    if (is_new) place->second = document_.add("buffers", buffer);
    view["buffer"] = place->second;
  }

  void move_range(Json& range) {
    file_.buffer_range(range);  // refuses one that is not inside its buffer
    range["byteOffset"] = start_of(natural(range.at("buffer"))) + natural(range, "byteOffset", 0);
    range["buffer"] = 0;
  }

  size_t start_of(size_t index) {
    if (const auto found = starts_.find(index); found != starts_.end()) return found->second;
    Json details = file_.root()["buffers"][index];
    for (const char* key : {"uri", "byteLength"}) details.erase(key);
    if (details.contains("extensions")) {  // the mark of a fallback does not hold for the joined buffer
      for (const char* name : render::kMeshoptExtensions) details["extensions"].erase(name);
      if (details["extensions"].empty()) details.erase("extensions");
    }
    if (starts_.empty()) {
      document_.root["buffers"][0] = details;
    } else if (!details.empty()) {
      warnings_.push_back(fmt::format("buffers[{}] is joined to another, and loses its name and extras", index));
    }
    return starts_[index] = pack(file_.buffer(index));
  }

  // Data that several items name is copied once.
  size_t pack(std::span<const std::byte> bytes) {
    const auto [place, is_new] = packed_.try_emplace(bytes.data());
    if (is_new) place->second = document_.append(bytes);
    return place->second;
  }

  void pack_image(size_t index, const Json& original) {
    std::span<const std::byte> bytes;
    try {
      bytes = file_.image_bytes(original);
    } catch (const kit::InputError& error) {
      return warnings_.push_back(fmt::format("images[{}] is not packed: {}", index, error.what()));
    }
    Json image = original;
    image.erase("uri");
    if (const std::string_view type = mime_type_of(bytes); !type.empty()) {
      image["mimeType"] = type;
    } else if (const std::optional<kit::Bytes> png = as_png(bytes)) {
      warnings_.push_back(fmt::format("images[{}] becomes a PNG, since glTF does not allow its format", index));
      image.update({{"bufferView", document_.add_view(*png)}, {"mimeType", "image/png"}});
      bytes = {};
    } else if (!image.contains("mimeType")) {
      image["mimeType"] = "application/octet-stream";
    }
    if (original.contains("uri") && !bytes.empty()) {
      image["bufferView"] =
          document_.add("bufferViews", {{"buffer", 0}, {"byteOffset", pack(bytes)}, {"byteLength", bytes.size()}});
    }
    document_.root["images"][index] = std::move(image);
  }

  std::optional<kit::Bytes> as_png(std::span<const std::byte> bytes) {
    try {
      const kit::Image image = kit::decode_image(bytes, "");
      file_.spend(image.data.size() / 4);
      return kit::encode_image(image, kit::ImageFormat::Png);
    } catch (const kit::InputError&) {
      return std::nullopt;
    }
  }

  void report_outside_files(const Json& json) {
    if (!json.is_structured()) return;
    if (const Json& uri = member(json, "uri"); uri.is_string() && !uri.get<std::string>().starts_with("data:")) {
      warnings_.push_back(fmt::format("an extension names {:?}, which is not packed", uri.get<std::string>()));
    }
    for (const Json& item : json) report_outside_files(item);
  }

  render::GltfFile& file_;
  std::vector<std::string>& warnings_;
  GltfDocument document_;
  std::map<size_t, size_t> starts_, empty_buffers_;  // by the file's buffer
  std::map<const std::byte*, size_t> packed_;
};

}  // namespace

GltfDocument import_gltf(render::GltfFile& file, std::vector<std::string>& warnings) {
  return Importer(file, warnings).run();
}

}  // namespace studio
