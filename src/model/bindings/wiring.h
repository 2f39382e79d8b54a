// The named values that join a pass's stages to each other, to the host and to the next frame.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "model/builder.h"
#include "model/stages.h"

namespace tensorpass {

class Wiring {
 public:
  GraphBuilder& builder() { return builder_; }

  // What a stage would now read under the name; empty if the host has not been asked for it yet.
  Value find(const std::string& name) const;
  Value add_port(const std::string& name, PortKind kind, Shape shape, Type type = Type::Float);
  // For the stages that follow, and with `exported` for the host.
  void give(const std::string& name, PortKind kind, Value value, bool exported);

  // A tensor that is kept from one frame to the next. It holds anything while history is not valid.
  struct Memory {
    Value last;
    size_t index = 0;
  };
  // `what` names it in messages.
  Memory add_memory(const std::string& what, Shape shape, Type type = Type::Float);
  void keep(const Memory& memory, Value value);
  // Keeps whatever has this name once every stage has run.
  void keep_final(const Memory& memory, const std::string& name);
  Value moment(MomentValue which);

  Graph finish(std::span<const PortInfo> host_inputs);

 private:
  struct Kept {
    std::string what;
    Value last, next;
    std::string final_name;
  };

  GraphBuilder builder_;
  std::map<std::string, Value> named_, ports_;
  std::vector<Kept> kept_;
  Value moment_;
};

// Adds a stage's bindings and its network. `external` may be null.
void lower_stage(Wiring& wiring, const PassStage& stage, const ExternalNetwork* external);

}  // namespace tensorpass
