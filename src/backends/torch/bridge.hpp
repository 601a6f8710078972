// Our end of a Python process that runs one of the programs of python/opcheck/ in the user's PyTorch.
#pragma once

#include <stdexcept>
#include <string>
#include <vector>

#include "support/json_fwd.hpp"
#include "support/process.hpp"
#include "tensor/tensor.hpp"

namespace opcheck::torch {

/// The Python process is gone.
struct BridgeDied : std::runtime_error {
  explicit BridgeDied(const Ending& ending) : BridgeDied(ending, ending.text()) {}
  BridgeDied(const Ending& ending, const std::string& how) : std::runtime_error("Python " + how), ending(ending) {}
  Ending ending;
};

class Bridge {
 public:
  /// bridge/main.py, which runs calls on `device`. If asked to, it first sets PyTorch's collect_env going.
  static std::unique_ptr<Bridge> to_device(const std::string& python, const std::string& device,
                                           bool collects_environment);
  /// oracle/main.py.
  static std::unique_ptr<Bridge> to_oracle(const std::string& python);
  /// trace/compare.py, which needs no PyTorch.
  static std::unique_ptr<Bridge> to_traces(const std::string& python);
  /// bridge/opinfo.py.
  static std::unique_ptr<Bridge> to_opinfo(const std::string& python);

  explicit Bridge(const std::function<void()>& start);

  int process() const { return child_.id(); }

  // All throw BridgeDied. What is small goes out with the next `receive`, so that Python wakes once for a request.
  void send(const Json& message);
  /// The tensor's whole storage, with `gap` between its elements.
  void send_storage(const Tensor& tensor, std::byte gap);
  /// Its elements in row-major order.
  void send_values(const Tensor& tensor);
  Json receive();
  void receive(std::byte* target, int64_t size);
  /// The bytes that follow a description of a tensor. Nothing for a dtype or a rank that opcheck does not have.
  std::optional<Tensor> receive_tensor(const Json& form);

 private:
  void send_bytes(const void* data, size_t size);
  void flush();
  [[noreturn]] void died();

  Child child_;
  std::string unsent_;
};

/// The package's files, with their paths in a folder on PYTHONPATH.
std::vector<std::pair<std::string, std::string_view>> package_files();

/// The command that prints PyTorch's own report of the environment.
std::vector<std::string> collect_env_command(const std::string& python);

}  // namespace opcheck::torch
