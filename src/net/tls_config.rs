//! From a plan's TLS options to rustls's configuration.

use std::collections::VecDeque;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard};

use rustls::client::{
    ClientSessionStore, Resumption, Tls12ClientSessionValue, Tls13ClientSessionValue,
};
use rustls::pki_types::pem::{self, PemObject};
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use rustls::{ClientConfig, NamedGroup};

use super::tls_verify::Verifier;
use crate::plan::Plan;

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct TlsSetupError(String);

/// What every handshake of a run starts from.
#[derive(Clone)]
pub struct TlsClient {
    pub(super) config: Arc<ClientConfig>,
    pub(super) name: ServerName<'static>,
    resumes: bool,
}

impl TlsClient {
    /// `None` for `http://`.
    pub fn for_plan(plan: &Plan) -> Result<Option<Self>, TlsSetupError> {
        if !plan.target.is_tls() {
            return Ok(None);
        }
        let options = &plan.tls;
        let host = plan.target.endpoint().host.clone();
        let name = ServerName::try_from(host).map_err(|_| {
            TlsSetupError("the URL's host is not a valid name for TLS: check its spelling".into())
        })?;
        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let verifier = match &options.cacert {
            _ if options.insecure => Verifier::trusting_anyone(&provider),
            Some(path) => Verifier::trusting(read_certificates("--cacert", path)?, &provider),
            None => Verifier::trusting(rustls_native_certs::load_native_certs().certs, &provider),
        };
        let builder = ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .expect("aws-lc supports the default versions")
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier));
        let mut config = match &options.cert {
            None => builder.with_no_client_auth(),
            Some(cert) => {
                let key_path = options.key.as_deref().unwrap_or(cert);
                let chain = read_certificates("--cert", cert)?;
                let key =
                    PrivateKeyDer::from_pem_slice(&read("--key", key_path)?).map_err(|_| {
                        bad_file("--key", key_path, "it holds no unencrypted PEM private key")
                    })?;
                builder.with_client_auth_cert(chain, key).map_err(|error| {
                    TlsSetupError(format!(
                        "--cert and --key cannot be used ({error}): give a matching pair"
                    ))
                })?
            }
        };
        let protocol = plan.client.alpn().as_bytes();
        config.alpn_protocols = vec![protocol.to_vec()];
        config.resumption = Resumption::disabled();
        Ok(Some(Self { config: Arc::new(config), name, resumes: !options.no_resume }))
    }

    /// A copy with its own sessions, so that workers share no lock.
    pub fn for_worker(&self, connections: usize) -> Self {
        let mut config = ClientConfig::clone(&self.config);
        // A thread's first random bytes take many milliseconds, which are no part of a handshake.
        // If this fails, so will the handshake.
        let _ = config.crypto_provider().secure_random.fill(&mut [0]);
        if self.resumes {
            config.resumption =
                Resumption::store(Arc::new(SessionStore { connections, held: Mutex::default() }));
        }
        Self { config: Arc::new(config), ..self.clone() }
    }
}

fn bad_file(flag: &str, path: &Path, problem: impl std::fmt::Display) -> TlsSetupError {
    TlsSetupError(format!("{flag} {}: {problem}; give a PEM file that does", path.display()))
}

/// Without the byte order mark that some editors add.
fn read(flag: &str, path: &Path) -> Result<Vec<u8>, TlsSetupError> {
    let bytes = std::fs::read(path).map_err(|error| {
        TlsSetupError(format!("cannot read {flag} {}: {error}; check the path", path.display()))
    })?;
    Ok(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes).to_vec())
}

fn read_certificates(
    flag: &str,
    path: &Path,
) -> Result<Vec<CertificateDer<'static>>, TlsSetupError> {
    CertificateDer::pem_slice_iter(&read(flag, path)?)
        .collect::<Result<Vec<_>, pem::Error>>()
        .ok()
        .filter(|certificates| !certificates.is_empty())
        .ok_or_else(|| bad_file(flag, path, "it holds no readable certificate"))
}

/// Sessions with one server. rustls's own store keeps eight tickets, and a ticket works once,
/// so with more connections than that most handshakes would be full ones.
#[derive(Debug)]
struct SessionStore {
    connections: usize,
    held: Mutex<Sessions>,
}

#[derive(Debug, Default)]
struct Sessions {
    group: Option<NamedGroup>,
    tls12: Option<Tls12ClientSessionValue>,
    tickets: VecDeque<Tls13ClientSessionValue>,
}

impl SessionStore {
    fn held(&self) -> MutexGuard<'_, Sessions> {
        self.held.lock().expect("one thread uses the store")
    }
}

impl ClientSessionStore for SessionStore {
    fn set_kx_hint(&self, _: ServerName<'static>, group: NamedGroup) {
        self.held().group = Some(group);
    }

    fn kx_hint(&self, _: &ServerName<'_>) -> Option<NamedGroup> {
        self.held().group
    }

    fn set_tls12_session(&self, _: ServerName<'static>, session: Tls12ClientSessionValue) {
        self.held().tls12 = Some(session);
    }

    fn tls12_session(&self, _: &ServerName<'_>) -> Option<Tls12ClientSessionValue> {
        self.held().tls12.clone()
    }

    fn remove_tls12_session(&self, _: &ServerName<'static>) {
        self.held().tls12 = None;
    }

    fn insert_tls13_ticket(&self, _: ServerName<'static>, ticket: Tls13ClientSessionValue) {
        let tickets = &mut self.held().tickets;
        if tickets.len() >= self.connections {
            tickets.pop_front();
        }
        tickets.push_back(ticket);
    }

    fn take_tls13_ticket(&self, _: &ServerName<'static>) -> Option<Tls13ClientSessionValue> {
        self.held().tickets.pop_back()
    }
}
