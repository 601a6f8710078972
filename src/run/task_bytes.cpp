#include "run/task_bytes.hpp"

#include <stdexcept>

#include "ops/engine/operator.hpp"

namespace opcheck {
namespace {

template <class T>
concept Plain = std::is_trivially_copyable_v<T>;

template <class T>
concept PlainList = !Plain<T> && Plain<typename T::value_type>;

class Writer {
 public:
  template <class... T>
  void operator()(const T&... values) {
    (write(values), ...);
  }

  std::string bytes;

 private:
  template <Plain T>
  void write(const T& value) {
    bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
  }

  template <PlainList T>
  void write(const T& list) {
    write(list.size());
    bytes.append(reinterpret_cast<const char*>(list.data()), list.size() * sizeof(typename T::value_type));
  }

  void write(const Tensor& tensor) {
    const Layout& layout = tensor.layout();
    (*this)(tensor.dtype(), layout.shape, layout.strides, layout.offset, tensor.fill() != nullptr);
    tensor.fill() != nullptr ? (*this)(tensor.fill()->kind, tensor.fill()->values) : write(*tensor.data());
  }

  void write(const Tensors& tensors) {
    write(tensors.size());
    for (const Tensor& tensor : tensors) write(tensor);
  }
};

class Reader {
 public:
  explicit Reader(std::string_view bytes) : rest_(bytes) {}

  template <class... T>
  void operator()(T&... values) {
    (read(values), ...);
  }

  template <class T>
  T next() {
    T value{};
    read(value);
    return value;
  }

  /// The alternative number `kind` of a value.
  template <size_t kTried = 0>
  Value value(size_t kind) {
    if constexpr (kTried + 1 < std::variant_size_v<Value>) {
      if (kind != kTried) return value<kTried + 1>(kind);
    }
    return next<std::variant_alternative_t<kTried, Value>>();
  }

 private:
  void take(void* target, size_t size) {
    if (rest_.copy(static_cast<char*>(target), size) != size) throw std::out_of_range("a task is cut short");
    rest_.remove_prefix(size);
  }

  template <Plain T>
  void read(T& value) {
    take(&value, sizeof value);
  }

  template <PlainList T>
  void read(T& list) {
    list.resize(next<size_t>());
    take(list.data(), list.size() * sizeof(typename T::value_type));
  }

  void read(Tensor& tensor) {
    const auto dtype = next<DType>();
    Layout layout;
    (*this)(layout.shape, layout.strides, layout.offset);
    if (next<bool>()) {
      Fill fill;
      (*this)(fill.kind, fill.values);
      tensor = Tensor(dtype, std::move(layout.shape), std::move(fill));
    } else {
      tensor = Tensor(dtype, std::move(layout.shape), next<Bytes>());
    }
    if (layout.offset != 0 || layout.strides != tensor.layout().strides)
      tensor = tensor.with_layout(std::move(layout.strides), layout.offset);
  }

  void read(Tensors& tensors) {
    tensors.resize(next<size_t>());
    for (Tensor& tensor : tensors) read(tensor);
  }

  std::string_view rest_;
};

}  // namespace

std::string task_bytes(const Task& task) {
  Writer write;
  write(task.probe, task.route, task.setting, task.test.has_value());
  if (!task.test) return std::move(write.bytes);
  const Case& c = *task.test;
  write(c.id, c.op - all_operators().data(), c.seed, c.expect_error, c.expect_outputs.has_value());
  if (c.expect_outputs) write(*c.expect_outputs);
  for (const Param& param : c.op->params) {
    const Value& value = *c.args.find(param.name);
    write(value.index());
    std::visit(write, value);
  }
  return std::move(write.bytes);
}

Task task_from(std::string_view bytes) {
  Reader read(bytes);
  Task task;
  read(task.probe, task.route, task.setting);
  if (!read.next<bool>()) return task;
  Case& c = task.test.emplace();
  read(c.id);
  c.op = &all_operators().at(read.next<ptrdiff_t>());
  read(c.seed, c.expect_error);
  if (read.next<bool>()) read(c.expect_outputs.emplace());
  for (const Param& param : c.op->params) c.args.set(param.name, read.value(read.next<size_t>()));
  return task;
}

}  // namespace opcheck
