//! A simulated engine and server, with a clock of their own.
