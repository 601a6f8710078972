// The faults that can be planted in the emulator. Only the emulator knows which one is.
#pragma once

#include <array>
#include <string_view>

namespace opcheck::emu {

enum class Fault {
  None,
  DropLaunch,
  DropHostcall,
  Overrun,
  Crash,
  Hang,
  BitFlip,
  TruncateGrid,
  WaveMismatch,
  MissingBarrier,
  LostAtomic,
  FlushDenormals,
  SloppyExp,
  ShortCopy,
  StaleOutput,
  ClobberInput,
  BrokenPeerCopy,
  Intermittent,
  FarBitFlip,
};

struct FaultInfo {
  Fault fault;
  std::string_view name;
  std::string_view meaning;
};

inline constexpr std::array<FaultInfo, 18> kFaults{{
    {Fault::DropLaunch, "drop-launch", "launches report success and do not run"},
    {Fault::DropHostcall, "drop-hostcall", "the same, for kernels that assert or print"},
    {Fault::Overrun, "overrun", "a kernel writes 8 bytes past the last that it should"},
    {Fault::Crash, "crash", "a launch kills the process"},
    {Fault::Hang, "hang", "a launch never ends"},
    {Fault::BitFlip, "bit-flip", "one bit of what a kernel wrote flips in memory"},
    {Fault::TruncateGrid, "truncate-grid", "blocks past the 65,535th do not run"},
    {Fault::WaveMismatch, "wave-mismatch", "wavefronts are half as wide as host and compiler believe"},
    {Fault::MissingBarrier, "missing-barrier", "a barrier holds only the threads of one wavefront"},
    {Fault::LostAtomic, "lost-atomic", "one atomic update in 64 is lost"},
    {Fault::FlushDenormals, "flush-denormals", "float arithmetic flushes denormals to zero"},
    {Fault::SloppyExp, "sloppy-exp", "exp is right to only 12 bits"},
    {Fault::ShortCopy, "short-copy", "a copy to the device of more than 4 KiB stops at its last whole 4 KiB"},
    {Fault::StaleOutput, "stale-output", "a kernel runs, but its writes never reach memory"},
    {Fault::ClobberInput, "clobber-input", "a kernel also writes to memory that it should only read"},
    {Fault::BrokenPeerCopy, "broken-peer-copy", "a copy between GPUs reports success and delivers zeros"},
    {Fault::Intermittent, "intermittent", "about one launch in 40 flips a bit"},
    {Fault::FarBitFlip, "far-bit-flip", "a bit flips, but only in a last element that lies past 4 GiB"},
}};

/// None for an empty name. Throws UsageError for an unknown one.
Fault parse_fault(std::string_view name);

}  // namespace opcheck::emu
