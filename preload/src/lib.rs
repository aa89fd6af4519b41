//! The library that rooftrace preloads into unmodified programs.
