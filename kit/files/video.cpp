// Pipes raw frames from and to ffmpeg.
#include "kit/files/video.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cmath>
#include <map>
#include <system_error>

#include "kit/files/process.h"

namespace kit {
namespace {

using Arguments = std::vector<std::string>;

void append(Arguments& arguments, const Arguments& more) {
  arguments.insert(arguments.end(), more.begin(), more.end());
}

// The prefix keeps a name from being read as an option or a URL.
std::string as_file(const std::string& path) { return "file:" + path; }

// The whitelist keeps a playlist from reaching the network.
Arguments input_file(const std::string& path) { return {"-protocol_whitelist", "file", "-i", as_file(path)}; }

Process start(const char* program, const Arguments& arguments, const std::string& path) {
  Arguments all{program, "-v", "error"};
  append(all, arguments);
  try {
    return Process(all);
  } catch (const std::system_error& error) {
    refuse(
        "{}: video needs the ffmpeg and ffprobe programs: {}\n  install ffmpeg and put it on PATH, or use image files",
        path, error.what());
  }
}

// The process's messages, as further lines of an error.
std::string complaints(Process& process) {
  std::string text;
  bool line_start = true;
  for (const char letter : process.errors()) {
    const bool line_end = letter == '\n' || letter == '\r';
    if (!line_end) text.append(line_start ? "\n  " : "") += letter;
    line_start = line_end;
  }
  return text;
}

// ffprobe's fields for a file and its first stream of one kind. Missing and unknown numbers read as zero.
class Probe {
 public:
  Probe(const std::string& path, const char* stream) {
    read_file_start(path, 0);  // names a missing file better than ffprobe does
    constexpr const char* kEntries =
        "stream=index,width,height,pix_fmt,color_space,r_frame_rate,avg_frame_rate,sample_aspect_ratio,"
        "color_primaries,color_transfer,start_time,duration:stream_side_data=rotation:format=start_time,duration";
    Arguments arguments{"-select_streams", stream, "-of", "default=noprint_wrappers=1", "-show_entries", kEntries};
    append(arguments, input_file(path));
    Process process = start("ffprobe", arguments, path);
    const std::string report = process.read_to_end();
    if (process.wait() != 0) refuse("{}: not a video, or a damaged one{}", path, complaints(process));
    for (size_t first = 0, end = 0; (end = report.find('\n', first)) != std::string::npos; first = end + 1) {
      const std::string line = report.substr(first, report.find_first_of("\r\n", first) - first);
      const size_t equals = line.find('=');
      if (equals != std::string::npos) fields_[line.substr(0, equals)].push_back(line.substr(equals + 1));
    }
  }

  bool has_stream() const { return fields_.contains("index"); }
  std::string_view text(const std::string& key) const { return values(key).front(); }

  // Times are listed for the stream, then for the file.
  double number(const std::string& key) const { return parse<double>(values(key).front()); }
  double file_number(const std::string& key) const { return parse<double>(values(key).back()); }

  // "30000/1001" or "4:3", unless a part is zero.
  template <typename Ratio>
  std::optional<Ratio> ratio(const std::string& key) const {
    const std::string_view both = text(key);
    const auto first = parse<uint32_t>(both);
    const auto second = parse<uint32_t>(both.substr(both.find_first_of("/:") + 1));
    return first != 0 && second != 0 ? std::optional(Ratio{first, second}) : std::nullopt;
  }

 private:
  template <typename Number>
  static Number parse(std::string_view digits) {
    Number value = 0;
    std::from_chars(digits.data(), digits.data() + digits.size(), value);
    return value;
  }

  const Arguments& values(const std::string& key) const {
    static const Arguments missing{""};
    const auto found = fields_.find(key);
    return found == fields_.end() ? missing : found->second;
  }

