// The fields of each message between the supervisor and a worker. Writing and reading both follow from these lists.
#pragma once

#include <cereal/types/map.hpp>
#include <cereal/types/optional.hpp>
#include <cereal/types/set.hpp>
#include <cereal/types/string.hpp>
#include <cereal/types/utility.hpp>
#include <cereal/types/variant.hpp>
#include <cereal/types/vector.hpp>

#include "run/archive.hpp"
#include "run/protocol.hpp"
#include "tensor/stored_values.hpp"

namespace opcheck::protocol {

/// It goes up with any change to this file.
inline constexpr uint32_t kMessageVersion = 2;

// cereal calls these after it has read an enum of a reply, which the supervisor will use as an index.
inline void epilogue(Decoder& /*in*/, const Status& status) { require_one_of(kStatusNames.size(), status); }
inline void epilogue(Decoder& /*in*/, const Symptom& symptom) { require_one_of(kSymptomNames.size(), symptom); }
inline void epilogue(Decoder& /*in*/, const Cause& cause) { require_one_of(kCauseNames.size(), cause); }
inline void epilogue(Decoder& /*in*/, const DType& dtype) { require_one_of(kDTypeInfo.size(), dtype); }
inline void epilogue(Decoder& /*in*/, const OracleKind& kind) { require_one_of(kOracleNames.size(), kind); }
inline void epilogue(Decoder& /*in*/, const Mode& mode) { require_one_of(all_modes().size(), mode); }

/// Names every field of `Type`, or does not compile: so a new field cannot be left behind.
#define OPCHECK_MESSAGE(Type, ...)                  \
  template <class Archive>                          \
  void serialize(Archive& archive, Type& message) { \
    auto& [__VA_ARGS__] = message;                  \
    archive(__VA_ARGS__);                           \
  }

// To a worker.
OPCHECK_MESSAGE(Task, test, probe, route, question, observed, number)
OPCHECK_MESSAGE(Context, grad, autocast, settings, compile, function, graph, incoming, frozen)
OPCHECK_MESSAGE(Setting, name, value)
OPCHECK_MESSAGE(UserFunction, module, name, folder, parameters)
OPCHECK_MESSAGE(Home, module, folder, is_trusted)
OPCHECK_MESSAGE(Fill, kind, values)
OPCHECK_MESSAGE(Observed, platform, outputs, changed, estimates)
OPCHECK_MESSAGE(Platform, hardware, code, architecture, settings, allowed, variables)
OPCHECK_MESSAGE(Estimate, label, value, radius, measured, dtype, is_derived)

// From a worker, of its device.
OPCHECK_MESSAGE(WorkerFacts, runtime, rocm_release, libraries, torch)
OPCHECK_MESSAGE(RuntimeFacts, version, driver_version, compiler_version, library, compiler_library, driver_library,
                driver_only, error_code, devices)
OPCHECK_MESSAGE(DeviceInfo, model, architecture, memory, wave_size, compute_units, pci_address, integrated,
                host_atomics)
OPCHECK_MESSAGE(Fact, value, missing)
OPCHECK_MESSAGE(Library, name, path, version)
OPCHECK_MESSAGE(TorchFacts, version, git_version, python, cuda, hip, build, defaults, flips, device_name, device_index,
                architecture, built_for, has_kernels)
OPCHECK_MESSAGE(CannotStart, obstacle)
OPCHECK_MESSAGE(Obstacle, cause, what, advice, tried)

// From a worker, of a task.
OPCHECK_MESSAGE(Done, verdict, needs_restart, answer)
OPCHECK_MESSAGE(Verdict, status, reason, symptom, pattern, mode, cause, not_covered, code, oracle, exercised,
                wrong_elements, open_elements, worst_error, ulp_error, output_hash, outputs, expected, actual,
                mismatches, wrong_outputs, error_map, poison_accepted)
OPCHECK_MESSAGE(OutputSpec, dtype, shape, granularity, updated, label, finest)
OPCHECK_MESSAGE(Mismatch, output, index, expected, actual, limit)
OPCHECK_MESSAGE(WrongOutput, label, shape, misses)
OPCHECK_MESSAGE(Miss, index, expected, actual, limit)
OPCHECK_MESSAGE(ErrorMap, columns, cells)

#undef OPCHECK_MESSAGE

template <class Archive>
void serialize(Archive& /*archive*/, Ready& /*ready*/) {}

/// What only lists or selects a case stays with the supervisor.
template <class Archive>
void serialize(Archive& archive, Case& c) {
  auto& [op, args, registered, in_place, bound, written, constants, computation, on_cpu, context, ground, home] =
      static_cast<Call&>(c);
  ptrdiff_t place = op == nullptr ? -1 : op - all_operators().data();
  archive(place, args, registered, in_place, bound, written, constants, computation, on_cpu, context, ground, home);
  archive(c.id, c.seed, c.expect_error, c.expect_outputs, c.is_built_in, c.is_private, c.is_repeated, c.since);
  op = place < 0 ? nullptr : &all_operators().at(place);
}

template <class Archive>
void serialize(Archive& archive, Scalar& number) {
  archive(cereal::binary_data(&number, sizeof number));
  if (static_cast<size_t>(number.kind()) > static_cast<size_t>(Scalar::Kind::Complex))
    throw std::runtime_error("a number is of no kind");
}

/// A tensor travels as its fill, its place in a file or its raw data.
inline void save(Encoder& out, const Tensor& tensor) {
  const Layout& layout = tensor.layout();
  const StoredValues* stored = tensor.stored();
  out(tensor.dtype(), layout.shape, layout.strides, layout.offset, tensor.fill() != nullptr, stored != nullptr);
  if (tensor.fill() != nullptr) {
    out(*tensor.fill());
  } else if (stored != nullptr) {
    out(stored->place().path, stored->place().first);
  } else {
    out(cereal::binary_data(tensor.data()->data(), tensor.data()->size()));
  }
}

inline void load(Decoder& in, Tensor& tensor) {
  DType dtype{};
  Layout layout;
  bool generated = false;
  bool stored = false;
  in(dtype, layout.shape, layout.strides, layout.offset, generated, stored);
  if (!shape_is_valid(layout.shape) || layout.strides.size() != layout.shape.size())
    throw std::runtime_error("a tensor has no valid shape");
  const int64_t bytes = layout.count() * size_of(dtype);
  if (generated) {
    Fill fill;
    in(fill);
    tensor = Tensor(dtype, layout.shape, std::move(fill));
  } else if (stored) {
    StoredValues::Place place{.size = bytes};
    in(place.path, place.first);
    tensor = Tensor(dtype, layout.shape, std::make_shared<const StoredValues>(std::move(place)));
  } else {
    in.require(bytes);
    Bytes data(bytes);
    in(cereal::binary_data(data.data(), data.size()));
    tensor = Tensor(dtype, layout.shape, std::move(data));
  }
  if (layout != tensor.layout()) tensor = tensor.with_layout(layout.strides, layout.offset);
}

inline void save(Encoder& out, const Args& args) {
  out(args.all().size());
  for (const auto& [name, value] : args.all()) out(name, value);
}

inline void load(Decoder& in, Args& args) {
  size_t count = 0;
  for (in(count); count > 0; --count) {
    std::string name;
    Value value;
    in(name, value);
    args.set(name, std::move(value));
  }
}

}  // namespace opcheck::protocol
