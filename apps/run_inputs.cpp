// Reads images, arrays, folders and video, and keeps the window of frames that a pass asks for.
#include "apps/run_inputs.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <set>

#include "base/path.h"
#include "base/spelling.h"
#include "kit/files/layer.h"
#include "kit/files/npy.h"
#include "kit/files/picture.h"

namespace app {
namespace {

namespace fs = std::filesystem;

constexpr int kFarthestOffset = 64;

std::optional<int> frame_offset(std::string_view port_name) {
  const size_t mark = port_name.rfind('@');
  if (mark == port_name.npos) return std::nullopt;
  std::string_view number = port_name.substr(mark + 1);
  if (number.starts_with('+')) number.remove_prefix(1);
  int offset = 0;
  const auto [end, error] = std::from_chars(number.data(), number.data() + number.size(), offset);
  const bool is_whole = error == std::errc() && end == number.data() + number.size();
  return is_whole && offset >= 0 && offset <= kFarthestOffset ? std::optional(offset) : std::nullopt;
}

bool is_folder(const std::string& path) {
  std::error_code ignored;
  return fs::is_directory(tensorpass::native_path(path), ignored);
}

// Sorts frame9 before frame10, by widening each run of digits.
std::string natural_key(const std::string& name) {
  std::string key;
  for (size_t at = 0; at < name.size();) {
    const size_t digits = std::min(name.find_first_not_of("0123456789", at), name.size()) - at;
    key += digits == 0 ? name.substr(at, 1) : fmt::format("{:0>20}", name.substr(at, digits));
    at += std::max<size_t>(digits, 1);
  }
  return key;
}

struct Listing {
  std::vector<std::string> files;  // the images, or the arrays if there are no images
  size_t left_out = 0;
};

Listing list_folder(const std::string& folder) {
  std::vector<std::pair<std::string, std::string>> entries;
  std::error_code error;
  for (const fs::directory_entry& entry : fs::directory_iterator(tensorpass::native_path(folder), error)) {
    const std::string name = tensorpass::utf8_path(entry.path().filename());
    if (!name.starts_with('.')) entries.emplace_back(natural_key(name), tensorpass::utf8_path(entry.path()));
  }
  if (error) kit::refuse("{}: {}", folder, error.message());
  std::ranges::sort(entries);
  std::vector<std::string> images;
  std::vector<std::string> arrays;
  for (const auto& [key, path] : entries) {
    if (kit::is_image_path(path)) images.push_back(path);
    if (kit::lowercase_extension(path) == ".npy") arrays.push_back(path);
  }
  if (images.empty()) images = std::move(arrays);
  if (images.empty()) kit::refuse("{}: the folder has no PNG, JPEG, EXR or .npy files", folder);
  return {images, entries.size() - images.size()};
}

std::string frame_stem(const std::string& path) { return tensorpass::utf8_path(tensorpass::native_path(path).stem()); }

// Of the numbers in the files' names, the last that is not the same in all. Nothing if there is none.
std::vector<int64_t> frame_numbers(const std::vector<std::string>& files) {
  std::vector<std::vector<int64_t>> columns;  // from the end of the name
  for (const std::string& file : files) {
    const std::string stem = frame_stem(file);
    size_t column = 0;
    for (size_t end = stem.find_last_of("0123456789") + 1; end > 0; ++column) {
      const size_t start = stem.find_last_not_of("0123456789", end - 1) + 1;
      if (column == columns.size()) columns.emplace_back();
      std::from_chars(stem.data() + start, stem.data() + end, columns[column].emplace_back());
      end = start == 0 ? 0 : stem.find_last_of("0123456789", start - 1) + 1;
    }
  }
  for (const std::vector<int64_t>& column : columns) {
    if (column.size() == files.size() && std::ranges::count(column, column.front()) < std::ssize(column)) return column;
  }
  return {};
}

// The first place at which two folders' files seem to be of different frames. A video has no files, and no gaps.
std::optional<size_t> first_mismatch(const std::vector<std::string>& a, const std::vector<std::string>& b) {
  const std::vector<int64_t> in_a = frame_numbers(a), in_b = frame_numbers(b);
  const size_t count = b.empty() ? a.size() : std::min(a.size(), b.size());
  if (!in_a.empty() && (b.empty() || !in_b.empty())) {
    for (size_t at = 1; at < count; ++at) {
      if (in_a[at] - in_a[0] != (b.empty() ? static_cast<int64_t>(at) : in_b[at] - in_b[0])) return at;
    }
  } else if (!b.empty()) {
    // With no numbers to go by, folders that share a name are taken to be matched by name.
    std::set<std::string> stems;
    for (const std::string& file : a) stems.insert(frame_stem(file));
    if (std::ranges::none_of(b, [&](const std::string& file) { return stems.contains(frame_stem(file)); })) return {};
    for (size_t at = 0; at < count; ++at) {
      if (frame_stem(a[at]) != frame_stem(b[at])) return at;
    }
  }
  return std::nullopt;
}

kit::ImageUse use_of(const tp::Port& port) {
  if (port.channel_count != 1) return port.content == TP_CONTENT_COLOR ? kit::ImageUse::Picture : kit::ImageUse::Data;
  const bool is_depth = tensorpass::ascii_lowercase(port.name).find("depth") != std::string::npos;
  return is_depth ? kit::ImageUse::Depth : kit::ImageUse::OneChannel;
}

bool is_array(const std::string& path) { return kit::lowercase_extension(path) == ".npy" || kit::is_npy_file(path); }

struct Item {
  kit::HostValue value;
  FileTraits traits;
};

Item from_image(const kit::Image& image, const tp::Port& port) {
  return {{.shape = {image.height, image.width, 4}, .floats = to_pixels(image, port.content)},
          {"", image.has_alpha(), image.channels > 2, image.type == kit::SampleType::U16}};
}

Item from_array(const std::string& path, const tp::Port& port) {
  const kit::Array array = kit::read_npy(path);
  kit::HostValue value{.shape = array.shape, .floats = kit::to_floats(array)};
  if (port.element_type == TP_ELEMENT_FLOAT32) return {value, {.has_color = true}};
  for (const float number : std::exchange(value.floats, {})) {
    // Past 2^24, the floats that these came through no longer hold every integer.
    if (number != std::floor(number) || std::abs(number) >= 0x1p24F) {
      kit::refuse("{}: input '{}' takes whole numbers below 2^24, and this holds {}", path, port.name, number);
    }
    value.ints.push_back(port.element_type == TP_ELEMENT_BOOL32 ? int32_t{number != 0} : static_cast<int32_t>(number));
  }
  return {value, {.has_color = true}};
}

Item from_numbers(std::string_view text, const tp::Port& port) {
  kit::HostValue value{.shape = {port.shape.extents, port.shape.extents + port.shape.rank}};
  bool is_valid = true;
  for (size_t start = 0; start <= text.size();) {
    const char* end = text.data() + std::min(text.find(',', start), text.size());
    const auto result = std::from_chars(text.data() + start, end, value.floats.emplace_back());
    is_valid &= result.ec == std::errc() && result.ptr == end;
    start = static_cast<size_t>(end - text.data()) + 1;
  }
  if (!is_valid || value.floats.size() != port.channel_count) {
    kit::refuse(
        "parameter '{}' takes {} or a .npy file, not '{}'", port.name,
        port.channel_count == 1 ? "a number" : fmt::format("{} numbers with commas between", port.channel_count), text);
  }
  return {value};
}

[[noreturn]] void refuse_picture(const std::string& path, const tp::Port& port) {
  std::string shape;
  for (const int64_t extent : std::span(port.shape.extents, port.shape.rank)) {
    shape += (shape.empty() ? "" : ", ") + (extent < 0 ? "any" : std::to_string(extent));
  }
  kit::refuse(
      "{}: input '{}' is a tensor of shape [{}], and no image's channels are bound to it\n"
      "  give a .npy file, or bind images to it in a pass file, which `tensorpass inspect --write-pass` starts",
      path, port.name, shape);
}

}  // namespace

// One -i argument.
class Inputs::Source {
 public:
  Source(NamedPath given, const tp::Port& port, ArrayShapes shapes)
      : given_(std::move(given)), port_(port), shapes_(shapes) {
    const auto [path, layer] = kit::split_layer(given_.path);
    layer_ = layer;
    if (port.kind == TP_PORT_PARAMETER) {
      window_.push_back(from_numbers(given_.path, port));
    } else if (is_folder(path)) {
      Listing listing = list_folder(path);
      files_ = std::move(listing.files);
      if (listing.left_out > 0)
        fmt::print(stderr, "warning: {}: left out {} entries of other kinds\n", path, listing.left_out);
    } else if (kit::is_video_path(path) && layer_.empty()) {
      if (port.kind != TP_PORT_IMAGE) refuse_picture(path, port);
      video_ = std::make_unique<kit::VideoReader>(path);
    } else {
      window_.push_back(read_file(path));
    }
  }

