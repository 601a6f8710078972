// opcheck's side of the rows of scripts/bench that are parts of a run. peer.py has PyTorch's side of each.
// `opcheck_parts ROW` prints the median seconds. `opcheck_parts calls FILE...` prints the PyTorch call of each case.
#include <algorithm>
#include <cstdio>
#include <map>

#include "cases/case_file.hpp"
#include "judge/judge.hpp"
#include "routes/python_call.hpp"
#include "support/json.hpp"
#include "support/parallel.hpp"
#include "support/signals.hpp"

namespace opcheck {
namespace {

constexpr int64_t kCount = 1 << 26;
constexpr int64_t kSide = 4096;

using Work = std::function<void()>;

Tensor normal(Shape shape) { return {DType::Float32, std::move(shape), Fill::normal(0, 1)}; }

const float* floats_of(const Tensor& tensor) { return reinterpret_cast<const float*>(tensor.data()->data()); }

/// An output as a device would give it, made by `write(row, out)` for each row of kSide elements.
Tensor computed(const Shape& shape, const std::function<void(int64_t, float*)>& write) {
  Bytes data(count_of(shape) * 4);
  parallel_for(count_of(shape) / kSide,
               [&](int64_t row) { write(row, reinterpret_cast<float*>(data.data()) + row * kSide); });
  return {DType::Float32, shape, std::move(data)};
}

/// The whole of the judge's work: reading the output, its hash, the reference and the comparison.
Work judging(const Operator& op, const Args& args, const Tensor& output) {
  return [&op, args, output] {
    const Verdict verdict = judge(op, args, op.check(args), {Output::of(output)}, {kPoison, {}});
    if (verdict.status != Status::Pass) throw std::runtime_error(verdict.reason);
  };
}

Work generate() {
  return [] { normal({kCount}).materialized(); };
}

Work copy() {
  return [source = normal({kCount}).materialized(), target = std::make_shared<Bytes>(kCount * 4, std::byte{1})] {
    constexpr int64_t kPart = 1 << 22;
    parallel_for(kCount * 4 / kPart,
                 [&](int64_t i) { std::memcpy(&(*target)[i * kPart], &(*source.data())[i * kPart], kPart); });
  };
}

/// Known values with a limit around each, against values that are all one ULP off.
Work compare() {
  static const Operator kKnown{.name = "known",
                               .params = {{"input", Kind::Data}},
                               .dtypes = {DType::Float32},
                               .check =
                                   [](const Args&) {
                                     return OutputSpecs{{DType::Float32, {kCount}}};
                                   },
                               .reference =
                                   [](const Args& args, auto& out) {
                                     if constexpr (std::is_same_v<decltype(out.mids()), double*>)
                                       args.tensor("input").widen(out.begin, out.end - out.begin, out.mids());
                                     std::fill_n(out.radii(), out.end - out.begin, 1e-5);
                                   }};
  const Tensor input = normal({kCount}).materialized();
  return judging(kKnown, {{"input", input}}, computed({kCount}, [&](int64_t row, float* out) {
                   for (int64_t j = 0; j < kSide; ++j) out[j] = std::nextafter(floats_of(input)[row * kSide + j], 9.0F);
                 }));
}

Work exponential() {
  const Tensor input = normal({kCount}).materialized();
  return judging(*find_operator("exp"), {{"input", input}}, computed({kCount}, [&](int64_t row, float* out) {
    for (int64_t j = 0; j < kSide; ++j) out[j] = std::exp(floats_of(input)[row * kSide + j]);
  }));
}

Work softmax() {
  const Tensor input = normal({kCount / kSide, kSide}).materialized();
  return judging(*find_operator("softmax"), {{"input", input}, {"dim", -1}},
                 computed(input.shape(), [&](int64_t row, float* out) {
                   float sum = 0;
                   for (int64_t j = 0; j < kSide; ++j) sum += out[j] = std::exp(floats_of(input)[row * kSide + j]);
                   for (int64_t j = 0; j < kSide; ++j) out[j] /= sum;
                 }));
}

/// The left factor repeats every 61 rows. The judge gains nothing by that, and the product is quick to make.
Work product() {
  constexpr int64_t kPeriod = 61;
  const Tensor b = Tensor(DType::Float32, {kSide, kSide}, Fill::integers(-3, 4)).materialized();
  const Tensor a = computed(
      b.shape(), [&](int64_t row, float* out) { std::copy_n(floats_of(b) + row % kPeriod * kSide, kSide, out); });
  const Tensor rows = computed({kPeriod, kSide}, [&](int64_t row, float* out) {
    std::fill_n(out, kSide, 0);
    for (int64_t k = 0; k < kSide; ++k) {
      const float factor = floats_of(a)[row * kSide + k];
      const float* line = floats_of(b) + k * kSide;
      for (int64_t j = 0; j < kSide; ++j) out[j] += factor * line[j];
    }
  });
  return judging(*find_operator("matmul"), {{"input", a}, {"other", b}},
                 computed(b.shape(), [&](int64_t row, float* out) {
                   std::copy_n(floats_of(rows) + row % kPeriod * kSide, kSide, out);
                 }));
}

double median_seconds(const Work& work) {
  std::array<double, 7> seconds{};
  for (double& each : seconds) {
    const Clock::time_point start = Clock::now();
    work();
    each = seconds_since(start);
  }
  std::sort(seconds.begin(), seconds.end());
  return seconds[seconds.size() / 2];
}

std::string calls_in(const std::vector<std::string>& files) {
  Json calls = Json::array();
  for (const Case& c : read_case_files(files, kDefaultSeed))
    calls.push_back(torch::call_source(torch::PythonCall::of(c)));
  return compact(calls);
}

}  // namespace
}  // namespace opcheck

int main(int argc, char** argv) {
  using namespace opcheck;
  const std::map<std::string, Work (*)()> rows{{"generate", generate}, {"memcpy", copy},     {"compare", compare},
                                               {"exp", exponential},   {"softmax", softmax}, {"matmul", product}};
  const std::string name = argc > 1 ? argv[1] : "";
  if (name != "calls" && !rows.contains(name)) {
    std::fputs("scripts/bench runs this program.\n", stderr);
    return 2;
  }
  keep_freed_memory();  // as in a worker
  std::puts(
      (name == "calls" ? calls_in({argv + 2, argv + argc}) : number_text(median_seconds(rows.at(name)()))).c_str());
}