  std::map<std::string, Arguments> fields_;
};

constexpr const char* kFirstVideoStream = "V:0";  // the capital skips cover pictures

double per_second(FrameRate rate) { return static_cast<double>(rate.frames) / rate.seconds; }

FrameRate frame_rate(const Probe& probe) {
  const FrameRate average = probe.ratio<FrameRate>("avg_frame_rate").value_or(FrameRate{});
  // The base rate drops no frame of a variable-rate file, but some such files give their clock's rate here.
  const FrameRate base = probe.ratio<FrameRate>("r_frame_rate").value_or(average);
  return per_second(base) > 240 ? average : base;
}

VideoColor unusual_color(const Probe& probe) {
  const auto unless_usual = [](std::string_view tag) {
    constexpr std::array kUsual{"",          "unknown",   "reserved",     "bt709",     "bt470m",   "bt470bg",
                                "smpte170m", "smpte240m", "iec61966-2-1", "bt2020-10", "bt2020-12"};
    return std::string(std::ranges::find(kUsual, tag) == kUsual.end() ? tag : "");
  };
  return {unless_usual(probe.text("color_primaries")), unless_usual(probe.text("color_transfer")),
          probe.text("color_space").starts_with("bt2020")};
}

void warn_of_color(const std::string& path, const VideoColor& color) {
  std::string tags =
      color.primaries + (color.primaries.empty() || color.transfer.empty() ? "" : " and ") + color.transfer;
  if (tags.empty() && color.has_bt2020_matrix) tags = "bt2020";
  if (!tags.empty())
    fmt::print(stderr, "warning: {}: its colours are {}, and are read as if they were sRGB\n", path, tags);
}

VideoInfo describe(const Probe& probe) {
  const std::string_view format = probe.text("pix_fmt");
  VideoInfo info{.width = static_cast<uint32_t>(probe.number("width")),
                 .height = static_cast<uint32_t>(probe.number("height")),
                 .type = format.ends_with("le") || format.ends_with("be") ? SampleType::U16 : SampleType::U8,
                 .rate = frame_rate(probe),
                 .pixel_aspect = probe.ratio<PixelAspect>("sample_aspect_ratio").value_or(PixelAspect{}),
                 .color = unusual_color(probe)};
  if (std::lround(probe.number("rotation") / 90) % 2 != 0) {
    std::swap(info.width, info.height);
    std::swap(info.pixel_aspect.width, info.pixel_aspect.height);
  }
  const double seconds = probe.number("duration") > 0 ? probe.number("duration") : probe.file_number("duration");
  info.frame_count = std::llround(std::clamp(seconds * per_second(info.rate), 0.0, 1e15));
  return info;
}

const char* raw_format(SampleType type) {
  if (type == SampleType::U8) return "rgba";
  return std::endian::native == std::endian::little ? "rgba64le" : "rgba64be";
}

Arguments decoder_arguments(const std::string& path, const Probe& probe, const VideoInfo& info) {
  // Players take untagged high-definition video as BT.709; ffmpeg alone would take it as BT.601.
  const bool assume_bt709 = probe.text("color_space") == "unknown" && probe.number("height") > 576;
  const std::string filters = fmt::format(
      "setpts=PTS-STARTPTS,fps={}/{},scale={}:{}:flags=bicubic+accurate_rnd+full_chroma_int{}", info.rate.frames,
      info.rate.seconds, info.width, info.height, assume_bt709 ? ":in_color_matrix=bt709" : "");
  Arguments arguments{"-nostdin"};
  append(arguments, input_file(path));
  append(arguments, {"-map", fmt::format("0:{}", kFirstVideoStream), "-vf", filters, "-f", "rawvideo", "-pix_fmt",
                     raw_format(info.type), "pipe:1"});
  return arguments;
}

// Whether the kind of file that `path` names can hold the sound as it is coded. ffmpeg only tells by trying.
bool can_copy_sound(const std::string& source, const std::string& path) {
  const PendingFile trial(path);
  Arguments arguments{"-nostdin", "-y"};
  append(arguments, input_file(source));
  append(arguments, {"-map", "0:a", "-c", "copy", "-t", "0.1", as_file(trial.path())});
  return start("ffmpeg", arguments, path).wait() == 0;
}

// What follows the input of frames: a second input if there is sound to keep, and the choice of streams.
Arguments stream_arguments(const std::string& sound_source, FrameRate rate, const std::string& path) {
  if (sound_source.empty() || lowercase_extension(path) == ".gif" || !Probe(sound_source, "a:0").has_stream())
    return {};
  const Probe video(sound_source, kFirstVideoStream);
  const double source_rate = per_second(frame_rate(video));
  if (std::abs(per_second(rate) / source_rate - 1) > 1e-4) {  // 29.97 passes for 30000/1001
    fmt::print(stderr, "warning: {}: the sound is left out, since it goes with {:g} frames a second and not {:g}\n",
               path, source_rate, per_second(rate));
    return {};
  }
  // Our first frame is at time zero, so the sound moves by as much as the source's first frame was late.
  const double delay = video.number("start_time") - video.file_number("start_time");
  Arguments arguments{"-itsoffset", fmt::format("{:.6f}", -delay)};
  append(arguments, input_file(sound_source));
  append(arguments, {"-map", "0:v", "-map", "1:a"});
  if (can_copy_sound(sound_source, path)) append(arguments, {"-c:a", "copy"});
  return arguments;
}

Arguments codec_arguments(const std::string& extension, const Image& frame, const VideoOptions& options) {
  if (extension == ".gif") return {"-vf", "split[a][b];[a]palettegen=stats_mode=single[p];[b][p]paletteuse=new=1"};
  // Players want chroma at half resolution, which needs even extents.
  const bool even = frame.width % 2 == 0 && frame.height % 2 == 0;
  const VideoColor& color = options.color;
  std::string filters = fmt::format(
      "scale=out_color_matrix={}:out_range=tv:flags=bicubic+accurate_rnd,setsar={}/{}:max=65535",
      color.has_bt2020_matrix ? "bt2020" : "bt709", options.pixel_aspect.width, options.pixel_aspect.height);
  if (!color.primaries.empty()) filters += ",setparams=color_primaries=" + color.primaries;
  if (!color.transfer.empty()) filters += ",setparams=color_trc=" + color.transfer;
  Arguments arguments{
      "-vf",         filters,
      "-pix_fmt",    fmt::format("yuv{}p{}", even ? 420 : 444, frame.type == SampleType::U8 ? "" : "10le"),
      "-colorspace", color.has_bt2020_matrix ? "bt2020nc" : "bt709"};
  if (extension == ".webm") {
    append(arguments, {"-c:v", "libvpx-vp9", "-crf", "20", "-b:v", "0"});
  } else {
    append(arguments, {"-c:v", "libx264", "-crf", "16"});
  }
  return arguments;
}

constexpr std::array kWritableExtensions{".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".gif"};
constexpr std::array kOtherExtensions{".mpg", ".mpeg", ".ts", ".mts", ".m2ts", ".wmv", ".flv", ".ogv", ".y4m"};

bool has_extension(std::string_view path, std::span<const char* const> extensions) {
  return std::ranges::find(extensions, lowercase_extension(path)) != extensions.end();
}

}  // namespace

bool is_video_path(std::string_view path) {
  return has_extension(path, kWritableExtensions) || has_extension(path, kOtherExtensions);
}

struct VideoReader::State {
  std::string path;
  VideoInfo info;
  Process decoder;
  uint64_t frames_read = 0;
};

VideoReader::VideoReader(const std::string& path) {
  const Probe probe(path, kFirstVideoStream);
  const VideoInfo info = describe(probe);
  if (info.width == 0 || info.height == 0) refuse("{}: has no video stream", path);
  warn_of_color(path, info.color);
  state_ = std::make_unique<State>(State{path, info, start("ffmpeg", decoder_arguments(path, probe, info), path)});
}

VideoReader::~VideoReader() = default;

const VideoInfo& VideoReader::info() const { return state_->info; }

std::optional<Image> VideoReader::read() {
  auto& [path, info, decoder, frames_read] = *state_;
  Image frame = make_image(info.width, info.height, 4, info.type);
  const size_t count = decoder.read(frame.data);
  if (count == frame.data.size()) {
    ++frames_read;
    return frame;
  }
  // ffmpeg conceals small damage, and also succeeds on a file that stops early: only the second loses frames.
  const bool failed = decoder.wait() != 0 || count != 0 || frames_read == 0;
  const std::string details = complaints(decoder);
  if (failed || (!details.empty() && frames_read + 1 < info.frame_count)) {
    refuse("{}: the video is damaged or truncated after {} frames{}", path, frames_read, details);
  }
  return std::nullopt;
}

struct VideoWriter::State {
  State(const std::string& destination, const VideoOptions& video_options)
      : path(destination),
        options(video_options),
        file(destination),
        streams(stream_arguments(options.sound_source, options.rate, path)) {}