  const std::string& path() const { return given_.path; }
  const kit::VideoReader* video() const { return video_.get(); }
  const std::vector<std::string>& files() const { return files_; }
  bool is_sequence() const { return video_ || !files_.empty(); }
  uint64_t frame_count() const { return video_ ? video_->info().frame_count : files_.size(); }
  bool feeds(const tp::Port& port) const { return given_.name == port.name || given_.name == sequence_name(port.name); }

  void warn_unless_in_step(const Source& other) const {
    if (files_.empty() || !other.is_sequence()) return;
    const std::optional<size_t> at = first_mismatch(files_, other.files_);
    if (!at) return;
    fmt::print(stderr,
               "warning: {} is paired with {}, which seems to be another frame\n"
               "  frames are paired in order: look for a missing or an extra file\n",
               files_[*at], other.video_ ? fmt::format("frame {} of {}", *at, other.path()) : other.files_[*at]);
  }

  bool has(int64_t frame) {
    while (!ended_ && frame >= first_ + std::ssize(window_)) read_next();
    return frame < first_ + std::ssize(window_);
  }

  // Before the first frame comes the first, and after the last the last.
  const Item& at(int64_t frame) {
    if (!is_sequence()) return window_.front();
    const int64_t index = has(frame) ? frame - first_ : std::ssize(window_) - 1;
    return window_[static_cast<size_t>(index)];
  }

