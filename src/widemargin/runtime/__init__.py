"""What every layer needs from the machine: compilation, SIMD, threads, memory and time."""
