//! From a plan's TLS options to rustls's configuration.

use std::collections::VecDeque;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard};

use rustls::client::{
    ClientSessionStore, Resumption, Tls12ClientSessionValue, Tls13ClientSessionValue,
};
use rustls::crypto::CryptoProvider;
use rustls::crypto::aws_lc_rs::{default_provider, sign::any_supported_type};
use rustls::pki_types::pem::{self, PemObject};
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{ClientConfig, NamedGroup};

use super::tls_groups::GROUPS;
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
    /// Returns `None` for `http://`.
    pub fn for_plan(plan: &Plan) -> Result<Option<Self>, TlsSetupError> {
        if !plan.target.is_tls() {
            return Ok(None);
        }
        let options = &plan.tls;
        let host = plan.target.endpoint().host.clone();
        let name = ServerName::try_from(host).map_err(|_| {
            TlsSetupError("the URL's host is not a valid name for TLS: check its spelling".into())
        })?;
        let provider =
            Arc::new(CryptoProvider { kx_groups: GROUPS.to_vec(), ..default_provider() });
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
                let identity = read_identity(cert, options.key.as_deref())?;
                builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(identity)))
            }
        };
        config.alpn_protocols = plan.client.alpn().iter().map(|&name| name.into()).collect();
        Ok(Some(Self { config: Arc::new(config), name, resumes: !options.no_resume }))
    }

    /// Returns a copy with its own sessions, so that workers share no lock.
    pub fn for_worker(&self, connections: usize) -> Self {
        let mut config = ClientConfig::clone(&self.config);
        // A thread's first random bytes take many milliseconds, which are no part of a handshake.
        // If this fails, so will the handshake.
        let _ = config.crypto_provider().secure_random.fill(&mut [0]);
        // Without sessions the store still recalls the server's group, which saves a HelloRetryRequest.
        let capacity = if self.resumes { connections } else { 0 };
        config.resumption =
            Resumption::store(Arc::new(SessionStore { capacity, held: Mutex::default() }));
        Self { config: Arc::new(config), ..self.clone() }
    }
}

fn bad_file(flag: &str, path: &Path, problem: impl std::fmt::Display) -> TlsSetupError {
    TlsSetupError(format!("{flag} {}: {problem}", path.display()))
}

/// Reads a file without the byte order mark that some editors add.
fn read(flag: &str, path: &Path) -> Result<Vec<u8>, TlsSetupError> {
    let bytes = std::fs::read(path).map_err(|error| {
        TlsSetupError(format!("cannot read {flag} {}: {error}; check the path", path.display()))
    })?;
    Ok(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes).to_vec())
}

/// Reads PEM, or one certificate in DER.
fn read_certificates(
    flag: &str,
    path: &Path,
) -> Result<Vec<CertificateDer<'static>>, TlsSetupError> {
    let bytes = read(flag, path)?;
    let mut found = CertificateDer::pem_slice_iter(&bytes)
        .collect::<Result<Vec<_>, pem::Error>>()
        .unwrap_or_default();
    let whole = CertificateDer::from(bytes);
    found.extend(webpki::anchor_from_trusted_cert(&whole).is_ok().then_some(whole));
    if found.is_empty() {
        let problem = "it holds no readable certificate; give a PEM file that does. `openssl pkcs12 -nodes` makes one from a .p12 file";
        return Err(bad_file(flag, path, problem));
    }
    Ok(found)
}

/// Reads a client's certificate and key. Only the server judges the certificate: rustls's own
/// check of the pair would refuse version 1.
fn read_identity(cert: &Path, key: Option<&Path>) -> Result<CertifiedKey, TlsSetupError> {
    let chain = read_certificates("--cert", cert)?;
    let (flag, path) = key.map_or(("--cert", cert), |key| ("--key", key));
    let refuse = |problem| bad_file(flag, path, problem);
    let bytes = read(flag, path)?;
    if memchr::memmem::find(&bytes, b"ENCRYPTED").is_some() {
        return Err(refuse(
            "the key is encrypted; give --key a copy made with `openssl pkey -in FILE -out COPY`",
        ));
    }
    let key = (PrivateKeyDer::from_pem_slice(&bytes).or_else(|_| bytes.try_into()))
        .map_err(|_| refuse("it holds no private key; give --key a PEM file that does"))?;
    let key = any_supported_type(&key).map_err(|_| {
        refuse("the key cannot be used; give one for RSA of 2048 to 8192 bits, P-256, P-384, P-521 or Ed25519")
    })?;
    let certified = webpki::anchor_from_trusted_cert(&chain[0]).ok();
    if certified.map(|it| webpki::spki_for_anchor(&it)) != key.public_key() {
        return Err(refuse(
            "the key is not that of the first certificate in --cert; give a matching pair",
        ));
    }
    Ok(CertifiedKey::new(chain, key))
}

/// Sessions with one server. rustls's own store keeps eight tickets, and a ticket works once,
/// so with more connections than that most handshakes would be full ones.
#[derive(Debug)]
struct SessionStore {
    capacity: usize,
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
        self.held().tls12 = (self.capacity > 0).then_some(session);
    }

    fn tls12_session(&self, _: &ServerName<'_>) -> Option<Tls12ClientSessionValue> {
        self.held().tls12.clone()
    }

    fn remove_tls12_session(&self, _: &ServerName<'static>) {
        self.held().tls12 = None;
    }

    fn insert_tls13_ticket(&self, _: ServerName<'static>, ticket: Tls13ClientSessionValue) {
        let tickets = &mut self.held().tickets;
        tickets.push_back(ticket);
        if tickets.len() > self.capacity {
            tickets.pop_front();
        }
    }

    fn take_tls13_ticket(&self, _: &ServerName<'static>) -> Option<Tls13ClientSessionValue> {
        self.held().tickets.pop_back()
    }
}