  void forget_before(int64_t frame) {
    for (; first_ < frame && window_.size() > 1; ++first_) window_.pop_front();
  }

 private:
  Item read_file(const std::string& path) const {
    if (port_.kind != TP_PORT_IMAGE && !is_array(path)) refuse_picture(path, port_);
    if (port_.kind != TP_PORT_IMAGE && !layer_.empty()) kit::refuse("{}: a .npy file has no layer '{}'", path, layer_);
    Item item = port_.kind == TP_PORT_IMAGE ? from_image(kit::read_layer({path, layer_}, use_of(port_)), port_)
                                            : from_array(path, port_);
    item.traits.name = tensorpass::file_name(path);
    return item;
  }

  void read_next() {
    const size_t index = static_cast<size_t>(first_) + window_.size();
    if (index < files_.size()) {
      Item item = read_file(files_[index]);
      if (shapes_ == ArrayShapes::Same && port_.kind != TP_PORT_IMAGE && index > 0 &&
          item.value.shape != window_.back().value.shape) {
        kit::refuse("{}: its shape is [{}], and the files before it have [{}]\n  give it by itself", files_[index],
                    fmt::join(item.value.shape, ", "), fmt::join(window_.back().value.shape, ", "));
      }
      window_.push_back(std::move(item));
    } else if (const auto frame = video_ ? video_->read() : std::nullopt) {
      window_.push_back(from_image(*frame, port_));
      window_.back().traits.has_alpha = false;  // the reader adds it
    } else {
      ended_ = true;
    }
  }

