//! Other profilers' output, read as events.
