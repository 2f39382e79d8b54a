// Turns options into the library's descriptions.
#pragma once

#include <span>
#include <string>

#include "apps/options.h"
#include "kit/device.h"

namespace app {

// The library's messages, such as which back end it chose and why, go to stderr.
kit::DeviceOptions device_options(const PassOptions& options);
// Points into `options`.
tp::PassDesc pass_desc(const PassOptions& options);
tp_precision precision(const PassOptions& options);

tp::Model load_model(const std::string& path, std::span<const tp::RawTensor> raw_tensors = {});

// The device's name, or "no Vulkan device".
std::string device_name(const kit::Host& host);
// Throws unless the host has a device. `job` is a word such as "rendering".
void require_device(const kit::Host& host, const std::string& job);
// Says on stderr which device the host has, or why it has none.
void announce_device(const kit::Host& host, const PassOptions& options);

// Takes what the pass's watch has seen, and warns of it on stderr, after `prefix`.
std::vector<tp::WatchReport> report_watch(tp::Pass& pass, const std::string& prefix);

}  // namespace app
