//! The commands that look ahead or audit: `render`, `diff`, `refresh` and the filters of `status`.
