//! Outputs in the shape that applications need.
