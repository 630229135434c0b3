// One launch, in a program of its own so that a sanitizer watches nothing else. Each buffer is a file, read and rewritten.
//
//     replay KERNEL RUNS BLOCKS THREADS SHARED_BYTES MEETS  FILE STRIDE ROWS COLUMNS  FILE ...
#include <filesystem>
#include <fstream>

#include "emulation.h"

int main(int count, char** words) {
  const auto number = [&](int i) { return unsigned(std::stoul(words[i])); };
  const auto& [kernel, parameters_wanted] = kernels.at(words[1]);
  std::vector<std::vector<char>> buffers;
  std::vector<Array<char>> arguments;
  for (int i = 7; i < count; i += 4) {
    std::vector<char>& buffer = buffers.emplace_back(std::filesystem::file_size(words[i]));
    std::ifstream(words[i], std::ios::binary).read(buffer.data(), buffer.size());
    arguments.push_back({buffer.data(), number(i + 1), int(number(i + 2)), int(number(i + 3))});
  }
  if (arguments.size() != parameters_wanted) {
    std::fprintf(stderr, "%s takes %zu buffers, not %zu\n", words[1], parameters_wanted, arguments.size());
    return 1;
  }
  std::vector<void*> parameters;
  for (Array<char>& argument : arguments) parameters.push_back(&argument);
  if (number(6)) std::fill(buffers.back().begin(), buffers.back().end(), 0);

  emulation::launch(kernel, {number(2), number(3), number(4), number(5), bool(number(6))}, parameters.data());
  for (size_t i = 0; i < buffers.size(); ++i) {
    std::ofstream(words[7 + 4 * i], std::ios::binary).write(buffers[i].data(), buffers[i].size());
  }
}
