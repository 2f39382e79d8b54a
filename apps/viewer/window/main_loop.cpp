// The library's entry point: the window's loop, its layout and its keys.
#include <algorithm>
#include <utility>

#include "apps/viewer/files.h"
#include "apps/viewer/navigation.h"
#include "apps/viewer/window/views.h"
#include "apps/viewer/window/widgets.h"
#include "base/path.h"

#ifdef _WIN32
#define TP_VIEWER_EXPORT __declspec(dllexport)
#else
#define TP_VIEWER_EXPORT __attribute__((visibility("default")))
#endif

namespace viewer {
namespace {

bool pressed(ImGuiKey key) { return ImGui::IsKeyPressed(key, false); }

void copy_text(const Session& session) {
  std::string lines;
  for (const Message& message : session.messages()) lines += message.text + '\n';
  ImGui::SetClipboardText((lines + session.figures()).c_str());
}

// To the right, up and backwards.
glm::vec3 flight_keys() {
  if (ImGui::GetIO().WantTextInput || ImGui::GetIO().KeyCtrl) return glm::vec3(0);
  const auto axis = [](ImGuiKey more, ImGuiKey less) {
    return static_cast<float>(ImGui::IsKeyDown(more)) - static_cast<float>(ImGui::IsKeyDown(less));
  };
  return {axis(ImGuiKey_D, ImGuiKey_A), axis(ImGuiKey_E, ImGuiKey_Q), axis(ImGuiKey_S, ImGuiKey_W)};
}

class MainLoop {
 public:
  explicit MainLoop(const Options& options) : window_(options.window_size), session_(options, Window::wake) {}

  void run() {
    while (window_.begin_frame(patience())) {
      const bool was_moving = std::exchange(moving_, session_.animated() || flight_keys() != glm::vec3(0));
      const float seconds = ImGui::GetIO().DeltaTime;
      const std::vector<std::string> dropped = window_.take_dropped_files();
      if (!dropped.empty()) session_.open(dropped);
      if (!ImGui::GetIO().WantTextInput) follow_keys();
      if (was_moving) fly_by_keys(seconds);
      session_.update(seconds);
      const Request before = session_.request;
      draw();
      edited_ = session_.request != before;
      window_.set_title(title());
      window_.end_frame();
    }
  }

 private:
  // How long the window may sleep.
  std::optional<double> patience() const {
    if (edited_) return 0;
    if (moving_ || session_.animated()) return 1.0 / 120;
    if (!session_.settled() || !session_.status().empty() || ImGui::GetIO().WantTextInput) return 0.5;
    return std::nullopt;
  }

  void follow_keys() {
    Controls& controls = session_.controls;
    if (ImGui::IsKeyChordPressed(ImGuiMod_Ctrl | ImGuiKey_C)) copy_text(session_);
    if (ImGui::GetIO().KeyCtrl || ImGui::GetIO().KeyAlt) return;
    for (const Display display : {Display::Single, Display::Wipe, Display::Flip, Display::HeatMap}) {
      if (pressed(static_cast<ImGuiKey>(ImGuiKey_1 + static_cast<int>(display)))) controls.display = display;
    }
    if (pressed(ImGuiKey_Tab)) session_.switch_side();
    if (pressed(ImGuiKey_M)) controls.magnifier = !controls.magnifier;
    if (pressed(ImGuiKey_F)) controls.flying = !controls.flying;
    if (pressed(ImGuiKey_Space)) controls.playing = !controls.playing;
    if (pressed(ImGuiKey_H)) has_panel_ = !has_panel_;
    if (pressed(ImGuiKey_Home)) session_.reset_camera();
    if (pressed(ImGuiKey_F5)) session_.restart();
    if (pressed(ImGuiKey_F12)) session_.save_screenshot();
    if (ImGui::IsKeyPressed(ImGuiKey_Period)) session_.step_animation();
    if (ImGui::IsKeyPressed(ImGuiKey_LeftBracket)) session_.step_pick(-1);
    if (ImGui::IsKeyPressed(ImGuiKey_RightBracket)) session_.step_pick(1);
  }

  void fly_by_keys(float seconds) {
    const glm::vec3 way = flight_keys();
    if (way == glm::vec3(0) || !session_.report().scene) return;
    const float speed =
        session_.controls.flying_speed * session_.report().scene->radius * (ImGui::GetIO().KeyShift ? 4.0F : 1.0F);
    session_.move_camera([&](const render::Camera& camera) { return fly(camera, way * speed * seconds); });
  }

  void draw() {
    const ImGuiIO& io = ImGui::GetIO();
    const float panel_width = has_panel_ ? std::min(std::round(em(22)), std::floor(io.DisplaySize.x / 2)) : 0;
    const ImVec2 canvas(std::max(io.DisplaySize.x - panel_width, 1.0F), std::max(io.DisplaySize.y, 1.0F));
    session_.request.size = glm::vec2(canvas.x * io.DisplayFramebufferScale.x, canvas.y * io.DisplayFramebufferScale.y);
    draw_canvas(session_, window_, canvas);
    if (panel_width > 0) {
      ImGui::SetNextWindowPos({canvas.x, 0});
      ImGui::SetNextWindowSize({panel_width, canvas.y});
      ImGui::Begin("panel", nullptr,
                   ImGuiWindowFlags_NoDecoration | ImGuiWindowFlags_NoMove | ImGuiWindowFlags_NoNavInputs);
      draw_panel(session_);
      ImGui::End();
    }
  }

  std::string title() const {
    const std::shared_ptr<const SceneInfo>& scene = session_.report().scene;
    return (scene ? tensorpass::file_name(scene->path) + " - " : "") + "tensorpass" +
           (session_.settled() && !edited_ ? "" : " (working)");
  }

  Window window_;
  Session session_;
  bool has_panel_ = true;
  bool moving_ = false;
  bool edited_ = false;  // since the engine was last told
};

}  // namespace
}  // namespace viewer

extern "C" TP_VIEWER_EXPORT void tensorpass_show_viewer(const viewer::Options& options) {
  viewer::MainLoop(options).run();
}
