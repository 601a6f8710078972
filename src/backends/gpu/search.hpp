// Where ROCm and CUDA are installed.
#pragma once

#include <functional>
#include <string>
#include <vector>

namespace opcheck::gpu {

/// The library folders of one installation. A runtime and its compiler always come from the same one.
struct Install {
  std::vector<std::string> folders;

  /// `root` is a library folder, a ROCm or CUDA root, or a Python environment.
  static Install at(const std::string& root);

  /// The newest `STEM.so.VERSION*`, or else the unversioned or renamed copy that a wheel has; empty if there is none.
  /// The folder of `beside` comes first.
  std::string find(const std::string& stem, const std::string& beside = "", const std::string& version = "") const;
};

struct Search {
  std::string what;  // "the HIP runtime (libamdhip64)"
  std::vector<std::string> root_variables;
  std::vector<std::pair<std::string, std::string>> usual_roots;  // a folder and a pattern in it
  std::string advice;                                            // what to install
};

/// Calls `load` on each installation until one does not throw Unavailable. With `runtime_path` that is the only one.
/// If all do, throws Unavailable with every path tried and why it failed.
void load_first(const Search& search, const std::string& runtime_path, const std::function<void(const Install&)>& load);

}  // namespace opcheck::gpu
