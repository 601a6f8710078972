#include "tensor/tensor_files.hpp"

#include <fcntl.h>
#include <unistd.h>

#include "support/errors.hpp"
#include "support/files.hpp"
#include "support/json.hpp"
#include "support/memory.hpp"
#include "support/text.hpp"
#include "tensor/stored_values.hpp"

namespace opcheck {
namespace {

class TensorFile {
 public:
  explicit TensorFile(const std::string& path)
      : path_(path), file_(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
    if (!file_) throw UsageError("cannot read it: " + error_text(errno));
    if (!is_regular_file(path)) throw UsageError("it is no ordinary file");
    size_ = lseek(file_.get(), 0, SEEK_END);
  }

  int64_t size() const { return size_; }

  Bytes bytes(int64_t first, int64_t count) const {
    require(first, count);
    if (const int64_t free = count > (64 << 20) ? available_host_memory() : count; count > free) {
      throw UsageError(fmt::format("the tensor takes {}, and {} of memory is free",
                                   size_text(static_cast<double>(count)), size_text(static_cast<double>(free))));
    }
    Bytes data(count);
    if (lseek(file_.get(), first, SEEK_SET) < 0 || !read_exactly(file_.get(), data.data(), count))
      throw UsageError("cannot read it: " + error_text(errno));
    return data;
  }

  /// Row-major and little-endian. A large one stays in the file.
  Tensor tensor(DType dtype, const Shape& shape, int64_t first) const {
    constexpr int64_t kLargestRead = 32 << 20;
    const int64_t count = count_of(shape) * size_of(dtype);
    if (count <= kLargestRead) return {dtype, shape, bytes(first, count)};
    require(first, count);
    return {dtype, shape, std::make_shared<const StoredValues>(StoredValues::Place{real_path(path_), first, count})};
  }

  void require(int64_t first, int64_t count) const {
    if (first < 0 || count < 0 || first > size_ || count > size_ - first)
      throw UsageError(fmt::format("it is cut short: it has {} bytes, and its header needs more", size_));
  }

  std::string text(int64_t first, int64_t count) const {
    constexpr int64_t kLongestHeader = 100'000'000;  // the limit of the safetensors format
    if (count > kLongestHeader) throw UsageError("its header is damaged: it is longer than 100 MB");
    const Bytes data = bytes(first, count);
    return {reinterpret_cast<const char*>(data.data()), data.size()};
  }

  /// Little-endian.
  int64_t number(int64_t first, int64_t width) const {
    int64_t value = 0;
    std::memcpy(&value, bytes(first, width).data(), width);
    return value;
  }

