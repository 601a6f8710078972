// One command line, read by its program's table of flags, and the cases that it stands for.
#pragma once

#include <map>
#include <set>

#include "cases/logs/command_lines.hpp"
#include "ops/engine/case.hpp"

namespace opcheck::logs {

struct Flag {
  std::string_view name;  // written after --
  char letter;            // written after -, or 0
  std::string_view fallback;
  /// Why a line with any other value is of no use. Empty for a flag that the reader follows.
  std::string_view otherwise = {};
};

struct Grammar {
  std::vector<Flag> flags;
  std::string_view ignored;  // names and letters that only steer timing and checking, between spaces
};

/// All members throw UsageError, which says why the line is of no use.
class Reading {
 public:
  /// A flag without a value has the value 1.
  Reading(std::span<const std::string> words, const Grammar& grammar);

  bool has(std::string_view name) const { return given_.contains(name); }
  /// In lower case.
  std::string text(std::string_view name) const;
  int64_t integer(std::string_view name, int64_t least, int64_t most = INT32_MAX) const;
  double real(std::string_view name) const;
  [[noreturn]] void refuse(std::string_view name, std::string_view why) const;

  /// `op` is the catalogue's name, or a registered one.
  Case& add(const std::string& op, const Args& args);
  /// How something was taken that could also be taken otherwise.
  void note(std::string text) { notes.insert(std::move(text)); }

  std::vector<Case> cases;
  std::set<std::string> notes;

 private:
  const Flag& flag(std::string_view name) const;

  const Grammar* grammar_;
  std::map<std::string_view, std::string> given_;
};

/// Generated values. Empty `strides` are the contiguous ones.
Tensor operand(DType dtype, const Shape& shape, const Ints& strides = {}, const Fill& fill = Fill::uniform(-1, 1));

Reading read_miopen_driver(const CommandLine& line);
Reading read_rocblas_bench(const CommandLine& line);
Reading read_hipblaslt_bench(const CommandLine& line);
/// Of a line in which cuBLASLt or hipBLASLt describes a product: what is the same each time, as "adesc.rows=48".
std::vector<std::string> lt_call_words(std::string_view line);
Reading read_lt_call(const CommandLine& line);
/// Whether the text starts with one of MIOpenDriver's modes and a flag, as a line does that has lost the program's
/// name.
bool starts_with_driver_mode(std::string_view text);

}  // namespace opcheck::logs