  Process start_encoder(const Image& frame) const {
    Arguments arguments{"-y",
                        "-f",
                        "rawvideo",
                        "-pix_fmt",
                        raw_format(frame.type),
                        "-video_size",
                        fmt::format("{}x{}", frame.width, frame.height),
                        "-framerate",
                        fmt::format("{}/{}", options.rate.frames, options.rate.seconds),
                        "-i",
                        "pipe:0"};
    append(arguments, streams);
    append(arguments, codec_arguments(lowercase_extension(path), frame, options));
    arguments.push_back(as_file(file.path()));
    return start("ffmpeg", arguments, path);
  }

  [[noreturn]] void report_failure(Process& process) const {
    process.wait();
    throw std::runtime_error(fmt::format("{}: ffmpeg could not write the video{}", path, complaints(process)));
  }

  std::string path;
  VideoOptions options;
  PendingFile file;
  Arguments streams;
  Image first;  // without its data
  std::optional<Process> encoder;
};

VideoWriter::VideoWriter(const std::string& path, const VideoOptions& options) {
  if (!has_extension(path, kWritableExtensions)) {
    refuse("{}: the extension names no video format that can be written\n  use .mp4, .mov, .mkv, .webm, .avi or .gif",
           path);
  }
  state_ = std::make_unique<State>(path, options);
}

VideoWriter::~VideoWriter() = default;

void VideoWriter::write(const Image& frame) {
  Image& first = state_->first;
  std::optional<Process>& encoder = state_->encoder;
  if (!encoder) {
    first = {frame.width, frame.height, 4, frame.type == SampleType::U8 ? SampleType::U8 : SampleType::U16, {}};
    encoder = state_->start_encoder(first);
  }
  if (frame.width != first.width || frame.height != first.height) {
    refuse("{}: a frame of {}x{} follows frames of {}x{}\n  all frames of a video have one size", state_->path,
           frame.width, frame.height, first.width, first.height);
  }
  if (!encoder->write(convert(frame, first.channels, first.type).data)) state_->report_failure(*encoder);
}

void VideoWriter::finish() {
  std::optional<Process>& encoder = state_->encoder;
  if (!encoder) refuse("{}: there are no frames to write", state_->path);
  if (encoder->wait() != 0) state_->report_failure(*encoder);
  state_->file.commit();
}

}  // namespace kit