  NamedPath given_;
  tp::Port port_;
  ArrayShapes shapes_;
  std::string layer_;
  std::vector<std::string> files_;
  std::unique_ptr<kit::VideoReader> video_;
  std::deque<Item> window_;
  int64_t first_ = 0;  // the frame at the front of the window
  bool ended_ = false;
};

std::vector<std::string> frame_files(const std::string& path) {
  const auto [folder, layer] = kit::split_layer(path);
  if (!is_folder(folder)) return {};
  std::vector<std::string> files = list_folder(folder).files;
  if (layer.empty()) return files;
  for (std::string& file : files) file += ":" + layer;
  return files;
}

std::string sequence_name(std::string_view port_name) {
  return std::string(frame_offset(port_name) ? port_name.substr(0, port_name.rfind('@')) : port_name);
}

std::optional<std::vector<int64_t>> tensor_shape(const std::string& given) {
  const std::string path = kit::split_layer(given).path;
  const std::string file = is_folder(path) ? list_folder(path).files.front() : path;
  return is_array(file) ? std::optional(kit::read_npy(file).shape) : std::nullopt;
}

Inputs::Inputs(std::span<const NamedPath> paths, std::vector<tp::Port> ports, ArrayShapes shapes)
    : ports_(std::move(ports)) {
  for (const tp::Port& port : ports_) {
    const auto names_port = [&](const NamedPath& given) {
      return given.name == port.name || given.name == sequence_name(port.name);
    };
    const auto count = std::ranges::count_if(paths, names_port);
    if (count > 1) kit::refuse("input '{}' is given more than once", port.name);
    if (count == 0 && port.default_values == nullptr) {
      kit::refuse("input '{0}' is missing\n  add -i {0}={1}", sequence_name(port.name),
                  port.kind == TP_PORT_PARAMETER ? "NUMBER" : "FILE");
    }
    const auto is_open = [&](const auto& source) { return source->feeds(port); };
    if (count == 1 && std::ranges::none_of(sources_, is_open)) {
      sources_.push_back(std::make_unique<Source>(*std::ranges::find_if(paths, names_port), port, shapes));
    }
  }
  if (sources_.size() < paths.size()) kit::refuse("an image was given for a tensor that a .npy file already fills");
  for (size_t i = 0; i < sources_.size(); ++i) {
    for (size_t j = 0; j < sources_.size(); ++j) {
      if (i < j || sources_[j]->video() != nullptr) sources_[i]->warn_unless_in_step(*sources_[j]);
    }
  }
}

Inputs::~Inputs() = default;

bool Inputs::is_sequence() const {
  return std::ranges::any_of(sources_, [](const auto& source) { return source->is_sequence(); });
}

uint64_t Inputs::frame_count() const {
  uint64_t count = 0;
  for (const auto& source : sources_) count = std::max(count, source->frame_count());
  return count;
}

kit::VideoOptions Inputs::video_options() const {
  for (const auto& source : sources_) {
    if (const kit::VideoReader* video = source->video())
      return {video->info().rate, source->path(), video->info().pixel_aspect, video->info().color};
  }
  return {};
}

std::optional<InputFrame> Inputs::read() {
  const int64_t frame = next_frame_++;
  const Source* going = nullptr;
  const Source* ended = nullptr;
  for (const auto& source : sources_) {
    if (source->is_sequence()) (source->has(frame) ? going : ended) = source.get();
  }
  if (ended != nullptr && going != nullptr) {
    kit::refuse("{} ends after {} frames, and {} has more", ended->path(), frame, going->path());
  }
  if (ended != nullptr && frame == 0) kit::refuse("{}: there are no frames in it", ended->path());
  if (going == nullptr && frame > 0) return std::nullopt;

  InputFrame result;
  bool is_named = false;
  for (const auto& source : sources_) {
    for (const tp::Port& port : ports_) {
      if (!source->feeds(port)) continue;
      result.values.emplace_back(source->at(frame + frame_offset(port.name).value_or(0)).value).name = port.name;
    }
    if (!source->files().empty()) result.files.push_back(source->files()[static_cast<size_t>(frame)]);
    const FileTraits& traits = source->at(frame).traits;
    if (!is_named && source->is_sequence() == (going != nullptr)) {
      result.traits.name = traits.name;
      is_named = going != nullptr || !traits.name.empty();
    }
    result.traits.has_alpha |= traits.has_alpha;
    result.traits.has_color |= traits.has_color;
    result.traits.has_16_bits |= traits.has_16_bits;
    source->forget_before(frame + 1);
  }
  return result;
}

}  // namespace app
