//! Rotation by age, taking a rotation back, and finding out what has changed.

mod adoption;
mod changes;
mod selectors;
mod taking_back;
