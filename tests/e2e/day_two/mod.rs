//! Rotation by age, taking a rotation back, and finding out what has changed.
