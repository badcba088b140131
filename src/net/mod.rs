//! Bytes to and from a server: resolving, dialling, TLS, timers and the I/O drivers.

mod address;
mod alarm;
mod clock;
mod dial;
mod driver;
mod kernel;
mod kernel_socket;
mod pages;
mod portable;
mod reactor;
#[cfg(test)]
pub mod simulated;
mod stream;
mod timers;
mod tls;
mod tls_config;
mod tls_groups;
mod tls_leaf;
mod tls_verify;
#[cfg(target_os = "linux")]
mod uring;

pub use address::Addresses;
pub use clock::Moment;
pub use dial::Dialer;
pub use driver::{Address, Received};
pub use kernel::is_signal_ignored;
pub use pages::Pages;
pub use reactor::{Reactor, ReactorSeed};
pub use stream::{Meter, Stream};
pub use tls::Negotiated;
pub use tls_config::TlsClient;
