//! Conclusions from results. Pure functions: no I/O and no clock.

mod requirements;
mod warnings;

pub use requirements::check;
pub use warnings::warnings;
