//! Cost models: FLOPs and bytes from shapes and types.
