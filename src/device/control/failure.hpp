#pragma once

#include <cerrno>
#include <string>

#include "softmrc/error.hpp"

namespace mrc::control {

// A refusal, with the errno that the OCP interface gives for it.
class SOFTMRC_API Failure : public Error {
 public:
  Failure(int code, const std::string& message) : Error(message), code_(code) {}
  int code() const { return code_; }

 private:
  int code_;
};

// One entry of a list was refused. Those before it have been applied, and stay so.
class EntryFailure : public Failure {
 public:
  EntryFailure(const Failure& cause, size_t applied) : Failure(cause), applied_(applied) {}
  size_t applied() const { return applied_; }

 private:
  size_t applied_;
};

}  // namespace mrc::control