 private:
  std::string path_;
  Descriptor file_;
  int64_t size_ = 0;
};

std::optional<DType> dtype_coded(std::string_view DTypeInfo::*column, const std::string& code) {
  for (size_t i = 0; i < kDTypeInfo.size(); ++i) {
    if (!code.empty() && kDTypeInfo.at(i).*column == code) return static_cast<DType>(i);
  }
  return std::nullopt;
}

Shape shape_in(const Json& sizes) {
  const auto is_size = [](const Json& size) { return size.is_number_integer(); };
  if (!sizes.is_array() || !std::all_of(sizes.begin(), sizes.end(), is_size) || !shape_is_valid(sizes.get<Shape>()))
    throw UsageError(fmt::format("its shape is damaged, or past the limits of rank {} and 2^56 elements", kMaxRank));
  return sizes;
}

/// `code` is such as "<f4". NumPy has no bfloat16 or float8, and stores them as raw bytes.
DType npy_dtype(const std::string& code, std::optional<DType> raw) {
  const std::string type = code.empty() ? "" : code.substr(1);
  if (raw && (type == fmt::format("V{}", size_of(*raw)) || (type == "f1" && size_of(*raw) == 1))) return *raw;
  if (const std::optional<DType> dtype = type.empty() ? std::nullopt : dtype_coded(&DTypeInfo::npy, type))
    return *dtype;
  throw UsageError(fmt::format("NumPy's type {} {}", quote(code),
                               contains(type, "V") || type == "f1" ? "is raw bytes; say what they are with 'dtype'"
                                                                   : "is none of opcheck's dtypes"));
}

Tensor read_npy(const TensorFile& file, std::optional<DType> raw) {
  const int64_t width = file.number(6, 1) == 1 ? 2 : 4;
  const int64_t length = file.number(8, width);
  // The header is a Python dictionary, which differs from lenient JSON in three characters.
  const Json header =
      parse_json(replace_all(replace_all(replace_all(file.text(8 + width, length), "'", "\""), "(", "["), ")", "]"));
  if (!header.at("descr").is_string()) throw UsageError("it holds records, and no plain numbers");
  const std::string code = header["descr"];
  if (contains(code, "O")) throw UsageError("it holds pickled Python objects, which opcheck never loads");
  const DType dtype = npy_dtype(code, raw);
  const Shape shape = shape_in(header.at("shape"));
  const int64_t size = size_of(dtype);
  const int64_t first = 8 + width + length;
  file.require(first, count_of(shape) * size);
  if (first + count_of(shape) * size != file.size())
    throw UsageError("it goes on after its array; save one array a file");
  if (!code.starts_with('>') && header.at("fortran_order") != true) return file.tensor(dtype, shape, first);
  Bytes data = file.bytes(first, count_of(shape) * size);
  const int64_t part = size_of(part_of(dtype));
  for (int64_t at = 0; code.starts_with('>') && at < std::ssize(data); at += part)
    std::reverse(data.begin() + at, data.begin() + at + part);
  if (header.at("fortran_order") != true) return {dtype, shape, std::move(data)};
  Layout columns = Layout::contiguous({shape.rbegin(), shape.rend()});
  columns = {shape, {columns.strides.rbegin(), columns.strides.rend()}};
  Bytes rows(data.size());
  for (int64_t i = 0; i < count_of(shape); ++i) std::copy_n(&data[columns.locate(i) * size], size, &rows[i * size]);
  return {dtype, shape, std::move(rows)};
}

Tensor read_safetensors(const TensorFile& file, std::string name) {
  const int64_t length = file.number(0, 8);
  // Not an ordered object, in which each of many thousand names would be searched for.
  const nlohmann::json header = nlohmann::json::parse(file.text(8, length));
  std::vector<std::string> names;
  int64_t end = 0;
  for (auto it = header.begin(); it != header.end(); ++it) {
    if (it.key() == "__metadata__") continue;
    names.push_back(it.key());
    end = std::max(end, it->at("data_offsets").at(1).get<int64_t>());
  }
  if (end < file.size() - 8 - length)
    throw UsageError("it goes on after its last tensor, as when it was copied as text");
  if (name.empty() && names.size() == 1) name = names[0];
  if (std::count(names.begin(), names.end(), name) == 0) {
    throw UsageError(fmt::format("{} It has: {}",
                                 name.empty()
                                     ? "say which tensor with 'name'."
                                     : fmt::format("it has no tensor {}.{}", quote(name), suggestion(name, names)),
                                 printable(shorten(join(names, ", "), 300))));
  }
  const Json entry = header[name];
  const std::optional<DType> dtype = dtype_coded(&DTypeInfo::safetensors, entry.at("dtype"));
  if (!dtype)
    throw UsageError(fmt::format("the type {} is none of opcheck's dtypes", quote(entry["dtype"].get<std::string>())));
  const Shape shape = shape_in(entry.at("shape"));
  const auto [first, last] = entry.at("data_offsets").get<std::array<int64_t, 2>>();
  if (first < 0 || last < first || last - first != count_of(shape) * size_of(*dtype))
    throw UsageError("its header is damaged: the offsets do not fit the shape");
  return file.tensor(*dtype, shape, 8 + length + std::min(first, file.size()));
}

}  // namespace

Tensor read_tensor_file(const std::string& path, const std::string& name, std::optional<DType> dtype) {
  const TensorFile file(path);
  const std::string start = file.text(0, std::min<int64_t>(file.size(), 32));
  try {
    if (start.starts_with("\x93NUMPY") && !name.empty())
      throw UsageError("a .npy file holds one array, which has no 'name'");
    if (start.starts_with("\x93NUMPY")) return read_npy(file, dtype);
    if (start.size() > 8 && start[8] == '{') return read_safetensors(file, name);
  } catch (const Json::exception& error) {
    throw UsageError("its header is damaged: " + printable(shorten(error.what(), 200)));
  }
  if (start.starts_with("version https://git-lfs")) throw UsageError("it is a Git LFS pointer; run 'git lfs pull'");
  if (start.starts_with("PK") || start.starts_with("\x80"))
    throw UsageError(
        "it is an archive or a pickle, as of torch.save or numpy.savez. Save the tensor with numpy.save or "
        "safetensors");
  throw UsageError("it is neither a .npy nor a safetensors file");
}

std::string safetensors_of(const std::vector<std::pair<std::string, Tensor>>& tensors) {
  Json header = Json::object();
  int64_t size = 0;
  for (const auto& [name, tensor] : tensors) {
    const int64_t first = std::exchange(size, size + tensor.count() * size_of(tensor.dtype()));
    header[name] = {
        {"dtype", info(tensor.dtype()).safetensors}, {"shape", tensor.shape()}, {"data_offsets", {first, size}}};
  }
  std::string text = compact(header);
  text.append(-text.size() % 8, ' ');
  const auto length = std::bit_cast<std::array<char, 8>>(uint64_t{text.size()});
  std::string file = std::string(length.begin(), length.end()) + text;
  size_t at = file.size();
  file.resize(at + size);
  for (const auto& [name, tensor] : tensors) {
    tensor.read(0, tensor.count(), reinterpret_cast<std::byte*>(file.data() + at));
    at += tensor.count() * size_of(tensor.dtype());
  }
  return file;
}

}  // namespace opcheck
