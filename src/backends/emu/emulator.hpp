// The emulator as a runtime with two devices.
#pragma once

#include "backends/device.hpp"
#include "backends/emu/faults.hpp"

namespace opcheck::emu {

std::unique_ptr<Runtime> make_runtime(int wave_size, Fault fault);

}  // namespace opcheck::emu
