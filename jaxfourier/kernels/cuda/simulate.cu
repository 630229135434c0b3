// A block takes a strip of points through the circuit. Its warps share out the gates of a step.
#include "team.cuh"

constexpr int kStrip = 32;  // words. As in launches.py

struct Numbers : Lane {
  int steps, output, wires, on_chip;
};

KERNEL(simulate, 256)
(In<Numbers> numbers, In<int> gates, In<int> starts, In<u32> rows, Array<u32> out, Array<u32> spilled, Team) {
  const Numbers given = numbers[0];
  if (!given.active) return;
  const int steps = clamp(given.steps, 0, starts.columns - 1);
  u32* wires = given.on_chip ? tile_memory<u32>() : &spilled(blockIdx.y, 0);
  const auto wire = [&](int number, int word) -> u32& { return wires[clamp(number, 0, given.wires - 1) * kStrip + word]; };
  const auto read = [&](int literal, int word) { return wire(literal >> 1, word) ^ -u32(literal & 1); };

  for (int start = blockIdx.y * kStrip; start < rows.columns; start += gridDim.y * kStrip) {
    const int words = min(kStrip, rows.columns - start);
    in_block((1 + rows.rows) * kStrip, [&](int i) {
      const int number = i / kStrip, word = i % kStrip;
      wire(number, word) = number > 0 && word < words ? rows(number - 1, start + word) : 0;
    });
    for (int step = 0; step < steps; ++step) {
      const int first = clamp(starts[step], 0, gates.rows), end = clamp(starts[step + 1], first, gates.rows);
      in_block((end - first) * kStrip, [&](int i) {
        const int gate = first + i / kStrip, word = i % kStrip;
        wire(gates(gate, 2), word) = read(gates(gate, 0), word) & read(gates(gate, 1), word);
      });
    }
    in_block(words, [&](int word) { out[start + word] = read(given.output, word); });
  }
}
