//! Certificates made for one test.

use std::sync::Arc;

use rcgen::{BasicConstraints, CertificateParams, DnType, IsCa, Issuer, KeyPair, date_time_ymd};
use rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};
use rustls::server::WebPkiClientVerifier;
use rustls::{RootCertStore, ServerConfig, SupportedProtocolVersion};

use super::Folder;

pub struct Authority {
    /// Its own files: `root.cert` is for `--cacert`.
    pub root: Identity,
    issuer: Issuer<'static, KeyPair>,
}

impl Authority {
    pub fn new() -> Self {
        let (mut params, key) = subject("authority.test");
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        let root = Identity::save(&params.self_signed(&key).unwrap(), &key);
        Self { root, issuer: Issuer::new(params, key) }
    }

    /// `name` is a host name or an IP address.
    pub fn issue(&self, name: &str) -> Identity {
        self.issue_until(name, 2999)
    }

    pub fn issue_until(&self, name: &str, year: i32) -> Identity {
        let (mut params, key) = subject(name);
        params.not_after = date_time_ymd(year, 1, 1);
        Identity::save(&params.signed_by(&key, &self.issuer).unwrap(), &key)
    }
}

fn subject(name: &str) -> (CertificateParams, KeyPair) {
    let mut params = CertificateParams::new([name.to_owned()]).unwrap();
    params.distinguished_name.push(DnType::CommonName, name);
    (params, KeyPair::generate().unwrap())
}

/// The paths of a certificate and its key, in PEM.
pub struct Identity {
    pub cert: String,
    pub key: String,
    _folder: Folder,
}

impl Identity {
    pub fn self_signed(name: &str) -> Self {
        let (params, key) = subject(name);
        Self::save(&params.self_signed(&key).unwrap(), &key)
    }

    fn save(cert: &rcgen::Certificate, key: &KeyPair) -> Self {
        let folder = Folder::new();
        let key = folder.write("key.pem", key.serialize_pem());
        Self { cert: folder.write("cert.pem", cert.pem()), key, _folder: folder }
    }

    fn der(&self) -> CertificateDer<'static> {
        CertificateDer::from_pem_file(&self.cert).unwrap()
    }

    /// For [`ServerOptions::tls`](super::ServerOptions::tls). With `clients`, it demands a
    /// certificate from that authority.
    pub fn server_config(
        &self,
        version: &'static SupportedProtocolVersion,
        clients: Option<&Authority>,
    ) -> Arc<ServerConfig> {
        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let verifier = clients.map_or_else(WebPkiClientVerifier::no_client_auth, |authority| {
            let mut roots = RootCertStore::empty();
            roots.add(authority.root.der()).unwrap();
            WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone())
                .build()
                .unwrap()
        });
        let config = ServerConfig::builder_with_provider(provider)
            .with_protocol_versions(&[version])
            .unwrap()
            .with_client_cert_verifier(verifier)
            .with_single_cert(vec![self.der()], PrivateKeyDer::from_pem_file(&self.key).unwrap());
        config.unwrap().into()
    }
}
