// Kernels that each lean on one feature of the way a GPU runs threads.
#pragma once

#include "kernel/atomics.cuh"
#include "kernel/rows.cuh"
#include "probes/probe_params.cuh"

namespace opcheck::k {

OC_KERNEL(probe_plain, ProbeParams, probe_affine)

/// Each thread gives the width that the compiler believes in, and the width that a shuffle shows.
OC_DEVICE void measure_wavefront(const ProbeParams& p) {
  const int first = static_cast<int>(shuffle_word(thread_id(), 0));
  const int last = static_cast<int>(shuffle_word(thread_id(), wave_size() - 1));
  p.out[2 * i64{thread_id()}] = wave_size();
  p.out[2 * i64{thread_id()} + 1] = last - first + 1;
}
OC_KERNEL(probe_wavefront, ProbeParams, measure_wavefront)

/// A 64-bit shuffle, a reduction and a scan, within groups of 16 threads and so without shared memory.
OC_DEVICE void exchange_values(const ProbeParams& p) {
  const i64 thread = thread_id();
  const Row group{0, 16, thread_id() % 16, 16, true};
  p.out[3 * thread] = shuffle(p.input[thread], (thread_id() ^ 5) & (wave_size() - 1));
  p.out[3 * thread + 1] = group.reduce(p.input[thread], Plus());
  p.out[3 * thread + 2] = group.scan(p.input[thread], i64{0}, Plus());
}
OC_KERNEL(probe_shuffles, ProbeParams, exchange_values)

constexpr int kProbeRounds = 4;
constexpr int kProbeDistance = 67;  // to a thread of another wavefront

/// Each round, every value moves kProbeDistance threads on through shared memory.
OC_DEVICE void pass_values_round(const ProbeParams& p) {
  OC_SHARED i64 slots[kBlock];
  const i64 i = block_id() * kBlock + thread_id();
  i64 value = p.input[i];
  for (int round = 0; round < kProbeRounds; ++round) {
    slots[thread_id()] = value;
    barrier();
    value = slots[(thread_id() + kProbeDistance) % kBlock];
    barrier();
  }
  p.out[i] = value;
}
OC_KERNEL(probe_barriers, ProbeParams, pass_values_round)

/// All threads count on the same four words, each with another kind of atomic. The words start as zero.
OC_DEVICE void count_together(const ProbeParams& p) {
  for ([[maybe_unused]] const i64 i : spread_steps(p.count)) {
    atomic_add(reinterpret_cast<u32*>(p.out), 1U);
    atomic_add(reinterpret_cast<u64*>(p.out + 1), u64{1} << 20);
    atomic_add(reinterpret_cast<float*>(p.out + 2), 1.0F);
  }
  if (thread_id() % 16 == 0) atomic_combine(p.out + 3, 1, Plus());
}
OC_KERNEL(probe_atomics, ProbeParams, count_together)

OC_DEVICE void name_own_block(const ProbeParams& p) {
  if (thread_id() == 0) p.out[block_id()] = block_id() + block_count();
}
OC_KERNEL(probe_grid, ProbeParams, name_own_block)

}  // namespace opcheck::k
