// Reads a table such as workloads.csv.
#pragma once

#include <algorithm>
#include <cstdint>
#include <fstream>
#include <sstream>
#include <stdexcept>
#include <string>
#include <vector>

namespace bench {

using Fields = std::vector<std::string>;
using Ints = std::vector<std::int64_t>;

struct Workload {
  std::string name, op;
  Ints shape;                          // of the image: N, C and the spatial axes
  Ints kernel, stride, pad, dilation;  // one entry a spatial axis; a pad is for both ends

  bool pools() const { return op == "max_pool" || op == "max_pool_grad"; }
};

// The rows under a header.
inline std::vector<Fields> read_table(const std::string& path) {
  std::ifstream file(path);
  std::string line;
  if (!std::getline(file, line)) throw std::invalid_argument("can't read " + path);
  std::vector<Fields> rows;
  while (std::getline(file, line)) {
    Fields row;
    std::istringstream stream(line);
    for (std::string field; std::getline(stream, field, ',');) row.push_back(field);
    if (!row.empty()) rows.push_back(row);
  }
  return rows;
}

// From a field such as "3x3".
inline Ints numbers(const std::string& field, std::size_t count) {
  Ints values;
  std::istringstream stream(field + 'x');
  char separator = 0;
  for (std::int64_t value = 0; stream >> value >> separator && separator == 'x';)
    values.push_back(value);
  if (values.size() != count) {
    throw std::invalid_argument(field + " is not " + std::to_string(count) +
                                " number(s) joined by x");
  }
  return values;
}

inline std::vector<Workload> read_workloads(const std::string& path) {
  std::vector<Workload> workloads;
  for (const Fields& row : read_table(path)) {
    if (row.size() < 7) throw std::invalid_argument(row[0] + " has fewer than 7 columns");
    const std::size_t rank = 1 + std::count(row[3].begin(), row[3].end(), 'x');
    workloads.push_back({row[0], row[1], numbers(row[2], rank + 2), numbers(row[3], rank),
                         numbers(row[4], rank), numbers(row[5], rank), numbers(row[6], rank)});
  }
  return workloads;
}

}  // namespace bench
